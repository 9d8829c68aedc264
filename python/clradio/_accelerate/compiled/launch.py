"""Checks a compiled program, and runs it in this process with the library preloaded."""

from __future__ import annotations

import os
import re
import signal
import stat
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ..summary import Summary
from . import reporter
from .library import IS_SUPPORTED, Channels, Settings

_RUNTIME = "libgnuradio-runtime.so"


def check(path: str) -> None:
    """Raises a `ValueError` if the library can't serve the program."""
    from gnuradio import gr

    if not IS_SUPPORTED:
        raise ValueError(f"{path} is a compiled program, and those can be reached only on Linux")
    if not os.access(path, os.X_OK):
        raise ValueError(f"{path} is not executable")
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(path):
        raise ValueError(f"{path} runs with privileges of its own, so it takes no other library")
    listing = subprocess.run(
        ["ldd", os.path.realpath(path)], capture_output=True, text=True, errors="replace"
    )
    runtimes = re.findall(rf"({_RUNTIME}\.?(\S*)) => (.*?)(?: \(0x\w+\))?$", listing.stdout, re.M)
    if not runtimes:
        raise ValueError(
            f"{path} is a compiled program that does not link GNU Radio's shared libraries. "
            "If it starts one that does, put `clradio accelerate` before that program."
        )
    own = next(line for line in _maps() if _RUNTIME in line).split(maxsplit=5)[5]
    for _, version, file in runtimes:
        if os.path.realpath(file) != os.path.realpath(own):
            raise ValueError(
                f"{path} is built for another GNU Radio: {version} ({file}). {sys.executable} has "
                f"{gr.version()} ({own}). Use the Python of the program's GNU Radio."
            )


def run(
    path: str,
    argv: list[str],
    library: Path,
    settings: Settings,
    check_device: Callable[[], object],
) -> NoReturn:
    python, channels = _python_library(), Channels()

    def tell() -> str:
        connection, summary = channels.for_reporter, Summary()
        lines = reporter.comparison(connection, settings.device) if settings.compare else []
        # The library sends nothing else, so this waits for the program's end.
        connection.recv(1)
        return "".join([*lines, summary.text()]) if channels.add_notes_to(summary) else ""

    # A driver that has been loaded does not survive a fork.
    reporter.start(tell, [channels.notes.fileno(), channels.for_reporter.fileno()])
    check_device()
    # Python has changed its own environment, such as the locale.
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    environment = dict(os.fsdecode(each).split("=", 1) for each in entries if b"=" in each[1:])
    former = environment.get("LD_PRELOAD")
    environment.update(
        channels.variables(settings),
        CLRADIO_PRELOAD_PYTHON=python,
        CLRADIO_PRELOAD_FORMER="" if former is None else f"LD_PRELOAD={former}",
        # A sanitizer's library must stay the first.
        LD_PRELOAD=f"{former or ''} {_without_separators(library)}",
    )
    for each in channels.notes.fileno(), channels.for_library:
        os.set_inheritable(each, True)
    # Python ignores these.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execve(path, argv, environment)


def _maps() -> list[str]:
    return os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()


def _has_capabilities(path: str) -> bool:
    try:
        return "security.capability" in os.listxattr(path)
    except OSError:
        return False


def _python_library() -> str:
    """The core lies in Python's native module, which loads only after this library."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    folders = [Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR") or "")]
    folders += [folder / (sysconfig.get_config_var("MULTIARCH") or "") for folder in folders]
    for folder in folders:
        if (folder / name).exists():
            return str(folder / name)
    raise ValueError(f"a compiled program needs {name}, which {sys.executable} lacks")


def _without_separators(library: Path) -> str:
    """`LD_PRELOAD` is split at spaces and colons, and has variables."""
    if not re.search(r"[\s:$]", str(library.absolute())):
        return str(library.absolute())
    number = os.open(library, os.O_RDONLY)
    os.set_inheritable(number, True)
    return f"/proc/self/fd/{number}"
