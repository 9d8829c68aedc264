"""Transforms, and spectra of overlapping segments."""

from __future__ import annotations

import math
import warnings
from functools import partial
from operator import index
from typing import Any

import numpy as np

from .. import _arrays, _blocks
from .._arrays import moved
from .._block import Block
from .._graph import Graph, Port
from ._call import Call, Where, joined

_LONGEST = 1 << 24
# Blocks in a row, each as its class and its arguments.
Stages = tuple[tuple[Any, ...], ...]


def hilbert(x: Any, N: int | None = None, axis: int = -1, *, device: Where = None) -> Any:
    """As `scipy.signal.hilbert`, for N up to 2²⁴."""
    call = Call("hilbert", device, x)
    x = call.samples(call.in_range(x))
    if x.dtype.kind == "c":
        raise call.wrong("x must be real")
    axis = call.axis(x, axis)
    size = _length(call, "N", x.shape[axis] if N is None else N)
    x = _padded(call, moved(x, axis, -1)[..., :size], 0, size)
    y = call.run(_analytic, (size,), [x.reshape(-1)]) if x.size else call.zeros(x, 0, True)
    return call.result(moved(y.reshape(x.shape), -1, axis))


def _analytic(graph: Graph, size: int) -> Port:
    """The real part is x. The bins at 0 Hz and at half the rate add nothing to the other."""
    x, bins = graph.input(), size // 2 + 1
    stages: Stages = (
        (partial(_blocks.ShortTimeFft, size, bins=bins),),
        (_blocks.Conjugate,),
        (_blocks.VectorToStream, bins),
        (partial(_blocks.ShortTimeFft, bins, size=size),),
        (_blocks.VectorToStream, size),
        (_blocks.Imaginary,),
        (_blocks.MultiplyConst, -2 / size),
    )
    return graph.add(_blocks.FromRealAndImaginary(), x, _in_a_row(graph, stages, x))


def _in_a_row(graph: Graph, stages: Stages, *ports: Port) -> Port:
    for kind, *arguments in stages:
        ports = (graph.add(kind(*arguments), *ports),)
    return ports[0]


def welch(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: str | bool = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
    *,
    device: Where = None,
) -> tuple[Any, Any]:
    """As `scipy.signal.welch`, with the mean as `average`, and `detrend` "constant" or False."""
    call = Call("welch", device, x)
    call.offers("average", average, "mean")
    if not (x := call.in_range(x, 2)).size:
        return _nothing(call, x.shape, 1)
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    return plan.frequencies, plan.mean(detrend, _blocks.MagnitudeSquared, plan.scale(scaling))


def csd(
    x: Any,
    y: Any,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: str | bool = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
    *,
    device: Where = None,
) -> tuple[Any, Any]:
    """As `scipy.signal.csd`, with the options that `welch` has here."""
    call = Call("csd", device, x, y)
    call.offers("average", average, "mean")
    x, y = call.in_range(x), call.in_range(y)
    if not x.size or not y.size:
        return _nothing(call, (y if x.size else x).shape, 1)
    plan = _Segments(call, [y, x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    return plan.frequencies, plan.mean(detrend, _blocks.MultiplyConjugate, plan.scale(scaling))


def spectrogram(
    x: Any,
    fs: float = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: str | bool = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    mode: str = "psd",
    *,
    device: Where = None,
) -> tuple[Any, Any, Any]:
    """As `scipy.signal.spectrogram`, without the mode "phase", and with `detrend` as in `welch`."""
    call = Call("spectrogram", device, x)
    call.offers("mode", mode, "psd", "complex", "magnitude", "angle")
    power = {"psd": 2, "angle": 0}.get(mode, 1)
    if not (x := call.in_range(x, power)).size:
        return _nothing(call, x.shape, 2)
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided, 8)
    scale = plan.scale(scaling, power)
    root = _blocks.MultiplyConst, math.sqrt(scale)
    stages: dict[str, Stages] = {
        "psd": ((_blocks.MagnitudeSquared,), plan.weights(scale)),
        "complex": (root,),
        "magnitude": (root, (_blocks.Magnitude,)),
        "angle": ((_blocks.Argument,),),
    }
    values = plan.each(detrend, stages[mode])
    return plan.frequencies, (plan.starts() + plan.length / 2) / fs, values


def stft(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: str | bool = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
    *,
    device: Where = None,
) -> tuple[Any, Any, Any]:
    """As `scipy.signal.stft`, with `boundary` "zeros" or None, and `detrend` as in `welch`."""
    call = Call("stft", device, x)
    call.offers("boundary", boundary, "zeros", None)
    call.offers("scaling", scaling, "spectrum", "psd")
    if not (x := call.in_range(x)).size:
        return _nothing(call, x.shape, 2)
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    plan.before = plan.length // 2 if boundary else 0
    plan.total += 2 * plan.before
    plan.total += (plan.length - plan.total) % plan.step % plan.length * bool(padded)
    root = math.sqrt(plan.scale(scaling.replace("psd", "density"), 1))
    values = plan.each(detrend, ((_blocks.MultiplyConst, root),))
    return plan.frequencies, (plan.starts() + (0 if boundary else plan.length / 2)) / fs, values


def _nothing(call: Call, shape: tuple[int, ...], axes: int) -> tuple[Any, ...]:
    """For no samples, SciPy gives frequencies, times and values that all have their shape."""
    return *(np.empty(shape) for _ in range(axes)), call.samples(np.empty(shape))


class _Segments:
    """Where the segments of some signals lie, and their transforms."""

    def __init__(
        self,
        call: Call,
        signals: list[Any],
        axis: int,
        fs: float,
        window: Any,
        nperseg: int | None,
        noverlap: int | None,
        nfft: int | None,
        onesided: bool,
        overlap_divisor: int = 2,
    ) -> None:
        signals = list(map(call.samples, signals))
        self._call, self._axis, self._rate = call, call.axis(signals[0], axis), fs
        self._signals = [moved(x, call.axis(x, axis), -1) for x in signals]
        self._others = self._signals[0].shape[:-1]
        if any(x.shape[:-1] != self._others for x in self._signals):
            raise NotImplementedError(f"{call.name}: clradio does not broadcast x against y")
        # With the zeros around the samples.
        self.before, self.total = 0, max(x.shape[-1] for x in self._signals)
        if not 0 < fs < math.inf:
            raise call.wrong(f"fs must be above 0, not {fs}")
        # The scale takes the window's size out again.
        self._window = call.in_range(_window(call, window, nperseg, self.total), 0)
        self.length = len(self._window)
        self.step = self.length - (
            self.length // overlap_divisor if noverlap is None else int(noverlap)
        )
        self._size = _length(call, "nfft", self.length if nfft is None else nfft)
        if self.step < 1 or self._size < self.length:
            raise call.wrong("nperseg must be above noverlap, and at most nfft")
        self._is_halved = onesided and all(x.dtype.kind == "f" for x in signals)
        self.frequencies = (np.fft.rfftfreq if self._is_halved else np.fft.fftfreq)(
            self._size, 1 / fs
        )

    def starts(self) -> Any:
        return np.arange(0, self.total - self.length + 1, self.step)

    def scale(self, scaling: str, power: int = 2) -> float:
        """The factor for powers. The result is proportional to this `power` of its root."""
        if scaling not in ("density", "spectrum"):
            raise self._call.wrong(f"scaling must be 'density' or 'spectrum', not {scaling!r}")
        window = self._window
        norm = self._rate * window @ window if scaling == "density" else window.sum() ** 2
        return float(self._call.in_range(1 / math.sqrt(norm), power)[0]) ** 2

    def weights(self, scale: float) -> tuple[Any, ...]:
        return _weights, scale, self._size, self._is_halved

    def mean(self, detrend: str | bool, product: type[Block], scale: float) -> Any:
        count = (self.total - self.length) // self.step + 1
        stages = (product,), (_blocks.Integrate, count), self.weights(scale / count)
        return self._call.result(moved(self._run(detrend, stages)[..., 0, :], -1, self._axis))

    def each(self, detrend: str | bool, stages: Stages) -> Any:
        return self._call.result(moved(self._run(detrend, stages), -1, self._axis))

    def _run(self, detrend: str | bool, stages: Stages) -> Any:
        call, hop, bins = self._call, self.step, len(self.frequencies)
        call.offers("detrend", detrend, "constant", "c", False, None)
        if math.prod(self._others) == 1 and hop <= self.length:
            inputs = [_around(call, x.reshape(-1), self.before, self.total) for x in self._signals]
        else:
            # The segments of each channel in turn, with none between two.
            whole = [_padded(call, x, self.before, self.total) for x in self._signals]
            inputs = [[_arrays.frames(x, self.length, hop).reshape(-1)] for x in whole]
            hop = self.length
        values = len(inputs), self._window, hop, self._size, bool(detrend), bins, stages
        return call.run(_transforms, values, *inputs).reshape(*self._others, -1, bins)


def _transforms(
    graph: Graph,
    inputs: int,
    window: Any,
    hop: int,
    size: int,
    detrend: bool,
    bins: int,
    stages: Stages,
) -> Port:
    block = _blocks.ShortTimeFft(len(window), hop, window, size, False, detrend, bins)
    return _in_a_row(graph, stages, *[graph.add(block, graph.input()) for _ in range(inputs)])


def _weights(scale: float, size: int, is_halved: bool) -> Block:
    """For powers, of which one side has those of both."""
    if not is_halved:
        return _blocks.MultiplyConst(scale)
    weights = np.full(size // 2 + 1, scale)
    weights[1 : (size + 1) // 2] *= 2
    return _blocks.MultiplyConst(weights)


def _length(call: Call, name: str, value: Any) -> int:
    if not 1 <= value <= _LONGEST:
        raise call.wrong(f"{name} must be from 1 to {_LONGEST}, not {value}")
    return int(value)


def _window(call: Call, window: Any, nperseg: int | None, samples: int) -> Any:
    if isinstance(window, (str, tuple)):
        length = _length(call, "nperseg", 256 if nperseg is None else nperseg)
        if length > samples:
            warnings.warn(f"nperseg is {length}, and becomes the {samples} of x", stacklevel=4)
        return call.designed("get_window", window, min(length, samples))
    weights = call.coefficients("window", window if np.ndim(window) else [])
    call.lacks(weights.dtype.kind == "c", "a complex window")
    if len(weights) > samples or len(weights) != (
        len(weights) if nperseg is None else index(nperseg)
    ):
        raise call.wrong("window must have nperseg values, and no more than x")
    return weights


def _padded(call: Call, x: Any, before: int, total: int) -> Any:
    """With zeros around it, along its last axis."""
    if total == x.shape[-1]:
        return x
    return moved(joined(_around(call, moved(x, -1, 0), before, total)), 0, -1)


def _around(call: Call, rows: Any, before: int, total: int) -> list[Any]:
    """The rows, and the zeros on each side."""
    parts = [call.zeros(rows, before), rows, call.zeros(rows, total - before - len(rows))]
    return [part for part in parts if len(part)]
