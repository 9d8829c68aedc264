"""Tells a stream that is complete from one that a reader has cut short."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from .taps import FlatEdges, Port

# Seconds in which the blocks around one that has ended are done too.
_ENDING = 10


def was_cut_short(edges: FlatEdges, block: int, items: Mapping[Port, int]) -> bool:
    """Whether a reader such as `head` has ended the flowgraph, after the block or beside it.

    The block and its taps, which have seen so many `items`, then stop where timing has it.
    """
    writers = {
        Port(reader == block, input if reader == block else output): (writer, output)
        for (reader, input), (writer, output, _) in edges.items()
        if block in (reader, writer.unique_id())
    }
    # Any reader's end makes the other readers of that buffer end as soon as it is empty.
    deadline = time.monotonic() + _ENDING
    while not all(_is_done(writer) for writer, _ in writers.values()):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.01)
    if any(
        writer.nitems_written(output) != items[port] for port, (writer, output) in writers.items()
    ):
        return True
    readers = defaultdict(set)
    for (reader, _), (writer, *_) in edges.items():
        readers[writer.unique_id()].add(reader)
    unseen, reached = [writer.unique_id() for writer, _ in writers.values()], set[int]()
    while unseen:
        new = readers[unseen.pop()] - reached
        reached |= new
        unseen += new
    ended_early = dict.fromkeys(reached - {block}, True)
    for (key, input), (writer, output, reader) in edges.items():
        if ended_early.get(key):
            left = writer.nitems_written(output) - reader.nitems_read(input)
            ended_early[key] = _is_done(reader) and _stops_by_itself(reader, left)
    return any(ended_early.values())


def _stops_by_itself(reader: Any, left: int) -> bool:
    """Judges a block that is done by the items that it has left on an input."""
    if reader.name() == "head" or reader.name().startswith("clradio_"):
        return bool(reader.name() == "head")
    return bool(left * reader.relative_rate() > reader.history() + reader.output_multiple())


def _is_done(block: Any) -> bool:
    return bool(block.detail() and block.detail().done())
