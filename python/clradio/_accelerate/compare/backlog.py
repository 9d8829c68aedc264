"""The items and tags of one stream that are waiting to be used."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any, NamedTuple


class Tag(NamedTuple):
    offset: int
    key: Any
    value: Any


class Piece(NamedTuple):
    """Some items, and their tags in order, with offsets from the first item."""

    data: bytes
    tags: list[Tag]


class Backlog:
    def __init__(self, size: int, room: int) -> None:
        """`size` is that of an item in bytes, and `room` is in items."""
        self.size, self.room = size, room
        # The items from `start` to `end` are held.
        self.start = self.end = 0
        self.has_ended = False
        self._is_wanted = True
        self._data = bytearray()
        self._tags: list[Tag] = []
        self._offsets: list[int] = []

    def is_full(self) -> bool:
        return self.end - self.start >= self.room

    def put(self, piece: Piece) -> None:
        self._data += piece.data
        self._tags += [tag._replace(offset=self.end + tag.offset) for tag in piece.tags]
        self._offsets += [self.end + tag.offset for tag in piece.tags]
        self.end += len(piece.data) // self.size
        if not self._is_wanted:
            self.drop(self.end)

    def read(self, start: int, end: int) -> bytearray:
        return self._data[(start - self.start) * self.size : (end - self.start) * self.size]

    def tags(self, start: int, end: int) -> list[Tag]:
        return self._tags[bisect_left(self._offsets, start) : bisect_left(self._offsets, end)]

    def drop(self, until: int) -> None:
        until = max(self.start, min(until, self.end))
        passed = bisect_left(self._offsets, until)
        del self._data[: (until - self.start) * self.size]
        del self._tags[:passed], self._offsets[:passed]
        self.start = until

    def only_count(self) -> None:
        self._is_wanted = False
        self.drop(self.end)
