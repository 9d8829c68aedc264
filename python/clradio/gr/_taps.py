"""The default taps of filter banks and modems: the stock ones, where stock can design them."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import Any

from gnuradio import analog
from gnuradio.filter import optfir, pfb

from .. import design

_MOST_TAPS = 1 << 20
# Past this order, GNU Radio's equiripple design fails after minutes, or crashes its process.
_HIGHEST_ORDER = 2040


def design_of(constructor: str) -> Callable[..., Any]:
    """The `create_taps` of a class such as `pfb.channelizer_ccf`."""
    if constructor in _MODEMS:
        return _MODEMS[constructor]
    stock = getattr(pfb, constructor.partition(".")[2]).create_taps

    def for_channelizer(numchans: int, atten: float = 100) -> Any:
        return _for_bank(constructor, partial(stock, numchans, atten), 1, numchans, atten)

    def for_resampler(rate: float, flt_size: int = 32, atten: float = 100) -> Any:
        by_stock = partial(stock, rate, flt_size, atten)
        if rate >= 1:
            return _for_bank(constructor, by_stock, flt_size, flt_size, atten)
        _check(constructor, atten, 0.2 * rate / flt_size)
        return by_stock()

    return for_channelizer if "channelizer" in constructor else for_resampler


def _if_possible(by_stock: Callable[[], Any], rate: float, edges: list[float], atten: float) -> Any:
    """With no taps, the block designs its own."""
    deviations = [optfir.passband_ripple_to_dev(0.1), optfir.stopband_atten_to_dev(atten)]
    is_possible = 0 < edges[0] < edges[1] < rate / 2
    if is_possible and optfir.remezord([*edges], [1, 0], deviations, rate)[0] <= _HIGHEST_ORDER:
        with suppress(RuntimeError), redirect_stdout(io.StringIO()):
            return by_stock()
    return []


def _for_transmitter(name: str, edges: list[float], audio_rate: float, quad_rate: float) -> Any:
    """The design differs from version to version."""

    def by_stock() -> Any:
        return getattr(analog, name)(audio_rate, quad_rate).interpolator.taps()

    return _if_possible(by_stock, quad_rate, edges, 40) if int(quad_rate) > int(audio_rate) else []


def _for_am(rate: float, *edges: float) -> Any:
    return _if_possible(partial(optfir.low_pass, 0.5, rate, *edges, 0.1, 60), rate, [*edges], 60)


_MODEMS: dict[str, Callable[..., Any]] = {
    "wfm_tx": partial(_for_transmitter, "wfm_tx", [16e3, 18e3]),
    "nbfm_tx": partial(_for_transmitter, "nbfm_tx", [4.5e3, 7e3]),
    "am_demod_cf": _for_am,
}


def _for_bank(owner: str, by_stock: Callable[[], Any], gain: int, size: int, atten: float) -> Any:
    """A low pass that falls between 0.4 and 0.6 of the rate of one of `size` filters."""
    # With this nominal width, a Kaiser window is all the way down at 0.6.
    transition = 0.13
    _check(owner, atten, transition / size)
    deviations = [optfir.passband_ripple_to_dev(0.1), optfir.stopband_atten_to_dev(atten)]
    if optfir.remezord([0.4, 0.6], [1, 0], deviations, size)[0] <= _HIGHEST_ORDER:
        return by_stock()
    return design.low_pass(gain, size, 0.5, transition, "kaiser", 0.1102 * (max(atten, 50) - 8.7))


def _check(owner: str, atten: float, transition: float) -> None:
    """Refuse a design that would be too long, by harris's rule."""
    if not 0 < atten <= 900:
        raise ValueError(f"{owner}: atten must be above 0 and at most 900, not {atten}")
    if (length := atten / (22 * transition)) > _MOST_TAPS:
        raise ValueError(
            f"{owner}: the default taps would number {length:.0f}, and {_MOST_TAPS} is the most. "
            "Give taps, or a lower atten."
        )
