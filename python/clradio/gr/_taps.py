"""The default taps of filter banks and modems: the stock ones, where stock can design them."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from gnuradio import analog
from gnuradio.filter import optfir, pfb

from . import _equiripple

_MOST_TAPS = 1 << 20


def design_of(constructor: str) -> Callable[..., Any]:
    """The `create_taps` of a class such as `pfb.channelizer_ccf`."""
    if constructor in _MODEMS:
        return _MODEMS[constructor]
    stock = getattr(pfb, constructor.partition(".")[2]).create_taps

    def for_channelizer(numchans: int, atten: float = 100) -> Any:
        _check(constructor, atten, _equiripple.KAISER_WIDTH * 0.2 / numchans)
        with _equiripple.guarded(constructor):
            return stock(numchans, atten)

    def for_resampler(rate: float, flt_size: int = 32, atten: float = 100) -> Any:
        _check(
            constructor, atten, (_equiripple.KAISER_WIDTH if rate >= 1 else rate) * 0.2 / flt_size
        )
        with _equiripple.guarded(constructor):
            return stock(rate, flt_size, atten)

    return for_channelizer if "channelizer" in constructor else for_resampler


def _for_transmitter(name: str, stop_edge: float, audio_rate: float, quad_rate: float) -> Any:
    """The design differs from version to version. With no taps, the block designs its own."""
    if int(quad_rate) <= int(audio_rate) or stop_edge >= quad_rate / 2:
        return []
    with _equiripple.guarded(name), redirect_stdout(io.StringIO()):
        return getattr(analog, name)(audio_rate, quad_rate).interpolator.taps()


def _for_am(rate: float, pass_edge: float, stop_edge: float) -> Any:
    if not 0 < pass_edge < stop_edge < rate / 2:
        return []
    with _equiripple.guarded("am_demod_cf"):
        return optfir.low_pass(0.5, rate, pass_edge, stop_edge, 0.1, 60)


_MODEMS: dict[str, Callable[..., Any]] = {
    "wfm_tx": partial(_for_transmitter, "wfm_tx", 18e3),
    "nbfm_tx": partial(_for_transmitter, "nbfm_tx", 7e3),
    "am_demod_cf": _for_am,
}


def _check(owner: str, atten: float, transition: float) -> None:
    """Refuse a design that would be too long, by harris's rule."""
    if not 0 < atten <= 900:
        raise ValueError(f"{owner}: atten must be above 0 and at most 900, not {atten}")
    if (length := atten / (22 * transition)) > _MOST_TAPS:
        raise ValueError(
            f"{owner}: the default taps would number {length:.0f}, and {_MOST_TAPS} is the most. "
            "Give taps, or a lower atten."
        )
