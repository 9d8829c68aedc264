"""The pieces of a definition."""

from __future__ import annotations

from pathlib import Path
from typing import Any

Entry = dict[str, Any]

CPP_PRELUDE = f"<%!\n{Path(__file__).with_name('cpp_value.py').read_text('ascii')}%>"
WINDOWS = [
    f"window.WIN_{name}"
    for name in ("HAMMING", "HANN", "BLACKMAN", "RECTANGULAR", "KAISER", "BLACKMAN_hARRIS")
]


def field(name: str, dtype: str, default: object = "", **more: Any) -> Entry:
    label = name.replace("_", " ").capitalize()
    return {"id": name, "label": label, "dtype": dtype, "default": str(default), **more}


def choice(name: str, options: dict[str, str], default: object = None, **more: Any) -> Entry:
    """`options` are Python expressions, each with its label."""
    entry = field(name, "enum", next(iter(options)) if default is None else default, **more)
    return {**entry, "options": list(options), "option_labels": list(options.values())}


def flag(name: str, default: bool, **more: Any) -> Entry:
    return choice(name, {"True": "Yes", "False": "No"}, default, **more) | {"dtype": "bool"}


def stream(dtype: str, vlen: str = "1", count: str = "1", **more: Any) -> Entry:
    """`vlen` and `count` are expressions."""
    port = {"domain": "stream", "dtype": dtype, "vlen": f"${{ {vlen} }}", **more}
    return port if count == "1" else {**port, "multiplicity": f"${{ {count} }}"}


def message(name: str) -> Entry:
    return {"domain": "message", "id": name, "optional": True}
