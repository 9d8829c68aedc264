"""Follows one replaced block through its setters, messages and restarts.

The first trial compares the program's own block with its twin. A setter would reach the two at
different items, and `unlock()` discards different items for each. So every such event ends the
trial, and the next one compares two new blocks, ours and stock, which both start with the latest
settings and get the same copy of the input.
"""

from __future__ import annotations

import os
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import gnuradio
import pmt

from ...gr._fallback import handler_of, set_handler
from . import taps
from .backlog import Piece
from .ending import was_cut_short
from .recipe import Recipe
from .results import Record, Results
from .taps import Port
from .trial import PATIENCE, POLL, Trial

_SETTERS = ("set_", "update_", "advance_loop", "phase_wrap", "phase_error", "frequency_limit")
_INHERITED_SETTERS = ("declare_sample_delay", "set_tag_propagation_policy")
_LIBRARIES = (os.path.dirname(os.path.dirname(os.path.dirname(__file__))), *gnuradio.__path__)


class Watch:
    def __init__(
        self,
        recipe: Recipe,
        results: Results,
        origin: str,
        has_live_source: Callable[[], bool],
        ending: Callable[[Counter[Port]], Callable[[], bool]],
    ) -> None:
        """`ending` gets each port's items at the end. Its result tells if that end was early."""
        self._recipe, self._results = recipe, results
        self._origin, self._record = origin, Record(recipe.name)
        self._has_live_source, self._ending = has_live_source, ending
        self._lock = threading.RLock()
        # The item size of each connected port.
        self._ports: dict[Port, int] = {}
        self._begun: set[Port] = set()
        self._ended: set[Port] = set()
        self._items: Counter[Port] = Counter()
        self._trial: Trial | None = None
        # What ended the first trial.
        self._event = ""
        self._is_given_up = False

    @staticmethod
    def of(block: Any, recipe: Recipe, results: Results) -> Watch:
        """Watches a block that Python has made in this process."""
        number = block.unique_id()

        def ending(items: Counter[Port]) -> Callable[[], bool]:
            return partial(was_cut_short, taps.flat_edges(), number, items)

        watch = Watch(recipe, results, _origin(), taps.has_live_source, ending)
        watch._follow_setters(block)
        # Only the C++ handler can read a constellation from a message.
        for port in set(block._declared.message_ports) - {"set_constellation"}:
            watch._follow_messages(block, port)
        return watch

    def attach(self, port: Port, size: int, alias: str) -> None:
        with self._lock:
            self.interrupt("a new connection")
            self._ports[port] = size
            self._record.label = f"{self._recipe.name} ({alias}{self._origin})"

    def detach(self, port: Port) -> None:
        with self._lock:
            self.interrupt("a new connection")
            self._ports.pop(port, None)

    def interrupt(self, event: str) -> None:
        """Ends the running trial, before something that the twin can't share."""
        with self._lock:
            if self._begun:
                self._event = event
            if self._trial:
                self._trial.close()

    def note_call(self, setter: str, values: list[Any]) -> None:
        with self._lock:
            self._recipe.add_call(setter, values)
            self.interrupt(setter)

    def note_message(self, port: Any, message: Any) -> None:
        with self._lock:
            self._recipe.add_message(port, message)
            self.interrupt(f"a message to {port}")

    def note_unlock(self) -> None:
        with self._lock:
            self._event = "a restart"

    def begin(self, port: Port) -> None:
        with self._lock:
            if port in self._begun:
                self.interrupt("a restart")
            self._begun.add(port)
            self._ended.discard(port)
            self._items[port] = 0

    def end(self, port: Port, is_done: bool) -> None:
        with self._lock:
            if not is_done:
                self.interrupt("a restart")
                return
            self._ended.add(port)
            if self._trial and not self._trial.is_closed:
                self._trial.end(port)

    def has_room(self, port: Port, seconds: float = POLL) -> bool:
        """Waits a moment for the twin, so that memory stays bounded and every item is compared."""
        with self._lock:
            trial = self._trial
            if not trial or trial.has_room(port):
                return True
            if self._has_live_source():
                self._results.left_out(self._record, "in part, so as not to delay a live source")
                self.interrupt("a gap")
                return True
            if time.monotonic() > trial.last_progress + PATIENCE:
                trial.unblock()
            return trial.changed.wait_for(partial(trial.has_room, port), seconds)

    def put(self, port: Port, piece: Piece) -> None:
        with self._lock:
            if port not in self._ports:
                return
            if self._trial and self._trial.is_over:
                self._is_given_up |= self._trial.has_failed
                self._trial = None
            is_source = not any(each.is_input for each in self._ports)
            may_start = port.is_input or is_source or not self._event
            if not self._trial and may_start and not (self._is_given_up or self._results.is_closed):
                self._trial = self._new_trial()
                for ended in self._ended:
                    self._trial.end(ended)
            count = len(piece.data) // self._ports[port]
            self._items[port] += count
            if self._trial and not self._trial.is_closed:
                self._trial.put(port, piece)
                if self._trial.is_spent():
                    self.interrupt("a fresh start of both")

    def _new_trial(self) -> Trial:
        near = f"near item {self._items[Port(False, 0)]:,}"
        return Trial(
            self._recipe.snapshot(),
            dict(self._ports),
            self._lock,
            self._results,
            self._record,
            since=self._event and f" after {self._event} ({near})",
            ending=lambda: self._ending(self._items.copy()),
        )

    def _follow_setters(self, block: Any) -> None:
        def followed(name: str) -> Any:
            setter = getattr(block, name)

            @wraps(setter)
            def call(*args: Any, **kwargs: Any) -> Any:
                # The taps go on meanwhile: the setter may wait for the block's thread.
                self.interrupt(name)
                result = setter(*args, **kwargs)
                self.note_call(name, [*args, *kwargs.values()])
                return result

            return call

        own = [each.name for each in block._declared.methods if is_setter(each.name)]
        vars(block).update({name: followed(name) for name in [*own, *_INHERITED_SETTERS]})
        block._watch = self

    def _follow_messages(self, block: Any, port: str) -> None:
        handle_message = handler_of(block._member, port)

        def on_message(message: Any) -> None:
            self.note_message(pmt.intern(port), message)
            handle_message(message)

        set_handler(block, port, on_message)


def is_setter(method: str) -> bool:
    return method.startswith(_SETTERS)


def _origin() -> str:
    """The line of the program that is making a block."""
    for frame, line in traceback.walk_stack(None):
        if not (path := frame.f_code.co_filename).startswith(_LIBRARIES):
            return f", made at {os.path.basename(path)}:{line}"
    return ""
