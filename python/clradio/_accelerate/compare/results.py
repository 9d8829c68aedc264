"""What the comparison has found, which is told at exit."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field

# Bounds on what is kept, for a program that goes on making blocks.
_MOST_NAMED = 200
_MOST_PER_CAUSE = 6


@dataclass(eq=False)
class Record:
    """What has been told about one block."""

    label: str
    is_compared: bool = False
    # Of "counts", "tags" and "values", those in which it has differed.
    differences: set[str] = field(default_factory=set)
    causes: set[str] = field(default_factory=set)


class Results:
    def __init__(self) -> None:
        self.is_closed = False
        self._lock = threading.Lock()
        self._blocks = self._items = self._differing = 0
        self._differences: defaultdict[Record, list[str]] = defaultdict(list)
        self._causes: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def compared(self, block: Record, items: int) -> None:
        with self._lock:
            self._count(block)
            self._items += items

    def differs(self, block: Record, aspect: str, text: str) -> None:
        """Only a block's first difference in each aspect is kept."""
        with self._lock:
            self._count(block)
            self._differing += not block.differences
            has_room = block in self._differences or len(self._differences) < _MOST_NAMED
            if aspect not in block.differences and has_room:
                self._differences[block].append(f"{aspect}: {text}")
            block.differences.add(aspect)

    def left_out(self, block: Record, cause: str) -> None:
        with self._lock:
            if cause not in block.causes:
                block.causes.add(cause)
                self._causes[cause] += 1
                if self._causes[cause] <= _MOST_PER_CAUSE:
                    self._examples[cause].append(block.label)

    def lines(self, remark: str = "") -> list[str]:
        """`remark` follows the word "blocks"."""
        with self._lock:
            verdict = f"{self._differing or 'none'} differed"
            blocks = f"{self._blocks} block{'s' * (self._blocks != 1)}{remark}"
            lines = [f"compared {blocks} with stock, on {self._items:,} items: {verdict}"]
            for block, texts in self._differences.items():
                lines += [f"differs: {block.label}", *(f"    {text}" for text in texts)]
            if more := self._differing - len(self._differences):
                lines.append(f"differs: and {more} more")
            for cause, labels in self._examples.items():
                more = self._causes[cause] - len(labels)
                names = ", ".join(labels) + f", and {more} more" * (more > 0)
                lines.append(f"not compared {cause}: {names}")
            return lines

    def _count(self, block: Record) -> None:
        self._blocks += not block.is_compared
        block.is_compared = True
