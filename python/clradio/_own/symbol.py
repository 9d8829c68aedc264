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
_OPERATORS = "add and floordiv lshift mod mul or pow rshift sub truediv xor"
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

    def _write(self, key: Any, value: Any) -> None:
        if not self.ids.flags.writeable:
            self.trace.refuse("it changes a parameter: keep what changes in state=...")
        self.ids[key] = self.of(value).ids

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        out, *others = options.pop("out", (None,))
        if method == "reduce" and out is None:
            return FUNCTIONS["reduce"](ufunc, *operands, **{"axis": 0, **options})
        if method != "__call__" or options or others:
            self.trace.refuse(f"{ufunc.__name__} takes only its operands here")
        if ufunc in FUNCTIONS:
            result = FUNCTIONS[ufunc](*map(self.of, operands))
        else:
            result = self.call(ufunc.__name__, *operands)
        if out is None:
            return result
        if not isinstance(out, Symbol):
            self.trace.refuse("a NumPy array can't hold samples: write a = a + x, and not a += x")
        out._write(..., result)
        return out

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        name = f"np.{function.__name__}"
        if function not in FUNCTIONS:
            self.trace.refuse(
                f"{name} can't be compiled: write it with arithmetic, np.where and np.append, or "
                "use our blocks in @clradio.block(composed=True)"
            )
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
        hint = "A state comes after the inputs, and needs @clradio.block(state=...)"
        raise AttributeError(f"a sample has no attribute {name!r}. {hint}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("trace", "ids", "shape", "ndim", "size"):
            self.trace.refuse(f"{name} can't be assigned: write a new value, as in y = a + 1j * b")
        super().__setattr__(name, value)

    def sort(self) -> None:
        self._write(..., np.sort(self))

    def astype(self, dtype: Any) -> Symbol:
        name = type_of(dtype)
        if name is None or (name == "int" and dtype is not int):
            self.trace.refuse(f"a block has no {np.dtype(dtype).name}: use int32 or float32")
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
        self.several("an index")._write(key, value)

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
            "a sample or a parameter can't become a NumPy array or index one. Write "
            "x.astype(np.float32) and not np.float32(x), np.stack([a, b]) or np.append(a, b) for "
            "an array, and np.choose(index, values) for a table. To call blocks, use "
            "@clradio.block(composed=True)"
        )

    def __repr__(self) -> str:
        return f"<{self.size} traced value(s)>"


def _in_place(name: str) -> Callable[[Symbol, Any], Any]:
    """`y *= 2` changes an array, but gives a new value to the name of a single sample."""
    of_arrays, plain = (getattr(NDArrayOperatorsMixin, f"__{it}{name}__") for it in ("i", ""))
    return lambda self, other: (of_arrays if self.ndim else plain)(self, other)


for _name in _OPERATORS.split():
    setattr(Symbol, f"__i{_name}__", _in_place(_name))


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

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    __setitem__ = __setattr__
