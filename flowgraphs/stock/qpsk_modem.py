"""Bits, a byte for each, through differential QPSK, a noisy channel that is off tune, and back."""

from __future__ import annotations

from cmath import exp
from math import pi
from typing import Any

from application import run
from gnuradio import analog, blocks, digital, filter, gr

RATE = 250_000
SPS, ROLLOFF = 4, 0.35


def pulse(phases: int, gain: float) -> Any:
    return filter.firdes.root_raised_cosine(gain, phases * SPS, 1, ROLLOFF, 11 * SPS * phases)


def transmitter(top: Any, source: Any) -> Any:
    pairs, points = blocks.deinterleave(gr.sizeof_char), blocks.float_to_complex()
    top.connect(source, pairs)
    for part in range(2):
        top.connect((pairs, part), digital.chunks_to_symbols_bf([-1, 1]), (points, part))
    turns = blocks.complex_to_arg(), blocks.add_const_ff(-pi / 4), analog.frequency_modulator_fc(1)
    shaped = filter.interp_fir_filter_ccf(SPS, pulse(1, SPS))
    top.connect(points, *turns, shaped)
    return shaped


def channel(top: Any, signal: Any) -> Any:
    noisy, faint = blocks.add_cc(), blocks.multiply_const_cc(0.2)
    top.connect(
        signal, filter.mmse_resampler_cc(0.3, 1.0001), blocks.rotator_cc(0.05), noisy, faint
    )
    top.connect(analog.fastnoise_source_c(analog.GR_GAUSSIAN, 0.2, 1), (noisy, 1))
    return faint


def receiver(top: Any, signal: Any) -> Any:
    parts, bits = blocks.complex_to_float(), blocks.interleave(gr.sizeof_char)
    top.connect(
        signal,
        analog.agc_cc(0.01),
        digital.fll_band_edge_cc(SPS, ROLLOFF, 45, 0.02),
        digital.pfb_clock_sync_ccf(SPS, 0.0628, pulse(32, 32), 32, 16),
        digital.costas_loop_cc(0.0628, 4),
        digital.diff_phasor_cc(),
        blocks.multiply_const_cc(exp(1j * pi / 4)),
        parts,
    )
    for part in range(2):
        top.connect((parts, part), digital.binary_slicer_fb(), (bits, part))
    return bits


def wire(top: Any, source: Any) -> list[Any]:
    return [receiver(top, channel(top, transmitter(top, source)))]


if __name__ == "__main__":
    run(wire, RATE, gr.sizeof_char)
