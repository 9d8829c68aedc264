"""Makes up for what large rings do to stock blocks.

GNU Radio can't look a block up, so a `connect` call is the only chance to get hold of one.
"""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

from gnuradio import gr

if TYPE_CHECKING:
    from ._block import Block

# These wait until they have filled all the room that they are offered. The value is what they get.
_WAITING_WRITERS = {"throttle": 4096, "file_source": 16384, "file_descriptor_source": 16384}
# About what a default ring holds, and so how long a stock block goes on once a reader has ended.
_DEFAULT_RING = 8192
# Seconds between looks at the readers, and for which a writer may be in the middle of a call.
_LOOK, _CALL = 0.02, 0.25


def meet(block: Block, points: tuple[Any, ...]) -> None:
    """Note the blocks on either side of ours among the arguments of `connect`."""
    chain = [point[0] if isinstance(point, (tuple, list)) and point else point for point in points]
    for writer, reader in zip(chain, chain[1:]):
        known = any(reader is other for other in block._homes.neighbours)
        if writer is block and reader is not block and not known and _is_plain(reader):
            block._homes.neighbours.append(reader)
        elif (
            reader is block
            and _is_plain(writer)
            and writer.name() in _WAITING_WRITERS
            and not writer.is_set_max_noutput_items()
        ):
            writer.set_max_noutput_items(_WAITING_WRITERS[writer.name()])


def _is_plain(block: Any) -> bool:
    return not isinstance(block, gr.hier_block2) and hasattr(block, "detail")


def need(reader: Any) -> int:
    """Twice the items without which a stock reader can't run."""
    return 2 * int(reader.history() + reader.output_multiple() / max(reader.relative_rate(), 1e-9))


class Ending:
    """Ends a block soon after one of its readers has.

    The scheduler would wait until the ring between them is full, and then for the ring before,
    which takes minutes at a live source's rate.
    """

    def __init__(self, block: Block, readers: list[Any], sole: bool = False) -> None:
        """With `sole`, there is just one reader."""
        self._sole = sole
        self._gateway, self._stage, self._readers = block.gateway, block._stage, readers
        self._next_look = 0.0
        # The input items, or a source's outputs, that are still to be taken.
        self.grace: int | None = None
        # An input ring holds at least twice so many items.
        up, down = self._stage.rate()
        self._full_from = block._ring_multiple * down // up // 2
        self._last_step = -math.inf

    def note(self, items: int) -> None:
        """Call it after each piece of work."""
        if self.grace is not None:
            self.grace -= items
        elif (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK
            details = (reader.detail() for reader in self._readers)
            if any(detail and detail.done() for detail in details):
                # Other readers, of its outputs or of its inputs, may still want as much.
                alone = self._sole and not self._stage.reads_rings()
                self.grace = 0 if alone else _DEFAULT_RING

    def is_due(self) -> bool:
        return self.grace is not None and self.grace <= 0

    def stop_writers(self, available: list[int]) -> bool:
        """Take a step towards full input rings, and tell whether the block may end.

        A reader that is a little ahead of its writer looks nearly a whole ring behind.
        """
        if not self._stage.reads_rings() or self._full_from < 4 * _DEFAULT_RING:
            return True
        now = time.monotonic()
        # A longer write that was under way undoes a step, and so each must be seen to last.
        for port, items in enumerate(available):
            if items < self._full_from:
                self._gateway.consume(port, items + max(_DEFAULT_RING, 2 * items))
                self._last_step = now
        if now - self._last_step > _CALL:
            return True
        time.sleep(_LOOK)
        return False
