"""One stretch of a comparison: a flowgraph with the twin in it, and a judge for each output."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from gnuradio import gr

from ..private import private
from .backlog import Backlog, Piece, Tag
from .ends import WORK_DONE, Sink, Source
from .judges import ROOM, Judge, judge_for
from .recipe import Recipe
from .results import Record, Results
from .rules import rules_for
from .taps import Port

# Seconds with no item moving, after which a trial counts as stalled.
PATIENCE = 30.0
# Seconds after which a waiting block returns to its scheduler, which may want to stop it.
POLL = 0.2
# The bytes that a twin gets at once.
_BATCH = 32 << 10
# Stock's resamplers read up to two items past their input, which makes an output wrong now and
# then. So a twin's source writes the next items into the ring before it hands them over.
_AHEAD = 2
_unfinished: set[Trial] = set()
_logging = threading.Lock()


class Trial:
    """Methods are called with `lock` held. The trial's own threads take it too."""

    def __init__(
        self,
        recipe: Recipe,
        ports: dict[Port, int],
        lock: threading.RLock,
        results: Results,
        record: Record,
        since: str,
        ending: Callable[[], Callable[[], bool]],
    ) -> None:
        """With a text for `since`, a new block of ours runs in place of the program's."""
        self._recipe, self._lock, self._results, self._record = recipe, lock, results, record
        # For whoever waits for room, for the twin's sources, and for the trial's own thread.
        self.changed, self._fed, self._finished = (threading.Condition(lock) for _ in range(3))
        self._since, self._ending = since, ending
        self._was_cut_short: Callable[[], bool] = lambda: False
        self._sizes, self._open_ports = ports, set(ports)
        self._sides = ("stock", "ours") if since else ("stock",)
        self._inputs = {
            (side, port.number): Backlog(size, max(2 * _AHEAD + 2, ROOM // size))
            for side in self._sides
            for port, size in ports.items()
            if port.is_input
        }
        # The judges are made once the twin is, and the program's outputs wait until then.
        self._judges: dict[int, Judge] = {}
        self._early: list[tuple[int, Piece]] = []
        self._needs_peak, self._input_peak = False, 0.0
        self._loudest: float | None = None
        # For a source, the items that the program has had.
        self._wanted = 0
        self._counts_must_agree = bool(since and self._inputs)
        self.is_closed = self.is_over = self.has_failed = False
        self.last_progress = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="clradio compare", daemon=True)
        _unfinished.add(self)
        self._thread.start()

    def has_room(self, port: Port) -> bool:
        if self.is_over or port not in self._sizes:
            return True
        if self._since and self._inputs and not port.is_input:
            return True
        if self.is_closed:
            return False
        if port.is_input:
            return not any(self._inputs[side, port.number].is_full() for side in self._sides)
        if not (judge := self._judges.get(port.number)):
            return sum(len(piece.data) for _, piece in self._early) < ROOM
        if self._since:
            return self._wanted - min(judge.ours.end, judge.stock.end) < judge.ours.room
        return not judge.ours.is_full()

    def put(self, port: Port, piece: Piece) -> None:
        if port.is_input:
            for side in self._sides:
                self._inputs[side, port.number].put(piece)
        elif not self._since and self._judges:
            self._judges[port.number].put("ours", piece, self._input_peak)
        elif not self._since:
            self._early.append((port.number, piece))
        if not self._inputs:
            self._wanted += len(piece.data) // self._sizes[port]
        self._progress()

    def is_spent(self) -> bool:
        return any(judge.is_spent() for judge in self._judges.values())

    def end(self, port: Port) -> None:
        """One of the program's streams is complete."""
        self._open_ports.discard(port)
        for side in self._sides * port.is_input:
            self._inputs[side, port.number].has_ended = True
        if not self._open_ports:
            self._counts_must_agree = bool(self._inputs)
            if not self._since:
                # The program may have let go of its flowgraph by the time that this is asked.
                self._was_cut_short = self._ending()
            self.close()
        self._progress()

    def close(self) -> None:
        """Takes no more items. What it has is still compared."""
        if not self.is_closed:
            self.is_closed = True
            for backlog in self._inputs.values():
                backlog.has_ended = True
            self._end_programs_outputs()
            self._progress()

    def unblock(self) -> None:
        """Ends a stall: first by counting the outputs without keeping them, and then for good."""
        waiting = [judge for judge in self._judges.values() if judge.is_waiting()]
        for judge in waiting:
            judge.only_count()
        if waiting:
            self._results.left_out(self._record, "but for counts, once one side was far ahead")
        else:
            self._fail("to the end, as the comparison stalled")
        self._progress()

    def _end_programs_outputs(self) -> None:
        if self.is_closed and not self._since:
            for judge in self._judges.values():
                judge.end("ours")

    def _fail(self, cause: str) -> None:
        self._results.left_out(self._record, cause)
        self.close()
        self.is_over = self.has_failed = True

    def _progress(self) -> None:
        self.last_progress = time.monotonic()
        self.changed.notify_all()
        if any(map(self._is_worth_giving, self._inputs.values())):
            self._fed.notify_all()
        if self._is_finished():
            self._finished.notify()

    def _is_finished(self) -> bool:
        judges = self._judges.values()
        return self.is_over or (self.is_closed and all(judge.has_ended() for judge in judges))

    def _run(self) -> None:
        with private():
            top = gr.top_block("clradio_compare")
            # Otherwise our block would have it stopped at exit, before it has finished.
            top._clradio_held = {}
            try:
                ours = {"ours": self._recipe.ours()} if self._since else {}
                with _unlogged():
                    self._build(top, {"stock": self._recipe.stock(), **ours})
                    top.start()
                self._supervise()
            except Exception as error:
                with self._lock:
                    cause = (str(error) or repr(error)).splitlines()[0][:80]
                    self._fail(f"as making the twin failed ({cause})")
                    self._progress()
            top.stop()
            gr.top_block_wait_unlocked(top._impl)
        _unfinished.discard(self)

    def _build(self, top: Any, made: dict[str, Any]) -> None:
        outputs = {port.number: size for port, size in self._sizes.items() if not port.is_input}
        rules = rules_for(
            self._recipe, made["stock"], len(self._sizes) - len(outputs), len(outputs)
        )
        judges = {
            port: judge_for(rules[port], size, partial(self._differs, port))
            for port, size in outputs.items()
        }
        if (multiple := rules[0].stock_multiple) > 1:
            made["stock"].set_output_multiple(multiple)
        self._loudest = rules[0].loudest
        self._needs_peak = any(rule.of_input or rule.loudest for rule in rules)
        # GNU Radio holds only the C++ halves of the blocks.
        top.blocks = blocks = list(made.values())
        for (side, port), backlog in self._inputs.items():
            blocks.append(_Input(self, backlog))
            top.connect(blocks[-1], (made[side], port))
        for side in self._sides:
            for port, judge in judges.items():
                blocks.append(_Output(self, judge, side))
                top.connect((made[side], port), blocks[-1])
        with self._lock:
            self._judges = judges
            for port, piece in self._early:
                judges[port].put("ours", piece, 0.0)
            self._early = []
            self._end_programs_outputs()
            self._progress()

    def _supervise(self) -> None:
        with self._lock:
            while not self._finished.wait_for(self._is_finished, PATIENCE / 4):
                if self.is_closed and time.monotonic() > self.last_progress + PATIENCE:
                    self.unblock()
            judges = self._judges.values()
            for judge in judges:
                judge.finish()
            if items := sum(judge.compared for judge in judges):
                self._results.compared(self._record, items)
            if any(judge.was_out_of_step for judge in judges):
                self._results.left_out(self._record, "while the stock loop was out of lock")
            self.is_over = True
            self._progress()
        counts = {port: judge.wrong_count() for port, judge in self._judges.items()}
        is_wrong = any(counts.values()) and self._counts_must_agree and not self.has_failed
        if is_wrong and not self._was_cut_short():
            port = next(port for port, text in counts.items() if text)
            self._differs(port, "counts", counts[port])
        self._was_cut_short = lambda: False

    def _differs(self, port: int, aspect: str, text: str) -> None:
        self._results.differs(self._record, aspect, f"output {port}{self._since}: {text}")

    def _is_worth_giving(self, backlog: Backlog) -> bool:
        """Each call of a twin costs more than its items, so short pieces are gathered."""
        count = backlog.end - backlog.start - _AHEAD
        is_needed = count > 0 and any(judge.ours.is_full() for judge in self._judges.values())
        return backlog.has_ended or count * backlog.size >= _BATCH or is_needed

    def _give(self, backlog: Backlog, room: int) -> tuple[bytes, list[Tag], int]:
        with self._lock:
            # The scheduler would let a source that gave nothing sleep. Closing ends this wait.
            self._fed.wait_for(partial(self._is_worth_giving, backlog))
            start, end = backlog.start, min(backlog.end, backlog.start + room)
            data = bytes(backlog.read(start, end))
            if end < backlog.end or not backlog.has_ended:
                end -= _AHEAD
            tags = backlog.tags(start, end)
            backlog.drop(end)
            if self._needs_peak:
                levels = abs(np.frombuffer(data, "f"))
                peak = levels.max(initial=self._input_peak, where=np.isfinite(levels))
                self._input_peak = float(peak)
                if self._loudest and not levels.max(initial=0) <= self._loudest:
                    self._fail("past a NaN or a level that can crash the stock loop")
                    data, tags, end = b"", [], start
            self._progress()
            return data, tags, end - start or WORK_DONE

    def _end_input(self, backlog: Backlog) -> None:
        """A block with several inputs ends with the shortest, and reads no more of the others."""
        with self._lock:
            backlog.only_count()
            self._progress()

    def _wants(self, backlog: Backlog) -> bool | None:
        def has_all() -> bool:
            return not self._inputs and backlog.end >= self._wanted

        with self._lock:
            if has_all() and self.is_closed:
                return None
            return self.changed.wait_for(lambda: not (backlog.is_full() or has_all()), POLL)

    def _take(self, judge: Judge, side: str, piece: Piece) -> None:
        with self._lock:
            judge.put(side, piece, self._input_peak)
            self._progress()

    def _end_output(self, judge: Judge, side: str) -> None:
        with self._lock:
            judge.end(side)
            self._progress()


class _Input(Source):
    def __init__(self, trial: Trial, backlog: Backlog) -> None:
        super().__init__("clradio_compare_source", backlog.size)
        self._trial, self._backlog = trial, backlog
        self.set_output_multiple(_AHEAD + 1)

    def give(self, room: int) -> tuple[bytes, list[Tag], int]:
        return self._trial._give(self._backlog, room)

    def stop(self) -> bool:
        self._trial._end_input(self._backlog)
        return True


class _Output(Sink):
    def __init__(self, trial: Trial, judge: Judge, side: str) -> None:
        super().__init__("clradio_compare_sink", judge.ours.size)
        self._trial, self._judge, self._side = trial, judge, side

    def is_ready(self) -> bool | None:
        return self._trial._wants(getattr(self._judge, self._side))

    def take(self, piece: Piece) -> None:
        self._trial._take(self._judge, self._side, piece)

    def stop(self) -> bool:
        self._trial._end_output(self._judge, self._side)
        return True


@contextmanager
def _unlogged() -> Iterator[None]:
    """New blocks and buffers log to standard output, which may carry the program's results."""
    with _logging:
        level = gr.logging().default_level()
        gr.logging().set_default_level(gr.log_levels.off)
        try:
            yield
        finally:
            gr.logging().set_default_level(level)


def wait_for_all() -> None:
    """Waits for the trials that have been closed, but not for a twin that hangs."""
    for trial in list(_unfinished):
        while trial._thread.is_alive() and time.monotonic() < trial.last_progress + 3 * PATIENCE:
            trial._thread.join(1)
