"""The receivers of whole applications, for gnuradio_receivers.py. The filters suit 8 MS/s."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blocks, digital, fft, filter
from gnuradio_workloads import Library, low_pass

RATE = 8e6
# Takes the constructors, the top block, the source, and each receiver's frequency.
Shape = Callable[[Library, Any, Any, list[float]], None]


def band_pass(length: int, cutoff: float, centre: float) -> list[complex]:
    return list(low_pass(length, cutoff) * np.exp(2j * np.pi * centre * np.arange(length)))


def monitor(make: Library, top: Any, head: Any, offsets: list[float]) -> None:
    """An analogue scanner: three decimating stages, two squelches, one sum, and a spectrum."""
    total = make("add_ff")(1)
    for k, offset in enumerate(offsets):
        chain = [
            make("freq_xlating_fir_filter_ccc")(5, low_pass(241, 0.09), offset, RATE),
            make("fir_filter_ccc")(5, low_pass(241, 0.09)),
            make("fir_filter_ccc")(8, low_pass(771, 0.04)),
            make("pwr_squelch_cc")(-90, 0.1, 0, False),
            make("quadrature_demod_cf")(0.05),
            make("fir_filter_fff")(5, low_pass(193, 0.09)),
            make("pfb.arb_resampler_fff")(1.0, low_pass(32 * 12, 0.4 / 32), 32),
        ]
        top.connect(head, *chain, (total, k))
        top.connect(chain[-1], make("pwr_squelch_ff")(-200, 0.1, 0, True), blocks.null_sink(4))
    top.connect(total, blocks.null_sink(4))
    spectrum = [
        make("stream_to_vector")(8, 2048),
        make("keep_one_in_n")(8 * 2048, 4),
        make("fft_vcc")(2048, True, fft.window.blackmanharris(2048), True),
        make("complex_to_mag_squared")(2048),
        make("integrate_ff")(100, 2048),
    ]
    top.connect(head, *spectrum, blocks.null_sink(4 * 2048))


def trunk(make: Library, top: Any, head: Any, offsets: list[float], every: int = 1) -> None:
    """A trunking recorder. Only one valve in `every` is open."""
    for k, offset in enumerate(offsets):
        valve, level = make("copy")(8), make("divide_cc")(1)
        valve.set_enabled(k % every == 0)
        channel = [
            make("fft_filter_ccc")(83, band_pass(303, 0.003, offset / RATE)),
            make("rotator_cc")(-2 * np.pi * 83 * offset / RATE % (2 * np.pi)),
            make("fft_filter_ccf")(4, low_pass(85, 0.065)),
            make("pfb.arb_resampler_ccf")(0.996, low_pass(32 * 8, 0.4 / 32), 32),
            make("pwr_squelch_cc")(-90, 1e-4, 0, True),
        ]
        gain = [
            make("rms_cf")(0.45),
            make("multiply_const_ff")(1 / 0.85),
            make("add_const_ff")(1e-18),
            make("float_to_complex")(1),
        ]
        demodulator = [
            make("fll_band_edge_cc")(5, 0.2, 11, 0.005),
            make("quadrature_demod_cf")(1.0),
            make("fir_filter_fff")(1, [0.2] * 5),
        ]
        top.connect(head, valve, *channel, (level, 0))
        top.connect(channel[-1], *gain, (level, 1))
        top.connect(level, *demodulator, blocks.null_sink(4))


def mixed(make: Library, top: Any, head: Any, offsets: list[float]) -> None:
    """A web receiver: wide FM, narrow FM, AM and SSB, each listener with their own bandwidth."""

    def tuner(decimation: int, cutoff: float, offset: float) -> Any:
        taps = low_pass(8 * decimation + 1, cutoff / RATE)
        return make("freq_xlating_fir_filter_ccf")(decimation, taps, offset, RATE)

    def wide_fm(offset: float, width: float) -> list[Any]:
        return [
            tuner(32, 80e3 * width, offset),
            make("quadrature_demod_cf")(0.5),
            make("fir_filter_fff")(5, low_pass(101, 0.05 * width)),
            make("single_pole_iir_filter_ff")(0.23),
        ]

    def narrow_fm(offset: float, width: float) -> list[Any]:
        return [
            tuner(160, 10e3, offset),
            make("fir_filter_ccf")(2, low_pass(81, 0.12 * width)),
            make("simple_squelch_cc")(-90, 0.01),
            make("quadrature_demod_cf")(0.8),
            make("fir_filter_fff")(2, low_pass(63, 0.14 * width)),
        ]

    def am(offset: float, width: float) -> list[Any]:
        return [
            tuner(200, 10e3, offset),
            make("fir_filter_ccf")(2, low_pass(101, 0.1 * width)),
            make("agc2_cc")(0.1, 0.001, 0.5, 1),
            make("complex_to_mag")(1),
            make("dc_blocker_ff")(32, True),
        ]

    def ssb(offset: float, width: float) -> list[Any]:
        return [
            tuner(320, 6e3, offset),
            make("fir_filter_ccc")(2, band_pass(201, 0.05 * width, 0.06)),
            make("agc2_cc")(0.1, 0.001, 0.5, 1),
            make("complex_to_real")(1),
        ]

    for k, offset in enumerate(offsets):
        chain = (wide_fm, narrow_fm, am, ssb)[k % 4](offset, 1 + k / len(offsets) / 4)
        top.connect(head, *chain, blocks.null_sink(4))


def qpsk(make: Library, top: Any, head: Any, offsets: list[float]) -> None:
    """A QPSK receiver, down to its symbols."""
    points = digital.constellation_qpsk().base()
    timing = (digital.TED_GARDNER, 4, 0.01, 1, 1, 0.1, 1, points, digital.IR_MMSE_8TAP, 128)
    for offset in offsets:
        chain = [
            make("freq_xlating_fir_filter_ccf")(100, low_pass(801, 0.003), offset, RATE),
            make("agc2_cc")(0.1, 0.01, 1, 1),
            make("fll_band_edge_cc")(4, 0.35, 45, 0.01),
            make("fir_filter_ccf")(1, filter.firdes.root_raised_cosine(1, 4, 1, 0.35, 45)),
            make("symbol_sync_cc")(*timing, []),
            make("costas_loop_cc")(0.02, 4),
            make("constellation_decoder_cb")(points),
        ]
        top.connect(head, *chain, blocks.null_sink(1))


def cut(
    make: Library,
    top: Any,
    head: Any,
    offsets: list[float],
    middle: Callable[[], list[Any]] = lambda: [blocks.mute_cc(False)],
) -> None:
    """A plain scanner, with a block of the application's own in the middle of each receiver."""
    for offset in offsets:
        chain = [
            make("freq_xlating_fir_filter_ccf")(40, low_pass(401, 0.01), offset, RATE),
            make("fir_filter_ccf")(5, low_pass(101, 0.08)),
            *middle(),
            make("quadrature_demod_cf")(1.0),
            make("fir_filter_fff")(2, low_pass(63, 0.2)),
        ]
        top.connect(head, *chain, blocks.null_sink(4))


SHAPES: dict[str, Shape] = {
    "monitor": monitor,
    "trunk": trunk,
    "idle": partial(trunk, every=4),
    "mixed": mixed,
    "digital": qpsk,
    "cut": cut,
}
