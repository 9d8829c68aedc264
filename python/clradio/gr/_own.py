"""GNU Radio blocks from users' functions."""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import Any, ClassVar

import numpy as np
from gnuradio import blocks, gr

from .. import _arrays, _core, _own
from .._block import accessors
from .._graph import Chain
from .._own.base import OwnBlock
from .._own.traced import is_fixed
from ._block import Block

_Ports = list[tuple[str, int]]


def block(function: Any = None, /, **options: Any) -> Any:
    """Like `clradio.block`, for a class of GNU Radio blocks. It also takes what that has made.

    Besides the function's parameters, the constructor takes `type`, `vlen` and `device`.
    """
    if function is None:
        return lambda function: _class_for(_own.block(**options)(function))
    is_made = isinstance(function, type) and issubclass(function, OwnBlock) and not options
    return _class_for(function if is_made else _own.block(**options)(function))


class _Typed(gr.basic_block):
    """Companion reads the ports of an embedded block from `in_sig` and `out_sig`."""

    _made_by: ClassVar[type[OwnBlock]]

    def _plan(self, args: Any, kwargs: dict[str, Any]) -> list[Any]:
        """Make a member for each of its blocks, which follow its setters."""
        device = kwargs.pop("device", None) or "auto"
        definition = self._made_by._definition
        ports = {it: kwargs.pop(it, None) for it in ("type", "vlen") if definition.composed}
        ports["type"] = ports.get("type") or definition.streams()
        self._own = self._made_by(*args, **kwargs)
        self._graph = Chain([self._own], "native")
        self._inputs, parts = self._graph._typed(
            lambda inputs, nodes: _core.gr_members(inputs, nodes, device), **ports
        )
        first = len(self._inputs)
        self._outputs = [
            self._inputs[node] if node < first else parts[node - first][1][port]
            for node, port in self._graph._wires()
        ]
        self._members = [member for member, _, _ in parts]
        for node in self._graph._nodes:
            node.block._graphs.add(self)
        return parts

    def _value(self, name: str) -> Any:
        return self._own._value(name)

    def set(self, **params: Any) -> None:
        """Change some parameters at one and the same sample."""
        self._own.set(**params)

    def _retune(self, changed: Any, params: dict[str, Any]) -> None:
        for node, member in zip(self._graph._nodes, self._members):
            if node.block is changed:
                member.set(**params)

    def in_sig(self) -> Any:
        return _signature(self._inputs)

    def out_sig(self) -> Any:
        return _signature(self._outputs)


class _Traced(_Typed, Block):
    def _begin(self, args: Any, kwargs: dict[str, Any]) -> None:
        ((member, _, _),) = self._plan(args, kwargs)
        Block.__init__(self, type(self).__name__, member)

    def _value(self, name: str) -> Any:
        """A tag or a message may have set it."""
        given = self._own._value(name)
        if name not in self._own._params:
            return given
        return np.reshape(self.get(name), np.shape(given))[()]

    def get(self, name: str) -> Any:
        """Return a parameter, or the latest value of a real state."""
        return self._member.get(name)

    def set_from_tags(self, name: str, key: str | None = None) -> None:
        """Set a parameter to the value of each tag `key` on input 0, at exactly that item."""
        self._own._checked({name: self._value(name)})
        self._member.set_from_tags(name, key or name)


class _Composed(_Typed):
    """A hierarchical block. Companion finds only a subclass of `basic_block`."""

    def _begin(self, args: Any, kwargs: dict[str, Any]) -> None:
        parts = self._plan(args, kwargs)
        sides = [side.gr_io_signature() for side in (self.in_sig(), self.out_sig())]
        self.gateway = whole = gr.hier_block2(type(self).__name__, *sides)
        ends: list[Any] = [[(whole, port)] for port in range(len(self._inputs))]
        for node, (member, outputs, inputs) in zip(self._graph._nodes, parts):
            part = Block(f"clradio_{node.block._spec.name}", member)
            for port, ((origin, output), grouping) in enumerate(inputs):
                between = [Block("clradio_stream_to_vector", grouping)] if grouping else []
                whole.connect(ends[origin][output], *between, (part, port))
            ends.append([(part, port) for port in range(len(outputs))])
        for port, (origin, output) in enumerate(self._graph._wires()):
            whole.connect(ends[origin][output], (whole, port))
        # GNU Radio wants a reader on every output.
        used = {*self._graph._wires(), *(wire for _, _, inputs in parts for wire, _ in inputs)}
        for origin, ports in enumerate([*([it] for it in self._inputs), *(it[1] for it in parts)]):
            for output, item in enumerate(ports):
                if (origin, output) not in used:
                    whole.connect(ends[origin][output], blocks.null_sink(_dtype(item).itemsize))

    def to_basic_block(self) -> Any:
        return self.gateway.to_basic_block()


def _dtype(port: tuple[str, int]) -> Any:
    (_, *shape), dtype = _arrays.shape_of(port, 0)
    return np.dtype((dtype, tuple(shape)))


def _signature(ports: _Ports) -> Any:
    return gr.py_io_signature(len(ports), len(ports), list(map(_dtype, ports)))


def _as_companion_shows(parameter: Parameter) -> Parameter:
    """Companion evaluates the `repr` of a default, with no names from NumPy."""
    is_numpy = isinstance(parameter.default, (np.ndarray, np.generic))
    return parameter.replace(default=parameter.default.tolist()) if is_numpy else parameter


def _class_for(made_by: Any) -> type:
    definition = made_by._definition
    base = _Composed if definition.composed else _Traced
    further = ["type", "vlen"] * definition.composed + ["device"]
    own = [
        *map(_as_companion_shows, definition.signature.parameters.values()),
        *(Parameter(it, Parameter.KEYWORD_ONLY, default=None) for it in further),
    ]

    def begin(self: Any, *args: Any, **kwargs: Any) -> None:
        self._begin(args, kwargs)

    # Companion shows these arguments as the block's parameters.
    vars(begin)["__signature__"] = Signature(
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *own]
    )
    members = {
        "__init__": begin,
        "__module__": made_by.__module__,
        "__doc__": made_by.__doc__,
        "_made_by": made_by,
    }
    for parameter in definition.parameters:
        name, default = parameter.name, parameter.default
        if any(hasattr(cls, it) for cls in (base, gr.block) for it in (name, f"set_{name}")):
            raise TypeError(
                f"{definition.name}: GNU Radio's blocks use the name {name}, so choose another"
            )
        members.update(accessors(name, True))
        # Companion calls every setter that it finds.
        if (
            not definition.composed
            and default is not None
            and default is not parameter.empty
            and is_fixed(parameter, default)
        ):
            members[name] = property(members[name].fget)
    return type(definition.name, (base,), members)
