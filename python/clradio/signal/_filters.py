"""Filters and resamplers along one axis."""

from __future__ import annotations

import math
from operator import index
from typing import Any

import numpy as np

from .._blocks import AddConst, FirFilter, IirFilter, Resampler, SosFilter
from ._call import Call, Where, joined


def lfilter(
    b: Any, a: Any, x: Any, axis: int = -1, zi: None = None, *, device: Where = None
) -> Any:
    """As `scipy.signal.lfilter`, with no `zi`. With feedback, the coefficients must be real."""
    call = Call("lfilter", device, x)
    call.offers("zi", zi, None)
    b, a, columns = call.coefficients("b", b), call.coefficients("a", a), call.columns(x, axis)
    if a[0] == 0:
        raise call.wrong("a must not start with 0")
    if len(a) == 1:
        return columns.like(call.run([_fir(b / a[0])], columns.rows))
    call.offers("the type of b and a", np.result_type(a, b).name, "float64")
    return columns.like(call.run([IirFilter(b, a)], columns.rows))


def sosfilt(sos: Any, x: Any, axis: int = -1, zi: None = None, *, device: Where = None) -> Any:
    """As `scipy.signal.sosfilt`, with real sections and no `zi`."""
    call = Call("sosfilt", device, x)
    call.offers("zi", zi, None)
    if np.atleast_2d(sos).shape[1:] != (6,):
        raise call.wrong("sos must have the shape (sections, 6)")
    sections, columns = call.coefficients("sos", np.ravel(sos)), call.columns(x, axis)
    call.offers("the type of sos", sections.dtype.name, "float64")
    return columns.like(call.run([SosFilter(sections)], columns.rows))


def upfirdn(
    h: Any,
    x: Any,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: float = 0,
    *,
    device: Where = None,
) -> Any:
    """As `scipy.signal.upfirdn`, with zeros beyond the ends."""
    call = Call("upfirdn", device, x)
    call.offers("mode", mode, "constant")
    call.offers("cval", cval, 0)
    (up, down), taps = _factors(call, up=up, down=down), call.coefficients("h", h)
    columns = call.columns(x, axis)
    count = ((len(columns.rows) - 1) * up + len(taps) - 1) // down + 1
    return columns.like(filtered(call, columns.rows, taps, 0, count, up, down))


def resample_poly(
    x: Any,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
    *,
    device: Where = None,
) -> Any:
    """As `scipy.signal.resample_poly`, with zeros beyond the ends."""
    call = Call("resample_poly", device, x)
    call.offers("padtype", padtype, "constant")
    call.offers("cval", cval, None, 0)
    up, down = (
        factor // math.gcd(int(up), int(down)) for factor in _factors(call, up=up, down=down)
    )
    if isinstance(window, (list, np.ndarray)):
        taps = call.coefficients("window", window)
    elif up != down:
        taps = _designed(call, 20 * max(up, down), max(up, down), window)
    columns = call.columns(x, axis)
    return columns.like(_centred(call, columns.rows, np.ones(1) if up == down else taps, up, down))


def decimate(
    x: Any,
    q: int,
    n: int | None = None,
    ftype: str = "iir",
    axis: int = -1,
    zero_phase: bool = True,
    *,
    device: Where = None,
) -> Any:
    """As `scipy.signal.decimate`, with `ftype` "iir" or "fir"."""
    call = Call("decimate", device, x)
    call.offers("ftype", ftype, "iir", "fir")
    (q,), columns = _factors(call, q=q), call.columns(x, axis)
    rows = columns.rows
    if ftype == "fir":
        taps = _designed(call, 20 * q if n is None else index(n), q, "hamming")
        if zero_phase:
            return columns.like(_centred(call, rows, taps, 1, q))
        return columns.like(call.run([_fir(taps, q)], rows))
    sos = call.scipy().cheby1(8 if n is None else index(n), 0.05, 0.8 / q, output="sos")
    rows = _both_ways(call, rows, sos) if zero_phase else call.run([SosFilter(sos.ravel())], rows)
    return columns.like(rows[::q])


def filtered(
    call: Call, rows: Any, taps: Any, first: int, count: int, up: int = 1, down: int = 1
) -> Any:
    """So many outputs of a resampler, from the one that lies `first` taps after the first input."""
    lead = -first % down
    taps, skipped = np.r_[np.zeros(lead), taps], (first + lead) // down
    needed = (skipped + count - 1) * down // up + 1
    block = _fir(taps, down) if up == 1 else Resampler(up, down, taps, taps_type=_type_of(taps))
    y = call.run([block], rows[:needed], call.zeros(rows, max(needed - len(rows), 0)))
    return y[skipped : skipped + count]


def _type_of(taps: Any) -> str:
    return "complex" if taps.dtype.kind == "c" else "real"


def _fir(taps: Any, decimation: int = 1) -> FirFilter:
    return FirFilter(taps, decimation, _type_of(taps))


def _factors(call: Call, **factors: Any) -> list[int]:
    for name, value in factors.items():
        if not 1 <= value <= 1 << 20 or value % 1:
            raise call.wrong(f"{name} must be a whole number from 1 to {1 << 20}, not {value}")
    return list(map(int, factors.values()))


def _designed(call: Call, order: int, factor: int, window: Any) -> Any:
    if order >= 1 << 20:
        raise call.wrong(f"the filter would have {order + 1} taps, and {1 << 20} is the most")
    return call.scipy().firwin(order + 1, 1 / factor, window=window)


def _centred(call: Call, rows: Any, taps: Any, up: int, down: int) -> Any:
    return filtered(
        call, rows, up * taps, (len(taps) - 1) // 2, -(-len(rows) * up // down), up, down
    )


def _both_ways(call: Call, rows: Any, sos: Any) -> Any:
    """Forwards and backwards, over ends that are mirrored through their last samples."""
    edge = 3 * (2 * len(sos) + 1 - int(min((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum())))
    if len(rows) <= edge:
        raise call.wrong(f"x must have more than {edge} samples for zero_phase")
    head, tail = np.asarray(rows[: edge + 1]), np.asarray(rows[-edge - 1 :])
    before, after = 2 * head[0] - head[:0:-1], 2 * tail[-1] - tail[-2::-1]
    rows, gain = (
        joined([call.samples(before), rows, call.samples(after)]),
        np.prod(sos[:, :3].sum(1) / sos[:, 3:].sum(1)),
    )
    for _ in range(2):
        # As if the first sample had always been there.
        rest = np.nan_to_num(np.asarray(rows[:1])[0], posinf=0, neginf=0)
        rows = call.run([AddConst(-rest), SosFilter(sos.ravel()), AddConst(gain * rest)], rows)[
            ::-1
        ]
    return rows[edge:-edge]
