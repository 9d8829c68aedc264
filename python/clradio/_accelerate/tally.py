"""What moved and what stayed, which is told at exit."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any

from gnuradio import gr

from ..gr import report
from .compiled import library
from .private import is_private
from .summary import NO_SUCH_BLOCK, Summary


class Tally:
    def __init__(self) -> None:
        self.with_regions = False
        self._summary = Summary()
        self._tops: weakref.WeakSet[Any] = weakref.WeakSet()

    def moved(self, name: str, block: Any) -> Any:
        self._summary.moved[name] += 1
        self._summary.known.add(block.gateway.unique_id())
        return block

    def stayed(self, name: str, block: Any, why: str) -> Any:
        self._summary.stayed[why][name] += 1
        # A hierarchical one's parts are counted as they come.
        if isinstance(block, gr.gr_python.basic_block):
            self._summary.known.add(block.unique_id())
        return block

    def watch(self) -> None:
        """From now on, see each block that is connected, and each flowgraph that ends."""

        def after(owner: Any, name: str, look: Callable[..., None]) -> None:
            method = getattr(owner, name)

            @wraps(method)
            def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
                result = method(self, *args, **kwargs)
                if not is_private():
                    look(self, *args)
                return result

            setattr(owner, name, watched)

        after(gr.hier_block2, "connect", self._connected)
        after(gr.top_block, "start", lambda top, *_: self._tops.add(top))
        after(gr.top_block, "wait", self._describe)
        atexit.register(self._tell, os.getpid())

    def _connected(self, _: Any, *points: Any) -> None:
        for point in points:
            block = point[0] if isinstance(point, (tuple, list)) else point
            # Sources and sinks are where they must be, and so is a program's own Python.
            is_plain = isinstance(block, gr.gr_python.basic_block)
            if is_plain and block.unique_id() not in self._summary.known:
                sides = block.input_signature(), block.output_signature()
                if all(side.max_streams() for side in sides):
                    self.stayed(block.name(), block, NO_SUCH_BLOCK)

    def _describe(self, top: Any) -> None:
        if self.with_regions:
            self._summary.regions[top.unique_id()] = report(top)

    def _tell(self, process: int) -> None:
        if os.getpid() != process or not sys.stderr:
            return
        for top in list(self._tops):
            self._describe(top)
        library.add_notes_to(self._summary)
        print(self._summary.text(), end="", file=sys.stderr)
