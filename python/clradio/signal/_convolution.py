"""Convolution and correlation along one axis. The filter block chooses its own method."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays import DeviceArray
from .._blocks import Conjugate
from ._call import Call, Where, one
from ._filters import filtered


def convolve(
    in1: Any, in2: Any, mode: str = "full", method: str = "auto", *, device: Where = None
) -> Any:
    """As `scipy.signal.convolve`, where one of the arrays extends along a single axis."""
    call = Call("convolve", device, in1, in2)
    call.offers("method", method, "auto", "direct", "fft")
    return _convolved(call, in1, in2, mode)


def correlate(
    in1: Any, in2: Any, mode: str = "full", method: str = "auto", *, device: Where = None
) -> Any:
    """As `scipy.signal.correlate`, where one of the arrays extends along a single axis."""
    call = Call("correlate", device, in1, in2)
    call.offers("method", method, "auto", "direct", "fft")
    mirrored = np.flip(in2)
    if not isinstance(mirrored, DeviceArray):
        mirrored = mirrored.conj()
    elif mirrored.dtype.kind == "c":
        mirrored = call.run(one, (Conjugate,), [mirrored.reshape(-1)]).reshape(mirrored.shape)
    return _convolved(call, in1, mirrored, mode)


def fftconvolve(
    in1: Any, in2: Any, mode: str = "full", axes: Any = None, *, device: Where = None
) -> Any:
    """As `scipy.signal.fftconvolve`, where one of the arrays extends along a single axis."""
    return _convolved(Call("fftconvolve", device, in1, in2), in1, in2, mode, axes)


def oaconvolve(
    in1: Any, in2: Any, mode: str = "full", axes: Any = None, *, device: Where = None
) -> Any:
    """As `scipy.signal.oaconvolve`, where one of the arrays extends along a single axis."""
    return _convolved(Call("oaconvolve", device, in1, in2), in1, in2, mode, axes)


def _convolved(call: Call, in1: Any, in2: Any, mode: str, axes: Any = None) -> Any:
    if mode not in ("full", "same", "valid"):
        raise call.wrong(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    first, second = (x if hasattr(x, "shape") and x.ndim else np.atleast_1d(x) for x in (in1, in2))
    if first.ndim != second.ndim:
        raise call.wrong("in1 and in2 must have the same number of axes")
    if not first.size or not second.size:
        if call.name not in ("convolve", "correlate"):
            return call.samples([])
        shapes = np.array([first.shape, second.shape])
        shape = {"full": shapes.sum(0) - 1, "same": shapes[0], "valid": np.ptp(shapes, 0) + 1}
        return call.samples(np.zeros(shape[mode].clip(0)))
    taps, x = sorted([second, first], key=lambda x: (sum(n > 1 for n in x.shape) > 1, x.size))
    axis = int(np.argmax(taps.shape))
    is_named = axes is None or axis in [call.axis(x, each) for each in np.atleast_1d(axes)]
    if taps.size > taps.shape[axis] or (taps.size > 1 and not is_named):
        raise NotImplementedError(
            f"{call.name}: clradio needs in1 or in2 to extend along only one of the axes"
        )
    columns, lengths = call.columns(x, axis), (x.shape[axis], taps.size)
    full = sum(lengths) - 1
    count = {"full": full, "same": first.shape[axis], "valid": 1 + abs(lengths[0] - lengths[1])}[
        mode
    ]
    taps = call.coefficients("the shorter array", np.asarray(taps).ravel())
    y = columns.like(filtered(call, [columns.rows], taps, (full - count) // 2, count))
    kept = first.shape if mode == "same" else y.shape
    return call.result(y[tuple(slice((n - k) // 2, (n + k) // 2) for n, k in zip(y.shape, kept))])
