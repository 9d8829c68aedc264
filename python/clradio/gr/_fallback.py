"""The Python block, used where the C++ block has not been built. It joins no region."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from .. import _core
from . import _ends

WORK_DONE, _CALLED_PRODUCE = -1, -2


class PythonBlock(gr.basic_block):
    _member: _core.Member

    def _begin_in_python(self, name: str) -> None:
        gr.basic_block.__init__(self, name, self.in_sig(), self.out_sig())
        self._standalone: _core.Standalone | None = None
        self._detail, self._started = None, False
        # For each input: whether it had ended before the scheduler counted its items, and by now.
        self._ended: list[bool] = []
        self._ending: list[bool] = []
        _ends.layout()
        self.gateway.set_relative_rate(*self._member.rate())
        policy = self._member.tag_policy()
        self._policy = gr.TPP_ALL_TO_ALL if policy is None else gr.tag_propagation_policy_t(policy)
        # The Rust core propagates the tags.
        self.gateway.set_tag_propagation_policy(gr.TPP_DONT)
        inputs, outputs = self._member.message_ports()
        for port in inputs:
            self.message_port_register_in(pmt.intern(port))
            set_handler(self, port, handler_of(self._member, port))
        for port in outputs:
            self.message_port_register_out(pmt.intern(port))

    def in_sig(self) -> Any:
        return _signature(*self._member.ports()[0])

    def out_sig(self) -> Any:
        return _signature(*self._member.ports()[1])

    def start(self) -> bool:
        return PythonBlock.stop(self)

    def stop(self) -> bool:
        self._standalone, self._started = None, False
        return True

    def _running(self) -> _core.Standalone | None:
        """The running block. It starts at the first call, since a subclass may override `start`."""
        # After `unlock()` a block keeps its detail, and so its stream.
        detail = self.gateway.detail()
        if (fresh := detail is not self._detail) or not self._started:
            self._standalone, self._detail, self._started = None, detail, True
            ports = detail.ninputs(), detail.noutputs()
            self._ended = [False] * ports[0]
            tagging = int(self._policy), self.gateway.sample_delay(0)
            multiple = self.gateway.output_multiple()
            subscribed = not pmt.is_null(self.gateway.message_subscribers(pmt.intern("messages")))
            self._standalone = _core.Standalone.start(
                self._member, self.alias(), ports, tagging, multiple, (fresh, subscribed)
            )
        return self._standalone

    def handle_forecast(self, _: int, inputs: int) -> list[int]:
        standalone = self._running()
        self._ending = [_ends.has_ended(self.gateway.detail().input(n)) for n in range(inputs)]
        return standalone.needs(self._ending) if standalone else [0] * inputs

    def handle_general_work(
        self, space: int, available: list[int], inputs: list[Any], outputs: list[Any]
    ) -> int:
        gateway, standalone = self.gateway, self._running()
        tags = [
            (port, tag.offset - gateway.nitems_read(port), _carried(tag))
            for port, items in enumerate(available)
            for tag in gateway.get_tags_in_window(port, 0, items)
        ]
        rings = [(ring, space) for ring in outputs]
        ends, self._ended = self._ended, self._ending
        done = standalone and standalone.work(list(zip(inputs, available)), ends, tags, rings)
        if not done:
            return WORK_DONE
        consumed, produced, placed, messages = done
        for port, item, tag in placed:
            parts = (
                map(_tag_part, tag) if isinstance(tag, list) else (tag.key, tag.value, tag.srcid)
            )
            gateway.add_item_tag(port, gateway.nitems_written(port) + item, *parts)
        for port, items in enumerate(consumed):
            gateway.consume(port, items)
        for port, items in enumerate(produced):
            gateway.produce(port, items)
        for name, message in messages:
            gateway.message_port_pub(pmt.intern(name), _pmt(message))
        return _CALLED_PRODUCE


def handler_of(member: _core.Member, port: str) -> Callable[[Any], None]:
    """A block keeps its handlers, so a handler holds only the member and not the block."""
    return lambda message: member.handle_message(port, _plain(message))


def set_handler(block: Any, port: str, handler: Callable[[Any], None]) -> None:
    """GNU Radio asks a block in Python for each handler by its name."""
    handler.__name__ = f"_on_{port}"
    setattr(block, handler.__name__, handler)
    block.set_msg_handler(pmt.intern(port), handler)


def _signature(fewest: int, most: int, sizes: list[int]) -> Any:
    return gr.py_io_signature(fewest, most, [("u1", (size,)) for size in sizes])


def _carried(tag: Any) -> tuple[Any, str, Any]:
    return tag, str(tag.key), partial(_plain, tag.value)


def _plain(value: Any) -> Any:
    """A PMT as the core takes it: a pair is a tuple, and a dictionary a list of pairs."""

    def nested(part: Any) -> Any:
        if isinstance(part, dict):
            return [(key, nested(each)) for key, each in part.items()]
        return list(map(nested, part)) if isinstance(part, (tuple, list, np.ndarray)) else part

    try:
        if pmt.is_pair(value) and not pmt.is_dict(value):
            return _plain(pmt.car(value)), _plain(pmt.cdr(value))
        return nested(pmt.to_python(value))
    except (ValueError, TypeError, RuntimeError):
        return None


def _tag_part(value: Any) -> Any:
    """A whole number is a packet's length, which stock blocks read as a long."""
    return pmt.from_long(value) if type(value) is int else _pmt(value)


def _pmt(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        dictionary = pmt.make_dict()
        for key, each in value:
            dictionary = pmt.dict_add(dictionary, _pmt(key), _pmt(each))
        return dictionary
    if isinstance(value, list):
        return pmt.init_c64vector(len(value), value)
    if isinstance(value, tuple):
        return pmt.cons(*map(_pmt, value))
    return pmt.from_uint64(value) if type(value) is int and value >= 0 else pmt.to_pmt(value)
