"""What the functions share: their device, and arrays that may be on it or on the host."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any, Union

import numpy as np

from .. import _arrays, _core
from .._arrays import Columns, DeviceArray
from .._block import Block
from .._blocks import Integrate, MultiplyConst, ToReal
from .._graph import Graph, Port

Where = Union[_core.Device, str, None]
# A device that nothing holds would be opened, and its programs loaded, for each call.
_open = lru_cache(8)(_arrays.open_device)
# Adds a graph's inputs and blocks, and returns its output.
Maker = Callable[..., Port]
_MOST_KEPT = 16
_MOST_VALUES = 1 << 16
# Values whose peak is within 2 to this power of 1 can be multiplied and squared as float32.
_USUAL_EXPONENT = 24
_kept: dict[Any, Graph] = {}
_lock = threading.Lock()


class Call:
    def __init__(self, name: str, device: Where, *samples: Any) -> None:
        self.name = name
        # The result is 2 to this power times what the device computes.
        self.exponent = 0
        resident = [x.device for x in samples if isinstance(x, DeviceArray)]
        self.is_resident = bool(resident)
        if device is None and resident:
            device = resident[0]
        self.device = device if isinstance(device, _core.Device) else _open(device)

    def wrong(self, problem: str) -> ValueError:
        return ValueError(f"{self.name}: {problem}")

    def lacks(self, is_lacking: bool, feature: str) -> None:
        if is_lacking:
            raise NotImplementedError(f"{self.name}: clradio does not take {feature}")

    def offers(self, option: str, value: Any, *known: Any) -> None:
        if np.ndim(value) > 0 or value not in known:
            allowed = " or ".join(map(repr, known))
            raise NotImplementedError(f"{self.name}: clradio takes {option} only as {allowed}")

    def designed(self, function: str, *arguments: Any, **options: Any) -> Any:
        """The result of one of SciPy's designs."""
        try:
            design = getattr(import_module("scipy.signal"), function)
        except ImportError as error:
            raise ImportError(f"{self.name} needs SciPy: install clradio[signal]") from error
        try:
            hash((arguments, *options.values()))
        except TypeError:
            return design(*arguments, **options)
        return _remembered(design, *arguments, **options)

    def samples(self, x: Any) -> Any:
        """As floats, where this call's arrays are."""
        if not isinstance(x, DeviceArray):
            x = _arrays.numbers(x)
            x = x.astype("F" if x.dtype.kind == "c" else "f", copy=False)
            return _arrays.to_device(x, self.device) if self.is_resident else x
        if x.dtype.kind in "fc":
            return x
        kind = "byte" if x.dtype.kind == "u" else f"s{8 * x.dtype.itemsize}"
        if not x.size:
            return self.samples(np.zeros(x.shape))
        return self.run(one, (ToReal, kind), [x.reshape(-1)]).reshape(x.shape)

    def in_range(self, x: Any, power: int = 1) -> Any:
        """Scales float64 values that float32 can't hold, and notes the factor for `result`.

        The result is proportional to this `power` of the values.
        """
        if isinstance(x, DeviceArray) or (x := _arrays.numbers(x)).dtype.char not in "dDgG":
            return x
        parts = np.ravel(x, "K").view(x.real.dtype)
        peak = max(parts.max(initial=0), -parts.min(initial=0))
        if not np.isfinite(peak):
            peak = abs(parts).max(initial=0, where=np.isfinite(parts))
        if abs(exponent := int(np.frexp(peak)[1])) <= _USUAL_EXPONENT:
            return x
        self.exponent += power * exponent
        return _times_power_of_two(x, -exponent)

    def result(self, y: Any) -> Any:
        """Undoes `in_range`. On the host, a result that float32 can't hold is float64."""
        if self.exponent and isinstance(y, DeviceArray) and y.size:
            # Past this, every float32 becomes 0 or infinite.
            exponent = max(-300, min(self.exponent, 300))
            return self.run(_scaler, (exponent,), [y.reshape(-1)]).reshape(y.shape)
        if not self.exponent or not y.size:
            return y
        wide = _times_power_of_two(y.astype(np.result_type(y, float)), self.exponent)
        peak = abs(wide).max(initial=0, where=np.isfinite(wide))
        return wide.astype(y.dtype) if 2.0**-80 < peak < 2.0**120 else wide

    def is_finite(self, rows: Any) -> bool:
        """By their sum, so that an array stays on its device. Huge values may count as infinite."""
        if isinstance(rows, DeviceArray):
            rows = self.run(one, (Integrate, len(rows)), [rows])
        with np.errstate(all="ignore"):
            return bool(np.isfinite(np.asarray(rows).sum()))

    def coefficients(self, name: str, values: Any) -> Any:
        array = _arrays.numbers(values)
        if array.ndim != 1 or not array.size:
            raise self.wrong(f"{name} must be a list of at least one number")
        return array.astype(np.result_type(array, float))

    def axis(self, x: Any, axis: int) -> int:
        try:
            return _arrays.axis_of(x, axis)
        except ValueError as error:
            raise self.wrong(str(error)) from None

    def columns(self, x: Any, axis: int) -> Columns:
        x = self.samples(self.in_range(x))
        return Columns(x, self.axis(x, axis))

    def zeros(self, like: Any, count: int, is_complex: bool = False) -> Any:
        """So many rows."""
        shape, dtype = (count, *like.shape[1:]), np.dtype("F") if is_complex else like.dtype
        if self.is_resident and math.prod(shape) <= _MOST_VALUES:
            return _resident_zeros(shape, dtype, self.device)
        return self.samples(np.zeros(shape, dtype))

    def run(self, make: Maker, values: tuple[Any, ...], *inputs: Sequence[Any]) -> Any:
        """Each input's parts, one after another, through the graph that `make` fills from `values`.

        Making a graph takes longer than most calls on a GPU, so the latest ones are kept.
        """
        kinds = tuple((parts[0].dtype, parts[0].shape[1:]) for parts in inputs)
        key = make, self.device, kinds, frozen(values)
        with _lock:
            graph = _kept.pop(key, None)
        if graph is None:
            graph = Graph(self.device)
            graph.output(make(graph, *values))
        if self.is_resident or len(inputs) > 1 or len(inputs[0]) == 1:
            y = graph(*map(joined, inputs))
        else:
            y = _in_turn(graph, inputs[0])
        is_small = sum(getattr(value, "size", 0) for value in values) <= _MOST_VALUES
        if is_small and graph._pipeline and graph._pipeline.rewind():
            with _lock:
                _kept[key] = graph
                if len(_kept) > _MOST_KEPT:
                    del _kept[next(iter(_kept))]
        return y


@lru_cache(_MOST_KEPT)
def _remembered(design: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return design(*arguments, **options)


@lru_cache(_MOST_KEPT)
def _resident_zeros(shape: tuple[int, ...], dtype: Any, device: _core.Device) -> DeviceArray:
    return _arrays.to_device(np.zeros(shape, dtype), device)


def _times_power_of_two(x: Any, exponent: int) -> Any:
    """In steps, since the factor itself may not fit a float64."""
    with np.errstate(all="ignore"):
        for _ in range(abs(exponent) // 512):
            x = x * 2.0 ** math.copysign(512, exponent)
        return x * 2.0 ** math.fmod(exponent, 512)


def _scaler(graph: Graph, exponent: int) -> Port:
    port = graph.input()
    for step in range(3):
        port = graph.add(MultiplyConst(2.0 ** ((exponent + step) // 3)), port)
    return port


def frozen(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple((x.dtype, x.tobytes()) if isinstance(x, np.ndarray) else x for x in values)


def one(graph: Graph, kind: type[Block], *arguments: Any) -> Port:
    """A `Maker` for a single block."""
    return graph.add(kind(*arguments), graph.input())


def _in_turn(graph: Graph, parts: Sequence[Any]) -> Any:
    """On the host, with no copy of the parts or of their results."""
    graph._pipeline = pipeline = graph._pipeline or graph._build(parts[:1])
    pipeline.place(max(map(len, parts)))
    (size,), done = pipeline.plan([sum(part.nbytes for part in parts)], 0), 0
    y = np.empty(*_arrays.shape_of(pipeline.items()[1][0], size))
    for part in parts:
        done += len(graph(part, out=y[done:]))
    return y


def joined(parts: Sequence[Any]) -> Any:
    """Along the first axis."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    return (
        _arrays.concatenate(parts) if isinstance(parts[0], DeviceArray) else np.concatenate(parts)
    )
