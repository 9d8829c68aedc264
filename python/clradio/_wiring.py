"""A graph's blocks and connections, and the types that its inputs get."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from . import _arrays, _core
from ._block import Block

_INTEGERS = {"bool": "byte", "uint8": "byte", "int8": "s8", "int16": "s16", "int32": "s32"}
_T = TypeVar("_T")
# A node and one of its outputs. The graph's inputs count from -1 down.
Wire = tuple[int, int]


class Node(NamedTuple):
    block: Block
    inputs: list[Wire]

    def params(self) -> dict[str, Any]:
        counted = any(param.name == "inputs" for param in self.block._spec.params)
        return {**({"inputs": len(self.inputs)} if counted else {}), **self.block._params}


class Wiring:
    """The part of a `Graph` that describes it to the core."""

    def __init__(self, device: _core.Device) -> None:
        self.device = device
        self._inputs = 0
        self._nodes: list[Node] = []
        self._outputs: list[Wire] = []

    def _fitted(self, arrays: list[Any], ports: list[tuple[str, int]]) -> list[Any]:
        return [
            _arrays.fit(x, port, port[0] == "byte" and self._takes_integers(position))
            for position, (x, port) in enumerate(zip(arrays, ports))
        ]

    def _takes_integers(self, position: int) -> bool:
        """Whether only users' blocks with no state read an input. Their `type` is free text."""
        specs = [node.block._spec for node in self._nodes if (-1 - position, 0) in node.inputs]
        return bool(specs) and all(
            spec.engines != "loop"
            and any(it.name == "type" and not it.choices for it in spec.params)
            for spec in specs
        )

    def _build(self, arrays: Sequence[Any]) -> _core.Pipeline:
        """Real samples stay real, unless a block needs them complex."""
        converted = {
            port[0] for n in self._nodes if n.block._spec.name == "to_complex" for port in n.inputs
        }
        vlens = [
            x.shape[1] if len(x.shape) == 2 and -1 - position not in converted else 1
            for position, x in enumerate(arrays)
        ]
        floats = ["complex" if x.dtype.kind == "c" else "real" for x in arrays]
        # Integers stay integers for a user's block, as in NumPy. Python's own do so if they must.
        own = [x.dtype.kind in "biu" and self._takes_integers(n) for n, x in enumerate(arrays)]
        narrow, wide = (
            [
                _INTEGERS.get(x.dtype.name, other) if is_own else kind
                for x, kind, is_own in zip(arrays, floats, own)
            ]
            for other in ("real", "s32")
        )
        attempts = [*[narrow, floats, wide][: 1 + 2 * any(own)], ["complex"] * len(arrays)]
        return _first_that_fits(
            lambda kinds: _core.Pipeline(
                self.device, list(zip(kinds, vlens)), self._plan(), self._wires()
            ),
            attempts,
        )

    def _typed(
        self, make: Callable[[Any, Any], _T], type: Any = None, vlen: int | None = None
    ) -> _T:
        """Call `make` with inputs and nodes, for the given types or else the first that fit."""
        given = type.split(",") if isinstance(type, str) else list(type or [None])
        given = [each and each.strip().lower() for each in given + given[-1:] * self._inputs]
        for name in set(filter(None, given)) - _arrays.DTYPES.keys():
            raise ValueError(f"type must be one of {', '.join(_arrays.DTYPES)}, not {name!r}")
        attempts = [[each or other for each in given] for other in ("complex", "real", "s32")]
        return _first_that_fits(
            lambda kinds: make([(it, vlen or 1) for it in kinds[: self._inputs]], self._plan()),
            attempts,
        )

    def _plan(self) -> list[Any]:
        return [(n.block._spec.key, n.params(), self._wires(n.inputs)) for n in self._nodes]

    def _wires(self, wires: list[Wire] | None = None) -> list[Wire]:
        """Wires, by default the outputs, as the core counts them."""
        return [
            (-1 - node if node < 0 else self._inputs + node, output)
            for node, output in (self._outputs if wires is None else wires)
        ]


def _first_that_fits(make: Callable[[list[str]], _T], attempts: list[list[str]]) -> _T:
    """If none of the lists of types fits, the error is that of the first."""
    errors = []
    for kinds in attempts:
        try:
            return make(kinds)
        except ValueError as error:
            errors.append(error)
    raise errors[0]
