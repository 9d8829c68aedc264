"""For each stock constructor that we have, one that makes our block if it can."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cache, partial, reduce, wraps
from types import ModuleType
from typing import Any

from .. import _core, _locations
from .._arrays import open_device
from ..gr._classes import all_classes
from ..gr._equiripple import guarded
from . import hierarchies
from .compare import Comparison
from .compiled import library
from .private import is_private, private
from .tally import Tally

# Their parts become ours, and programs reach into them.
_HIERARCHICAL = ("am_demod_cf", "nbfm_", "wfm_", "pfb.arb_resampler")
# Whether a block that was excepted is making its parts.
_WITHIN_EXCEPTED = ContextVar("within_excepted", default=False)


class _Chooser:
    def __init__(self) -> None:
        self.device: _core.Device | None = None
        self.excluded: set[str] = set()
        self.tally = Tally()
        self.is_comparing = False

    def make(self, name: str, stock: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with library.bypassed():
            return self._choose(name, stock, args, kwargs)

    def _choose(self, name: str, stock: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if is_private():
            return stock(*args, **kwargs)
        if name in self.excluded or _WITHIN_EXCEPTED.get():
            token = _WITHIN_EXCEPTED.set(True)
            try:
                return self.tally.stayed(name, stock(*args, **kwargs), "it was excepted")
            finally:
                _WITHIN_EXCEPTED.reset(token)
        make_stock = guarded(name)(partial(stock, *args, **kwargs))
        if name.startswith(_HIERARCHICAL):
            return make_stock()
        # Blocks in Python are slower than stock, and hang a caller that waits with the GIL.
        if not _locations.block().exists():
            return self.tally.stayed(name, make_stock(), "run clradio install-gr first")
        try:
            args, kwargs = hierarchies.with_taps(name, args, kwargs)
            block = all_classes()[name](*args, **kwargs, device=self.device)
        except (ValueError, TypeError, OverflowError) as error:
            why = str(error)
        else:
            block._make_stock = private()(make_stock)
            if self.is_comparing:
                _comparison().add(name, block, stock, args, kwargs)
            return hierarchies.around(self.tally.moved(name, block), name, stock, args, kwargs)
        return self.tally.stayed(name, make_stock(), why)


def matching(patterns: list[str]) -> set[str]:
    """The constructors that `--except` names."""
    excluded = set()
    for pattern in patterns:
        # A name may have its module, as in `blocks.copy`.
        short = pattern.strip().lower().rpartition(".")[2]
        found = {
            name for name in stock_constructors() if fnmatchcase(name.rpartition(".")[2], short)
        }
        if not found:
            near = difflib.get_close_matches(short, stock_constructors(), 1)
            hint = "".join(f"; the nearest is {name!r}" for name in near)
            raise ValueError(f"clradio replaces no constructor {pattern!r}{hint}")
        classes = [stock_constructors()[name] for name in found]
        excluded |= {name for name, stock in stock_constructors().items() if stock in classes}
    return excluded


def install(device: _core.Device | str, patterns: list[str], report: bool, compare: bool) -> None:
    opened, excluded = open_device(device), matching(patterns)
    name = device if isinstance(device, str) else opened.name
    # The tally's report on a flowgraph has the library's blocks too.
    library.configure(library.Settings(name, excluded, report=False, compare=compare))
    if compare:
        _comparison()
    chooser = _installed()
    chooser.is_comparing = compare
    chooser.device, chooser.excluded, chooser.tally.with_regions = opened, excluded, report


@cache
def _comparison() -> Comparison:
    return Comparison()


@cache
def stock_constructors() -> dict[str, Any]:
    """GNU Radio's own constructors, by our names for them."""
    from gnuradio import analog, blocks, channels, digital, fft, filter

    def find(name: str, module: Any) -> Any:
        return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)

    modules = (analog, blocks, channels, digital, fft, filter)
    return {name: find(name, m) for name in all_classes() for m in modules if find(name, m)}


@cache
def _installed() -> _Chooser:
    chooser = _Chooser()
    # Several names may be of one class.
    stand_ins = {
        id(stock): _stand_in(chooser, name, stock)
        for name, stock in reversed(stock_constructors().items())
    }
    for key, module in list(sys.modules.items()):
        if key.partition(".")[0] != "clradio" and isinstance(module, ModuleType):
            members = vars(module)
            members.update(
                {n: stand_ins[id(v)] for n, v in list(members.items()) if id(v) in stand_ins}
            )
    chooser.tally.watch()
    return chooser


def _stand_in(chooser: _Chooser, name: str, stock: Any) -> Any:
    """A class stays one, for programs that ask `isinstance` or derive from it."""
    if not isinstance(stock, type):
        return wraps(stock)(lambda *args, **kwargs: chooser.make(name, stock, args, kwargs))
    base: Any = type(stock)

    def call(cls: Any, *args: Any, **kwargs: Any) -> Any:
        if cls is stand_in:
            return chooser.make(name, stock, args, kwargs)
        with library.bypassed():
            block = base.__call__(cls, *args, **kwargs)
        why = f"{cls.__name__} is derived from it"
        return block if name.startswith(_HIERARCHICAL) else chooser.tally.stayed(name, block, why)

    def is_instance(cls: Any, thing: object) -> bool:
        if cls is stand_in:
            return isinstance(thing, (stock, all_classes()[name]))
        return bool(base.__instancecheck__(cls, thing))

    meta = type("StandIn", (base,), {"__call__": call, "__instancecheck__": is_instance})
    stand_in = meta(
        stock.__name__, (stock,), {"__doc__": stock.__doc__, "__module__": stock.__module__}
    )
    return stand_in
