"""The preloaded library's settings and notes. gr/preload/process.cc is the other side."""

from __future__ import annotations

import ctypes
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from ... import _core
from ..summary import NO_SUCH_BLOCK, Summary

# Only there can a library take the place of another one's functions in this way.
IS_SUPPORTED = sys.platform == "linux"


class Settings(NamedTuple):
    device: str
    excluded: Iterable[str]
    # Whether the library itself notes the regions.
    report: bool
    compare: bool


class Channels:
    """The library appends notes to a file, and sends the events of `--compare` to a socket."""

    def __init__(self) -> None:
        self.notes: BinaryIO = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        own, self.for_reporter = socket.socketpair()
        # It stays open when Python ends, since the library then waits on it.
        self.for_library = own.detach()

    def variables(self, settings: Settings) -> dict[str, str]:
        """The library takes them out of its process's environment."""
        values = {
            "DEVICE": settings.device,
            "EXCEPT": " ".join(settings.excluded),
            "CORE": _core.__file__,
            "NOTES": str(self.notes.fileno()),
            "SOCKET": str(self.for_library),
            **({"REPORT": ""} if settings.report else {}),
            **({"COMPARE": ""} if settings.compare else {}),
        }
        return {f"CLRADIO_PRELOAD_{name}": value for name, value in values.items()}

    def add_notes_to(self, summary: Summary) -> bool:
        """Returns whether the library has written any."""
        self.notes.seek(0)
        fields = iter(self.notes.read().decode(errors="replace").split("\0"))
        notes = list(zip(fields, fields, fields, fields))
        for kind, number, name, text in notes:
            if kind == "regions":
                summary.regions[int(number)] = text
            elif kind != "loaded" and int(number) not in summary.known:
                summary.known.add(int(number))
                if kind == "moved":
                    summary.moved[name] += 1
                else:
                    summary.stayed[text if kind == "stayed" else _cause(text)][name] += 1
        return bool(notes)


def _cause(file: str) -> str:
    """Why a block stayed that no replaced `make` has made. `file` defines its class."""
    return NO_SUCH_BLOCK if file.startswith("libgnuradio-") else f"{file} has its own code"


class _InPython:
    """The library, loaded into this process for the C++ modules of a Python program."""

    def __init__(self, path: str) -> None:
        # It then comes first for each library that is loaded later.
        self.functions = ctypes.CDLL(path, os.RTLD_GLOBAL)
        self.functions.clradio_want_stock.argtypes = [ctypes.c_bool]
        self.functions.clradio_want_stock.restype = ctypes.c_bool
        self.channels = Channels()
        self.has_reporter = False


_loaded: _InPython | None = None


def load() -> None:
    """Loads the library if it has been built. It replaces nothing until it is configured."""
    global _loaded
    from ..._locations import preloaded_library

    if IS_SUPPORTED and not _loaded and (path := preloaded_library()).exists():
        try:
            _loaded = _InPython(str(path))
        except OSError as error:
            problem = f"blocks that C++ code makes stay stock ({error}). Run clradio install-gr"
            print(f"clradio: {problem}", file=sys.stderr)


def configure(settings: Settings) -> None:
    if not _loaded:
        return
    if settings.compare and not _loaded.has_reporter:
        # In this process, the twins would wait for the GIL while C++ code holds it.
        end = _loaded.channels.for_reporter.fileno()
        command = [sys.executable, "-m", f"{__package__}.reporter", str(end), settings.device]
        subprocess.run(command, pass_fds=[end], check=True)
        _loaded.has_reporter = True
        _loaded.channels.for_reporter.close()
    variables = _loaded.channels.variables(settings)
    if not _loaded.has_reporter:
        del variables["CLRADIO_PRELOAD_SOCKET"]
    for name, value in variables.items():
        os.putenv(name, value)
    _loaded.functions.clradio_configure()


def add_notes_to(summary: Summary) -> None:
    if _loaded:
        _loaded.channels.add_notes_to(summary)


def note_live_source() -> None:
    if _loaded:
        _loaded.functions.clradio_note_live_source()


@contextmanager
def bypassed() -> Iterator[None]:
    """GNU Radio's bindings call the `make` functions too. Within this they get stock blocks."""
    want_stock = _loaded.functions.clradio_want_stock if _loaded else bool
    before = want_stock(True)
    try:
        yield
    finally:
        want_stock(before)
