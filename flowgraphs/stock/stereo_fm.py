"""A broadcast station 250 kHz above the centre, to 16-bit stereo at 48 kS/s."""

from __future__ import annotations

from typing import Any

from application import run
from gnuradio import analog, blocks, filter, gr

RATE = 2_304_000


def wire(top: Any, source: Any) -> list[Any]:
    taps = filter.firdes.low_pass(1, RATE, 130e3, 40e3)
    receiver = analog.wfm_rcv_pll(RATE // 6, 8, 75e-6)
    top.connect(source, filter.freq_xlating_fir_filter_ccf(6, taps, 250e3, RATE), receiver)
    both = blocks.interleave(gr.sizeof_short)
    for side in range(2):
        top.connect(
            (receiver, side), analog.rail_ff(-1, 1), blocks.float_to_short(1, 32767), (both, side)
        )
    return [both]


if __name__ == "__main__":
    run(wire, RATE)
