"""Reads the block interfaces in the installed GNU Radio's C++ headers.

An override must repeat the exact types of the stock method, and those differ from release to
release. The headers are regular enough for patterns: one interface class each, with declarations
only. A class that does not fit them is not found, and its blocks stay stock.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

_MODULES = ("analog", "blocks", "digital", "fft", "filter")
# The runtime's block classes from which a replacement can derive.
_ROOTS = ("sync_decimator", "sync_interpolator", "sync_block", "tagged_stream_block", "block")
# Its methods are not virtual, so the library defines them itself.
_CONTROL_LOOP = "control_loop"

_CLASS = re.compile(r"(?:template\s*<([^{;]*?)>\s*)?class\s+\w+_API\s+(\w+)\s*(?::([^{;]*))?\{")
_ALIASES = r"typedef\s+(?P<of>\w+)<(?P<given>[^;]*)>\s*(?P<name>\w+);"
_USINGS = r"using\s+(?P<name>\w+)\s*=\s*(?P<of>\w+)<(?P<given>[^;]*)>;"
_FUNCTION = re.compile(r"(?P<result>.*?)\b(?P<name>\w+)\s*\((?P<given>.*)\)(?P<rest>[^()]*)")
_BASIC_TYPES = ("bool", "char", "double", "float", "int", "long", "short", "size_t", "unsigned")


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: tuple[str, ...]
    is_const: bool
    is_public: bool


@dataclass(frozen=True)
class Interface:
    module: str
    header: str
    # With its template arguments.
    name: str
    root: str
    makers: tuple[Function, ...]
    # The virtual ones, with those of its base classes.
    methods: tuple[Function, ...]


@dataclass(frozen=True)
class _Class:
    module: str
    header: str
    template_parameters: list[str]
    bases: list[str]
    body: str


class Headers:
    def __init__(self, folder: Path) -> None:
        """`folder` holds `gnuradio/block.h`."""
        self._classes: dict[str, _Class] = {}
        # For a name such as `add_cc`, its template and that template's arguments.
        self._aliases: dict[str, tuple[str, list[str]]] = {}
        for module in _MODULES:
            for path in sorted((folder / "gnuradio" / module).glob("*.h")):
                self._read(module, path)

    def interface(self, name: str, *template_arguments: str) -> Interface | None:
        name, given = self._aliases.get(name, (name, list(template_arguments)))
        own = self._classes.get(name)
        if not own or len(own.template_parameters) != len(given):
            return None
        family = list(self._family(name))
        roots = [root for root in _ROOTS if root in family]
        inherited = [self._classes[each] for each in family if each in self._classes]
        if len(roots) != 1 or {*family} - {*_ROOTS, *self._classes}:
            return None
        arguments = dict(zip(own.template_parameters, given))
        methods: dict[tuple[str, int], Function] = {}
        for each in reversed(inherited):
            if each is not self._classes.get(_CONTROL_LOOP):
                for method in _functions(each.body, r"\b(virtual|override)\b"):
                    methods[method.name, len(method.parameters)] = _filled(method, arguments)
        makers = [each for each in _functions(own.body, r"\bstatic\b") if each.name == "make"]
        return Interface(
            own.module,
            own.header,
            f"{name}<{', '.join(given)}>" if given else name,
            roots[0],
            tuple(_filled(each, arguments) for each in makers),
            tuple(methods.values()),
        )

    def _family(self, name: str) -> Iterator[str]:
        yield name
        for base in self._classes[name].bases if name in self._classes else []:
            yield from self._family(base)

    def _read(self, module: str, path: Path) -> None:
        text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text("utf-8", "replace"), flags=re.S)
        for found in _CLASS.finditer(text):
            parameters = [each.split()[-1] for each in _split(found[1] or "")]
            bases = list(map(_base, _split(found[3] or "")))
            header = f"gnuradio/{module}/{path.name}"
            self._classes[found[2]] = _Class(module, header, parameters, bases, text[found.end() :])
        for found in (*re.finditer(_ALIASES, text), *re.finditer(_USINGS, text)):
            self._aliases[found["name"]] = found["of"], _split(found["given"])


def _base(specifier: str) -> str:
    """A root counts only as a virtual base, which a replacement can share and construct."""
    name = re.split(r"[\s:]", specifier)[-1]
    return name if name not in _ROOTS or "virtual" in specifier else specifier


@cache
def _declarations(body: str) -> list[tuple[str, bool]]:
    """Each member up to the class's end, without any code, and whether it is public."""
    members, member, depth, is_public = [], "", 0, False
    for token in re.split(r"([{};]|\b(?:public|protected|private)\s*:)", body):
        depth += (token == "{") - (token == "}")
        if depth < 0:
            break
        if depth or (token == "}" and member.count("(") > member.count(")")):
            continue
        if token in (";", "}"):
            members.append((" ".join(member.split()), is_public))
            member = ""
        elif re.fullmatch(r"\w+\s*:", token):
            is_public = token.startswith("public")
        else:
            member += token
    return members


def _functions(body: str, specifier: str) -> Iterator[Function]:
    for text, is_public in _declarations(body):
        found = _FUNCTION.fullmatch(re.sub(r"\[\[.*?\]\]", "", text))
        if found and re.search(specifier, text) and "~" not in found["result"]:
            given = [each.partition("=")[0].strip() for each in _split(found["given"])]
            yield Function(
                found["name"],
                re.sub(r"\b(virtual|static|inline)\b", "", found["result"]).strip(),
                tuple(_type_of(each) for each in given if each != "void"),
                "const" in found["rest"],
                is_public,
            )


def _type_of(parameter: str) -> str:
    """A parameter may have no name."""
    found = re.fullmatch(r"(.*[\s&*])(\w+)", parameter)
    is_named = found and found[2] not in _BASIC_TYPES and found[1].strip() != "const"
    return found[1].strip() if found and is_named else parameter


def _filled(function: Function, template_arguments: dict[str, str]) -> Function:
    def fill(text: str) -> str:
        return re.sub(r"\w+", lambda word: template_arguments.get(word[0], word[0]), text)

    parameters = tuple(map(fill, function.parameters))
    return replace(function, result=fill(function.result), parameters=parameters)


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]
