"""Where `clradio install-gr` keeps what it builds.

Of GNU Radio this imports only the runtime, since the preloaded library must be found before the
libraries of the blocks are loaded.
"""

from __future__ import annotations

import hashlib
import os
import re
import sysconfig
from functools import cache
from pathlib import Path

from gnuradio import gr

from . import _core
from ._gnuradio import release


@cache
def pybind11_abi() -> str:
    """GNU Radio's pybind11 ABI tag. Only a module with the same tag can pass it a block."""
    found = re.search(rb"__pybind11_internals_\w+", Path(gr.gr_python.__file__).read_bytes())
    return found[0].decode() if found else "unknown"


def block() -> Path:
    """The C++ block for this GNU Radio, this Python and this source."""
    return _folder(pybind11_abi(), sysconfig.get_config_var("SOABI")) / "_block.so"


def preloaded_library() -> Path:
    """The library for this GNU Radio, and for all that its classes are generated from."""
    generator = Path(__file__).parent / "_accelerate" / "compiled"
    declared = [
        (
            each.name,
            [(argument.name, argument.default) for argument in each.arguments],
            [(method.name, len(method.arguments), method.result) for method in each.methods],
        )
        for spec in _core.catalogue(release())
        for each in spec.constructors
    ]
    code = [(generator / name).read_bytes() for name in ("headers.py", "source.py")]
    return _folder(gr.prefix(), declared, code) / "libclradio-preload.so"


def _folder(*particulars: object) -> Path:
    parts = [gr.version(), gr.cxx_compiler(), *particulars, _core.gr_sources()]
    digest = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    folder = Path(os.environ.get("CLRADIO_GR_DIR") or caches / "clradio" / "gr")
    return folder / f"{gr.api_version()}.{gr.minor_version()}-{digest}"
