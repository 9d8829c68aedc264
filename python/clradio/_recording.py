"""Reading recordings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from operator import index
from typing import Any

import numpy as np

from . import _arrays, _core

# For integer samples, the zero and the full scale.
_SCALES = {"cu8": (127.5, 127.5), "cs8": (0, 128), "cs16": (0, 32768)}
_PIECE = 1 << 20


class Recording:
    """A file of samples. Use `clradio.read` to open one.

    Attributes:
        sample_rate: In hertz, or None if nothing tells it.
        center_frequency: In hertz, or None if nothing tells it.
    """

    sample_rate: float | None
    center_frequency: float | None

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: str | None,
        channel: int | None,
        recording: str | None,
        sample_rate: float | None = None,
        center_frequency: float | None = None,
    ) -> None:
        name = os.fsdecode(path)
        name = name if name == "-" else os.path.abspath(name)
        self._source = (name, format, sample_rate, center_frequency, channel, recording)
        reader = _core.Reader(*self._source)
        self.sample_rate, self.center_frequency = reader.sample_rate, reader.center_frequency
        self._sample_type, self._length = reader.sample_type, reader.remaining()
        self._warn(reader)
        # A pipe can be opened only once.
        self._pipe = reader if self._length is None else None

    def __len__(self) -> int:
        if self._length is None:
            raise TypeError("the length of a pipe is not known")
        return self._length

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<clradio.Recording {self._source[0]!r} at {self.sample_rate} Hz>"

    @cached_property
    def samples(self) -> Any:
        """All samples, read on first use: complex64, or float32 if the recording is real."""
        dtype = np.float32 if self._sample_type == "real" else np.complex64
        if self._length is None:
            return np.concatenate([np.zeros(0, dtype), *self.pieces()])
        samples, filled = np.empty(self._length, dtype), 0
        for piece in self.pieces():
            samples[filled : filled + len(piece)] = piece
            filled += len(piece)
        return samples[:filled]

    def pieces(self, size: int = _PIECE, start: int = 0, stop: int | None = None) -> Iterator[Any]:
        """Read from `start` to `stop` in arrays of `size`, for files larger than memory."""
        for raw in self._raw_pieces(size, start, stop):
            if self._sample_type in _SCALES:
                zero, scale = map(np.float32, _SCALES[self._sample_type])
                raw = ((raw.astype(np.float32) - zero) / scale).view(np.complex64).ravel()
            yield raw

    def _raw_pieces(self, size: int, start: int, stop: int | None) -> Iterator[Any]:
        if index(size) < 1 or index(start) < 0:
            raise ValueError(f"size must be 1 or more and start 0 or more, not {size} and {start}")
        reader = self._pipe or _core.Reader(*self._source)
        reader.take_warnings()
        reader.skip(start)
        dtype, parts = _arrays.DTYPES[self._sample_type]
        # One sample more than there is finds the end, and any warning about it.
        most = size if self._length is None else min(size, self._length + 1)
        while (count := most if stop is None else min(most, stop - start)) > 0:
            raw = np.empty((count, parts)[:parts], dtype)
            filled = reader.fill(_arrays.memory(raw)) * count // raw.nbytes
            self._warn(reader)
            if filled:
                yield raw[:filled]
            if filled < count:
                return
            start += count

    @staticmethod
    def _warn(reader: _core.Reader) -> None:
        for warning in reader.take_warnings():
            warnings.warn(warning, stacklevel=4)


def read(
    path: str | os.PathLike[str],
    format: str | None = None,
    sample_rate: float | None = None,
    center_frequency: float | None = None,
    *,
    channel: int | None = None,
    recording: str | None = None,
) -> Recording:
    """Open raw IQ, SigMF, WAV, .npy or a File Meta Sink's file, or for "-" the standard input.

    Args:
        format: Such as "cu8", "cs16" or "cf32". Like the next two, it overrides what the file says.
        channel: One of several interleaved channels.
        recording: The name of one of an archive's recordings.
    """
    if sample_rate is not None and not 0 < sample_rate < np.inf:
        raise ValueError(f"sample_rate must be a finite number above 0, not {sample_rate}")
    return Recording(path, format, channel, recording, sample_rate, center_frequency)


def read_channels(
    channels: str | os.PathLike[str],
    center_frequency: float,
    sample_rate: float,
    bandwidth: float = 14e3,
) -> list[float]:
    """Return a list's radio frequencies that lie in a band, in hertz, and warn of the rest.

    Args:
        channels: A file's name, or a list as people type it, such as "145.5M, 146.52M".
        bandwidth: A receiver's, as in `TunerBank`. A channel is left out if its filter would reach
            past the band's edge, where it would receive the signals at the other edge.
    """
    found, warning = _core.read_channels(
        os.fsdecode(channels), center_frequency, sample_rate, bandwidth
    )
    if warning:
        warnings.warn(warning, stacklevel=2)
    return found
