"""The reference workloads inside GNU Radio, on stock blocks and on ours, in one run.

docs/performance.md describes the workloads and the method.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import clradio
import numpy as np
from gnuradio import analog, blocks, digital, fft, filter, gr

RING = 1 << 20
Library = Callable[[str], Callable[..., Any]]


def low_pass(length: int, cutoff: float) -> list[float]:
    taps = np.sinc(2 * cutoff * (np.arange(length) - (length - 1) / 2)) * np.hamming(length)
    return list(taps / taps.sum())


WORKLOADS: dict[str, Callable[[Library], list[Any]]] = {
    "multiply": lambda make: [make("multiply_const_cc")(0.6 + 0.8j)],
    "math": lambda make: [
        make("multiply_const_cc")(0.6 + 0.8j),
        make("add_const_cc")(0.1),
        make("conjugate_cc")(),
        make("complex_to_mag_squared")(),
        make("nlog10_ff")(10),
    ],
    "spectrum": lambda make: [
        make("stream_to_vector")(8, 4096),
        make("fft_vcc")(4096, True, fft.window.blackmanharris(4096), True),
        make("complex_to_mag_squared")(4096),
        make("integrate_ff")(64, 4096),
        make("nlog10_ff")(10, 4096),
    ],
    "fm": lambda make: [
        make("freq_xlating_fir_filter_ccf")(8, low_pass(257, 0.05), 0.1, 1),
        make("quadrature_demod_cf")(1),
        make("fir_filter_fff")(5, low_pass(127, 0.08)),
    ],
    "fir256": lambda make: [make("fft_filter_ccf")(1, low_pass(256, 0.1))],
    "fir4097": lambda make: [make("fft_filter_ccf")(1, low_pass(4097, 0.1))],
    "resampler": lambda make: [make("rational_resampler_ccf")(147, 160, low_pass(4704, 0.003))],
    "channelizer": lambda make: [make("pfb.channelizer_ccf")(64, low_pass(1024, 0.5 / 64))],
}


def stock(name: str) -> Any:
    modules = (blocks, fft, filter, analog, digital)
    return next(attrgetter(name)(m) for m in modules if hasattr(m, name.partition(".")[0]))


def ours_on(device: clradio.Device) -> Library:
    return lambda name: partial(attrgetter(name)(clradio.gr), device=device)


class Noise(gr.sync_block):
    """Fills its ring with noise, and from then on only advances it, so that it costs nothing."""

    FILL = 8 * RING

    def __init__(self) -> None:
        super().__init__("noise", None, [np.complex64])
        self.set_min_output_buffer(RING)
        self.values = np.random.default_rng(0).standard_normal(2 * RING, np.float32)
        self.written = 0

    def work(self, _: Any, outputs: list[Any]) -> int:
        floats = outputs[0][:RING].view(np.float32)
        floats[:] = self.values[: len(floats)]
        return len(floats) // 2

    def handle_general_work(self, space: int, *rings: Any) -> int:
        if self.written < self.FILL:
            space = super().handle_general_work(space, *rings)
        self.written += space
        return space


def measure(stages: list[Any], seconds: float) -> float:
    """The median rate of five intervals, in input samples per second, once the rings are full."""
    top, source = gr.top_block(), Noise()
    ports = stages[-1].output_signature()
    sink = blocks.null_sink(ports.sizeof_stream_item(0))
    top.connect(source, *stages)
    for port in range(ports.max_streams()):
        top.connect((stages[-1], port), (sink, port))
    top.start()
    deadline = time.monotonic() + 60
    while source.written < 3 * Noise.FILL and time.monotonic() < deadline:
        time.sleep(0.01)
    rates = []
    for _ in range(5):
        count, start = source.written, time.perf_counter()
        time.sleep(seconds / 5)
        rates.append((source.written - count) / (time.perf_counter() - start))
    top.stop()
    top.wait()
    return statistics.median(rates)


def with_large_rings(stages: list[Any]) -> list[Any]:
    for stage in stages:
        # The stock channelizer is a hierarchy of two blocks, with a ring for each channel.
        for block in (stage.s2ss, stage.pfb) if hasattr(stage, "s2ss") else (stage,):
            ports = stage.output_signature()
            block.set_min_output_buffer(
                8 * RING // ports.sizeof_stream_item(0) // ports.max_streams()
            )
    return stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=2, help="for each measurement")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    gr.logging().set_default_level(gr.log_levels.warn)
    device = clradio.Device(options.device)
    print(f"GNU Radio {gr.version()}, clradio on {device.name}, in MS/s")
    print(f"{'':12}{'default rings':>27}{'large rings':>18}{'the better':>12}")
    print(
        f"{'workload':12}{'stock':>9}{'clradio':>9}{'ratio':>9}{'stock':>9}{'clradio':>9}{'ratio':>12}"
    )
    for name in options.workloads or WORKLOADS:
        rates = [
            measure(tune(WORKLOADS[name](library)), options.seconds) / 1e6
            for tune in (list, with_large_rings)
            for library in (stock, ours_on(device))
        ]
        untuned, best = rates[1] / rates[0], max(rates[1::2]) / max(rates[::2])
        theirs, ours, theirs_large, ours_large = (f"{rate:9.0f}" for rate in rates)
        print(
            f"{name:12}{theirs}{ours}{untuned:9.1f}{theirs_large}{ours_large}{best:12.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
