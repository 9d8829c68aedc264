"""Turns a function into a class of blocks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, overload

from .._block import Block, accessors
from .composed import ComposedBlock
from .definition import Definition
from .traced import TracedBlock

Function = Callable[..., Any]


@overload
def block(function: Function, /) -> type[Block]: ...
@overload
def block(
    *,
    state: Mapping[str, Any] | None = None,
    window: int | None = None,
    decimation: int = 1,
    composed: bool = False,
) -> Callable[[Function], type[Block]]: ...
def block(
    function: Function | None = None,
    /,
    *,
    state: Mapping[str, Any] | None = None,
    window: int | None = None,
    decimation: int = 1,
    composed: bool = False,
) -> Any:
    """Make a class of blocks from a function of one sample of each input, written with NumPy.

    The function runs only when a block is made, on stand-ins that record what it computes. Its
    arguments with defaults become the block's parameters, each with a setter.

    Args:
        state: Names with first values. The function gets them after its inputs, as the attributes
            of one more argument, and assigns their next values.
        window: The function gets so many of each input's latest samples, the oldest first.
        decimation: The input samples from one window to the next.
        composed: The function gets streams, and calls other blocks on them.
    """

    def decorate(function: Function) -> type[Block]:
        definition = Definition(function, state, window, decimation, composed)
        members = {
            "__module__": getattr(function, "__module__", None),
            "__qualname__": getattr(function, "__qualname__", definition.name),
            "__doc__": function.__doc__,
            "__signature__": definition.signature,
            "_definition": definition,
        }
        for name in definition.signature.parameters:
            members.update(accessors(name, any(name == it.name for it in definition.parameters)))
        return type(definition.name, (ComposedBlock if composed else TracedBlock,), members)

    return decorate if function is None else decorate(function)
