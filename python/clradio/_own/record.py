"""The record of what a user's function computes, which the core compiles."""

from __future__ import annotations

import inspect
import linecache
import os
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

# The core's limit is on the operations that these become.
_MOST_TERMS = 50_000
# The types that the core knows, each of which holds most values of those before it.
TYPES = ("bool", "int", "uint8", "int8", "uint16", "int16", "int32", "float32", "complex64")

# A role, a function's or a type's name, indices, a literal's value, and the user's line.
Term = tuple[str, str, tuple[int, ...], complex, str]
# A name, a type, and an array's length.
Parameter = tuple[str, str, "int | None"]


class TraceError(TypeError):
    """A block's function does something that can't be compiled."""


@dataclass
class Trace:
    name: str
    # For each input, the type that an annotation fixes.
    inputs: list[str | None]
    # The length and the decimation.
    window: tuple[int, int] | None
    terms: list[Term] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    next_states: list[int] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)
    states: list[Parameter] = field(default_factory=list)

    def add(self, role: str, name: str, *indices: int, value: complex = 0, line: str = "") -> int:
        if len(self.terms) >= _MOST_TERMS:
            self.refuse(f"it takes more than {_MOST_TERMS} operations for each output")
        self.terms.append((role, name, indices, value, line))
        return len(self.terms) - 1

    def refuse(self, problem: str) -> NoReturn:
        line = users_line()
        raise TraceError(f"{self.name}: {problem}" + (f" ({line})" if line else ""))


def users_line() -> str:
    """The file, number and text of the innermost running line that is neither ours nor NumPy's."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("clradio", "numpy"):
        # That is the caller of the user's function.
        if frame.f_code.co_name == "_traced":
            return ""
        frame = frame.f_back
    if not frame:
        return ""
    path, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(path, number, frame.f_globals).strip()
    return f"{os.path.basename(path)}, line {number}" + (f": {text}" if text else "")


def type_of(dtype: Any) -> str | None:
    """The core's type for a NumPy type. The 64 bits of a Python integer count as no width."""
    dtype = np.dtype(dtype)
    if dtype.name in TYPES:
        return str(dtype.name)
    return {"f": "float32", "c": "complex64", "i": "int"}.get(dtype.kind)
