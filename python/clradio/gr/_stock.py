"""A block with a stock constructor and stock methods, and the conversion of their values."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sized
from inspect import Signature
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gnuradio import analog, fft

from .. import _core
from . import _constellation
from ._block import Block
from ._log import log

_LONGEST_WINDOW = 1 << 20
_ENUMERATIONS = ("waveform", "window", "tag_policy", "detector", "interpolator", "coding")


class ArgumentError(ValueError, IndexError, RuntimeError):
    """Stock constructors and setters raise any of the three."""


class StockBlock(Block):
    _declared: ClassVar[_core.Constructor]
    __signature__: ClassVar[Signature]
    # Makes the stock block, where this one stands in for it in an unchanged program.
    _make_stock: Callable[[], Any] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        name = self._declared.name
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        given = bound.arguments
        try:
            values = [_plain(name, each, given[each.name]) for each in self._declared.arguments]
            values = [self._supply(place, values, given) for place in range(len(values))]
            device = "auto" if given["device"] is None else given["device"]
            member = _core.Member.stock(name, values, device)
        except ValueError as error:
            raise ArgumentError(*error.args) from None
        super().__init__(f"clradio_{name.replace('.', '_')}", member)

    def _supply(self, place: int, values: list[Any], given: dict[str, Any]) -> Any:
        """Fill in stock's window or default taps. Wrong arguments are left to the core's checks."""
        argument, value = self._declared.arguments[place], values[place]
        what, names = argument.supplied or ("", [])
        inputs = [given[name] for name in names]
        if what == "weights":
            kind, (length, param) = fft.window.win_type(value), inputs
            return (
                fft.window.build(kind, length | 1, param) if 1 < length <= _LONGEST_WINDOW else []
            )
        if what == "taps" and (value is None or (isinstance(value, Sized) and len(value) == 0)):
            # A design takes long, so the other arguments are checked first.
            _core.Member.check(self._declared.name, [*values[:place], [1], *values[place + 1 :]])
            # A single channel is the whole band, which needs no filter.
            return [] if given.get("numchans") == 1 else self.create_taps(*inputs)
        return value

    def _call(self, method: _core.Method, values: list[Any]) -> Any:
        name = self._declared.name
        try:
            plain = [_plain(name, *both) for both in zip(method.arguments, values)]
            result = self._member.call(method.name, plain)
        except ValueError as error:
            if self._make_stock is None:
                raise ArgumentError(*error.args) from None
            # The program gets the stock block's exception, or goes on as it does on stock.
            result = getattr(self._make_stock(), method.name)(*values)
            log.warning("%s ignores a call of %s: %s", self.alias(), method.name, error)
            return result
        return _RESULTS[method.result](result) if method.result in _RESULTS else result

    def set_from_tags(self, name: str, key: str | None = None) -> None:
        """Call `set_<name>` with the value of each tag `key` on input 0, at exactly that item.

        The key is by default the name, as in `set_from_tags("taps")`.
        """
        setter = getattr(type(self), f"set_{name}", None)
        stock = next(cls for cls in type(self).__mro__ if "_declared" in vars(cls))
        if setter is None or setter is vars(stock).get(f"set_{name}"):
            self._member.set_from_tags(name, key or name)
        else:
            block = weakref.ref(self)
            self._member.follow_tags(key or name, lambda value: setter(block(), value))


def _plain(owner: str, argument: _core.Argument, value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        value = _as_bindings_take(value, argument.form)
    if argument.form in ("flag", "int", "real", "complex"):
        if isinstance(value, Sized) and getattr(value, "ndim", 1) > 0:
            problem = f"must be one {argument.annotation}, not a {type(value).__name__}"
            raise TypeError(f"{owner}: {argument.name} {problem}")
    elif argument.form in _ENUMERATIONS:
        return int(value)
    elif argument.form == "constellation" and hasattr(value, "decision_maker_v"):
        return _constellation.nearest_points(owner, value)
    elif argument.form == "decisions":
        return _constellation.regions(owner, value)
    elif argument.form == "names" and not isinstance(value, str):
        return ",".join(value)
    # Any kernel has a brace, and hardly any file's name does.
    elif argument.form == "source" and (
        isinstance(value, os.PathLike) or (isinstance(value, str) and "{" not in value)
    ):
        return Path(value).read_text("utf-8-sig", "replace")
    return value


def _as_bindings_take(array: Any, form: str) -> Any:
    """GNU Radio takes an array of one number for a number, and a complex one's real part."""
    if form in ("real", "reals", "doubles") and np.iscomplexobj(array):
        # NumPy warns that the imaginary part is lost, as it does with stock blocks.
        array = array.astype(float)
    return array.item() if form in ("real", "complex") and array.size == 1 else array


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: list(map(convert, values))


# The results that the core doesn't give in their Python type.
_RESULTS: dict[str | None, Callable[[Any], Any]] = {
    "complex": complex,
    "ints": _each(int),
    "complexes": _each(complex),
    "complex_rows": _each(_each(complex)),
    "waveform": type(analog.GR_SIN_WAVE),
}
