"""A definition for each family of constructors in `clradio.gr`."""

from __future__ import annotations

import re
from collections import defaultdict
from inspect import Parameter

from gnuradio import analog, fft, gr

from .. import _core
from ..gr._classes import all_classes
from ..gr._stock import StockBlock
from . import hints
from .parts import Entry, choice, field, flag, message, stream

_IMPORTS = """import clradio.gr
from gnuradio import analog
from gnuradio.fft import window
from gnuradio.filter import firdes"""
_NAMESPACE = {"samp_rate": 32000, "analog": analog, "window": fft.window, "gr": gr}
_DTYPES = {
    "int": "int",
    "float": "real",
    "complex": "complex",
    "str": "string",
    "list[int]": "int_vector",
    "list[float]": "real_vector",
    "list[complex]": "complex_vector",
}
_ITEM_SIZES = {"complex": 8, "float": 4, "int": 4, "short": 2, "byte": 1}
# They are accepted for compatibility only.
_UNSHOWN = ("nthreads", "max_iter")


def definitions() -> list[Entry]:
    families: dict[str, dict[str, type[StockBlock]]] = defaultdict(dict)
    for name, cls in all_classes().items():
        match = re.fullmatch(r"(.*_v?)([cf]{1,3})", name)
        stem, letters = match.groups() if match else (name, "")
        families[stem][letters] = cls
    aliases = ("add_v", "multiply_v")
    return [
        _Family(stem, members).definition()
        for stem, members in families.items()
        if stem not in aliases
    ]


class _Family:
    def __init__(self, stem: str, members: dict[str, type[StockBlock]]) -> None:
        self.stem, self.members = stem, members
        self.name = stem.rstrip("_").replace(".", "_")
        self.first = next(iter(members.values()))
        self.arguments = {
            n: a for n, a in self.first.__signature__.parameters.items() if n not in _UNSHOWN
        }
        self.any_item = "itemsize" in self.arguments
        self.params = {param.name: param for param in self.first._spec.params}
        # What differs from member to member: a name, and a value for each.
        self.attributes: dict[str, list[str]] = {}

    def definition(self) -> Entry:
        fields = [
            self._field(argument) for name, argument in self.arguments.items() if name != "itemsize"
        ]
        inputs, outputs = self._ports(0), self._ports(1)
        checks = [check for name in self.arguments for check in self._checks(name)]
        declared = self.first._declared
        if self.any_item:
            fields.insert(0, field("vlen", "int", 1, hide="part"))
            checks.append("${ vlen > 0 }")
        if declared.inputs and declared.inputs[1] > 2:
            fields.insert(
                0, field("num_inputs", "int", 1 if declared.min_outputs else 2, hide="part")
            )
            checks.append(f"${{ {declared.inputs[0]} <= num_inputs <= {declared.inputs[1]} }}")
        if self.first._message_port:
            inputs.append(message(self.first._message_port))
        values = [
            f"{name}={'${type.size} * ${vlen}' if name == 'itemsize' else '${' + name + '}'}"
            for name in self.arguments
        ]
        letters = "${type}" if len(self.members) > 1 else next(iter(self.members))
        make = f"clradio.gr.{self.stem}{letters}({', '.join(values)})"
        return {
            "id": f"clradio_{self.name}",
            "label": f"{self._label()} (clradio)",
            "category": "[clradio]",
            "parameters": [*self._type_field(), *fields],
            "inputs": inputs,
            "outputs": outputs,
            "asserts": checks,
            "templates": {"imports": _IMPORTS, "make": make, "callbacks": self._callbacks()},
            "documentation": self.first.__doc__,
        }

    def _label(self) -> str:
        capitals = ("fft", "fir", "iir", "dc", "fm", "pfb", "snr")
        words = self.name.replace("const_v", "const_vector").removesuffix("_v").split("_")
        return " ".join(word.upper() if word in capitals else word.capitalize() for word in words)

    def _type_field(self) -> list[Entry]:
        if self.any_item:
            sizes = {"size": list(map(str, _ITEM_SIZES.values()))}
            return [
                choice(
                    "type",
                    {name: name.capitalize() for name in _ITEM_SIZES},
                    option_attributes=sizes,
                    hide="part",
                )
            ]
        if len(self.members) == 1:
            return []
        words = {"c": "complex", "f": "float"}
        labels = {
            letters: " to ".join(words[letter] for letter in letters[:2]).capitalize()
            + "".join(f", {words[letter]} taps" for letter in letters[2:])
            for letters in self.members
        }
        return [choice("type", labels, option_attributes=self.attributes, hide="part")]

    def _by_type(self, name: str, values: list[str]) -> str:
        """One value, or a template that picks the chosen member's."""
        if len(set(values)) == 1:
            return values[0]
        self.attributes[name] = values
        return f"${{ type.{name} }}"

    def _starting(self, argument: Parameter) -> str:
        key = f"{self.name}.{argument.name}"
        if argument.default is Parameter.empty:
            return hints.STARTING.get(key) or hints.STARTING[argument.name]
        if key in hints.CONSTANTS:
            return hints.CONSTANTS[key][0]
        return "[]" if argument.default is None else str(argument.default)

    def _field(self, argument: Parameter) -> Entry:
        name, starting = argument.name, self._starting(argument)
        hide = "part" if argument.kind is Parameter.KEYWORD_ONLY or name == "vlen" else "none"
        param = self.params.get(self.first._param(name))
        if constants := hints.CONSTANTS.get(f"{self.name}.{name}"):
            return choice(
                name, {constant: constant.split("_", 1)[1] for constant in constants}, starting
            )
        if argument.annotation == "bool":
            return flag(name, starting == "True", hide=hide)
        if argument.annotation == "str" and param and param.choices:
            return {
                **choice(name, {word: word for word in param.choices}, starting),
                "dtype": "string",
            }
        dtypes = [_DTYPES.get(cls._annotation(name), "raw") for cls in self.members.values()]
        return field(name, self._by_type(f"{name}_type", dtypes), starting, hide=hide)

    def _checks(self, name: str) -> list[str]:
        param = self.params.get(self.first._param(name))
        if (
            name == "itemsize"
            or not param
            or not param.range
            or f"{self.name}.{name}" in hints.CONSTANTS
        ):
            return []
        low, high = param.range
        lower = "" if low < -1e300 else "0 < " if 0 < low < 1e-300 else f"{low:.15g} <= "
        upper = "" if high > 1e300 else f" <= {high:.15g}"
        return [f"${{ {lower}{name}{upper} }}"] if lower or upper else []

    def _callbacks(self) -> list[str]:
        by_param = {self.first._param(name): name for name in self.arguments}
        named = (
            (accessor, by_param.get(self.first._param(accessor)))
            for accessor in self.first._declared.accessors
        )
        return [
            f"set_{accessor}(${{{name}}})" for accessor, name in named if name
        ] + hints.CALLBACKS.get(self.name, [])

    def _sample_types(self, cls: type[StockBlock], side: int) -> list[str]:
        def value(argument: Parameter) -> object:
            text = "8" if argument.name == "itemsize" else self._starting(argument)
            return text if argument.annotation == "str" else eval(text, dict(_NAMESPACE))

        ours = ("device", "max_buffer")
        params, _ = cls._sort(
            {n: value(a) for n, a in cls.__signature__.parameters.items() if n not in ours}
        )
        return [
            kind.replace("real", "float")
            for kind, _ in _core.describe(cls._spec.name, params)[side]
        ]

    def _ports(self, side: int) -> list[Entry]:
        declared, vlen = (
            self.first._declared,
            "vlen" if self.any_item or "vlen" in self.arguments else "1",
        )
        types = [self._sample_types(cls, side) for cls in self.members.values()]
        if self.name in hints.PORTS:
            ports = hints.PORTS[self.name][side]
        elif side == 0 and declared.inputs:
            ports = [hints.Port(vlen, "num_inputs")]
        else:
            fewest = (side and declared.min_outputs) or len(types[0])
            ports = [hints.Port(vlen, optional=index >= fewest) for index in range(len(types[0]))]

        def dtype(index: int) -> str:
            return (
                "${ type }"
                if self.any_item
                else self._by_type(f"port{side}{index}", [each[index] for each in types])
            )

        return [
            stream(port.dtype or dtype(index), port.vlen, port.number, optional=port.optional)
            for index, port in enumerate(ports)
        ]
