"""GNU Radio blocks, under their stock names and arguments, plus `device=`.

Changing `blocks.multiply_cc()` to `clradio.gr.multiply_cc()` is the whole migration. Neighbouring
blocks on one device pass their samples there.
"""

from typing import TYPE_CHECKING, Any

from ._classes import make_classes as _make_classes

_classes = _make_classes(__name__)
globals().update(_classes)
__all__ = sorted(_classes)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
