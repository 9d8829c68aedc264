"""A satellite's FSK at 9600 baud, 24 kHz above the centre, to bits, a byte for each."""

from __future__ import annotations

from typing import Any

from application import run
from gnuradio import analog, digital, filter

RATE = 100_000
BAUD = 9600


def wire(top: Any, source: Any) -> list[Any]:
    taps, bits = filter.firdes.low_pass(1, RATE, 10e3, 3e3), digital.binary_slicer_fb()
    top.connect(
        source,
        filter.freq_xlating_fir_filter_ccf(2, taps, 24e3, RATE),
        analog.quadrature_demod_cf(2),
        filter.fir_filter_fff(1, [1 / 4] * 4),
        digital.symbol_sync_ff(digital.TED_GARDNER, RATE / 2 / BAUD, 0.045, 1, 1, 0.02),
        bits,
    )
    return [bits]


if __name__ == "__main__":
    run(wire, RATE)
