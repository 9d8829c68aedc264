"""A block whose function connects other blocks. A graph takes those blocks in its place."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .._block import own_copy
from .._graph import Graph, Port
from .base import OwnBlock


class ComposedBlock(OwnBlock):
    def _prepare(self) -> None:
        self._parts = self._connected(self._values)

    def _connected(self, values: dict[str, Any]) -> Graph:
        graph = Graph("native")
        outputs = self._definition.call([graph.input() for _ in self._definition.inputs], values)
        if not all(isinstance(output, Port) for output in outputs):
            raise TypeError(
                f"{type(self).__name__} must return what its blocks give, as in block(x)"
            )
        graph.output(*outputs)
        # A block that the function shares with others must not follow this block's setters.
        graph._nodes = [node._replace(block=copy.copy(node.block)) for node in graph._nodes]
        return graph

    def _input_count(self) -> int:
        return len(self._definition.inputs)

    def set(self, **params: Any) -> None:
        """Call the function again, and pass what has changed to the setters of its blocks."""
        self._check_names(params)
        values = {**self._values, **{name: own_copy(value) for name, value in params.items()}}
        assert self._parts
        old, new = self._parts, self._connected(values)
        if not _have_same_blocks(old, new):
            raise ValueError(
                f"{type(self).__name__}: {', '.join(params)} would change which blocks it has"
            )
        changes = []
        for node, other in zip(old._nodes, new._nodes):
            before, after = node.block._shown(), other.block._shown()
            changed = {
                name: after[name] for name in after if not np.array_equal(before[name], after[name])
            }
            changes.append((node.block, node.block._checked(changed)))
        for block, changed in changes:
            if changed:
                block.set(**changed)
        self._values = values


def _have_same_blocks(old: Graph, new: Graph) -> bool:
    # A function that is decorated anew in each call has another class, but the same trace.
    return (len(old._nodes), old._outputs) == (len(new._nodes), new._outputs) and all(
        (type(a.block) is type(b.block) or a.block._spec.key == b.block._spec.key)
        and (a.block._shown().keys(), a.inputs) == (b.block._shown().keys(), b.inputs)
        for a, b in zip(old._nodes, new._nodes)
    )
