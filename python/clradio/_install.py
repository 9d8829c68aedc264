"""`clradio install-gr` and `clradio install-grc`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from . import _gnuradio
from ._accelerate.compiled.library import IS_SUPPORTED

_DESCRIPTIONS = {
    "install-gr": "Build the C++ block for this Python's GNU Radio, and add it to Companion.",
    "install-grc": "Add the blocks to GNU Radio Companion.",
}


def main(command: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(f"clradio {command}", description=_DESCRIPTIONS[command])
    parser.add_argument(
        "--clenabled",
        action="store_true",
        help="also under gr-clenabled's ids, for its saved flowgraphs",
    )
    parser.add_argument(
        "--into",
        type=Path,
        metavar="FOLDER",
        help="for the definitions; by default, the user's folder that GRC searches",
    )
    options = parser.parse_args(arguments)
    try:
        _gnuradio.check()
    except ImportError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    problem = _build() if command == "install-gr" else ""
    try:
        from ._grc import files

        print(files.write(options.into, options.clenabled))
    except ImportError as error:
        lack = f"{sys.executable} has no GNU Radio Companion: {error}"
        # A machine with no screen often has GNU Radio without it.
        if command == "install-gr":
            print(f"No definitions were written, since {lack}")
        else:
            problem = lack
    except OSError as error:
        problem = problem or f"cannot write the definitions: {error}"
    if problem:
        print(f"error: {problem}", file=sys.stderr)
    return int(bool(problem))


def _build() -> str:
    """Return what went wrong."""
    try:
        from .gr._build import BuildError, build, build_preloaded_library
    except ImportError as error:
        return f"{sys.executable} has no GNU Radio 3.10 (the package gnuradio): {error}"
    try:
        print(f"The C++ block is {build()}")
    except (BuildError, OSError) as error:
        return f"the C++ block was not built, so the blocks run in Python: {error}"
    try:
        if IS_SUPPORTED:
            print(f"The library for compiled programs is {build_preloaded_library()}")
    except (BuildError, OSError) as error:
        return f"the library for compiled programs was not built: {error}"
    return ""
