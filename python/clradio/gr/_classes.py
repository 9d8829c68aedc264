"""Makes a class for each stock constructor that the Rust blocks declare."""

from __future__ import annotations

import ast
from collections.abc import Sized
from inspect import Parameter, Signature
from typing import Any

from .. import _core
from ._block import Block

_SCALARS: dict[str, type] = {"bool": bool, "int": int, "float": float, "complex": complex}
_DEVICE_DOC = 'A `clradio.Device`, or a name such as "auto", "gpu" or "native".'


class StockBlock(Block):
    """A block that is made with a stock constructor's arguments."""

    _declared: _core.Constructor
    __signature__: Signature

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        declared = self._declared
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{declared.name}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        device = bound.arguments.pop("device")
        params = dict(declared.fixed)
        # Such as nthreads, which has no meaning here.
        self._inert: dict[str, Any] = {}
        for argument, value in bound.arguments.items():
            self._check_form(argument, value)
            param = self._param(argument)
            (params if param in declared.params else self._inert)[param] = value
        if not isinstance(device, _core.Device):
            device = _core.Device("auto" if device is None else device)
        stage = _core.Stage(declared.kind, params, device)
        super().__init__(f"clradio_{declared.name}", stage, declared.min_inputs)

    def _param(self, argument: str) -> str:
        return self._declared.renamed.get(argument, argument)

    def _check_form(self, argument: str, value: Any) -> None:
        """The Rust block takes a list for some numbers, where it would change the item size."""
        annotation = self.__signature__.parameters[argument].annotation
        if annotation in _SCALARS and isinstance(value, Sized) and getattr(value, "ndim", 1) > 0:
            problem = f"must be one {annotation}, not a {type(value).__name__}"
            raise TypeError(f"{self._declared.name}: {argument} {problem}")

    def _get(self, argument: str) -> Any:
        param = self._param(argument)
        if param in self._inert:
            return self._inert[param]
        value = self._stage.get(param)
        annotation = self.__signature__.parameters[argument].annotation
        if annotation in _SCALARS:
            return _SCALARS[annotation](value[0] if isinstance(value, list) else value)
        return list(map(_SCALARS[annotation.removeprefix("list[").removesuffix("]")], value))

    def _set(self, argument: str, value: Any) -> bool | None:
        self._check_form(argument, value)
        param = self._param(argument)
        if param in self._inert:
            self._inert[param] = value
        elif argument not in self._declared.reporting:
            self._stage.set(param, value)
        else:
            try:
                self._stage.set(param, value)
            except ValueError as error:
                self._log.warning("%s", error)
                return False
            return True
        return None


def _signature(text: str) -> Signature:
    function = ast.parse(f"def _({text}): ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    arguments = function.args.args
    defaults = [ast.literal_eval(default) for default in function.args.defaults]
    defaults = [Parameter.empty] * (len(arguments) - len(defaults)) + defaults
    parameters = [
        Parameter(
            argument.arg,
            Parameter.POSITIONAL_OR_KEYWORD,
            default=default,
            annotation=ast.unparse(argument.annotation or ast.Name("Any")),
        )
        for argument, default in zip(arguments, defaults)
    ]
    return Signature([*parameters, Parameter("device", Parameter.KEYWORD_ONLY, default="auto")])


def _accessors(argument: str) -> dict[str, Any]:
    def getter(self: StockBlock) -> Any:
        return self._get(argument)

    def setter(self: StockBlock, *args: Any, **kwargs: Any) -> bool | None:
        # Stock setters name their one argument in many ways.
        values = [*args, *kwargs.values()]
        if len(values) != 1:
            raise TypeError(f"set_{argument}() takes one argument, not {len(values)}")
        return self._set(argument, values[0])

    getter.__doc__ = f"Return the latest `{argument}`."
    setter.__doc__ = f"Change `{argument}`, from any thread, from the next sample on."
    return {argument: getter, f"set_{argument}": setter}


def _docstring(declared: _core.Constructor, signature: Signature) -> str:
    docs = {**declared.params, "device": _DEVICE_DOC}
    lines = [
        f"    {name}: {docs.get(declared.renamed.get(name, name), 'Has no effect.')}"
        for name in signature.parameters
    ]
    return "\n".join([declared.doc, "", "Args:", *lines])


def make_classes(module: str) -> dict[str, type[StockBlock]]:
    classes = {}
    for declared in _core.catalogue():
        signature = _signature(declared.signature)
        members = {
            "__module__": module,
            "__doc__": _docstring(declared, signature),
            "__signature__": signature,
            "_declared": declared,
        }
        for argument in declared.accessors:
            members.update(_accessors(argument))
        classes[declared.name] = type(declared.name, (StockBlock,), members)
    return classes
