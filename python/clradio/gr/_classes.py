"""Makes a class for each constructor that the Rust blocks declare."""

from __future__ import annotations

import ast
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from .. import _core
from . import _filters, _oscillators, _streams  # noqa: F401 (they register adapters)
from ._stock import StockBlock, adapters

COMMON_DOCS = {
    "device": 'A `clradio.Device`, or a name such as "auto", "gpu" or "native".',
    "max_buffer": "If above 0, about the most output items that the rings on both sides hold.",
}
_INERT_DOCS = {
    "atten": "The stop band of the default taps, in decibels down.",
    "param": "The window's parameter, such as a Kaiser window's beta.",
    "tag_inc_updates": "Whether to tag the item at which a message takes effect.",
    "tag_propagation_policy": "With TPP_CUSTOM, tags follow the matrix's nonzero entries.",
}


def _signature(text: str) -> Signature:
    ours = "device: str = 'auto', max_buffer: int = 0"
    function = ast.parse(
        f"def _({text + ', ' if text else ''}{'' if '*' in text else '*, '}{ours}): ..."
    ).body[0]
    assert isinstance(function, ast.FunctionDef)
    tree = function.args

    def parameter(argument: ast.arg, default: ast.expr | None, kind: Any) -> Parameter:
        value = Parameter.empty if default is None else ast.literal_eval(default)
        annotation = ast.unparse(argument.annotation or ast.Name("Any"))
        return Parameter(argument.arg, kind, default=value, annotation=annotation)

    defaults = [*[None] * (len(tree.args) - len(tree.defaults)), *tree.defaults]
    return Signature(
        [parameter(a, d, Parameter.POSITIONAL_OR_KEYWORD) for a, d in zip(tree.args, defaults)]
        + [
            parameter(a, d, Parameter.KEYWORD_ONLY)
            for a, d in zip(tree.kwonlyargs, tree.kw_defaults)
        ]
    )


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


def _docstring(spec: _core.Spec, declared: _core.Constructor, signature: Signature) -> str:
    docs = {**{param.name: param.doc for param in spec.params}, **COMMON_DOCS, **_INERT_DOCS}
    meanings = {
        name: docs.get(declared.renamed.get(name, name), "Has no effect.")
        for name in signature.parameters
    }
    if "itemsize" in meanings:
        meanings["itemsize"] = "The bytes in an item."
    return "\n".join(
        [spec.doc, "", "Args:", *(f"    {name}: {doc}" for name, doc in meanings.items())]
    )


def _make_class(spec: _core.Spec, declared: _core.Constructor) -> type[StockBlock]:
    base, signature = adapters.get(spec.name, StockBlock), _signature(declared.signature)
    module, _, name = f"clradio.gr.{declared.name}".rpartition(".")
    members = {
        "__module__": module,
        "__doc__": _docstring(spec, declared, signature),
        "__signature__": signature,
        "_spec": spec,
        "_declared": declared,
    }
    for argument in declared.accessors:
        members.update(
            {
                name: method
                for name, method in _accessors(argument).items()
                if not hasattr(base, name)
            }
        )
    return type(name, (base,), members)


@cache
def all_classes() -> dict[str, type[StockBlock]]:
    """By their names within `clradio.gr`, such as `add_cc` and `pfb.channelizer_ccf`."""
    return {
        each.name: _make_class(spec, each)
        for spec in _core.catalogue()
        for each in spec.constructors
    }


def classes_of(submodule: str) -> dict[str, type[StockBlock]]:
    return {
        cls.__name__: cls
        for name, cls in all_classes().items()
        if name.rpartition(".")[0] == submodule
    }
