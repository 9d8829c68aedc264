"""Writes the definitions where GNU Radio Companion finds them."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from gnuradio.grc.core.Config import Config

from . import clenabled, filters, ours, stock_ids
from .parts import Entry


def write(folder: Path | None, with_clenabled: bool) -> str:
    """Return what was done, in words."""
    folder = folder or Path(Config.hier_block_lib_dir, "clradio")
    # Once installed, they stay current.
    with_clenabled = with_clenabled or any(folder.glob("clenabled_*.block.yml"))
    definitions = list(map(stock_ids.guarded, ours.definitions() + filters.definitions()))
    definitions += clenabled.definitions() if with_clenabled else []
    folder.mkdir(parents=True, exist_ok=True)
    for definition in definitions:
        (folder / f"{definition['id']}.block.yml").write_text(_text(definition), "ascii")
    return f"Wrote {len(definitions)} block definitions to {folder}"


def _text(definition: Entry) -> str:
    """JSON, which is also YAML."""
    templates = dict(definition["templates"])
    if sys.prefix != sys.base_prefix:
        # GNU Radio Companion runs on the system's Python, which doesn't look in a venv.
        packages = str(Path(__file__).resolve().parents[2])
        templates["imports"] = f"import sys; sys.path.append({packages!a})\n{templates['imports']}"
    return json.dumps({**definition, "templates": templates, "file_format": 1}, indent=2) + "\n"
