"""Keeps the Python half of a block alive for as long as GNU Radio may call it.

A flowgraph owns only the C++ half of a Python block, and crashes when the other half has been
collected. Stock blocks can be connected as temporaries, so ours must allow that too.
"""

from __future__ import annotations

import inspect
import threading
import weakref
from functools import partial
from typing import TYPE_CHECKING, Any

from gnuradio import gr

from . import _neighbours

if TYPE_CHECKING:
    from ._block import Block

_OWNED = "_clradio_blocks"
# Blocks inside hierarchical blocks, whose Python objects may be temporaries too, until a top block
# has run them.
_waiting: set[Block] = set()
_connected: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()


class Homes:
    """Where a block has been connected."""

    def __init__(self) -> None:
        self.top_blocks: weakref.WeakSet[Any] = weakref.WeakSet()
        # Whether it may also be in a top block that isn't listed.
        self.elsewhere = False
        # The blocks that were connected to its outputs.
        self.neighbours: list[Any] = []


def keep_alive(block: Block) -> None:
    """Give a block to the flowgraphs whose methods are on the stack, as `connect` is."""
    _connected[id(block)] = block
    containers, points = _callers()
    _neighbours.meet(block, points)
    if containers and isinstance(containers[0], gr.top_block):
        block._homes.top_blocks.add(containers[0])
        _owned_by(containers[0]).add(block)
        return
    block._homes.elsewhere = True
    _waiting.add(block)
    for container in containers:
        _owned_by(container).add(block)


def _callers() -> tuple[list[Any], tuple[Any, ...]]:
    """The flowgraphs whose methods are on the stack, and the arguments of their `connect`."""
    containers, points = [], ()
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, gr.hier_block2) and "_impl" in vars(owner):
                containers.append(owner)
                if not points and isinstance(frame.f_locals.get("points"), tuple):
                    points = frame.f_locals["points"]
    return containers, points


def by_alias() -> dict[str, Block]:
    """Every live block that has been connected."""
    blocks = (reference() for reference in _connected.valuerefs())
    return {block.alias(): block for block in blocks if block is not None}


def adopt(top_block: Any, blocks: set[Block]) -> None:
    """Give a top block the blocks that it is about to run, and free those that have left it."""
    owned = _owned_by(top_block)
    owned -= vars(top_block).get("_clradio_ran", set()) - blocks
    owned |= blocks
    vars(top_block)["_clradio_ran"] = blocks
    _waiting.difference_update(blocks)


def failures(top_block: Any) -> list[BaseException]:
    """Return the errors with which our blocks ended a top block's latest run, if any did."""
    blocks = vars(top_block).get("_clradio_ran", set())
    return [error for block in blocks if (error := block.failure()) is not None]


def _owned_by(container: Any) -> set[Block]:
    if _OWNED not in vars(container):
        owned: set[Block] = set()
        vars(container)[_OWNED] = owned
        if isinstance(container, gr.top_block):
            weakref.finalize(container, _shut_down, container._impl, owned)
        else:
            vars(container)["to_basic_block"] = partial(_hand_up, container._impl, owned)
    blocks: set[Block] = vars(container)[_OWNED]
    return blocks


def _hand_up(hierarchy: Any, blocks: set[Block]) -> Any:
    """As a hierarchical block is connected, give its blocks to the one that will hold it."""
    for container in _callers()[0]:
        if not isinstance(container, gr.top_block):
            _owned_by(container).update(blocks)
        else:
            _waiting.update(blocks)
    return hierarchy.to_basic_block()


def _shut_down(flowgraph: Any, blocks: set[Block]) -> None:
    """Stop a top block that is dropped, or left at exit, while it runs.

    Its destructor would wait for our threads while holding the GIL that they need.
    """

    def stop() -> None:
        gr.top_block_stop_unlocked(flowgraph)
        gr.top_block_wait_unlocked(flowgraph)
        blocks.clear()

    if not any(block._running for block in blocks):
        return
    if threading.current_thread() is threading.main_thread():
        stop()
    else:
        # The collector can run on one of the flowgraph's own threads.
        threading.Thread(target=stop).start()
