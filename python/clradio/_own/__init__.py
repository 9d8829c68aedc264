"""Blocks that users write as Python functions."""

from .check import check
from .decorator import block

__all__ = ["block", "check"]
