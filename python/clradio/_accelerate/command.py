"""`clradio accelerate`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from types import ModuleType

from .. import _gnuradio
from .._core import DeviceError
from . import accelerate


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "clradio accelerate",
        description="Run a GNU Radio program with clradio's blocks in place of stock ones.",
    )
    parser.add_argument(
        "--device", default="auto", metavar="D", help="auto, gpu, native, or a name"
    )
    parser.add_argument(
        "--except",
        dest="exclude",
        action="append",
        default=[],
        metavar="NAME",
        help="a constructor that stays stock, such as fft_vcc or 'agc*'",
    )
    parser.add_argument("--report", action="store_true", help="also describe the regions at exit")
    parser.add_argument("script", type=Path, help="the program, in Python")
    parser.add_argument("args", nargs=argparse.REMAINDER, help="its own arguments")
    options = parser.parse_args(arguments)
    # The parser would take a `--` for its own.
    given = arguments[arguments.index(next(a for a in arguments if Path(a) == options.script)) :]
    try:
        if options.script.suffix.lower() == ".grc":
            raise ValueError(
                f"{options.script} is a drawing: run grcc first, or use clradio convert"
            )
        source = options.script.read_bytes()
        _gnuradio.check()
        _build_if_missing()
        names = [name for each in options.exclude for name in each.split(",") if name.strip()]
        accelerate(options.device, names, options.report)
    except (DeviceError, ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    sys.argv, sys.path[0] = given, str(options.script.resolve().parent)
    # Unlike with runpy, it stays the main module for threads that outlive its last line.
    program = sys.modules["__main__"] = ModuleType("__main__")
    program.__file__ = str(options.script.absolute())
    exec(compile(source, program.__file__, "exec", dont_inherit=True), vars(program))
    return 0


def _build_if_missing() -> None:
    """Without the C++ block, a program would be slower than before."""
    from ..gr._build import BuildError, build
    from ..gr._compiled import location

    if not location().exists():
        print("clradio: building the C++ block, once", file=sys.stderr)
        try:
            build()
        except (BuildError, OSError) as error:
            print(f"clradio: it was not built: {error}", file=sys.stderr)
