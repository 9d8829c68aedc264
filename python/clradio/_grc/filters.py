"""Companion's filters that design their own taps, with the stock parameter ids."""

from __future__ import annotations

from .parts import CPP_PRELUDE, WINDOWS, Entry, choice, field, stream

_EDGE = {"cutoff_freq": "samp_rate / 8", "width": "samp_rate / 32"}
_BAND = {
    "low_cutoff_freq": "samp_rate / 8",
    "high_cutoff_freq": "samp_rate / 4",
    "width": "samp_rate / 32",
}
_PULSE = {"sym_rate": "samp_rate / 4", "alpha": "0.35", "ntaps": "45"}
DESIGNS = {
    "low_pass": _EDGE,
    "high_pass": _EDGE,
    "band_pass": _BAND,
    "band_reject": _BAND,
    "root_raised_cosine": _PULSE,
}
_TYPES = {"c": "complex", "f": "float"}


def definitions() -> list[Entry]:
    return [_definition(*design) for design in DESIGNS.items()]


def _definition(design: str, own: dict[str, str]) -> Entry:
    kinds = [f"{prefix}fir_filter_{end}" for end in ("ccf", "fff") for prefix in ("", "interp_")]
    if own is _BAND:
        kinds += ["fir_filter_ccc", "interp_fir_filter_ccc", "fir_filter_fcc"]
    attributes = {
        "input": [_TYPES[kind[-3]] for kind in kinds],
        "output": [_TYPES[kind[-2]] for kind in kinds],
        "design": ["complex_" * kind.endswith("c") + design for kind in kinds],
    }
    labels = {
        kind: f"{_TYPES[kind[-3]]} to {_TYPES[kind[-2]]}, {_TYPES[kind[-1]]} taps, ".capitalize()
        + ("interpolating" if kind.startswith("interp") else "decimating")
        for kind in kinds
    }
    values = {"gain": "1", "samp_rate": "samp_rate", **own}
    fields = [field(name, "int" if name == "ntaps" else "real", at) for name, at in values.items()]
    python = [f"${{{name}}}" for name in values]
    cpp = [f"${{ cpp({each['id']}, '{each['dtype']}') }}" for each in fields]
    if own is not _PULSE:
        windows = {window: window.split("_", 1)[1] for window in WINDOWS}
        fields += [choice("win", windows), field("beta", "real", 6.76, hide="part")]
        python += ["${win}", "${beta}"]
        cpp += ["${ cpp(win, 'window') }", "${ cpp(beta, 'real') }"]
    interpolates = "str(type).startswith('interp')"
    factor = f"interp if {interpolates} else decim"
    taps = f"firdes.${{type.design}}({', '.join(python)})"
    cpp_taps = f"gr::filter::firdes::${{type.design}}({', '.join(cpp)})"
    make = f"make(${{ cpp({factor}, 'int') }}, {cpp_taps}, ${{ cpp(device, 'text') }})"
    return {
        "id": f"clradio_{design}_filter",
        "label": f"{design.replace('_', ' ').title()} Filter (clradio)",
        "category": "[clradio]",
        "flags": ["python", "cpp"],
        "parameters": [
            choice("type", labels, option_attributes=attributes, hide="part"),
            field("decim", "int", 1, hide=f"${{ 'all' if {interpolates} else 'none' }}"),
            field("interp", "int", 1, hide=f"${{ 'none' if {interpolates} else 'all' }}"),
            *fields,
            field("device", "string", "auto", hide="part"),
        ],
        "inputs": [stream("${ type.input }")],
        "outputs": [stream("${ type.output }")],
        "asserts": ["${ decim > 0 }", "${ interp > 0 }"],
        "templates": {
            "imports": "import clradio.gr\nfrom gnuradio.fft import window\n"
            "from gnuradio.filter import firdes",
            "make": f"clradio.gr.${{type}}(${{ {factor} }}, {taps}, device=${{device}})",
            "callbacks": [f"set_taps({taps})"],
        },
        "cpp_templates": {
            "includes": [
                "#include <gnuradio/clradio/clradio.h>",
                "#include <gnuradio/filter/firdes.h>",
            ],
            "declarations": "gr::clradio::${type}::sptr ${id};",
            "make": f"{CPP_PRELUDE}this->${{id}} = gr::clradio::${{type}}::{make};",
            "callbacks": [f"{CPP_PRELUDE}set_taps({cpp_taps})"],
            "link": ["gnuradio::gnuradio-clradio", "gnuradio::gnuradio-filter"],
            "packages": ["gnuradio-clradio", "gnuradio-filter"],
        },
        "documentation": f"A FIR filter with the taps of GNU Radio's `firdes.{design}`.",
    }
