"""The blocks of `gnuradio.filter.pfb`."""

from typing import TYPE_CHECKING, Any

from ._classes import classes_of as _classes_of

_classes = _classes_of("pfb")
globals().update(_classes)
__all__ = sorted(_classes)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
