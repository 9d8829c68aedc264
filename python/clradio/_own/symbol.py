"""What a user's function gets in place of samples: values that record what is done with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .record import Trace, type_of, users_line

_ONE_SAMPLE = (
    "needs several samples, but the function gets one at a time: use @clradio.block(window=...) "
    "for the latest ones, or state=... for a running value"
)
_METHODS = (
    "all any argmax argmin clip conj conjugate copy cumsum dot max mean min prod ptp ravel round "
    "std sum var"
)
# NumPy's functions that are no ufuncs, with their versions for symbols. functions.py fills it.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}


class Symbol(NDArrayOperatorsMixin):
    """A value, or an array of them. `ids` holds the index of each value's term."""

    def __init__(self, trace: Trace, ids: Any) -> None:
        self.trace, self.ids = trace, np.asarray(ids, np.intp)
        self.shape, self.ndim, self.size = self.ids.shape, self.ids.ndim, self.ids.size

    def of(self, value: Any) -> Symbol:
        """Numbers, or a list with symbols in it, as a symbol of the same trace."""
        if isinstance(value, Symbol):
            if value.trace is not self.trace:
                self.trace.refuse("it keeps a value from an earlier call: use state=...")
            return value
        if isinstance(value, (list, tuple)):
            return Symbol(self.trace, [self.of(each).ids for each in value])
        array = np.asarray(value)
        name = type_of(array.dtype)
        if name is None:
            what = type(value).__name__ if array.dtype.kind != "u" else array.dtype.name
            self.trace.refuse(f"it computes with a {what}, and not with floats or int32s")
        ids = [self.trace.add("literal", name, value=complex(each)) for each in array.flat]
        return Symbol(self.trace, np.reshape(ids, array.shape))

    def call(self, name: str, *operands: Any) -> Symbol:
        """Record one of the core's functions for each element."""
        all_ids, line = np.broadcast(*(self.of(each).ids for each in operands)), users_line()
        ids = [self.trace.add("call", name, *map(int, each), line=line) for each in all_ids]
        return Symbol(self.trace, np.reshape(ids, all_ids.shape))

    def several(self, what: str) -> Symbol:
        """Refuse a single sample, which the user has taken for the whole stream."""
        if not self.ndim:
            self.trace.refuse(f"{what} {_ONE_SAMPLE}")
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        # `y *= 2` gives a new value to `y`, as for a number.
        (out,) = options.pop("out", (None,))
        if method == "reduce" and out is None:
            return FUNCTIONS["reduce"](ufunc, *operands, **{"axis": 0, **options})
        if method != "__call__" or options or (out is not None and out is not operands[0]):
            self.trace.refuse(f"{ufunc.__name__} takes only its operands here")
        if ufunc in FUNCTIONS:
            return FUNCTIONS[ufunc](*map(self.of, operands))
        return self.call(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        name = f"np.{function.__name__}"
        if function not in FUNCTIONS:
            hint = "for a filter or an FFT, use our blocks in @clradio.block(composed=True)"
            self.trace.refuse(f"{name} can't be compiled: write it with arithmetic, or {hint}")
        is_joining = function in (np.concatenate, np.hstack, np.stack)
        first = list(map(self.of, args[0])) if is_joining else self.of(args[0])
        try:
            bound = signature(FUNCTIONS[function]).bind(first, *args[1:], **kwargs)
        except TypeError as error:
            self.trace.refuse(f"{name} has fewer options in a block: {error}")
        return FUNCTIONS[function](*bound.args, **bound.kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS.split():
            return partial(getattr(np, name), self)
        if name in ("real", "imag"):
            return self.call(name, self)
        if name == "dtype":
            self.trace.refuse("a value has no dtype yet, since one function serves for all types")
        raise AttributeError(f"a sample in a block's function has no attribute {name!r}")

    def astype(self, dtype: Any) -> Symbol:
        name = type_of(dtype)
        if name is None:
            self.trace.refuse(f"a block has no {np.dtype(dtype).name}: use int32")
        return self.call("int32" if name == "int" else name, self)

    def reshape(self, *shape: Any) -> Symbol:
        return Symbol(self.trace, self.several("reshape").ids.reshape(*shape))

    def __round__(self, digits: int | None = None) -> Any:
        return np.round(self, digits or 0)

    def __len__(self) -> int:
        return len(self.several("len").ids)

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol(self.trace, ids) for ids in self.several("a loop").ids)

    def __getitem__(self, key: Any) -> Symbol:
        key = self._fixed(key, "use np.where, or np.choose(index, values)")
        return Symbol(self.trace, self.several("an index").ids[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        key = self._fixed(key, "write y = np.where(condition, new, y)")
        self.several("an index").ids[key] = self.of(value).ids

    def _fixed(self, key: Any, hint: str) -> Any:
        if any(isinstance(part, Symbol) for part in (key if isinstance(key, tuple) else [key])):
            self.trace.refuse(f"an index can't depend on a sample or a parameter: {hint}")
        return key

    def __bool__(self) -> NoReturn:
        self.trace.refuse(
            "Python can't decide on a sample or a parameter here. For `if`, write "
            "np.where(condition, a, b). For `and`, `or` and `not`, write &, | and ~. For max and "
            "min, write np.maximum and np.minimum"
        )

    def __index__(self) -> NoReturn:
        self.trace.refuse(
            "a sample or a parameter can't be an index or a count: use np.choose(index, values), "
            "or fix the parameter with the annotation typing.Final"
        )

    def __float__(self) -> NoReturn:
        self.trace.refuse(
            "a sample or a parameter is no plain number: use NumPy's functions and not math's, "
            "x.astype(np.int32) and not int(x), and a + 1j * b and not complex(a, b)"
        )

    __int__ = __complex__ = __floor__ = __ceil__ = __trunc__ = __float__

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self.trace.refuse(
            "a sample or a parameter can't become a NumPy array or index one: use x.astype(...), "
            "np.stack([a, b]) or np.choose(index, values)"
        )

    def __repr__(self) -> str:
        return f"<{self.size} traced value(s)>"


class State:
    """The attributes of a function's state, which it reads and assigns."""

    def __init__(self, values: dict[str, Symbol]) -> None:
        vars(self).update(values)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            any_value = next(iter(vars(self).values()))
            any_value.trace.refuse(f"the state has {', '.join(vars(self))}, and no {name}")
        earlier = vars(self)[name]
        value = earlier.of(value)
        if value.shape != earlier.shape:
            earlier.trace.refuse(f"{name} has the shape {earlier.shape}, not {value.shape}")
        vars(self)[name] = value
