"""Transforms, and spectra of overlapping segments."""

from __future__ import annotations

import math
import warnings
from operator import index
from typing import Any

import numpy as np

from .. import _arrays, _blocks
from .._arrays import moved
from .._block import Block
from .._graph import Graph, Port
from ._call import Call, Where, joined

_LONGEST = 1 << 22


def hilbert(x: Any, N: int | None = None, axis: int = -1, *, device: Where = None) -> Any:
    """As `scipy.signal.hilbert`, for N up to 2²²."""
    call = Call("hilbert", device, x)
    x = call.samples(x)
    if x.dtype.kind == "c":
        raise call.wrong("x must be real")
    axis = call.axis(x, axis)
    size = _length(call, "N", x.shape[axis] if N is None else N)
    x = _padded(call, moved(x, axis, -1)[..., :size], 0, size)
    weights = np.zeros(size)
    weights[: (size + 1) // 2] += 1 / size
    weights[1 : size // 2 + 1] += 1 / size
    blocks = [_blocks.Fft(size), _blocks.Fft(size, False, weights)]
    return moved(call.run(blocks, x.reshape(-1)).reshape(x.shape), -1, axis)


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
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    powers = plan.graph.add(_blocks.MagnitudeSquared(), *plan.spectra(detrend))
    return plan.frequencies, plan.mean(powers, plan.scale(scaling))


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
    plan = _Segments(call, [y, x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    products = plan.graph.add(_blocks.MultiplyConjugate(), *plan.spectra(detrend))
    return plan.frequencies, plan.mean(products, plan.scale(scaling))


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
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided, 8)
    scale = plan.scale(scaling)
    root = _blocks.MultiplyConst(math.sqrt(scale))
    blocks: dict[str, list[Block]] = {
        "psd": [_blocks.MagnitudeSquared(), plan.weights(scale)],
        "complex": [root],
        "magnitude": [root, _blocks.Magnitude()],
        "angle": [_blocks.Argument()],
    }
    values = plan.each(plan.spectra(detrend)[0], blocks[mode])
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
    plan = _Segments(call, [x], axis, fs, window, nperseg, noverlap, nfft, return_onesided)
    plan.before = plan.length // 2 if boundary else 0
    plan.total += 2 * plan.before
    plan.total += (plan.length - plan.total) % plan.step * bool(padded)
    root = math.sqrt(plan.scale(scaling.replace("psd", "density")))
    values = plan.each(plan.spectra(detrend)[0], [_blocks.MultiplyConst(root)])
    return plan.frequencies, (plan.starts() + (0 if boundary else plan.length / 2)) / fs, values


class _Segments:
    """A graph that gets the segments of each channel in turn."""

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
        if not self.total * math.prod(self._others):
            raise call.wrong("there are no samples")
        if not 0 < fs < math.inf:
            raise call.wrong(f"fs must be above 0, not {fs}")
        self._window = _window(call, window, nperseg, self.total)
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
        self.graph = Graph(call.device)

    def starts(self) -> Any:
        return np.arange(0, self.total - self.length + 1, self.step)

    def scale(self, scaling: str) -> float:
        if scaling not in ("density", "spectrum"):
            raise self._call.wrong(f"scaling must be 'density' or 'spectrum', not {scaling!r}")
        window = self._window
        return 1 / float(
            self._rate * window @ window if scaling == "density" else window.sum() ** 2
        )

    def weights(self, scale: float) -> Block:
        """For powers, of which one side has those of both."""
        weights = np.full(self._size, scale)
        weights[1 : (self._size + 1) // 2] *= 1 + self._is_halved
        return _blocks.MultiplyConst(weights)

    def spectra(self, detrend: str | bool) -> list[Port]:
        self._call.offers("detrend", detrend, "constant", "c", False, None)
        graph, ports = self.graph, []
        for _ in self._signals:
            port = graph.input()
            if detrend:
                mean = graph.add(_blocks.Integrate(self.length), port)
                mean = graph.add(_blocks.MultiplyConst(1 / self.length), mean)
                port = graph.add(
                    _blocks.Subtract(), port, graph.add(_blocks.Repeat(self.length), mean)
                )
            if self._size > self.length:
                port = self._lengthened(port)
            window = np.r_[self._window, np.zeros(self._size - self.length)]
            ports.append(graph.add(_blocks.Fft(self._size, True, window), port))
        return ports

    def _lengthened(self, port: Port) -> Port:
        """Each segment goes on with copies of itself, which the window removes."""
        graph, copies = self.graph, -(-self._size // self.length)
        port = graph.add(
            _blocks.Repeat(copies), graph.add(_blocks.StreamToVector(self.length), port)
        )
        port = graph.add(_blocks.VectorToStream(self.length), port)
        return graph.add(_blocks.KeepMInN(self._size, copies * self.length), port)

    def mean(self, port: Port, scale: float) -> Any:
        count = len(self.starts())
        y = self._run(port, [_blocks.Integrate(count), self.weights(scale / count)])
        return moved(y[..., 0, :], -1, self._axis)

    def each(self, port: Port, blocks: list[Block]) -> Any:
        return moved(self._run(port, blocks), -1, self._axis)

    def _run(self, port: Port, blocks: list[Block]) -> Any:
        for block in blocks:
            port = self.graph.add(block, port)
        self.graph.output(port)
        whole = (_padded(self._call, x, self.before, self.total) for x in self._signals)
        y = self.graph(*(_arrays.frames(x, self.length, self.step).reshape(-1) for x in whole))
        return y.reshape(*self._others, -1, self._size)[..., : len(self.frequencies)]


def _length(call: Call, name: str, value: Any) -> int:
    if not 1 <= value <= _LONGEST:
        raise call.wrong(f"{name} must be from 1 to {_LONGEST}, not {value}")
    return int(value)


def _window(call: Call, window: Any, nperseg: int | None, samples: int) -> Any:
    if isinstance(window, (str, tuple)):
        length = _length(call, "nperseg", 256 if nperseg is None else nperseg)
        if length > samples:
            warnings.warn(f"nperseg is {length}, and becomes the {samples} of x", stacklevel=4)
        return call.scipy().get_window(window, min(length, samples))
    weights = call.coefficients("window", window if np.ndim(window) else [])
    call.offers("the type of window", weights.dtype.name, "float64")
    if len(weights) > samples or len(weights) != (
        len(weights) if nperseg is None else index(nperseg)
    ):
        raise call.wrong("window must have nperseg values, and no more than x")
    return weights


def _padded(call: Call, x: Any, before: int, total: int) -> Any:
    """With zeros around it, along its last axis."""
    if total == x.shape[-1]:
        return x
    rows = moved(x, -1, 0)
    zeros = [call.zeros(rows, count) for count in (before, total - before - len(rows))]
    return moved(joined([zeros[0], rows, zeros[1]]), 0, -1)
