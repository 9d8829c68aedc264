"""What moved and what stayed, which is told at exit."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

from gnuradio import gr

from ..gr import report
from .private import is_private

# So many kinds and causes are told.
_SHOWN = 12


class Tally:
    def __init__(self) -> None:
        self.with_regions = False
        self._moved: Counter[str] = Counter()
        self._stayed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        # The blocks that have been counted.
        self._known: set[int] = set()
        self._tops: weakref.WeakSet[Any] = weakref.WeakSet()
        self._regions: dict[int, str] = {}

    def moved(self, name: str, block: Any) -> Any:
        self._moved[name] += 1
        self._known.add(block.gateway.unique_id())
        return block

    def stayed(self, name: str, block: Any, why: str) -> Any:
        self._stayed[why][name] += 1
        # A hierarchical one's parts are counted as they come.
        if isinstance(block, gr.gr_python.basic_block):
            self._known.add(block.unique_id())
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
            if isinstance(block, gr.gr_python.basic_block) and block.unique_id() not in self._known:
                sides = block.input_signature(), block.output_signature()
                if all(side.max_streams() for side in sides):
                    self.stayed(block.name(), block, "clradio has no such block")

    def _describe(self, top: Any) -> None:
        if self.with_regions:
            self._regions[top.unique_id()] = report(top)

    def _tell(self, process: int) -> None:
        if os.getpid() != process or not sys.stderr:
            return
        for top in list(self._tops):
            self._describe(top)
        moved = sum(self._moved.values())
        lines = [f"{moved} blocks moved: {_listed(self._moved)}" if moved else "no block moved"]
        lines += [f"stayed stock: {_listed(names)} ({why})" for why, names in self._stayed.items()]
        told = "".join(f"clradio: {line}\n" for line in lines[:_SHOWN])
        if len(lines) > _SHOWN:
            told += f"clradio: and for {len(lines) - _SHOWN} more causes\n"
        print(told, *self._regions.values(), sep="", end="", file=sys.stderr)


def _listed(names: Counter[str]) -> str:
    words = [f"{n} x {name}" if n > 1 else name for name, n in names.most_common(2 * _SHOWN)]
    return ", ".join(words) + ", and more" * (len(names) > len(words))
