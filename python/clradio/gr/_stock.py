"""A block that is made and steered as a stock one is."""

from __future__ import annotations

from collections.abc import Callable, Sized
from inspect import Signature
from operator import index
from typing import Any, ClassVar

import pmt

from .. import _core
from ._block import Block, log

_SCALARS: dict[str, type] = {"bool": bool, "int": int, "float": float, "complex": complex}
# For each kind of block, the class that adds what its declaration can't say.
adapters: dict[str, type[StockBlock]] = {}


class ArgumentError(ValueError, IndexError, RuntimeError):
    """Stock constructors raise any of the three."""


class StockBlock(Block):
    _spec: ClassVar[_core.Spec]
    _declared: ClassVar[_core.Constructor]
    __signature__: ClassVar[Signature]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            adapters[kind] = cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        declared = self._declared
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{declared.name}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        device, max_buffer = bound.arguments.pop("device"), index(bound.arguments.pop("max_buffer"))
        name, ports = (
            f"clradio_{declared.name.replace('.', '_')}",
            (declared.inputs, declared.min_outputs),
        )
        try:
            # The inert ones are such as nthreads, which has no meaning to the Rust block.
            params, self._inert = self._sort(bound.arguments)
            super().__init__(name, self._spec.name, params, device, *ports)
        except ValueError as error:
            raise ArgumentError(*error.args) from None
        if max_buffer > 0:
            self._limit_rings(max_buffer)
        self._prepare()

    @classmethod
    def _sort(cls, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The block's parameters for a constructor's arguments, and the arguments that are none."""
        for argument, value in arguments.items():
            cls._check_form(argument, value)
        values = {**cls._declared.fixed, **{cls._param(a): v for a, v in arguments.items()}}
        cls._translate(values)
        names = {param.name for param in cls._spec.params}
        return {name: values.pop(name) for name in names & values.keys()}, values

    @classmethod
    def _translate(cls, values: dict[str, Any]) -> None:
        """Turn stock values, which have the parameters' names by now, into the block's."""

    def _prepare(self) -> None:
        """Finish a new block."""

    @classmethod
    def _param(cls, argument: str) -> str:
        return cls._declared.renamed.get(argument, argument)

    @classmethod
    def _annotation(cls, name: str) -> str:
        """The type of an argument, or of the one that an accessor stands for."""
        arguments = cls.__signature__.parameters.values()
        return next(str(a.annotation) for a in arguments if cls._param(a.name) == cls._param(name))

    @classmethod
    def _check_form(cls, argument: str, value: Any) -> None:
        """The Rust block takes a list for some numbers, where it would change the item size."""
        annotation = cls._annotation(argument)
        if annotation in _SCALARS and isinstance(value, Sized) and getattr(value, "ndim", 1) > 0:
            problem = f"must be one {annotation}, not a {type(value).__name__}"
            raise TypeError(f"{cls._declared.name}: {argument} {problem}")

    def _get(self, argument: str, source: str | None = None) -> Any:
        param = self._param(argument)
        if param in self._inert:
            return self._inert[param]
        value, annotation = self._stage.get(source or param), self._annotation(argument)
        if annotation in _SCALARS:
            return _SCALARS[annotation](value[0] if isinstance(value, list) else value)
        return list(map(_SCALARS[annotation.removeprefix("list[").removesuffix("]")], value))

    def _set(self, argument: str, value: Any) -> bool | None:
        self._check_form(argument, value)
        param = self._param(argument)
        if param in self._inert:
            self._inert[param] = value
        elif argument in self._declared.reporting:
            return self._try(lambda: self._stage.set(**{param: value}))
        else:
            self._stage.set(**{param: value})
        return None

    @staticmethod
    def _try(change: Callable[[], None]) -> bool:
        """For the setters that tell whether they took a value, and raise nothing."""
        try:
            change()
        except ValueError as error:
            log.warning("%s", error)
            return False
        return True

    def set_from_tags(self, name: str, key: str | None = None) -> None:
        """Call `set_<name>` with the value of each tag `key` on input 0, at that tag's very item.

        The key is by default the name, as in `set_from_tags("taps")`.
        """
        setter = getattr(type(self), f"set_{name}", None)
        if setter is None or not self._stage.item_bytes()[0]:
            raise ValueError(f"{self._declared.name} has no set_{name}, or no input")
        self._tag_setters[key or name] = lambda value: setter(self, pmt.to_python(value))


def commands(message: Any) -> dict[str, Any]:
    """A message that is a dictionary, or one pair of a key and a value."""
    if pmt.is_pair(message) and pmt.is_symbol(pmt.car(message)):
        return {pmt.to_python(pmt.car(message)): pmt.to_python(pmt.cdr(message))}
    values = pmt.to_python(message)
    if not isinstance(values, dict):
        raise ValueError(f"{message} is neither a dictionary nor a pair")
    return values
