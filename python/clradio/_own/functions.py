"""NumPy's functions that are no ufuncs, in terms of ufuncs. The first argument is a symbol."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from .symbol import FUNCTIONS, Symbol

# A sum with this makes flags and narrow integers wide, as np.sum does.
_WIDE_ZERO = np.int32(0)


def _along(x: Symbol, axis: int | None, what: str) -> list[Symbol]:
    ids = x.several(what).ids
    return list(Symbol(x.trace, ids.ravel() if axis is None else np.moveaxis(ids, axis, 0)))


def _reduce(ufunc: Any, x: Symbol, axis: int | None = None, what: str = "a reduction") -> Any:
    parts = _along(x, axis, what)
    if not parts:
        x.trace.refuse(f"{what} gets no values")
    if ufunc in (np.add, np.multiply):
        parts = [part + _WIDE_ZERO for part in parts]
    elif ufunc in (np.logical_and, np.logical_or):
        parts = [part.astype(bool) for part in parts]
    elif ufunc.identity is None and ufunc not in (np.minimum, np.maximum):
        return reduce(ufunc, parts)
    # In pairs, a sum is more accurate.
    while len(parts) > 1:
        parts = [reduce(ufunc, parts[n : n + 2]) for n in range(0, len(parts), 2)]
    return parts[0]


def _mean(x: Symbol, axis: int | None = None) -> Any:
    return _reduce(np.add, x.of(x * 1.0), axis, "mean") / (
        x.size if axis is None else x.shape[axis]
    )


def _variance(x: Symbol, ddof: int = 0) -> Any:
    return np.sum(abs(x - _mean(x)) ** 2) / (x.size - ddof)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """The places that Batcher's odd-even merge sort puts in order."""
    for power in range((count - 1).bit_length()):
        run = 1 << power
        for gap in (run >> n for n in range(power + 1)):
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap


def _sort(x: Symbol, what: str = "sort") -> Symbol:
    if x.ndim > 1:
        x.trace.refuse(f"{what} takes one axis")
    parts = _along(x, 0, what)
    for low, high in _comparisons(len(parts)):
        pair = parts[low], parts[high]
        parts[low], parts[high] = x.call("minimum", *pair), x.call("maximum", *pair)
    return x.of(parts)


def _median(x: Symbol) -> Any:
    return _mean(_sort(x, "median")[(x.size - 1) // 2 : x.size // 2 + 1])


def _place_of_best(is_better: Any, x: Symbol) -> Any:
    best, *others = _along(x, None, "argmax or argmin")
    place: Any = _WIDE_ZERO
    for index, other in enumerate(others, 1):
        wins = is_better(other, best)
        best, place = np.where(wins, other, best), np.where(wins, index, place)
    return place


def _dot(a: Symbol, b: Any) -> Any:
    b = a.of(b)
    if not a.ndim or not b.ndim:
        return a * b
    a = a.call("add", a, _WIDE_ZERO)
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0]:
        a.trace.refuse(f"there is no product of the shapes {a.shape} and {b.shape}")
    return _reduce(np.add, a * b, -1) if b.ndim == 1 else _reduce(np.add, a[..., None] * b, -2)


def _round(x: Symbol, decimals: int = 0) -> Any:
    return np.rint(x * 10.0**decimals) / 10.0**decimals


def _clip(x: Symbol, a_min: Any = None, a_max: Any = None, **limits: Any) -> Any:
    for ufunc, limit in (
        (np.maximum, limits.pop("min", a_min)),
        (np.minimum, limits.pop("max", a_max)),
    ):
        x = x if limit is None else x.call(ufunc.__name__, x, limit)
    if limits:
        x.trace.refuse("clip takes only its limits")
    return x


def _select(conditions: Symbol, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices))):
        default = conditions.call("where", condition, choice, default)
    return default


def _choose(index: Symbol, choices: Any) -> Any:
    """An index outside the choices takes the nearest."""
    *earlier, last = choices
    return index.of(_select(index.of([index <= n for n in range(len(earlier))]), earlier, last))


def _interpolate(x: Symbol, xp: Any, fp: Any) -> Any:
    y = fp[0] + np.zeros_like(x)
    for n in range(1, len(xp)):
        line = fp[n - 1] + (x - xp[n - 1]) * ((fp[n] - fp[n - 1]) / (xp[n] - xp[n - 1]))
        y = np.where(x < xp[n - 1], y, line)
    return np.where(x >= xp[len(xp) - 1], fp[len(xp) - 1], y)


def _average(x: Symbol, weights: Any = None) -> Any:
    return _mean(x) if weights is None else np.sum(x * weights) / np.sum(weights)


def _filled(value: Any, x: Symbol, dtype: Any = None) -> Symbol:
    filled = x.call("where", False, x, value)
    return filled if dtype is None else filled.astype(dtype)


def _difference(x: Symbol, n: int = 1) -> Symbol:
    return reduce(lambda x, _: x.call("diff", x[..., 1:], x[..., :-1]), range(n), x.several("diff"))


def _rearranging(function: Any) -> Callable[..., Symbol]:
    return lambda x, *args, **kwargs: Symbol(
        x.trace, function(x.several(function.__name__).ids, *args, **kwargs)
    )


def _joining(function: Any) -> Callable[..., Symbol]:
    return lambda parts, *args, **kwargs: Symbol(
        parts[0].trace, function([part.ids for part in parts], *args, **kwargs)
    )


_REDUCTIONS = {
    "all": np.logical_and,
    "amax": np.maximum,
    "amin": np.minimum,
    "any": np.logical_or,
    "max": np.maximum,
    "min": np.minimum,
    "prod": np.multiply,
    "sum": np.add,
}
FUNCTIONS.update(
    {getattr(np, name): partial(_reduce, ufunc, what=name) for name, ufunc in _REDUCTIONS.items()}
)
FUNCTIONS.update({each: _rearranging(each) for each in (np.flip, np.ravel, np.reshape, np.roll)})
FUNCTIONS.update({each: _joining(each) for each in (np.concatenate, np.hstack, np.stack)})
FUNCTIONS.update(
    {
        "reduce": _reduce,
        np.angle: lambda x, deg=False: x.call("angle", x) * (180 / np.pi if deg else 1),
        np.append: lambda x, more: Symbol(x.trace, np.append(x.ids, x.of(more).ids)),
        np.argmax: partial(_place_of_best, np.greater),
        np.argmin: partial(_place_of_best, np.less),
        np.around: _round,
        np.average: _average,
        np.choose: _choose,
        np.clip: _clip,
        np.copy: lambda x: Symbol(x.trace, x.ids.copy()),
        np.count_nonzero: lambda x: np.sum(x != 0),
        np.cumsum: lambda x: x.of(list(accumulate(_along(x + _WIDE_ZERO, None, "cumsum")))),
        np.diff: _difference,
        np.divmod: lambda a, b: (a // b, a % b),
        np.dot: _dot,
        np.full_like: lambda x, fill_value, dtype=None: _filled(fill_value, x, dtype),
        np.imag: lambda x: x.imag,
        np.interp: _interpolate,
        np.linalg.norm: lambda x: np.sqrt(np.sum(abs(x * 1.0) ** 2)),
        np.matmul: _dot,
        np.mean: _mean,
        np.median: _median,
        np.ones_like: partial(_filled, 1),
        np.polyval: lambda factors, x: reduce(lambda y, factor: y * x + factor, factors),
        np.ptp: lambda x: x.max() - x.min(),
        np.real: lambda x: x.real,
        np.round: _round,
        np.select: _select,
        np.sinc: lambda x: x.call("sinc", x),
        np.sort: _sort,
        np.std: lambda x, ddof=0: np.sqrt(_variance(x, ddof)),
        np.var: _variance,
        np.vdot: lambda a, b: _dot(a.conj(), b),
        np.where: lambda condition, a, b: condition.call("where", condition, a, b),
        np.zeros_like: partial(_filled, 0),
    }
)
