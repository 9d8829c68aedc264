"""What the blocks of all users' functions share."""

from __future__ import annotations

import weakref
from typing import Any, ClassVar

from .._block import Block, own_copy
from .definition import Definition

USAGE = "Make the block first, and give the samples to a clradio.Chain of it"


class OwnBlock(Block):
    _definition: ClassVar[Definition]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(
                f"{type(self).__name__}{self.__signature__}: {error}. {USAGE}"
            ) from None
        bound.apply_defaults()
        self.__setstate__({name: own_copy(value) for name, value in bound.arguments.items()})

    def __getstate__(self) -> tuple[dict[str, Any]]:
        return (self._values,)

    def __setstate__(self, state: Any) -> None:
        # All arguments of the constructor, with their latest values.
        self._values: dict[str, Any] = dict(state[0] if isinstance(state, tuple) else state)
        self._graphs = weakref.WeakSet()
        self._prepare()

    def _prepare(self) -> None:
        """Call the user's function, which shows what the block does."""
        raise NotImplementedError

    def _value(self, name: str) -> Any:
        self._check_names({name: None})
        return self._values[name]

    def _shown(self) -> dict[str, Any]:
        return {name: value for name, value in self._values.items() if value is not None}

    def _check_names(self, params: dict[str, Any]) -> None:
        for name in params.keys() - self._values.keys():
            raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
