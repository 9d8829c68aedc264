"""Finds which blocks are neighbours, and keeps the edges between them on the device.

Whatever can't be found out leaves an edge in GNU Radio's ring, which is slower but always right.
"""

from __future__ import annotations

import gc
import re
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from gnuradio import gr

from . import _neighbours, _ownership

if TYPE_CHECKING:
    from ._block import Block

_EDGE = re.compile(r"(.+):(\d+)->(.+):(\d+)")
_lock = threading.Lock()

# A block's alias, and one of its ports.
Endpoint = tuple[str, int]
Readers = dict[Endpoint, list[Endpoint]]


def connect_neighbours(block: Block) -> None:
    """Prepare all of our blocks in this block's flowgraph, unless another of them already has.

    Every block starts on its own thread, and none works until all have started.
    """
    with _lock:
        if block._running:
            return
        flowgraphs = _flowgraphs_of(block)
        # A block that has run in two top blocks is listed by both, and one of the lists is stale.
        if len(flowgraphs) != 1:
            block._begin()
            return
        top_block, readers = flowgraphs[0]
        aliases = _aliases(readers)
        members = {alias: ours for alias, ours in _ownership.by_alias().items() if alias in aliases}
        _ownership.adopt(top_block, set(members.values()))
        starting = {alias: member for alias, member in members.items() if not member._running}
        for alias, member in starting.items():
            member._begin()
            wanted = {
                end for (start, _), ends in readers.items() if start == alias for end, _ in ends
            }
            homes = member._homes
            homes.neighbours = [other for other in homes.neighbours if other.alias() in wanted]
            for reader in homes.neighbours:
                if reader.alias() not in members:
                    member._stage.allow_backlog(_neighbours.need(reader))
            ours = [members[name] for name in wanted & members.keys()]
            member._ending = _neighbours.Ending(member, homes.neighbours + ours, len(wanted) == 1)
        _link(starting, readers)


def _link(blocks: dict[str, Block], readers: Readers) -> None:
    open_ends = {alias for alias, block in blocks.items() if block._takes_links}
    for (alias, output), ends in readers.items():
        if alias in blocks:
            stage = blocks[alias]._stage
            linked = [
                end in open_ends and stage.link(output, blocks[end]._stage, i) for end, i in ends
            ]
            if all(linked):
                stage.keep_on_device(output)


def _flowgraphs_of(block: Block) -> list[tuple[Any, Readers]]:
    top_blocks = list(block._homes.top_blocks)
    if block._homes.elsewhere:
        # `isinstance` would run the code of proxies and lazy modules.
        top_blocks = [found for found in gc.get_objects() if issubclass(type(found), gr.top_block)]
    flowgraphs = [(top_block, _readers(top_block)) for top_block in top_blocks]
    return [(top, readers) for top, readers in flowgraphs if block.alias() in _aliases(readers)]


def _readers(top_block: Any) -> Readers:
    """The edges of the top block's latest run. There are none if they can't all be read."""
    readers: Readers = defaultdict(list)
    for line in top_block.edge_list().splitlines() if "_impl" in vars(top_block) else []:
        edge = _EDGE.fullmatch(line)
        if edge is None or line.count("->") != 1:
            return {}
        readers[edge[1], int(edge[2])].append((edge[3], int(edge[4])))
    return readers


def _aliases(readers: Readers) -> set[str]:
    return {alias for source, ends in readers.items() for alias, _ in (source, *ends)}
