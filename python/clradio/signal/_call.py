"""What the functions share: their device, and arrays that may be on it or on the host."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any, Union

import numpy as np

from .. import _arrays, _core
from .._arrays import Columns, DeviceArray
from .._block import Block
from .._blocks import ToReal
from .._graph import Chain

Where = Union[_core.Device, str, None]
# A device that nothing holds would be opened, and its programs loaded, for each call.
_open = lru_cache(8)(_arrays.open_device)


class Call:
    def __init__(self, name: str, device: Where, *samples: Any) -> None:
        self.name = name
        resident = [x.device for x in samples if isinstance(x, DeviceArray)]
        self.is_resident = bool(resident)
        if device is None and resident:
            device = resident[0]
        self.device = device if isinstance(device, _core.Device) else _open(device)

    def wrong(self, problem: str) -> ValueError:
        return ValueError(f"{self.name}: {problem}")

    def offers(self, option: str, value: Any, *known: Any) -> None:
        if np.ndim(value) > 0 or value not in known:
            allowed = " or ".join(map(repr, known))
            raise NotImplementedError(f"{self.name}: clradio takes {option} only as {allowed}")

    def scipy(self) -> Any:
        try:
            return import_module("scipy.signal")
        except ImportError as error:
            raise ImportError(f"{self.name} needs SciPy: install clradio[signal]") from error

    def samples(self, x: Any) -> Any:
        """As floats, where this call's arrays are."""
        if not isinstance(x, DeviceArray):
            x = _arrays.numbers(x)
            x = x.astype("F" if x.dtype.kind == "c" else "f", copy=False)
            return _arrays.to_device(x, self.device) if self.is_resident else x
        if x.dtype.kind in "fc":
            return x
        kind = "byte" if x.dtype.kind == "u" else f"s{8 * x.dtype.itemsize}"
        return self.run([ToReal(kind)], x.reshape(-1)).reshape(x.shape)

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
        x = self.samples(x)
        if not x.size:
            raise self.wrong("there are no samples")
        return Columns(x, self.axis(x, axis))

    def zeros(self, like: Any, count: int) -> Any:
        """So many rows."""
        return self.samples(np.zeros((count, *like.shape[1:]), like.dtype))

    def run(self, blocks: Sequence[Block], *parts: Any) -> Any:
        """The rows of all parts, one after another, through some blocks."""
        chain = Chain(blocks, self.device)
        return joined([chain(part) for part in parts])


def joined(parts: Sequence[Any]) -> Any:
    """Along the first axis."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    return (
        _arrays.concatenate(parts) if isinstance(parts[0], DeviceArray) else np.concatenate(parts)
    )
