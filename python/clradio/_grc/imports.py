"""Keeps the names that a flowgraph's expressions had from the imports of its converted blocks.

In Companion every block's imports serve the whole flowgraph: with a stock Quadrature Demod in it,
any field can say `math.pi`. Where a name goes with its block, an Import block takes over.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .parts import Entry

# Marks the Import blocks that were added here, so that the way back can remove them.
_ADDED = "added_by_clradio"


class Imports(NamedTuple):
    """The statement for each name that some blocks import."""

    enabled: dict[str, str]
    # With those that the user may enable later.
    all: dict[str, str]


def provided(blocks: list[Entry], entries: dict[str, Entry]) -> Imports:
    always = _of_definition(entries.get("options", {}))
    found = Imports(dict(always), dict(always))
    for block in blocks:
        found.all.update(own := _of_block(block, entries))
        found.enabled.update(own if _is_enabled(block) else {})
    return found


def clash(drawing: Entry, new: Entry, old: Entry) -> str | None:
    """A name that only the new definition imports, and that a block has. Companion refuses that."""
    added = _of_definition(new).keys() - _of_definition(old).keys()
    return next((block["name"] for block in drawing["blocks"] if block["name"] in added), None)


def keep(before: Imports, drawing: Entry, entries: dict[str, Entry]) -> Iterator[tuple[str, str]]:
    """Adds and removes Import blocks. Yields the name and the statement of each new one."""
    blocks = drawing["blocks"]
    own = provided([block for block in blocks if not block.get(_ADDED)], entries)
    # Each is marked with the set of imports that had lost its name.
    for block in [block for block in blocks if block.get(_ADDED) in Imports._fields]:
        if _of_block(block, entries).keys() <= getattr(own, block[_ADDED]).keys():
            blocks.remove(block)
            before.enabled.pop(next(iter(_of_block(block, entries)), ""), None)
    names = {block["name"] for block in blocks}
    for field, had in zip(Imports._fields, before):
        has = getattr(provided(blocks, entries), field)
        for name in sorted(had.keys() - has.keys() - names):
            if _is_used(name, drawing):
                new = f"import_{name}"
                while new in names:
                    new += "_0"
                blocks.append(_import_block(new, had[name], blocks) | {_ADDED: field})
                yield new, had[name]


def _is_enabled(block: Entry) -> bool:
    return (block.get("states") or {}).get("state", "enabled") not in ("disabled", False, 0)


def _is_used(name: str, drawing: Entry) -> bool:
    """In an expression or a snippet, as in `math.pi`."""
    pattern = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
    return any(
        pattern.search(str(value))
        for block in [drawing.get("options") or {}, *drawing["blocks"]]
        for key, value in (block.get("parameters") or {}).items()
        if key != "comment"
    )


def _import_block(name: str, statement: str, blocks: list[Entry]) -> Entry:
    """It is drawn below all the others."""
    places = [(block.get("states") or {}).get("coordinate") for block in blocks]
    rows = [place[1] for place in places if isinstance(place, (list, tuple)) and len(place) == 2]
    lowest = max((row for row in rows if isinstance(row, (int, float))), default=0)
    return {
        "name": name,
        "id": "import",
        "parameters": {"alias": "", "comment": "", "imports": statement},
        "states": {"coordinate": [8, lowest + 160], "rotation": 0, "state": "enabled"},
    }


def _of_block(block: Entry, entries: dict[str, Entry]) -> dict[str, str]:
    if block["id"] == "import":
        return _statements(str(block["parameters"].get("imports", "")))
    return _of_definition(entries.get(block["id"], {}))


def _of_definition(entry: Entry) -> dict[str, str]:
    # What follows a condition of the template may not be imported.
    text = str((entry.get("templates") or {}).get("imports") or "")
    return _statements(re.split(r"(?m)^\s*%", text)[0])


def _statements(text: str) -> dict[str, str]:
    found = {}
    for line in text.splitlines():
        with suppress(SyntaxError, ValueError):
            for node in ast.parse(line.strip()).body:
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                    for each in node.names:
                        name = each.asname or each.name.partition(".")[0]
                        found[name] = f"{origin}import {ast.unparse(each)}"
    return found
