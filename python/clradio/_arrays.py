"""Arrays on the device and in pool memory, and how any array is handed to the Rust side."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import index
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from . import _core

# For each type of sample, its NumPy type and how many of those it takes.
DTYPES = {
    "real": (np.float32, 1),
    "complex": (np.complex64, 1),
    "cu8": (np.uint8, 2),
    "cs8": (np.int8, 2),
    "cs16": (np.int16, 2),
    "byte": (np.uint8, 1),
    "s8": (np.int8, 1),
    "s16": (np.int16, 1),
    "s32": (np.int32, 1),
}
_STAND_IN = np.empty(1, "u1")


def open_device(device: _core.Device | str | None) -> _core.Device:
    return (
        device
        if isinstance(device, _core.Device)
        else _core.Device("auto" if device is None else device)
    )


class DeviceArray:
    """Samples on a device, which never change. A chain that is given one returns one.

    Slices, `reshape` and `transpose` are as in NumPy, and stay on the device.
    """

    def __init__(
        self, data: _core.DeviceBytes, shape: tuple[int, ...], dtype: Any, device: _core.Device
    ) -> None:
        self.shape, self.dtype, self.device = shape, np.dtype(dtype), device
        self.ndim, self.size = len(shape), math.prod(shape)
        # With a view of `_STAND_IN`, the elements are still to be picked from the bytes.
        self._source: tuple[_core.DeviceBytes, Any] = data, None

    @property
    def _data(self) -> _core.DeviceBytes:
        """The elements in their order."""
        data, view = self._source
        if view is not None:
            first = view.ctypes.data - _STAND_IN.ctypes.data if view.size else 0
            data = data.strided_copy(
                self.dtype.itemsize, first, list(zip(view.shape, view.strides))
            )
            self._source = data, None
        return data

    def __getitem__(self, key: Any) -> DeviceArray:
        def basic(part: Any) -> Any:
            if part is None or part is ... or isinstance(part, slice):
                return part
            if isinstance(part, (bool, list)) or np.ndim(part) > 0:
                raise IndexError("a DeviceArray takes only integers, slices, None and ...")
            return index(part)

        parts = tuple(map(basic, key if isinstance(key, tuple) else (key,)))
        # With an ellipsis, even a single element is a view.
        return self._viewed(lambda x: x[parts if ... in parts else (*parts, ...)])

    def reshape(self, *shape: Any) -> DeviceArray:
        # Records with no fields take no memory.
        new = np.empty(self.size, []).reshape(*shape).shape
        return DeviceArray(self._data, new, self.dtype, self.device)

    def transpose(self, *axes: Any) -> DeviceArray:
        return self._viewed(lambda x: x.transpose(*axes))

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    def _viewed(self, view_of: Callable[[Any], Any]) -> DeviceArray:
        """NumPy works out where the elements lie, on a stand-in whose memory is never read."""
        data, view = self._source
        if view is None:
            view = _stand_in(self.shape)
        view = view_of(view)
        result = DeviceArray(data, view.shape, self.dtype, self.device)
        result._source = data, view
        return result

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<clradio.DeviceArray of {self.dtype}, shape {self.shape}>"

    def wait(self) -> None:
        """Return once the device has computed the samples."""
        self._source[0].wait()

    def numpy(self) -> Any:
        """Copy the samples to the host."""
        array = np.empty(self.shape, self.dtype)
        self._data.download(memory(array))
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a DeviceArray can't become a NumPy array without a copy")
        return self.numpy().astype(dtype or self.dtype, copy=False)


@lru_cache
def _stand_in(shape: tuple[int, ...]) -> Any:
    return as_strided(_STAND_IN, shape, [math.prod(shape[n + 1 :]) for n in range(len(shape))])


def to_device(samples: Any, device: _core.Device | str = "auto") -> DeviceArray:
    """Copy samples to a device, as complex64 or float32. Small integers keep their type."""
    array = numbers(samples)
    kept = array.dtype in (np.uint8, np.int8, np.int16)
    array = np.ascontiguousarray(
        array, array.dtype if kept else np.complex64 if array.dtype.kind == "c" else np.float32
    )
    opened = open_device(device)
    return DeviceArray(_core.DeviceBytes(opened, memory(array)), array.shape, array.dtype, opened)


def concatenate(parts: Sequence[DeviceArray]) -> DeviceArray:
    """Along the first axis, in which alone they differ."""
    first, data = parts[0], reduce(_core.DeviceBytes.followed_by, [x._data for x in parts])
    return DeviceArray(data, (sum(map(len, parts)), *first.shape[1:]), first.dtype, first.device)


def viewed(samples: Any, view_of: Callable[[Any], Any]) -> Any:
    """A NumPy function that gives a view, for both kinds of array."""
    return samples._viewed(view_of) if isinstance(samples, DeviceArray) else view_of(samples)


def frames(samples: Any, length: int, step: int) -> Any:
    """The last axis as two: of frames that start `step` apart, and of their samples."""
    return viewed(samples, lambda x: sliding_window_view(x, length, -1)[..., ::step, :])


def axis_of(x: Any, axis: int) -> int:
    """Counted from the first."""
    if not -x.ndim <= index(axis) < x.ndim:
        raise ValueError(f"there is no axis {axis} in an array of shape {x.shape}")
    return int(axis % x.ndim)


def moved(x: Any, source: int, target: int) -> Any:
    """`np.moveaxis` for both kinds of array."""
    order = list(range(x.ndim))
    order.insert(target % x.ndim, order.pop(source))
    return x if order == sorted(order) else x.transpose(order)


class Columns:
    """An array with its axis of time first, and the others as one of channels."""

    def __init__(self, x: Any, axis: int) -> None:
        self._axis = axis_of(x, axis)
        x = moved(x, self._axis, 0)
        self._others = x.shape[1:]
        self.rows = x.reshape(len(x), math.prod(self._others))

    def like(self, rows: Any, by_channel: bool = False) -> Any:
        """Other rows, with the array's axes if they have as many channels.

        With `by_channel` they may have a vector for each, which becomes the last axis.
        """
        channels = math.prod(self._others)
        each, rest = divmod(math.prod(rows.shape[1:]), channels) if channels else (1, 0)
        if not rest and (each == 1 or by_channel):
            rows = rows.reshape(len(rows), *self._others, *[each] * (each > 1))
        return moved(rows, 0, min(self._axis, rows.ndim - 1))


class _PoolMemory:
    """The base of an array in pool memory."""

    def __init__(self, pinned: _core.Pinned, shape: tuple[int, ...], dtype: Any) -> None:
        self.pinned = pinned
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (pinned.address(), False),
        }


def empty(
    shape: int | tuple[int, ...], dtype: Any = np.complex64, device: _core.Device | str = "auto"
) -> Any:
    """A NumPy array in a device's pool, which a discrete card reads and writes with no copy."""
    shape, dtype = tuple(map(int, np.atleast_1d(shape))), np.dtype(dtype)
    if dtype.kind not in "fciu" or min(shape, default=0) < 0:
        raise ValueError(f"there can be no array of {dtype} with the shape {shape} in the pool")
    return np.asarray(
        _PoolMemory(
            _core.Pinned(open_device(device), math.prod(shape) * dtype.itemsize), shape, dtype
        )
    )


def numbers(samples: Any) -> Any:
    array = np.asarray(samples)
    if array.dtype.kind not in "bfciu":
        raise TypeError(f"samples must be numbers, not {array.dtype}")
    return array if array.ndim else array.reshape(1)


def memory(array: Any) -> _core.Memory:
    """The caller keeps the array, which is contiguous, alive while this is in use."""
    base = array
    while isinstance(base, np.ndarray):
        base = base.base
    return array.ctypes.data, array.nbytes, base.pinned if isinstance(base, _PoolMemory) else None


def shape_of(port: tuple[str, int], nbytes: int) -> tuple[tuple[int, ...], Any]:
    """The shape and type of the array that holds so many bytes of a port."""
    item, item_bytes, dtype = _layout(port)
    return (nbytes // item_bytes, *item), dtype


@lru_cache
def _layout(port: tuple[str, int]) -> tuple[tuple[int, ...], int, Any]:
    """The shape of one item of a port, its bytes, and the type of its elements."""
    (dtype, parts), vlen = DTYPES[port[0]], port[1]
    item = tuple(size for size in (vlen, parts) if size > 1)
    return item, math.prod(item) * np.dtype(dtype).itemsize, dtype


def fit(samples: Any, port: tuple[str, int], has_numbers: bool = False) -> Any:
    """The samples as a port takes them, unless that would lose something.

    A port of bytes takes any array's memory, unless it `has_numbers`.
    """
    is_raw = port[0] == "byte" and not has_numbers
    (dtype, parts), kind = DTYPES[port[0]], samples.dtype.kind
    rows = [(), (port[1],) * (port[1] > 1) + (parts,) * (parts > 1), (port[1] * parts,)]
    if samples.shape[1:] not in rows and not is_raw:
        raise ValueError(
            f"the input takes items of {port[1]} {port[0]} sample(s), "
            f"not an array of shape {samples.shape}"
        )
    if isinstance(samples, DeviceArray):
        if samples.dtype != dtype and not is_raw:
            raise TypeError(f"the input takes {np.dtype(dtype)}, not {samples.dtype}")
        return samples
    if is_raw:
        return np.ascontiguousarray(samples)
    if kind == "c" and port[0] != "complex" and samples.size:
        raise TypeError(f"the input takes {port[0]} samples, not complex ones")
    converted = np.ascontiguousarray(samples if samples.size else [], dtype)
    if (
        converted.dtype.kind in "iu"
        and samples.dtype != dtype
        and not np.array_equal(converted.ravel(), samples.ravel())
    ):
        raise TypeError(f"the input takes {np.dtype(dtype)}, which can't hold these values")
    return converted
