"""`clradio accelerate`"""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout

from .. import _gnuradio
from .._core import DeviceError
from . import accelerate, program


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
    parser.add_argument(
        "--compare",
        action="store_true",
        help="run each block's stock twin beside it, and tell at exit where they differed",
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="PROGRAM is a module, as for python -m"
    )
    parser.add_argument(
        "program", metavar="PROGRAM", help="in Python: a file, or a command on PATH"
    )
    rest = parser.add_argument(
        "args", nargs=argparse.REMAINDER, metavar="...", help="its own arguments"
    )
    rest.required = False
    options = parser.parse_args(arguments)
    # The parser takes a `--` that follows the program for its own.
    first = len(arguments) - len(options.args)
    given = arguments[first - (arguments[first - 1] == "--") :]
    try:
        # A wrong file is refused before the C++ block is built. A module's packages can make
        # blocks when they are imported, so a module is looked up last.
        found = None if options.is_module else program.from_file(options.program, given)
        _gnuradio.check()
        _build_if_missing()
        names = [name for each in options.exclude for name in each.split(",") if name.strip()]
        accelerate(options.device, names, options.report, options.compare)
        found = found or program.from_module(options.program, given)
    except (DeviceError, ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    found.run()
    return 0


def _build_if_missing() -> None:
    """Without the C++ block, a program would be slower than before."""
    from ..gr._build import BuildError, build
    from ..gr._compiled import location

    if not location().exists():
        print("clradio: building the C++ block, once", file=sys.stderr)
        try:
            # The program's standard output may carry samples.
            with redirect_stdout(sys.stderr):
                build()
        except (BuildError, OSError) as error:
            print(f"clradio: it was not built: {error}", file=sys.stderr)
