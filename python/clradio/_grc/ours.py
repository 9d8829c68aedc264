"""A definition for each family of constructors in `clradio.gr`."""

from __future__ import annotations

import re
from collections import defaultdict

from .. import _core
from .parts import CPP_PRELUDE, WINDOWS, Entry, choice, field, flag, message, stream

_IMPORTS = """import clradio.gr
from gnuradio import analog
from gnuradio import digital
from gnuradio.fft import window
from gnuradio.filter import firdes"""
_DTYPES = {
    "int": "int",
    "float": "real",
    "complex": "complex",
    "str": "string",
    "list[int]": "int_vector",
    "list[float]": "real_vector",
    "list[complex]": "complex_vector",
}
_PORT_TYPES = {"real": "float", "s8": "byte", "s16": "short", "s32": "int"}
_ITEM_SIZES = {"complex": 8, "float": 4, "int": 4, "short": 2, "byte": 1}
# As the stock definitions, these can declare a delay for tags.
_DELAYING = ("fir_filter", "fft_filter", "pfb_arb_resampler", "pfb_channelizer", "pfb_synthesizer")
# They have no effect, or follow the installed GNU Radio.
_UNSHOWN = ("nthreads", "max_iter", "by_energy")
_CONSTANTS = {
    "waveform": [f"analog.GR_{name}_WAVE" for name in ("CONST", "SIN", "COS", "SQR", "TRI", "SAW")],
    "window": WINDOWS,
    "detector": [
        f"digital.TED_{name}"
        for name in [
            "GARDNER",
            "MUELLER_AND_MULLER",
            "MOD_MUELLER_AND_MULLER",
            "ZERO_CROSSING",
            "EARLY_LATE",
            "DANDREA_AND_MENGALI_GEN_MSK",
            "MENGALI_AND_DANDREA_GMSK",
            "SIGNAL_TIMES_SLOPE_ML",
            "SIGNUM_TIMES_SLOPE_ML",
        ]
    ],
    "interpolator": [f"digital.IR_{name}" for name in ("MMSE_8TAP", "PFB_NO_MF", "PFB_MF")],
    "coding": ["digital.DIFF_DIFFERENTIAL", "digital.DIFF_NRZI"],
    "tag_policy": [f"gr.TPP_{name}" for name in ("ALL_TO_ALL", "ONE_TO_ONE", "CUSTOM", "DONT")],
}
# Other constructors have these ids.
_ALIASES = ("add_v", "multiply_v", "pfb_arb_resampler")
_COMMON_DOCS = {
    "device": 'A `clradio.Device`, or a name such as "auto", "gpu" or "native".',
}
_CAPITALS = re.compile(
    "fft|fir|iir|dc|[nbw]*fm|pfb|snr|agc.?|am|ctcss|[fp]ll|mm|mmse|rms|[rt]x|sos|vco"
)
_LETTERS = r"(.*_v?)(b[bcf]|[cf]b|ii|ss|sc[cf]|[cf]{2}d|[cf]{1,3})"
_ITEM_SIZE = "${type.size} * ${vlen}"


def definitions() -> list[Entry]:
    families: dict[str, dict[str, _core.Constructor]] = defaultdict(dict)
    specs: dict[str, _core.Spec] = {}
    for spec in _core.catalogue():
        for constructor in spec.constructors:
            if constructor.name.startswith(_ALIASES):
                continue
            match = re.fullmatch(_LETTERS, constructor.name)
            stem, letters = match.groups() if match else (constructor.name, "")
            families[stem][letters] = constructor
            specs.setdefault(stem, spec)
    return [_Family(specs[stem], stem, members).definition() for stem, members in families.items()]


class _Family:
    def __init__(self, spec: _core.Spec, stem: str, members: dict[str, _core.Constructor]) -> None:
        self.spec, self.stem, self.members = spec, stem, members
        self.name = stem.rstrip("_").replace(".", "_")
        self.first = next(iter(members.values()))
        self.constructor = stem + ("${type}" if len(members) > 1 else next(iter(members)))
        self.arguments = {a.name: a for a in self.first.arguments if a.name not in _UNSHOWN}
        self.callbacks = [each for each in self.first.callbacks if {*each[1]} <= {*self.arguments}]
        self.any_item = "itemsize" in self.arguments
        self.params = {param.name: param for param in spec.params}
        # What differs from member to member: a name, and a value for each.
        self.attributes: dict[str, list[str]] = {}

    def definition(self) -> Entry:
        shown = [argument for name, argument in self.arguments.items() if name != "itemsize"]
        fields = [self._field(argument) for argument in shown]
        unshown = [a for a in self.first.arguments if a.name in _UNSHOWN and a.name != "by_energy"]
        fields += [field(each.name, "raw", each.default, hide="all") for each in unshown]
        if self.name.endswith(_DELAYING):
            fields.append(field("samp_delay", "int", 0, hide="part"))
        fields.append(field("device", "string", "auto", hide="part"))
        fields.append(flag("message_ports", False, hide="part"))
        inputs, outputs = self._ports(0), self._ports(1)
        checks = [check for argument in shown for check in self._checks(argument)]
        declared = self.first
        if self.any_item:
            fields.insert(0, field("vlen", "int", 1, hide="part"))
            checks.append("${ vlen > 0 }")
        if declared.inputs and declared.inputs[1] > 2:
            fields.insert(
                0, field("num_inputs", "int", 1 if declared.min_outputs else 2, hide="part")
            )
            checks.append(f"${{ {declared.inputs[0]} <= num_inputs <= {declared.inputs[1]} }}")
        if declared.max_outputs:
            fields.insert(0, field("num_outputs", "int", 2, hide="part"))
            checks.append(f"${{ 1 <= num_outputs <= {declared.max_outputs} }}")
        inputs += map(message, declared.message_ports)
        inputs.append({**message("set"), "hide": "${ not message_ports }"})
        outputs.append({**message("messages"), "hide": "${ not message_ports }"})
        return {
            "id": f"clradio_{self.name}",
            "label": f"{self._label()} (clradio)",
            "category": "[clradio]",
            "flags": ["python", "cpp"],
            "parameters": [*self._type_field(), *fields],
            "inputs": inputs,
            "outputs": outputs,
            "asserts": checks,
            "templates": self._python(),
            "cpp_templates": self._cpp(),
            "documentation": self._documentation(),
        }

    def _python(self) -> Entry:
        def given(name: str) -> str:
            keyword = self._by_type(f"{name}_id", [each.name for each in self._of_members(name)])
            return f"{keyword}={_ITEM_SIZE if name == 'itemsize' else '${' + name + '}'}"

        def changed(name: str) -> str:
            """A slider gives a float."""
            return f"int(${{{name}}})" if self.arguments[name].form == "int" else f"${{{name}}}"

        values = [*map(given, self.arguments), *(f"{name}=${{{name}}}" for name in _COMMON_DOCS)]
        return {
            "imports": _IMPORTS,
            "make": f"clradio.gr.{self.constructor}({', '.join(values)})"
            + self._delay("self.${id}.declare_sample_delay(${samp_delay})"),
            "callbacks": [
                f"{call}({', '.join(map(changed, names))})" for call, names in self.callbacks
            ],
        }

    def _cpp(self) -> Entry:
        def value(name: str) -> str:
            if name == "itemsize":
                return "${type.size} * (${ cpp(vlen, 'int') })"
            each = self._of_members(name)
            if name in _UNSHOWN:
                return str(each[0].default)
            forms = {letters: argument.form for letters, argument in zip(self.members, each)}
            form = f"{forms}[str(type)]" if len(set(forms.values())) > 1 else repr(each[0].form)
            return f"${{ cpp({name}, {form}) }}"

        cls = f"gr::clradio::{self.constructor.replace('.', '::')}"
        given = [a.name for a in self.first.arguments if not (a.ours and a.name in _UNSHOWN)]
        values = [*map(value, given), "${ cpp(device, 'text') }"]
        return {
            "includes": ["#include <gnuradio/clradio/clradio.h>"],
            "declarations": f"{cls}::sptr ${{id}};",
            "make": f"{CPP_PRELUDE}this->${{id}} = {cls}::make({', '.join(values)});"
            + self._delay("this->${id}->declare_sample_delay(${ cpp(samp_delay, 'int') });"),
            "callbacks": [
                f"{CPP_PRELUDE}{call}({', '.join(map(value, names))})"
                for call, names in self.callbacks
            ],
            "link": ["gnuradio::gnuradio-clradio"],
            "packages": ["gnuradio-clradio"],
        }

    def _delay(self, call: str) -> str:
        when = f"\n% if str(samp_delay) != '0':\n{call}\n% endif"
        return when if self.name.endswith(_DELAYING) else ""

    def _documentation(self) -> str:
        docs = {a.name: a.doc or self.params[a.param].doc for a in self.first.arguments}
        lines = [f"    {name}: {doc}" for name, doc in (docs | _COMMON_DOCS).items()]
        return "\n".join([self.spec.doc, "", "Args:", *lines])

    def _of_members(self, name: str) -> list[_core.Argument]:
        place = [each.name for each in self.first.arguments].index(name)
        return [member.arguments[place] for member in self.members.values()]

    def _label(self) -> str:
        words = self.name.replace("const_v", "const_vector").removesuffix("_v").split("_")
        return " ".join(
            word.upper() if _CAPITALS.fullmatch(word) else word.capitalize() for word in words
        )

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
        words = {"c": "complex", "f": "float", "b": "byte", "d": "double", "i": "int", "s": "short"}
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

    def _field(self, argument: _core.Argument) -> Entry:
        name, param = argument.name, self.params.get(argument.param)
        default = "[]" if argument.default is None else str(argument.default)
        starting = argument.starting if argument.required else default
        hide = "part" if argument.ours or name == "vlen" else "none"
        if constants := _CONSTANTS.get(argument.form):
            labels = {constant: constant.split("_", 1)[1] for constant in constants}
            return choice(name, labels, starting if argument.required else None)
        if argument.form == "flag":
            return flag(name, starting == "True", hide=hide)
        if param and param.choices:
            return {
                **choice(name, {word: word for word in param.choices}, starting),
                "dtype": "string",
            }
        dtypes = [_DTYPES.get(each.annotation, "raw") for each in self._of_members(name)]
        return field(name, self._by_type(f"{name}_type", dtypes), starting, hide=hide)

    def _checks(self, argument: _core.Argument) -> list[str]:
        name, param = argument.name, self.params.get(argument.param)
        # Below 0, that one stands for its default.
        if not param or not param.range or name == "fractional_bw":
            return []
        low, high = param.range
        lower = "" if low < -1e300 else "0 < " if 0 < low < 1e-300 else f"{low:.15g} <= "
        upper = "" if high > 1e300 else f" <= {high:.15g}"
        return [f"${{ {lower}{name}{upper} }}"] if lower or upper else []

    def _ports(self, side: int) -> list[Entry]:
        declared, vlen = self.first, "vlen" if self.any_item or "vlen" in self.arguments else "1"
        types = [
            [_PORT_TYPES.get(kind, kind) for kind, _ in member.typical_ports()[side]]
            for member in self.members.values()
        ]
        if declared.sockets:
            ports = declared.sockets[side]
        elif side == 0 and declared.inputs:
            ports = [(vlen, "num_inputs", None, False)]
        else:
            fewest = (side and declared.min_outputs) or len(types[0])
            ports = [(vlen, "1", None, index >= fewest) for index in range(len(types[0]))]

        def dtype(index: int) -> str:
            return (
                "${ type }"
                if self.any_item
                else self._by_type(f"port{side}{index}", [each[: index + 1][-1] for each in types])
            )

        def hidden(index: int) -> Entry:
            """For the members that lack it."""
            lacking = [key for key, each in zip(self.members, types) if index >= len(each)]
            is_partial = 0 < len(lacking) < len(types)
            return {"hide": f"${{ str(type) in {lacking} }}"} if is_partial else {}

        return [
            stream(given or dtype(index), length, number, optional=optional, **hidden(index))
            for index, (length, number, given, optional) in enumerate(ports)
        ]
