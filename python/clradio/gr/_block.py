"""A GNU Radio block around a Rust stage."""

from __future__ import annotations

import logging
from typing import Any

from gnuradio import gr

from .. import _core
from . import _ownership, _wiring

_WORK_DONE = -1


class Block(gr.basic_block):
    _log = logging.getLogger("clradio")

    def __init__(self, name: str, stage: _core.Stage, min_inputs: int | None) -> None:
        inputs, outputs = ([("u1", (size,)) for size in sizes] for sizes in stage.item_bytes())
        in_sig = inputs if min_inputs is None else gr.py_io_signature(min_inputs, -1, inputs[:1])
        super().__init__(name, in_sig, outputs)
        self._stage = stage
        self._homes = _ownership.Homes()
        self._running = False
        self._last_detail: Any = None
        self._failure: BaseException | None = None
        self._suspended_policy: Any = None
        self._consume = self.gateway.consume_each
        self.handle_forecast = stage.forecast
        self.gateway.set_relative_rate(*stage.rate())
        # GNU Radio sizes the rings on both sides from the output multiple. It goes back to 1 while
        # the block runs, or the end of the stream would be lost.
        self._ring_multiple = 2 * stage.batch_outputs()
        self.gateway.set_output_multiple(self._ring_multiple)

    def to_basic_block(self) -> Any:
        _ownership.keep_alive(self)
        return self.gateway.to_basic_block()

    def set_max_output_buffer(self, *port_and_items: int) -> None:
        """Limit the output ring, and with it the input ring and the size of a batch."""
        self.gateway.set_max_output_buffer(*port_and_items)
        if port_and_items[-1] > 0:
            self._ring_multiple = min(self._ring_multiple, max(1, port_and_items[-1] // 2))
            if not self._running:
                self.gateway.set_output_multiple(self._ring_multiple)

    def start(self) -> bool:
        self.gateway.set_output_multiple(1)
        try:
            _wiring.connect_neighbours(self)
        except BaseException as error:
            self._fail(error)
        return True

    def stop(self) -> bool:
        self._running = False
        self.gateway.set_output_multiple(self._ring_multiple)
        try:
            self._stage.unlink()
        except BaseException as error:
            self._fail(error)
        return True

    def _begin(self) -> None:
        """Prepare for a run. After `unlock()` a block keeps its detail, and so its stream."""
        self._running = True
        detail = self.gateway.detail()
        try:
            if detail is not self._last_detail:
                self._last_detail, self._failure = detail, None
                self._stage.restart(detail.ninputs())
            elif self._failure is not None:
                self._stage.demand_call()
        except BaseException as error:
            self._fail(error)

    def handle_general_work(
        self, space: int, available: list[int], inputs: list[Any], outputs: list[Any]
    ) -> int:
        if self._failure is not None:
            return _WORK_DONE
        # An exception that left this call would hang the flowgraph.
        try:
            consumed, produced, place_tags = self._stage.work(space, available, inputs, outputs)
            if self._suspended_policy is not None:
                self.gateway.set_tag_propagation_policy(self._suspended_policy)
                self._suspended_policy = None
            if consumed:
                if place_tags:
                    self._place_tags(consumed, len(inputs), len(outputs))
                self._consume(consumed)
        except BaseException as error:
            self._fail(error)
            return _WORK_DONE
        return produced

    def _place_tags(self, consumed: int, inputs: int, outputs: int) -> None:
        """Copy this call's tags in the scheduler's place, never onto an output that has left."""
        gateway = self.gateway
        policy = gateway.tag_propagation_policy()
        if policy == gr.TPP_DONT:
            return
        self._suspended_policy = policy
        gateway.set_tag_propagation_policy(gr.TPP_DONT)
        for port in range(inputs):
            for tag in gateway.get_tags_in_window(port, 0, consumed):
                offset = max(self._stage.tag_offset(tag.offset), gateway.nitems_written(0))
                for output in [port] if policy == gr.TPP_ONE_TO_ONE else range(outputs):
                    gateway.add_item_tag(output, offset, tag.key, tag.value, tag.srcid)

    def _fail(self, error: BaseException) -> None:
        self._failure = error.with_traceback(None)
        self._stage.demand_call()
        self._log.error("%s ends the flowgraph: %s", self.gateway.alias(), error)
