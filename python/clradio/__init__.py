"""Streaming math, FFT and filter blocks for software radio, on OpenCL.

The GNU Radio blocks are in `clradio.gr`. Importing `clradio` itself needs neither GNU Radio nor an
OpenCL driver.
"""

from importlib import import_module
from types import ModuleType

from ._core import Device, DeviceError, __version__, devices

__all__ = ["Device", "DeviceError", "__version__", "devices"]


def __getattr__(name: str) -> ModuleType:
    """Let `clradio.gr` work after a plain `import clradio`."""
    if name == "gr":
        return import_module(".gr", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
