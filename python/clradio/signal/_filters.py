"""Filters and resamplers along one axis."""

from __future__ import annotations

import math
from operator import index
from typing import Any

import numpy as np

from .._arrays import Columns, viewed
from .._block import Block
from .._blocks import FirFilter, IirFilter, Resampler, SosFilter
from .._graph import Graph, Port
from ._call import Call, Where, joined, one
from ._response import response

_MOST_TAPS = 1 << 20
_MOST_WITH_FEEDBACK = 1024
# A filter that rings for longer is run as a recursion.
_WORTH_A_RESPONSE = 1 << 15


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
        return _like(call, columns, filtered(call, [columns.rows], b / a[0], 0, len(columns.rows)))
    call.lacks(np.result_type(a, b).kind == "c", "complex b and a with feedback")
    is_long = max(len(a), len(b)) > _MOST_WITH_FEEDBACK
    call.lacks(is_long, f"over {_MOST_WITH_FEEDBACK} of b and a with feedback")
    coefficients = call.in_range(b / a[0]), a / a[0]
    return _like(call, columns, _recursion(call, columns.rows, IirFilter, coefficients))


def sosfilt(sos: Any, x: Any, axis: int = -1, zi: None = None, *, device: Where = None) -> Any:
    """As `scipy.signal.sosfilt`, with real sections and no `zi`."""
    call = Call("sosfilt", device, x)
    call.offers("zi", zi, None)
    if np.atleast_2d(sos).shape[1:] != (6,):
        raise call.wrong("sos must have the shape (sections, 6)")
    sections, columns = call.coefficients("sos", np.ravel(sos)), call.columns(x, axis)
    call.lacks(sections.dtype.kind == "c", "a complex sos")
    return _like(call, columns, _recursion(call, columns.rows, SosFilter, (sections,)))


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
    count = max(0, ((len(columns.rows) - 1) * up + len(taps) - 1) // down + 1)
    return _like(call, columns, filtered(call, [columns.rows], taps, 0, count, up, down))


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
    common = math.gcd(int(up), int(down)) if up % 1 == down % 1 == 0 < min(up, down) else 1
    up, down = _factors(call, up=up / common, down=down / common)
    if isinstance(window, (list, np.ndarray)):
        taps = call.coefficients("window", window)
    elif up != down:
        taps = _designed(call, 20 * max(up, down), max(up, down), window)
    columns = call.columns(x, axis)
    return _like(
        call, columns, _centred(call, columns.rows, np.ones(1) if up == down else taps, up, down)
    )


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
            return _like(call, columns, _centred(call, rows, taps, 1, q))
        return _like(call, columns, filtered(call, [rows], taps, 0, -(-len(rows) // q), 1, q))
    sos = call.designed("cheby1", 8 if n is None else index(n), 0.05, 0.8 / q, output="sos")
    if zero_phase:
        return _like(call, columns, _both_ways(call, rows, sos, q))
    return _like(call, columns, _recursion(call, rows, SosFilter, (sos.ravel(),), q))


def filtered(
    call: Call, parts: list[Any], taps: Any, first: int, count: int, up: int = 1, down: int = 1
) -> Any:
    """So many outputs of a resampler, from the one that lies `first` taps after the first input."""
    if not count or not sum(part.size for part in parts):
        return call.zeros(parts[0], count, taps.dtype.kind == "c")
    if not (is_finite := np.isfinite(taps)).all():
        # A block refuses such taps. Every output that has one of them in its sum is a NaN.
        ones = [call.samples(np.ones(part.shape, "f")) for part in parts]
        reached = np.asarray(filtered(call, ones, 1.0 * ~is_finite, first, count, up, down)) > 0.5
        y = filtered(call, parts, np.where(is_finite, taps, 0), first, count, up, down)
        return _with_nans(call, y, reached)
    taps, lead = call.in_range(taps), -first % down
    call.lacks(lead + len(taps) > _MOST_TAPS, f"over {_MOST_TAPS} taps, or two arrays that long")
    skipped = (first + lead) // down
    missing = (skipped + count - 1) * down // up + 1 - sum(map(len, parts))
    zeros = [call.zeros(parts[0], missing)] if missing > 0 else []
    return call.run(_resampler, (taps, lead, up, down), parts + zeros)[skipped : skipped + count]


def _resampler(graph: Graph, taps: Any, lead: int, up: int, down: int) -> Port:
    taps, kind = np.r_[np.zeros(lead), taps], "complex" if taps.dtype.kind == "c" else "real"
    block = FirFilter(taps, down, kind) if up == 1 else Resampler(up, down, taps, taps_type=kind)
    return graph.add(block, graph.input())


def _recursion(
    call: Call, rows: Any, kind: type[Block], coefficients: tuple[Any, ...], down: int = 1
) -> Any:
    """In SciPy a NaN or an infinity stays in the filter for good, where our blocks recover."""
    if not rows.size:
        return call.zeros(rows, -(-len(rows) // down))
    taps = response(kind, coefficients, _WORTH_A_RESPONSE)
    if taps is None or len(taps) < down:
        y = call.run(one, (kind, *coefficients), [rows])
        return _spoilt_from_first_nan(call, y, 1)[::down]
    y = filtered(call, [rows], taps[: len(rows)], 0, -(-len(rows) // down), 1, down)
    return _spoilt_from_first_nan(call, y, len(taps) // down)


def _spoilt_from_first_nan(call: Call, y: Any, run: int) -> Any:
    """A sample that is not finite has spoilt `run` outputs in a row, or all up to the last."""
    if call.is_finite(y[(len(y) - 1) % run :: run]):
        return y
    is_spoilt = np.logical_or.accumulate(~np.isfinite(np.asarray(y)))
    # The first of them keeps its value, which may be an infinity.
    return _with_nans(call, y, np.r_[np.zeros_like(is_spoilt[:1]), is_spoilt[:-1]])


def _with_nans(call: Call, y: Any, where: Any) -> Any:
    nan = complex(np.nan, np.nan) if y.dtype.kind == "c" else np.nan
    return call.samples(np.where(where, nan, np.asarray(y)))


def _like(call: Call, columns: Columns, rows: Any) -> Any:
    return call.result(columns.like(rows))


def _factors(call: Call, **factors: Any) -> list[int]:
    for name, value in factors.items():
        if not 1 <= value <= 1 << 20 or value % 1:
            raise call.wrong(f"{name} must be a whole number from 1 to {1 << 20}, not {value:.15g}")
    return list(map(int, factors.values()))


def _designed(call: Call, order: int, factor: int, window: Any) -> Any:
    if order >= _MOST_TAPS:
        raise call.wrong(f"the filter would have {order + 1} taps, and {_MOST_TAPS} is the most")
    return call.designed("firwin", order + 1, 1 / factor, window=window)


def _centred(call: Call, rows: Any, taps: Any, up: int, down: int) -> Any:
    # SciPy puts this many zeros before the taps, and a NaN reaches as far as they do.
    half = (len(taps) - 1) // 2
    lead = 0 if up == down else down - half % down
    padded, count = np.r_[np.zeros(lead), up * taps], -(-len(rows) * up // down)
    return filtered(call, [rows], padded, half + lead, count, up, down)


def _both_ways(call: Call, rows: Any, sos: Any, down: int) -> Any:
    """Forwards and backwards, over ends that are mirrored through their last samples."""
    edge = 3 * (2 * len(sos) + 1 - int(min((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum())))
    if len(rows) <= edge:
        raise call.wrong(f"x must have more than {edge} samples for zero_phase")
    if not rows.size:
        return call.zeros(rows, -(-len(rows) // down))
    taps = response(SosFilter, (sos.ravel(),), _MOST_TAPS - down)
    if taps is None:
        raise call.wrong(f"the filter would ring for over {_MOST_TAPS} samples: decimate in stages")
    ends = np.asarray(joined([rows[: edge + 1], rows[-edge - 1 :]]))
    before, after = 2 * ends[0] - ends[edge:0:-1], 2 * ends[-1] - ends[-2:edge:-1]
    # Each pass begins as if its first sample had always been there.
    past = len(taps) - 1
    parts = [call.samples(np.r_[before[:1].repeat(past, 0), before]), rows, call.samples(after)]
    y = filtered(call, parts, taps, past + edge, len(rows) + edge)
    rest = viewed(y[-1:], lambda last: np.broadcast_to(last, (past, *last.shape[1:])))
    y = filtered(call, [y, rest], taps[::-1], past, -(-len(rows) // down), 1, down)
    # The two passes would carry a NaN to every output of its channel.
    if call.is_finite(y[:: max(1, len(taps) // down)]):
        return y
    return _with_nans(call, y, ~np.isfinite(np.asarray(y)).all(0))
