"""Streaming math, FFT and filter blocks for software radio, on OpenCL.

The GNU Radio blocks are in `clradio.gr`. Importing `clradio` itself needs neither GNU Radio nor an
OpenCL driver.
"""

from importlib import import_module
from types import ModuleType

from . import design
from ._core import Device, DeviceError, __version__, devices

__all__ = ["Device", "DeviceError", "__version__", "design", "devices"]


def __getattr__(name: str) -> ModuleType:
    """Let `clradio.gr` work after a plain `import clradio`."""
    if name in ("gr", "clenabled"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
