"""A user's function with its decorator's options, and the meaning of each of its arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from typing import Any

from .._block import Block
from .record import type_of

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
# Names that blocks, graphs and command messages use themselves.
_RESERVED = ("at", "device", "every", "inputs", "read", "self", "type", "vlen")
# For each type, the type and the name of the stream that carries it.
STREAMS = {
    "bool": ("uint8", "byte"),
    "uint8": ("uint8", "byte"),
    "int8": ("int8", "s8"),
    "uint16": ("int32", "s32"),
    "int16": ("int16", "s16"),
    "int32": ("int32", "s32"),
    "float32": ("float32", "real"),
    "complex64": ("complex64", "complex"),
}


class Definition:
    def __init__(
        self,
        function: Callable[..., Any],
        state: Mapping[str, Any] | None,
        window: int | None,
        decimation: int,
        composed: bool,
    ) -> None:
        if not callable(function):
            raise TypeError("clradio.block decorates a function, and takes its options by name")
        self.function, self.composed = function, composed
        self.name = getattr(function, "__name__", "block").strip("<>")
        arguments = list(signature(function).parameters.values())
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in arguments):
            raise TypeError(f"{self.name} must name each argument, with no * or **")
        streams = [it for it in arguments if it.kind in _POSITIONAL and it.default is it.empty]
        self.parameters = arguments[len(streams) :]
        self.inputs = [annotated_type(each) for each in streams[: -1 if state else None]]
        self.state = dict(state or {})
        self.window = {} if window is None else {"window": window, "decimation": decimation}
        if window is None and decimation != 1:
            raise TypeError(f"{self.name}: a decimation needs a window, as in window={decimation}")
        if sum([bool(self.state), bool(self.window), composed]) > 1:
            raise TypeError(f"{self.name} can have only one of state, a window and composed")
        if not self.inputs:
            wanted = "(x, state)" if state else "(x)"
            raise TypeError(f"{self.name} must start with arguments that have no default: {wanted}")
        self.signature = self._signature()

    def _signature(self) -> Signature:
        """That of the block's constructor."""
        names = [*(each.name for each in self.parameters), *self.window, *self.state]
        for name in names:
            if (
                name in _RESERVED
                or hasattr(Block, name)
                or name.startswith("_")
                or names.count(name) > 1
            ):
                raise TypeError(f"{self.name}: the name {name} is in use, so choose another")
        optional = [
            it.replace(kind=it.POSITIONAL_OR_KEYWORD)
            for it in self.parameters
            if it.default is not it.empty
        ]
        optional += [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=value)
            for name, value in {**self.window, **self.state}.items()
        ]
        ports = [] if self.composed else ["type", "vlen"]
        required = [each for each in self.parameters if each.default is each.empty]
        return Signature(
            [
                *optional,
                *required,
                *(Parameter(it, Parameter.KEYWORD_ONLY, default=None) for it in ports),
            ]
        )

    def streams(self) -> list[str | None]:
        """The names of the streams' types that annotations fix."""
        return [of and STREAMS[of][1] for of in self.inputs]

    def call(self, streams: list[Any], values: Mapping[str, Any]) -> list[Any]:
        """The function's outputs."""
        result = self.function(*streams, **{it.name: values[it.name] for it in self.parameters})
        outputs = list(result) if isinstance(result, (tuple, list)) else [result]
        if not outputs or any(output is None for output in outputs):
            raise TypeError(f"{self.name} must return its output, or a tuple of outputs")
        return outputs


def annotation_of(argument: Parameter) -> str:
    """Its last word, such as `float32`, whether or not annotations have been evaluated."""
    given = argument.annotation
    return (given.__name__ if isinstance(given, type) else str(given)).split("[")[0].split(".")[-1]


def annotated_type(argument: Parameter) -> str | None:
    """The core's type, if the annotation names a type of number."""
    name = annotation_of(argument)
    if not re.fullmatch(r"(bool|u?int|float|complex|c?double|c?single)(\d*|_)", name):
        return None
    of = type_of(name.rstrip("_"))
    if of is None:
        raise TypeError(f"{argument.name} can't be {name}: the widest integer is int32")
    return "int32" if of == "int" else of
