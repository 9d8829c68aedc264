"""Many receivers, and live rates, inside GNU Radio: stock blocks beside ours, in one run.

A case is `fm` or `scannerN`, alone or with a live rate in MS/s, as in scanner32@2.4.
`levelledN` is a scanner with a squelch and an AGC in each receiver.
`bankN` is a tuner bank with its receivers' whole chain, which stock GNU Radio has nothing like.
gnuradio_shapes.py has the receivers of whole applications, as in trunk32.
docs/performance.md describes them and the method.
"""

from __future__ import annotations

import argparse
import re
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import clradio
import numpy as np
from gnuradio import blocks, gr
from gnuradio_live import resident_mb
from gnuradio_shapes import RATE, SHAPES
from gnuradio_workloads import WORKLOADS, Library, Noise, low_pass, ours_on, stock

CASES = ["scanner8", "scanner32", "scanner128", "scanner256", "levelled128"]
CASES += [
    "monitor32",
    "trunk32",
    "trunk128",
    "idle32",
    "mixed64",
    "digital32",
    "digital256",
    "cut32",
]
CASES += ["scanner32@2.4", "fm@2.4", "fm@20"]
# About what a radio's driver hands over at once.
PERIOD = 8192


class Result(NamedTuple):
    # Of the slowest receiver, in MS/s.
    rate: float
    cores: float
    # How far it was behind a live source one second after its start, in ms.
    lag: float
    megabytes: float


def number_in(shape: str) -> int:
    return int(re.sub(r"\D", "", shape) or 1)


def receivers(make: Library, shape: str) -> tuple[list[list[Any]], int]:
    """The blocks of each, and the inputs for each of its outputs."""
    if shape == "fm":
        return [WORKLOADS["fm"](make)], 40
    count = number_in(shape)
    if shape.startswith("bank"):
        offsets = [24e3 * (n - count // 2) for n in range(count)]
        chain = [
            make("tuner_bank_cc")([], offsets, 100e6, 4000),
            make("quadrature_demod_cf")(1.0, vlen=count),
            make("fm_deemph")(25e3, vlen=count),
            make("fir_filter_fff")(2, low_pass(63, 0.2), vlen=count),
        ]
        return [chain], 8000
    levelling = [("pwr_squelch_cc", -60, 0.01), ("agc2_cc", 0.1, 0.01)] * ("levelled" in shape)
    return [
        [
            make("freq_xlating_fir_filter_ccf")(40, low_pass(401, 0.01), offset * 25e3, 10e6),
            make("fir_filter_ccf")(5, low_pass(101, 0.08)),
            *(make(name)(*arguments) for name, *arguments in levelling),
            make("quadrature_demod_cf")(1.0),
            make("fir_filter_fff")(2, low_pass(63, 0.2)),
            make("multiply_const_ff")(0.5),
        ]
        for offset in range(-count // 2, count // 2)
    ], 400


def connect(make: Library, top: Any, case: str) -> Callable[[], int]:
    """Builds a case. Returns a function that tells how many input samples have been processed."""
    (shape, _, live), head = case.partition("@"), Noise()
    # A flowgraph does not keep the Python half of a block alive.
    top.source = head
    if live:
        source, head = head, blocks.throttle(8, float(live) * 1e6)
        head.set_max_noutput_items(PERIOD)
        top.connect(source, head)
    if application := SHAPES.get(shape.rstrip("0123456789")):
        offsets = np.random.default_rng(0).uniform(-0.45 * RATE, 0.45 * RATE, number_in(shape))
        application(make, top, head, offsets.tolist())
        return lambda: int(head.nitems_written(0))
    chains, decimation = receivers(make, shape)
    sinks = [
        blocks.null_sink(chain[-1].output_signature().sizeof_stream_item(0)) for chain in chains
    ]
    for chain, sink in zip(chains, sinks):
        top.connect(head, *chain, sink)
    return lambda: int(min(sink.nitems_read(0) for sink in sinks) * decimation)


def measure(make: Library, case: str, seconds: float, explain: bool) -> Result:
    live, before, top = case.partition("@")[2], resident_mb(), gr.top_block()
    done = connect(make, top, case)

    def after_a_step() -> tuple[int, float]:
        """Output comes in batches, so an interval starts and ends with one."""
        count, deadline = done(), time.perf_counter() + 2
        while not live and done() == count and time.perf_counter() < deadline:
            time.sleep(0.002)
        return done(), time.perf_counter()

    top.start()
    started = time.perf_counter()
    time.sleep(1)
    lag = time.perf_counter() - started - done() / (float(live) * 1e6) if live else 0
    while done() < 3 << 20 and time.perf_counter() < started + 60:
        time.sleep(0.02)
    time.sleep(1)
    marks, used = [after_a_step()], time.process_time()
    for _ in range(3):
        time.sleep(seconds / 3)
        marks.append(after_a_step())
    cores = (time.process_time() - used) / (marks[-1][1] - marks[0][1])
    rates = [(b - a) / (end - start) for (a, start), (b, end) in zip(marks, marks[1:])]
    megabytes = resident_mb() - before
    top.stop()
    top.wait()
    if explain:
        print(clradio.gr.report(top), end="")
    return Result(statistics.median(rates) / 1e6, cores, 1e3 * lag, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=CASES)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=4, help="for each measurement")
    parser.add_argument("--report", action="store_true", help="describe the regions too")
    options = parser.parse_args()
    known = rf"(fm|(scanner|levelled|bank|{'|'.join(SHAPES)})\d+)(@[\d.]+)?"
    if wrong := [case for case in options.cases if not re.fullmatch(known, case)]:
        parser.error(f"no such case: {', '.join(wrong)}")
    gr.logging().set_default_level(gr.log_levels.warn)
    device = clradio.Device(options.device)
    print(f"GNU Radio {gr.version()}, clradio on {device.name}")
    for case in options.cases:
        ours = measure(ours_on(device), case, options.seconds, options.report)
        if case.startswith("bank"):
            print(
                f"{case:14} clradio {ours.rate:6.1f} MS/s; {ours.cores:.2f} cores, "
                f"{ours.megabytes:.0f} MB more; after 1 s, {ours.lag:.0f} ms behind",
                flush=True,
            )
            continue
        theirs = measure(stock, case, options.seconds, False)
        if "@" in case:
            figures = (
                f"cores {theirs.cores:5.2f} and {ours.cores:5.2f}, "
                f"ratio {ours.cores / theirs.cores:.2f}; "
                f"after 1 s, {theirs.lag:.0f} and {ours.lag:.0f} ms behind"
            )
        else:
            each = 1e3 / ours.rate / number_in(case)
            figures = (
                f"ratio {ours.rate / theirs.rate:.1f}; {each:.3f} ns for each sample and receiver, "
                f"{ours.cores:.1f} cores, {ours.megabytes:.0f} MB more"
            )
        print(
            f"{case:14} stock {theirs.rate:6.1f} MS/s, clradio {ours.rate:6.1f}; {figures}",
            flush=True,
        )


if __name__ == "__main__":
    main()
