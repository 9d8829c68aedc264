"""`--compare`: runs each replaced block's stock twin on the same input, and tells the differences.

The program's flowgraph only gains sinks, which copy each block's inputs and outputs (`taps`). A
twin runs in a flowgraph of its own (`trial`), so a twin that ends or stalls can't end the program.
`watch` follows one block through its setters and restarts, `judges` compares two streams, and
`rules` says how far each kind of block may differ. `remote` does the same for the blocks that
compiled code has made, in a process of its own.
"""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from typing import Any

from ...gr import _compiled
from . import taps, trial
from .recipe import Recipe
from .results import Results
from .watch import Watch


class Comparison:
    def __init__(self) -> None:
        self._results = Results()
        self._watches: weakref.WeakValueDictionary[int, Watch] = weakref.WeakValueDictionary()
        taps.install(self._watches)
        # Exit handlers run last to first, and loading the C++ block adds one that halts ours.
        _compiled.module()
        atexit.register(self._tell, os.getpid())

    def add(self, name: str, block: Any, stock: Any, args: Any, kwargs: Any) -> None:
        recipe = Recipe(name, type(block), block.device(), stock, args, kwargs)
        self._watches[block.unique_id()] = Watch.of(block, recipe, self._results)

    def _tell(self, process: int) -> None:
        if os.getpid() != process:
            return
        self._results.is_closed = True
        for watch in list(self._watches.values()):
            watch.interrupt("the exit")
        trial.wait_for_all()
        if sys.stderr:
            print(
                *(f"clradio: {line}" for line in self._results.lines()), sep="\n", file=sys.stderr
            )
