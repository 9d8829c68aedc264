"""A class for each block that the Rust side declares. _blocks.pyi is generated from these."""

from __future__ import annotations

from inspect import Parameter, Signature

from . import _core
from ._block import INFERRED, Block, accessors


def _parameter(param: _core.Param, spec: _core.Spec) -> Parameter:
    inferred = param.name in INFERRED and param.default is not None
    kind = Parameter.KEYWORD_ONLY if inferred or param.by_name else Parameter.POSITIONAL_OR_KEYWORD
    if param.default is None and not any(param.name in other.axes for other in spec.params):
        return Parameter(param.name, kind, annotation=param.annotation)
    return Parameter(
        param.name, kind, default=None if inferred else param.default, annotation=param.annotation
    )


def _make_class(spec: _core.Spec) -> type[Block]:
    parameters = sorted(
        (_parameter(param, spec) for param in spec.params),
        key=lambda p: (p.kind, p.default is not Parameter.empty),
    )
    docs = {param.name: param.doc for param in spec.params}
    members = {
        "__module__": "clradio",
        "__doc__": "\n".join(
            [spec.doc, "", "Args:", *(f"    {p.name}: {docs[p.name]}" for p in parameters)]
        ),
        "__signature__": Signature(parameters),
        "_spec": spec,
    }
    for param in spec.params:
        members.update(accessors(param.name, param.settable, param.doc))
    return type(spec.name.title().replace("_", ""), (Block,), members)


_classes = {cls.__name__: cls for cls in map(_make_class, _core.catalogue())}
globals().update(_classes)
__all__ = sorted(_classes)
