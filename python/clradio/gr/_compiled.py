"""Finds the C++ block that `clradio install-gr` has built. Nothing is ever compiled here."""

from __future__ import annotations

import atexit
import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

from .. import _core, _locations
from ._log import note


def load(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location("_block", path)
    assert spec is not None and spec.loader is not None
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


@cache
def module() -> Any:
    """The block's module, or `None`."""
    try:
        loaded = load(_locations.block())
    except ImportError as error:
        why = f" ({error})" if _locations.block().exists() else ""
        note(f"the blocks run in Python{why}. `clradio install-gr` builds the much faster C++ one.")
        return None
    atexit.register(_core.gr_halt)
    return loaded
