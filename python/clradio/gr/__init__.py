"""GNU Radio blocks, under their stock names and arguments, plus `device=`.

Changing `blocks.multiply_cc()` to `clradio.gr.multiply_cc()` is the whole migration. Connected
blocks on one device run as one region, and pass their samples there.
"""

from typing import TYPE_CHECKING, Any

from .._gnuradio import check as _check

_check()

from . import pfb
from ._block import failures, report
from ._block import raise_failures_from_wait as _raise_failures_from_wait
from ._classes import classes_of as _classes_of
from ._own import block

_raise_failures_from_wait()
_classes = _classes_of("")
globals().update(_classes)
__all__ = ["block", "failures", "pfb", "report"]
__all__ += sorted(_classes)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
