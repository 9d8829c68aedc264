"""The base of the NumPy interface's blocks."""

from __future__ import annotations

import warnings
import weakref
from inspect import Signature, currentframe
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _core, design

if TYPE_CHECKING:
    from ._graph import Graph


class Block:
    """A kind of block with its parameters. It holds no samples, so several chains can share one.

    Each parameter is an attribute. Assigning to a settable one, or calling its `set_` method,
    changes it in every chain from the next sample on.
    """

    _spec: _core.Spec
    __signature__: ClassVar[Signature]
    # A composed block has these in place of a spec.
    _parts: Graph | None = None
    # It warns once, since a sweep would otherwise flood the screen.
    _warned = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            given = self.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}{self.__signature__}: {error}") from None
        params = _weighted({name: value for name, value in given.items() if value is not None}, {})
        params = self._with_shapes(params, {})
        self._check(params)
        self.__setstate__({name: own_copy(value) for name, value in params.items()})

    def __getstate__(self) -> tuple[dict[str, Any]]:
        return (self._params,)

    def __setstate__(self, state: Any) -> None:
        self._params: dict[str, Any] = dict(state[0] if isinstance(state, tuple) else state)
        # The graphs, and the GNU Radio blocks, that follow its setters.
        self._graphs: weakref.WeakSet[Any] = weakref.WeakSet()

    def __repr__(self) -> str:
        shown = (
            f"{name}={f'<{value.size} values>' if isinstance(value, np.ndarray) else repr(value)}"
            for name, value in self._shown().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __call__(self, *streams: Any) -> Any:
        """Add the block to the streams' graph, and return its output or a tuple of outputs."""
        if not streams or not all(hasattr(each, "_all") for each in streams):
            raise TypeError(
                f"{type(self).__name__} is called on streams, in a Graph or in @clradio.block("
                "composed=True). For arrays, call clradio.Chain([block])"
            )
        ports = streams[0]._graph.add(self, *streams)._all()
        return ports[0] if len(ports) == 1 else tuple(ports)

    def _shown(self) -> dict[str, Any]:
        return self._params

    def _input_count(self) -> int:
        return len(_core.describe(self._spec.key, self._params)[0])

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}")
        super().__setattr__(name, value)

    def set(self, **params: Any) -> None:
        """Change some parameters at one and the same sample."""
        params = self._checked(params)
        for graph in list(self._graphs):
            graph._retune(self, params)
        self._params.update(params)

    def _checked(self, params: dict[str, Any]) -> dict[str, Any]:
        """A setter's values as the core takes them."""
        for param in self._spec.params:
            if param.name in params and not param.settable:
                raise AttributeError(
                    f"{type(self).__name__}: {param.name} cannot change once the block is made"
                )
        params = _weighted(params, self._params)
        params = self._with_shapes(params, {p.name: self._get(p) for p in self._spec.params})
        self._check({**self._params, **params})
        return {name: own_copy(value) for name, value in params.items()}

    def _with_shapes(self, params: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        """A table's shape gives the parameters that count its rows and columns."""
        params, sizes = dict(params), {**known, **params}
        for param in self._spec.params:
            if not param.axes or not hasattr(params.get(param.name), "__len__"):
                continue
            whose, given = f"{type(self).__name__}: {param.name}", params[param.name]
            shape = np.shape(given if isinstance(given, np.ndarray) else np.array(given, object))
            if len(shape) == 1 and (param.axes[-1] in sizes or not shape[0]):
                continue
            if len(shape) > len(param.axes) or (len(shape) == 1 and np.ndim(given[0])):
                raise ValueError(f"{whose} must be a table of up to {len(param.axes)} axes")
            params[param.name] = np.array(given)
            for name, size in zip(param.axes[::-1], (*shape[::-1], 1)[: max(len(shape), 2)]):
                if name and sizes.get(name, size) != size:
                    raise ValueError(f"{whose} has the shape {shape}, but {name} is {sizes[name]}")
                params.update({name: size} if name and name not in sizes else {})
        return params

    def _check(self, params: dict[str, Any]) -> None:
        warning = _core.describe(self._spec.key, params)[2]
        if warning and not self._warned:
            warnings.warn(warning, stacklevel=_callers_level())
            self._warned = True

    def _value(self, name: str) -> Any:
        return self._get(next(param for param in self._spec.params if param.name == name))

    def _get(self, param: _core.Param) -> Any:
        return self._params.get(param.name, None if param.name in INFERRED else param.default)


# Unless they are given, these follow the samples that come in.
INFERRED = ("type", "vlen")


def accessors(name: str, has_setter: bool, doc: str | None = None) -> dict[str, Any]:
    """A parameter's attribute and its `set_` method, for a class with `_value` and `set`."""

    def getter(self: Any) -> Any:
        return self._value(name)

    def setter(self: Any, value: Any) -> None:
        self.set(**{name: value})

    setter.__doc__ = f"Change `{name}` from the next sample on."
    members = {name: property(getter, setter, doc=doc)}
    return {**members, f"set_{name}": setter} if has_setter else members


def _callers_level() -> int:
    """The stack level, for this function's caller, of the first code outside the package."""
    frame, level = currentframe(), 0
    while frame and frame.f_globals.get("__package__") in (__package__, f"{__package__}._own"):
        frame, level = frame.f_back, level + 1
    return level


def _weighted(params: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    """A transform's window may be a name."""
    name, sizes = params.get("window"), {**known, **params}
    size = sizes.get("length", sizes.get("size"))
    if isinstance(name, str) and size is not None:
        return {**params, "window": design.window(name.lower(), size)}
    return params


def own_copy(value: Any) -> Any:
    """A list is copied, since its owner may go on to change it."""
    if isinstance(value, (list, tuple, range, np.ndarray)) and np.ndim(value) > 0:
        array = np.array(value)
        array.flags.writeable = False
        return array
    return value
