"""Makes a class for each constructor that the Rust blocks declare."""

from __future__ import annotations

from functools import cache
from inspect import Parameter, Signature
from typing import Any

from .. import _core
from .._gnuradio import release
from ._stock import StockBlock
from ._taps import design_of

_COMMON = [
    ("device", "auto", "str", 'A `clradio.Device`, or a name such as "auto", "gpu" or "native".'),
]


def _parameter(argument: _core.Argument) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if argument.ours else Parameter.POSITIONAL_OR_KEYWORD
    default = Parameter.empty if argument.required else argument.default
    return Parameter(argument.name, kind, default=default, annotation=argument.annotation)


def _method(declared: _core.Method) -> Any:
    parameters = list(map(_parameter, declared.arguments))
    signature = Signature(parameters)
    # A setter also accepts its getter's name as the keyword, since stock's keyword may differ.
    alias = declared.name.removeprefix("set_")

    def method(self: StockBlock, *args: Any, **kwargs: Any) -> Any:
        if len(parameters) == 1 and alias in kwargs:
            args = (*args, kwargs.pop(alias))
        try:
            # `bind_partial` names a wrong keyword, where `bind` would name the missing argument.
            signature.bind_partial(*args, **kwargs)
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{declared.name}{signature}: {error}") from None
        bound.apply_defaults()
        return self._call(declared, list(bound.arguments.values()))

    own = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    method.__name__, method.__doc__ = declared.name, declared.doc
    vars(method)["__signature__"] = Signature([own, *parameters])
    return method


def _make_class(spec: _core.Spec, declared: _core.Constructor) -> type[StockBlock]:
    params = {param.name: param.doc for param in spec.params}
    docs = {each.name: each.doc or params[each.param] for each in declared.arguments}
    parameters = list(map(_parameter, declared.arguments))
    for common, default, annotation, doc in _COMMON:
        docs[common] = doc
        parameters.append(
            Parameter(common, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    module, _, name = f"clradio.gr.{declared.name}".rpartition(".")
    members = {
        "__module__": module,
        "__doc__": "\n".join(
            [spec.doc, "", "Args:", *(f"    {n}: {doc}" for n, doc in docs.items())]
        ),
        "__signature__": Signature(parameters),
        "_declared": declared,
        **{method.name: _method(method) for method in declared.methods},
    }
    if any(each.supplied and each.supplied[0] == "taps" for each in declared.arguments):
        members["create_taps"] = staticmethod(design_of(declared.name))
    for port in declared.message_ports:
        if port.startswith("set_"):
            members[f"MSG_PORT_NAME_{port.upper()}"] = port
    return type(name, (StockBlock,), members)


@cache
def all_classes() -> dict[str, type[StockBlock]]:
    """All classes by name within `clradio.gr`, such as `add_cc` and `pfb.channelizer_ccf`."""
    return {
        each.name: _make_class(spec, each)
        for spec in _core.catalogue(release())
        for each in spec.constructors
    }


def classes_of(submodule: str) -> dict[str, type[StockBlock]]:
    return {
        cls.__name__: cls
        for name, cls in all_classes().items()
        if name.rpartition(".")[0] == submodule
    }
