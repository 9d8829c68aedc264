"""Streaming math, FFT and filter blocks for software radio, on OpenCL.

The GNU Radio blocks are in `clradio.gr`. Importing `clradio` itself needs neither GNU Radio nor an
OpenCL driver.
"""

from importlib import import_module as _import_module
from types import ModuleType as _Module

from . import _blocks, design
from ._accelerate import accelerate
from ._arrays import DeviceArray, empty, to_device
from ._block import Block
from ._blocks import *  # noqa: F403
from ._core import Device, DeviceError, __version__, devices
from ._graph import Chain, Graph, Port
from ._messages import Message
from ._own import block, check
from ._recording import Recording, read, read_channels

__all__ = [
    "Block",
    "Chain",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Graph",
    "Message",
    "Port",
    "Recording",
    "__version__",
    "accelerate",
    "block",
    "check",
    "design",
    "devices",
    "empty",
    "read",
    "read_channels",
    "to_device",
]
__all__ += _blocks.__all__


def __getattr__(name: str) -> _Module:
    """Let `clradio.gr` and the like work after a plain `import clradio`."""
    if name in ("gr", "clenabled", "dask", "signal"):
        return _import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
