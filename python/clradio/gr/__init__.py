"""GNU Radio blocks, under their stock names and arguments, plus `device=`.

Changing `blocks.multiply_cc()` to `clradio.gr.multiply_cc()` is the whole migration. Neighbouring
blocks on one device pass their samples there.
"""

from typing import TYPE_CHECKING, Any

from . import pfb
from ._classes import classes_of as _classes_of
from ._ownership import failures

_classes = _classes_of("")
globals().update(_classes)
__all__ = ["failures", "pfb"]
__all__ += sorted(_classes)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
