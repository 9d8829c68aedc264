"""Writes the preloaded library's classes, from the blocks' declarations and the stock headers."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ... import _core
from .headers import Function, Headers, Interface

# Constructors that Python makes of two C++ classes: the template, and its first argument. The
# second is the constructor's argument `forward`.
_TRANSFORMS = {"fft_vcc": ("fft_v", "gr_complex"), "fft_vfc": ("fft_v", "float")}
# Every block has these getters, which the declarations therefore leave out.
_RATES = ("interpolation", "decimation")
# The arguments of each root's constructor, after the name and the signatures.
_ROOT_ARGUMENTS = {
    "sync_decimator": ", made.decimation",
    "sync_interpolator": ", made.interpolation",
    "tagged_stream_block": ', ""',
}
# The scheduler never calls it, since a stand-in has its own general_work.
_WORK = "int work(int, {}gr_vector_const_void_star&, gr_vector_void_star&) override {{ return 0; }}"


class Served(NamedTuple):
    declared: _core.Constructor
    interface: Interface
    # The arguments that C++ has as template arguments, by name.
    fixed: dict[str, str]


def served(headers: Path, release: int) -> Iterator[Served]:
    """The stock classes for which a block is declared, with every public method."""
    stock = Headers(headers)
    for declared in (each for spec in _core.catalogue(release) for each in spec.constructors):
        found = [(stock.interface(declared.name), dict[str, str]())]
        if template := _TRANSFORMS.get(declared.name):
            found = [
                (stock.interface(*template, way), {"forward": way}) for way in ("true", "false")
            ]
        for interface, fixed in found:
            if interface and all(_is_covered(each, declared) for each in interface.methods):
                yield Served(declared, interface, fixed)


def classes(headers: Path, release: int) -> str:
    all_served = list(served(headers, release))
    includes = sorted({f"#include <{each.interface.header}>\n" for each in all_served})
    parts = (_class(each, f"stand_in_{number}") for number, each in enumerate(all_served))
    return "".join(['#include "stand_in.h"\n\n', *includes, *parts])


def _is_covered(method: Function, declared: _core.Constructor) -> bool:
    shape = method.name, len(method.parameters)
    return (
        not method.is_public
        or method.name in _RATES
        or any(
            (each.name, len(each.arguments)) == shape and (each.result or method.result == "void")
            for each in declared.methods
        )
    )


def _class(each: Served, name: str) -> str:
    interface, root = each.interface, f"gr::{each.interface.root}"
    members = [_override(method, interface) for method in interface.methods]
    if interface.root != "block":
        members.append(_WORK.format("gr_vector_int&, " * (interface.root == "tagged_stream_block")))
    body = "".join(f"    {member}\n" for member in members)
    makers = "".join(_maker(each, maker, name) for maker in interface.makers)
    return f"""
namespace gr::{interface.module} {{
namespace {{
struct {name} final : {interface.name}, clradio::stand_in_of<{root}> {{
    {name}(core_block& made, const clradio::request& wanted)
        : {root}(made.name, made.inputs, made.outputs{_ROOT_ARGUMENTS.get(interface.root, "")}),
          stand_in_of(made, wanted) {{}}
{body}}};
}}
{makers}}}
"""


def _override(method: Function, interface: Interface) -> str:
    name, result, values = method.name, method.result, _values(method)
    const = " const" * method.is_const
    if not method.is_public:
        types = ", ".join(method.parameters)
        return f"{result} {name}({types}){const} override {{ return {result}(); }}"
    head = f"{result} {name}({_parameters(method)}){const} override"
    if name in _RATES:
        return f"{head} {{ return adapter::{name}(); }}"
    attempt = f'attempt("{name}", clradio::arguments({values}))'
    on_stock = f"dynamic_cast<{interface.name}&>(*stock_twin()).{name}({values})"
    if result == "void":
        return f"{head} {{ if (!{attempt}) {on_stock}; }}"
    value = f"result ? clradio::forms::from_pmt<std::decay_t<{result}>>(result) : {on_stock}"
    if result.endswith("&"):
        value = f'kept("{name}", {value})'
    return f"{head} {{ const auto result = {attempt}; return {value}; }}"


def _maker(each: Served, maker: Function, ours: str) -> str:
    """The arguments are the declared ones, in order. An older release lacks some of the last."""
    declared, stock = each.declared, each.interface.name
    names = [argument.name for argument in declared.arguments if argument.name not in each.fixed]
    given = {
        **{name: f"a{n}" for n, name in enumerate(names[: len(maker.parameters)])},
        **each.fixed,
    }
    if len(maker.parameters) > len(names) or any(
        argument.required and argument.name not in given for argument in declared.arguments
    ):
        return ""
    values = ", ".join(given[it.name] for it in declared.arguments if it.name in given)
    supplied = ""
    for place, argument in enumerate(declared.arguments):
        if argument.name not in given:
            supplied += f".supply({place}, {_literal(argument.default)})"
        elif argument.supplied and argument.supplied[0] == "weights":
            inputs = ", ".join(given[name] for name in (argument.name, *argument.supplied[1]))
            supplied += f".supply({place}, clradio::forms::weights({inputs}))"
    return f"""{"template <> " * ("<" in stock)}{stock}::sptr {stock}::make({_parameters(maker)})
{{
    using maker = sptr (*)({", ".join(maker.parameters)});
    static const auto stock = clradio::process::stock_symbol((void*)maker(&make));
    const clradio::request wanted{{
        "{declared.name}", clradio::arguments({values}){supplied},
        [=]() -> basic_block_sptr {{ return maker(stock)({_values(maker)}); }},
        stock, __builtin_return_address(0) }};
    return std::dynamic_pointer_cast<{stock}>(
        clradio::stand_in::choose(wanted, clradio::construct<{ours}>));
}}
"""


def _parameters(function: Function) -> str:
    return ", ".join(f"{kind} a{n}" for n, kind in enumerate(function.parameters))


def _values(function: Function) -> str:
    return ", ".join(f"a{n}" for n in range(len(function.parameters)))


def _literal(default: Any) -> str:
    """A declared default, as a PMT."""
    if default is None:
        return "pmt::PMT_NIL"
    if isinstance(default, str):
        text = f"std::string({json.dumps(default)})"
    elif isinstance(default, (bool, int)):
        text = str(default).lower()
    elif isinstance(default, list):
        text = f"std::vector<std::complex<double>>{{{', '.join(map(_number, default))}}}"
    else:
        text = _number(default)
    return f"clradio::forms::to_pmt({text})"


def _number(value: complex) -> str:
    parts = (float(part) for part in (value.real, value.imag))
    words = (repr(x) if math.isfinite(x) else repr(x).upper().replace("F", "FINITY") for x in parts)
    return f"std::complex<double>({', '.join(words)})"
