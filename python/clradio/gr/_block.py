"""A GNU Radio block around a Rust stage."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

import pmt
from gnuradio import gr

from .. import _core
from .._arrays import open_device
from . import _neighbours, _ownership, _wiring

WORK_DONE = -1
log = logging.getLogger("clradio")


class Block(gr.basic_block):
    # The message port that `_handle` serves, if there is one.
    _message_port: str | None = None
    # Whether its inputs may bypass GNU Radio's rings.
    _takes_links = True

    def __init__(
        self,
        name: str,
        kind: str,
        params: dict[str, Any],
        device: _core.Device | str | None,
        inputs: tuple[int, int] | None = None,
        min_outputs: int | None = None,
    ) -> None:
        stage = _core.Stage(kind, params, self._open(device))
        in_sig, out_sig = ([("u1", (size,)) for size in sizes] for sizes in stage.item_bytes())
        if min_outputs is not None:
            most = inputs[1] if inputs else len(out_sig)
            out_sig = gr.py_io_signature(min_outputs, most, out_sig)
        super().__init__(
            name, gr.py_io_signature(*inputs, in_sig[:1]) if inputs else in_sig, out_sig
        )
        self._stage = stage
        self._homes = _ownership.Homes()
        self._running = False
        self._detail: Any = None
        self._failure: BaseException | None = None
        self._suspended_policy: Any = None
        self._always_places_tags = False
        # For each tag key, what takes such a tag's value, and the offset that was last served.
        self._tag_setters: dict[str, Callable[[Any], object]] = {}
        self._tags_served = -1
        self._consume = self.gateway.consume_each
        # The forecasts since the last call.
        self._forecasts = 0
        self.gateway.set_relative_rate(*stage.rate())
        # GNU Radio sizes the rings on both sides from the output multiple. It goes back to 1 while
        # the block runs, or the end of the stream would be lost.
        self._ring_multiple = stage.half_ring()
        self._ring_items = 0
        self._ending = _neighbours.Ending(self, [])
        self.gateway.set_output_multiple(self._ring_multiple)
        if self._message_port:
            self.message_port_register_in(pmt.intern(self._message_port))
            self.set_msg_handler(pmt.intern(self._message_port), self._on_message)

    @staticmethod
    def _open(device: _core.Device | str | None) -> _core.Device:
        return open_device(device)

    def failure(self) -> BaseException | None:
        """Return the error with which this block ended its latest run, if it did."""
        return self._failure

    def interpolation(self) -> int:
        return self._stage.rate()[0]

    def decimation(self) -> int:
        return self._stage.rate()[1]

    def to_basic_block(self) -> Any:
        _ownership.keep_alive(self)
        return self.gateway.to_basic_block()

    def set_max_output_buffer(self, *port_and_items: int) -> None:
        """Limit the output ring, and with it the input ring and the size of a batch."""
        self.gateway.set_max_output_buffer(*port_and_items)
        if port_and_items[-1] > 0:
            self._limit_rings(port_and_items[-1])

    def _limit_rings(self, items: int) -> None:
        self._ring_multiple = min(self._ring_multiple, max(1, items // 2))
        if not self._running:
            self.gateway.set_output_multiple(self._ring_multiple)

    def start(self) -> bool:
        _core.keep_thread_state(True)
        self._forecasts = 0
        self.gateway.set_output_multiple(1)
        try:
            _wiring.connect_neighbours(self)
        except BaseException as error:
            self._fail(error)
        return True

    def stop(self) -> bool:
        _core.keep_thread_state(False)
        self._running = False
        self.gateway.set_output_multiple(self._ring_multiple)
        self._resume_policy()
        try:
            self._stage.unlink()
        except BaseException as error:
            self._fail(error)
        return True

    def _begin(self) -> None:
        """Prepare for a run. After `unlock()` a block keeps its detail, and so its stream."""
        self._running, self._tags_served, self._ring_items = True, -1, 2 * self._ring_multiple
        self._ending = _neighbours.Ending(self, [])
        detail = self.gateway.detail()
        try:
            if detail is not self._detail:
                self._detail, self._failure = detail, None
                self._stage.restart(detail.ninputs(), detail.noutputs())
            elif self._failure is not None:
                self._stage.demand_call()
        except BaseException as error:
            self._fail(error)

    def handle_forecast(self, space: int, inputs: int) -> list[int]:
        if self._stage.is_busy():
            return [0] * inputs
        # With no input, the scheduler halves `space` and asks again until it reaches the output
        # multiple: some twenty fights for the GIL. Until the next call, that much space stays free.
        self._forecasts += 1
        if self._forecasts == 2:
            self.gateway.set_output_multiple(space)
        return [1] * inputs

    def handle_general_work(
        self, space: int, available: list[int], inputs: list[Any], outputs: list[Any]
    ) -> int:
        if self._forecasts >= 2:
            self.gateway.set_output_multiple(1)
        self._forecasts = 0
        if self._failure is not None:
            return WORK_DONE
        # An exception that left this call would hang the flowgraph.
        try:
            self._resume_policy()
            if self._ending.is_due() and not self._stage.is_busy():
                return WORK_DONE if self._ending.stop_writers(available) else 0
            most = 0 if self._ending.is_due() else self._most_to_take(min(available, default=space))
            limits = self._queued(space), most
            consumed, produced, place = self._stage.work(space, available, inputs, outputs, limits)
            if consumed and inputs:
                if place or self._always_places_tags:
                    self._place_tags(consumed, len(inputs), len(outputs))
                self._consume(consumed)
            self._ending.note(consumed)
        except BaseException as error:
            self._fail(error)
            return WORK_DONE
        return produced

    def _queued(self, space: int) -> int:
        """The items in the fullest output ring. Only the performance counters tell Python that."""
        if self._ending.grace is not None:
            return 0
        # A call is offered at most half of a ring, and an empty ring reads as holding one item.
        self._ring_items = max(self._ring_items, 2 * space)
        self._detail.start_perf_counters()
        self._detail.stop_perf_counters(0, 0)
        return max(0, int(max(self._detail.pc_output_buffers_full()) * self._ring_items - 0.5))

    def _most_to_take(self, available: int) -> int:
        """Apply the changes that are due at the next item, and return the items until the next."""
        most = 1 << 62
        for key, setter in list(self._tag_setters.items()):
            position = self.gateway.nitems_read(0)
            for tag in self.gateway.get_tags_in_window(0, 0, available, pmt.intern(key)):
                if tag.offset > position:
                    most = min(most, tag.offset - position)
                elif position > self._tags_served:
                    self._obey(f"the tag {key}", setter, tag.value)
        if self._tag_setters and available:
            self._tags_served = self.gateway.nitems_read(0)
        return most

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
                for output in self._tag_outputs(policy, port, outputs):
                    gateway.add_item_tag(output, offset, tag.key, tag.value, tag.srcid)

    def _resume_policy(self) -> None:
        if self._suspended_policy is not None:
            self.gateway.set_tag_propagation_policy(self._suspended_policy)
            self._suspended_policy = None

    def _tag_outputs(self, policy: Any, port: int, outputs: int) -> Iterable[int]:
        return [port] if policy == gr.TPP_ONE_TO_ONE else range(outputs)

    def _on_message(self, message: Any) -> None:
        self._obey(f"a message on {self._message_port}", self._handle, message)

    def _handle(self, message: Any) -> None:
        raise NotImplementedError

    def _obey(self, what: str, action: Callable[[Any], object], value: Any) -> None:
        """A wrong command is reported, and the stream goes on."""
        try:
            action(value)
        except Exception as error:
            log.warning("%s ignores %s: %s", self.gateway.alias(), what, error)

    def _fail(self, error: BaseException) -> None:
        self._failure = error.with_traceback(None)
        self._stage.demand_call()
        log.error("%s ends the flowgraph: %s", self.gateway.alias(), error)
