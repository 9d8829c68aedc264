"""Compares the blocks of another process, whose preloaded library sends their events.

gr/preload/watch.cc sends each event as a list of PMTs, then any samples, and waits for an answer.
"""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pmt
from gnuradio import analog, digital, fft, gr

from ... import _core
from ...gr._classes import all_classes
from ..stand_ins import stock_constructors
from . import trial
from .backlog import Piece, Tag
from .recipe import Recipe
from .results import Results
from .taps import LIVE, Port
from .watch import Watch, is_setter

_SIZES = struct.Struct("QQ")


class _Block:
    """A block's taps start and stop one by one, but its watch must get their ports together."""

    def __init__(self, declared: _core.Constructor, alias: str) -> None:
        self.declared, self.alias = declared, alias
        self.watch: Watch
        self.was_cut_short = False
        # The item sizes of the ports whose taps are running.
        self.running: dict[Port, int] = {}
        self.begun: list[Port] = []
        self._attached: set[Port] = set()

    def settled(self) -> Watch:
        begun, self.begun = self.begun, []
        if begun:
            for port in self._attached - self.running.keys():
                self.watch.detach(port)
            for port in self.running.keys() - self._attached:
                self.watch.attach(port, self.running[port], self.alias)
            self._attached, self.was_cut_short = set(self.running), False
        for port in begun:
            self.watch.begin(port)
        return self.watch


class Remote:
    def __init__(self, device: str) -> None:
        self.has_seen_blocks = False
        self._device, self._results = device, Results()
        self._blocks: dict[int, _Block] = {}
        self._has_live_source = False
        self._samples = b""

    def serve(self, connection: socket.socket) -> None:
        """Returns when the program has ended."""
        with suppress(ConnectionError), connection.makefile("rb") as stream:
            while len(head := stream.read(_SIZES.size)) == _SIZES.size:
                sizes = _SIZES.unpack(head)
                event, self._samples = map(stream.read, sizes)
                if (len(event), len(self._samples)) == sizes:
                    parts = pmt.deserialize_str(event)
                    kind, *values = (pmt.nth(n, parts) for n in range(pmt.length(parts)))
                    answer = getattr(self, f"_on_{kind}")(*values)
                    connection.sendall(bytes([answer is not False]))

    def finish(self, remark: str) -> list[str]:
        self._results.is_closed = True
        for block in self._blocks.values():
            block.watch.interrupt("the exit")
        trial.wait_for_all()
        return self._results.lines(remark)

    def _block(self, number: Any) -> _Block:
        return self._blocks[pmt.to_long(number)]

    def _on_live(self) -> None:
        self._has_live_source = True

    def _on_source(self, file: Any) -> None:
        self._has_live_source |= str(file).partition(".")[0].rpartition("-")[2] in LIVE

    def _on_made(self, number: Any, name: Any, values: Any, alias: Any, origin: Any) -> None:
        kind = all_classes()[str(name)]
        arguments = _arguments(kind._declared.arguments, values)
        stock = stock_constructors()[str(name)]
        block = self._blocks[pmt.to_long(number)] = _Block(kind._declared, str(alias))
        block.watch = Watch(
            Recipe(str(name), kind, self._device, stock, arguments, {}),
            self._results,
            f", made in {origin}",
            has_live_source=lambda: self._has_live_source,
            ending=lambda _: _constant(block.was_cut_short),
        )
        self.has_seen_blocks = True

    def _on_destroyed(self, number: Any) -> None:
        self._blocks.pop(pmt.to_long(number)).watch.interrupt("its end")

    def _on_calling(self, number: Any, name: Any) -> None:
        if is_setter(str(name)):
            self._block(number).settled().interrupt(str(name))

    def _on_called(self, number: Any, name: Any, values: Any) -> None:
        block = self._block(number)
        declared = {each.name: each.arguments for each in block.declared.methods}
        if str(name) not in declared:
            value = pmt.to_long(pmt.vector_ref(values, 0))
            kind = gr.tag_propagation_policy_t if "policy" in str(name) else int
            # It comes as the block starts, when its taps may be starting too.
            block.watch.note_call(str(name), [kind(value)])
        elif is_setter(str(name)):
            block.settled().note_call(str(name), _arguments(declared[str(name)], values))

    def _on_message(self, number: Any, port: Any, message: Any) -> None:
        if str(port) in self._block(number).declared.message_ports:
            self._block(number).settled().note_message(port, message)

    def _on_begin(self, number: Any, port: Any, size: Any, is_midway: Any) -> None:
        block = self._block(number)
        block.running[_port(port)] = pmt.to_long(size)
        block.begun.append(_port(port))
        if pmt.to_bool(is_midway):
            block.watch.note_unlock()

    def _on_end(self, number: Any, port: Any, is_done: Any, was_cut_short: Any) -> None:
        block = self._block(number)
        watch = block.settled()
        block.was_cut_short |= pmt.to_bool(was_cut_short)
        block.running.pop(_port(port), None)
        watch.end(_port(port), pmt.to_bool(is_done))

    def _on_has_room(self, number: Any, port: Any) -> bool:
        # Waiting here would hold up the other taps, whose samples the twin may need.
        return self._block(number).settled().has_room(_port(port), 0)

    def _on_put(self, number: Any, port: Any, tags: Any) -> None:
        rows = ([pmt.tuple_ref(each, n) for n in range(3)] for each in _elements(tags))
        found = [Tag(pmt.to_long(offset), key, value) for offset, key, value in rows]
        piece = Piece(self._samples, sorted(found, key=lambda tag: tag.offset))
        self._block(number).settled().put(_port(port), piece)


def _constant(value: bool) -> Callable[[], bool]:
    return lambda: value


def _port(pair: Any) -> Port:
    return Port(pmt.to_bool(pmt.car(pair)), pmt.to_long(pmt.cdr(pair)))


def _elements(vector: Any) -> list[Any]:
    return [pmt.vector_ref(vector, n) for n in range(pmt.length(vector))]


def _arguments(declared: list[_core.Argument], values: Any) -> list[Any]:
    """The values as GNU Radio's bindings take them."""
    return [_plain(each.form, value) for each, value in zip(declared, _elements(values))]


def _plain(form: str, value: Any) -> Any:
    if pmt.is_vector(value):
        row = "reals" if form == "real_rows" else "complexes"
        return [_plain(row, each) for each in _elements(value)]
    plain = pmt.c64vector_elements(value) if pmt.is_c64vector(value) else pmt.to_python(value)
    return _CONVERSIONS[form](plain) if form in _CONVERSIONS else plain


def _constellation(points: list[complex]) -> Any:
    """The library takes only a constellation that decides by its nearest point."""
    if not points:
        return None
    as_given = digital.constellation.NO_NORMALIZATION
    return digital.constellation_calcdist(points, [], len(points), 1, as_given).base()


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "real": lambda value: value.real,
    "ints": lambda values: [int(each.real) for each in values],
    "reals": lambda values: [each.real for each in values],
    "doubles": lambda values: [each.real for each in values],
    "constellation": _constellation,
    "decisions": _constellation,
    "coding": digital.diff_coding_type,
    "detector": digital.ted_type,
    "interpolator": digital.ir_type,
    "waveform": type(analog.GR_SIN_WAVE),
    "window": fft.window.win_type,
    "tag_policy": gr.tag_propagation_policy_t,
}
