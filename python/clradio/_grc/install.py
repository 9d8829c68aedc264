"""`clradio install-grc`"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from .parts import Entry


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "clradio install-grc", description="Add the blocks to GNU Radio Companion."
    )
    parser.add_argument(
        "--clenabled",
        action="store_true",
        help="also under gr-clenabled's ids, for its saved flowgraphs",
    )
    parser.add_argument(
        "--into",
        type=Path,
        metavar="FOLDER",
        help="by default, the user's folder that GRC searches",
    )
    options = parser.parse_args(arguments)
    try:
        from gnuradio.grc.core.Config import Config

        from . import clenabled, ours
    except ImportError as error:
        print(f"error: {sys.executable} has no GNU Radio Companion: {error}", file=sys.stderr)
        return 1
    folder = options.into or Path(Config.hier_block_lib_dir, "clradio")
    # Once installed, they stay current.
    with_clenabled = options.clenabled or any(folder.glob("clenabled_*.block.yml"))
    definitions = ours.definitions() + (clenabled.definitions() if with_clenabled else [])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for definition in definitions:
            (folder / f"{definition['id']}.block.yml").write_text(_text(definition), "ascii")
    except OSError as error:
        print(f"error: cannot write the definitions: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {len(definitions)} block definitions to {folder}")
    return 0


def _text(definition: Entry) -> str:
    """JSON, which is also YAML."""
    templates = dict(definition["templates"])
    if sys.prefix != sys.base_prefix:
        # GNU Radio Companion runs on the system's Python, which doesn't look in a venv.
        packages = str(Path(__file__).resolve().parents[2])
        templates["imports"] = f"import sys; sys.path.append({packages!a})\n{templates['imports']}"
    return json.dumps({**definition, "templates": templates, "file_format": 1}, indent=2) + "\n"
