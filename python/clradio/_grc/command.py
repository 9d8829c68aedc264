"""`clradio convert`"""

from __future__ import annotations

import argparse
import io
import os
import sys
import tempfile
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import _gnuradio
from .convert import Converter, Outcome
from .parts import Entry
from .stock_ids import ROWS

_LARGEST = 64 << 20


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "clradio convert",
        description="Convert a GNU Radio Companion flowgraph to clradio's blocks, or back.",
    )
    parser.add_argument("input", type=Path, metavar="IN.grc", help="in YAML, or the old XML")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.grc", required=True)
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--to-stock", action="store_true", help="from clradio's blocks to stock ones")
    way.add_argument("--device", metavar="D", help="for the new blocks; by default auto")
    options = parser.parse_args(arguments)
    try:
        _gnuradio.check()
        # In GNU Radio 3.10.12, Companion's other modules can be imported only after this one.
        import_module("gnuradio.grc.core.blocks")
        drawing = _read(options.input)
        drawn = {block["id"] for block in drawing["blocks"]}
        wanted = drawn | {row.stock for row in ROWS if row.ours in drawn} | {"options"}
        converter = Converter(_installed(wanted), options.to_stock, options.device)
        outcomes = list(converter.convert(drawing))
        _write(drawing, options.output)
    except (ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(*_summary(outcomes), sep="\n")
    return 0


def _read(path: Path) -> Entry:
    import yaml
    from gnuradio.grc.converter.flow_graph import from_xml

    if path.stat().st_size > _LARGEST:
        raise ValueError(f"{path} is larger than {_LARGEST >> 20} MiB, the most for a flowgraph")
    data = path.read_bytes()
    try:
        is_old = data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")
        drawing: Entry = from_xml(io.BytesIO(data)) if is_old else yaml.load(data, yaml.CSafeLoader)
        drawing["blocks"] = drawing["blocks"] or []
        for block in drawing["blocks"]:
            block["name"], block["id"] = str(block["name"]), str(block["id"])
            block["parameters"] = dict(block.get("parameters") or {})
        drawing["connections"] = list(drawing.get("connections") or [])
    except (yaml.YAMLError, SyntaxError) as error:
        raise ValueError(f"{path} is no Companion flowgraph: {error}") from None
    except (AttributeError, LookupError, StopIteration, TypeError, ValueError):
        raise ValueError(f"{path} is no Companion flowgraph: it has no list of blocks") from None
    return drawing


def _installed(wanted: set[str]) -> dict[str, Entry]:
    """The stock definitions of some ids."""
    import yaml
    from gnuradio import gr

    default = Path(gr.prefix(), "share", "gnuradio", "grc", "blocks")
    folders = gr.prefs().get_string("grc", "global_blocks_path", str(default)).split(os.pathsep)
    entries, unique = {}, dict.fromkeys(map(Path, [default, *folders]))
    if not (paths := [path for folder in unique for path in folder.glob("*.block.yml")]):
        raise ValueError(f"there are no block definitions of GNU Radio Companion in {default}")
    for path in paths:
        text = path.read_text("utf-8", "replace")
        # Parsing them all would take seconds.
        if not wanted.isdisjoint(text.partition("id:")[2].split()[:1]):
            entry = yaml.load(text, yaml.CSafeLoader)
            entries[entry["id"]] = entry
    return entries


def _write(drawing: Entry, path: Path) -> None:
    """As Companion does, and whole or not at all."""
    from gnuradio.grc.core.io import yaml as companion

    def flowing(value: Any) -> Any:
        return companion.ListFlowing(value) if isinstance(value, (list, tuple)) else value

    for block in [drawing.get("options") or {}, *drawing["blocks"]]:
        states = block.get("states") or {}
        states.update({key: flowing(value) for key, value in states.items()})
    drawing["connections"] = list(map(flowing, drawing["connections"]))
    text = "\n".join(companion.dump({key: part}, sort_keys=False) for key, part in drawing.items())
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            Path(folder, "new").write_text(text, "utf-8")
            Path(folder, "new").replace(path.resolve())
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None


def _summary(outcomes: list[Outcome]) -> list[str]:
    moved, left = [each for each in outcomes if each.becomes], defaultdict(list)
    for each in outcomes:
        if each.why:
            left[each.was, each.why].append(each.name)
    return [
        f"Converted {len(moved)} of {sum(bool(each.was) for each in outcomes)} blocks.",
        *(f"  {each.name}: {note}" for each in outcomes for note in each.notes),
        *(f"Left {', '.join(names)} ({was}): {why}" for (was, why), names in left.items()),
    ]
