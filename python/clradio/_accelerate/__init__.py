"""Puts our blocks in the place of GNU Radio's own, in a program that has not been edited."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _gnuradio
from .._core import Device


def accelerate(
    device: Device | str = "auto",
    exclude: Iterable[str] = (),
    report: bool = False,
    compare: bool = False,
) -> None:
    """From now on, GNU Radio's constructors give clradio's blocks wherever it has them.

    At exit, standard error gets a summary of what moved and what stayed. A later call only changes
    these settings.

    Args:
        device: That of all the blocks.
        exclude: Names of constructors that stay stock, such as `fft_vcc` or `agc*`.
        report: Whether the summary also describes each flowgraph's regions.
        compare: Whether each block's stock twin runs beside it, on the same input. The summary
            then names the blocks whose counts, tags or values differed, and where.
    """
    from .compiled import library

    _gnuradio.check()
    # Before GNU Radio's libraries of blocks, whose functions it replaces.
    library.load()
    from .stand_ins import install

    install(device, [exclude] if isinstance(exclude, str) else list(exclude), report, compare)
