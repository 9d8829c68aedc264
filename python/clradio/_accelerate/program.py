"""Finds the program that `clradio accelerate` was given, and runs a Python one as Python would."""

from __future__ import annotations

import os
import pkgutil
import shutil
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

_ONLY_PROGRAMS = "and clradio accelerate runs only Python programs and compiled ones"


class Program(NamedTuple):
    code: CodeType
    main: ModuleType
    argv: list[str]
    # The first entry of `sys.path`.
    folder: str

    def run(self) -> None:
        sys.argv, sys.path[0] = self.argv, self.folder
        # Unlike with runpy, it stays the main module for threads that outlive its last line.
        sys.modules["__main__"] = self.main
        exec(self.code, vars(self.main))


class Executable(NamedTuple):
    """A compiled program."""

    path: str
    argv: list[str]


def from_file(name: str, arguments: list[str]) -> Program | Executable:
    """For a script, a folder or archive with a `__main__.py`, or a command on `PATH`."""
    argv = [name, *arguments]
    if name.lower().endswith(".grc"):
        raise ValueError(f"{name} is a drawing: run grcc first, or use clradio convert")
    finder = pkgutil.get_importer(name)
    if spec := finder and finder.find_spec("__main__"):
        return Program(*_from_spec(spec), [name, *arguments], os.path.abspath(name))
    if not os.path.exists(name) or os.path.isdir(name):
        if not (found := shutil.which(name)):
            raise ValueError(f"there is no program {name}, here or on PATH")
        name = found
    path, main = os.path.abspath(name), ModuleType("__main__")
    # A pipe can be read only once.
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(4) == b"\x7fELF":
                return Executable(path, argv)
    main.__file__ = path
    if name.endswith(".pyc"):
        loader: Any = SourcelessFileLoader("__main__", path)
        code = loader.get_code("__main__")
    else:
        loader, code = SourceFileLoader("__main__", path), _compiled(path)
    main.__loader__ = loader
    return Program(code, main, [name, *arguments], os.path.dirname(os.path.realpath(name)))


def from_module(name: str, arguments: list[str]) -> Program:
    """For `-m`. This imports the packages that hold the module."""
    sys.argv, sys.path[0] = ["-m", *arguments], os.getcwd()
    spec = find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        name = f"{name}.__main__"
        spec = find_spec(name)
    if not spec:
        raise ValueError(f"there is no module {name}")
    return Program(*_from_spec(spec), [spec.origin or name, *arguments], sys.path[0])


def _from_spec(spec: ModuleSpec) -> tuple[CodeType, ModuleType]:
    loader: Any = spec.loader
    if not (code := loader.get_code(spec.name)):
        raise ValueError(f"{spec.name} is a compiled module, which can only be imported")
    main = ModuleType("__main__")
    main.__file__, main.__spec__, main.__package__ = spec.origin, spec, spec.parent
    main.__loader__ = loader
    return code, main


def _compiled(path: str) -> CodeType:
    source = Path(path).read_bytes()
    if b"\0" in source:
        raise ValueError(f"{path} is a binary file, but no compiled program for Linux")
    first, _, rest = source.partition(b"\n")
    # pip starts a script with `#!/bin/sh` and `'''exec'` if the interpreter's path is long.
    is_python = path.endswith(".py") or b"python" in first or rest.startswith(b"'''exec'")
    if first.startswith(b"#!") and not is_python:
        interpreter = first[2:].decode(errors="replace").strip()
        raise ValueError(
            f"{path} is a script for {interpreter}, {_ONLY_PROGRAMS}. "
            "If the script starts one, put `clradio accelerate` into that line."
        )
    try:
        return compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise ValueError(f"{path} is not valid Python: line {error.lineno}: {error.msg}") from None
