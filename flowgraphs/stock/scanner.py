"""32 narrow FM channels, 25 kHz apart, each with a squelch and an AGC, to audio at 8 kS/s."""

from __future__ import annotations

from typing import Any

from application import run
from gnuradio import analog, filter

RATE = 1_024_000


def wire(top: Any, source: Any) -> list[Any]:
    taps, ends = filter.firdes.low_pass(1, RATE, 9e3, 6e3), []
    for channel in range(-16, 16):
        ends.append(analog.nbfm_rx(8000, 32_000))
        top.connect(
            source,
            filter.freq_xlating_fir_filter_ccf(32, taps, 25e3 * channel, RATE),
            analog.pwr_squelch_cc(-40, 0.01),
            analog.agc2_cc(0.1, 0.01),
            ends[-1],
        )
    return ends


if __name__ == "__main__":
    run(wire, RATE)
