"""`clradio accelerate`"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from typing import NoReturn

from .. import _gnuradio
from .._core import Device, DeviceError
from . import accelerate, program
from .compiled import launch, library

_BUILD = """
import sys
from clradio.gr import _build
try:
    getattr(_build, sys.argv[1])()
except (_build.BuildError, OSError) as error:
    sys.exit(f"clradio: it was not built: {error}")
"""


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
        "program", metavar="PROGRAM", help="in Python or compiled: a file, or a command on PATH"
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
        names = [name for each in options.exclude for name in each.split(",") if name.strip()]
        if isinstance(found, program.Executable):
            _run_compiled(found, options, names)
        _build_if_missing(with_block=True)
        accelerate(options.device, names, options.report, options.compare)
        found = found or program.from_module(options.program, given)
    except (DeviceError, ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    found.run()
    return 0


def _run_compiled(
    found: program.Executable, options: argparse.Namespace, patterns: list[str]
) -> NoReturn:
    from .._locations import preloaded_library

    launch.check(found.path)
    excluded: set[str] = set()
    if patterns:
        from .stand_ins import matching

        excluded = matching(patterns)
    _build_if_missing(with_block=options.compare)
    if not (path := preloaded_library()).exists():
        raise ValueError("a compiled program needs that library")

    def check_device() -> None:
        # Opening a device takes time, and `auto` always finds one.
        if options.device != "auto" or "CLRADIO_DEVICE" in os.environ:
            Device(options.device)

    settings = library.Settings(options.device, excluded, options.report, options.compare)
    launch.run(found.path, found.argv, path, settings, check_device)


def _build_if_missing(with_block: bool) -> None:
    """Without the C++ block, a Python program would be slower than before."""
    from .. import _locations

    missing = ["build"] if with_block and not _locations.block().exists() else []
    if library.IS_SUPPORTED and not _locations.preloaded_library().exists():
        missing.append("build_preloaded_library")
    for function in missing:
        # The build imports GNU Radio's blocks, which this process must not do before it loads the
        # library. The program's standard output may carry samples.
        command = [sys.executable, "-c", _BUILD, function]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2).returncode:
            break
