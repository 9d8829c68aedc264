"""Marks the stock blocks that `accelerate` makes for itself: they are not replaced or counted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .compiled import library

_PRIVATE = ContextVar("private", default=False)
is_private = _PRIVATE.get


@contextmanager
def private() -> Iterator[None]:
    token = _PRIVATE.set(True)
    try:
        with library.bypassed():
            yield
    finally:
        _PRIVATE.reset(token)
