"""A sink and a source in Python that move bytes and tags.

Hundreds of them may share the interpreter's lock, so they skip the NumPy arrays that GNU Radio's
own base classes make for each call, which cost more than the rest of the call.
"""

from __future__ import annotations

import ctypes
from typing import Any

from gnuradio import gr

from .backlog import Piece, Tag

WORK_DONE = -1
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Sink(gr.basic_block):
    def __init__(self, name: str, size: int) -> None:
        super().__init__(name, [("u1", (size,))], None)
        self._size = size

    def is_ready(self) -> bool | None:
        """Whether to take items now, or None for never again. Waiting long would block `stop`."""
        raise NotImplementedError

    def take(self, piece: Piece) -> None:
        raise NotImplementedError

    def handle_forecast(self, *_: int) -> list[int]:
        return [1]

    def handle_general_work(self, _: int, counts: list[int], inputs: list[Any], __: Any) -> int:
        if not (is_ready := self.is_ready()):
            return WORK_DONE if is_ready is None else 0
        gateway, count = self.gateway, counts[0]
        first, tags = gateway.nitems_read(0), gateway.get_tags_in_window(0, 0, count)
        found = [Tag(tag.offset - first, tag.key, tag.value) for tag in tags]
        data = ctypes.string_at(_address(inputs[0], None), count * self._size)
        self.take(Piece(data, sorted(found, key=lambda tag: tag.offset)))
        gateway.consume(0, count)
        return count


class Source(gr.basic_block):
    def __init__(self, name: str, size: int) -> None:
        super().__init__(name, None, [("u1", (size,))])

    def give(self, room: int) -> tuple[bytes, list[Tag], int]:
        """The bytes to write, tags at their places in the stream, and the items to hand over."""
        raise NotImplementedError

    def handle_general_work(self, room: int, _: Any, __: Any, outputs: list[Any]) -> int:
        data, tags, count = self.give(room)
        ctypes.memmove(_address(outputs[0], None), data, len(data))
        for tag in tags:
            self.gateway.add_item_tag(0, *tag)
        return count
