"""Runs a chain over a long recording on a Dask cluster. It needs the extra `clradio[dask]`."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from operator import index
from typing import Any

import dask
import dask.array
import numpy as np

from . import _arrays
from ._block import Block
from ._blocks import ToComplex
from ._graph import Chain
from ._recording import Recording, read

__all__ = ["process"]

_PIECE = 1 << 22


def process(
    chain: Chain | Sequence[Block],
    recording: Recording | str | os.PathLike[str],
    device: str = "auto",
    stretch: int = 1 << 26,
) -> Any:
    """Describe a chain's output for a whole recording, as a Dask array.

    Computing it gives what one run of a new chain would. Each task reads its own stretch of the
    file, which every worker must find at the same path.

    Args:
        chain: It has one input and one output, and no feedback.
        device: The name of the device that each worker opens.
        stretch: The samples in each task.
    """
    recording = recording if isinstance(recording, Recording) else read(recording)
    if index(stretch) < 1:
        raise ValueError(f"stretch must be 1 or more, not {stretch}")
    # The copies leave out samples that have been read, and setters that are called later.
    source = copy.copy(recording)
    vars(source).pop("samples", None)
    blocks = [copy.copy(block) for block in (chain.blocks if isinstance(chain, Chain) else chain)]
    if source._sample_type not in ("real", "complex"):
        blocks.insert(0, ToComplex(source._sample_type))

    probe = _start(blocks, source, "native" if _is_portable(blocks) else device)
    pipeline = probe._pipeline
    assert pipeline
    (port,), results = pipeline.items()
    if len(results) != 1:
        raise ValueError(f"the chain must have one output, not {len(results)}")
    overlap, size = pipeline.reach(), _sample_bytes(port)
    # Whole items, where the first block takes vectors.
    vlen = port[1]
    stretch, overlap = -(-stretch // vlen) * vlen, overlap * vlen

    parts = []
    for start in range(0, max(len(source), 1), stretch):
        stop = min(start + stretch, len(source))
        before, after = (pipeline.plan([n * size], 0)[0] for n in (start, stop))
        task = dask.delayed(_run)(
            _Job(blocks, source, device), max(0, start - overlap), start, stop
        )
        parts.append(dask.array.from_delayed(task, *_arrays.shape_of(results[0], after - before)))
    return dask.array.concatenate(parts)


class _Job:
    """What every task needs. Dask would take a tuple or a list apart."""

    def __init__(self, blocks: list[Block], recording: Recording, device: str) -> None:
        self.blocks, self.recording, self.device = blocks, recording, device


def _is_portable(blocks: list[Block]) -> bool:
    return all(node.block._spec.engines != "opencl" for node in Chain(blocks, "native")._nodes)


def _sample_bytes(port: tuple[str, int]) -> int:
    dtype, parts = _arrays.DTYPES[port[0]]
    return int(np.dtype(dtype).itemsize * parts)


def _start(blocks: list[Block], recording: Recording, device: str) -> Chain:
    chain = Chain(blocks, device)
    if chain._inputs != 1:
        raise ValueError(f"the chain must have one input, not {chain._inputs}")
    chain._pipeline = chain._build([np.zeros(0, _arrays.DTYPES[recording._sample_type][0])])
    return chain


def _run(job: _Job, first: int, start: int, stop: int) -> Any:
    """The outputs of the samples from `start` to `stop`. Those from `first` fill the filters."""
    chain = _start(job.blocks, job.recording, job.device)
    assert chain._pipeline
    chain._pipeline.skip(first // chain._pipeline.items()[0][0][1])
    for piece in job.recording._raw_pieces(_PIECE, first, start):
        chain(piece)
    return np.concatenate([chain([]), *map(chain, job.recording._raw_pieces(_PIECE, start, stop))])
