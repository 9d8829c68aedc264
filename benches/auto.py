"""`auto` beside the better of the GPU and the native engine, in GNU Radio and from NumPy.

A case is a workload or a case of receivers, as in the other benchmarks, or a chain of
host_workloads.py with the power of two of its calls, as in fm^16. With a live rate, as in fm@2.4,
the figure is the cores in use, and otherwise MS/s.
"""

from __future__ import annotations

import argparse
import os
import re
import time
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import clradio
import clradio.gr
import numpy as np
from gnuradio import blocks, gr
from gnuradio_receivers import connect
from gnuradio_shapes import SHAPES
from gnuradio_workloads import WORKLOADS, Noise
from host_workloads import CHAINS, NOISE, rate

CASES = [*WORKLOADS, "scanner8", "scanner32", "scanner128", "levelled8", "levelled128"]
CASES += [f"{shape}32" for shape in SHAPES]
CASES += ["fm@2.4", "scanner32@2.4"]
CASES += [f"{name}^{power}" for name in CHAINS for power in (14, 18, 22)]


def make(name: str) -> Any:
    return attrgetter(name)(clradio.gr)


def in_gnuradio(case: str, seconds: float) -> tuple[float, str]:
    """The figure, and the report's reason."""
    live, top = case.partition("@")[2], gr.top_block()
    done: Callable[[], int]
    if case in WORKLOADS:
        head, chain = Noise(), WORKLOADS[case](make)
        ports, done = chain[-1].output_signature(), partial(head.nitems_written, 0)
        sink = blocks.null_sink(ports.sizeof_stream_item(0))
        top.connect(head, *chain)
        for port in range(ports.max_streams()):
            top.connect((chain[-1], port), (sink, port))
    else:
        done = connect(make, top, case)

    def after_a_step() -> tuple[int, float]:
        """Input is taken in batches, so an interval starts and ends with one."""
        count = done()
        while done() == count:
            time.sleep(0.001)
        return done(), time.perf_counter()

    top.start()
    while done() < (float(live) * 1e6 if live else Noise.FILL + (2 << 20)):
        time.sleep(0.01)
    time.sleep(seconds / 2)
    (first, start), used = after_a_step(), time.process_time()
    time.sleep(seconds)
    (last, end), used = after_a_step(), time.process_time() - used
    top.stop()
    top.wait()
    reasons = re.findall(r"Chosen by auto: (.*)", clradio.gr.report(top))
    return (used if live else (last - first) / 1e6) / (end - start), "; ".join(sorted(set(reasons)))


def from_numpy(case: str, seconds: float) -> tuple[float, str]:
    name, power = case.split("^")
    chain, x = clradio.Chain(CHAINS[name]()), NOISE[: 1 << int(power)]
    out = np.empty_like(chain(x), shape=len(x) + 4096)
    return rate(partial(chain, x, out=out), len(x), seconds / 30), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=CASES)
    parser.add_argument("--seconds", type=float, default=2, help="for each measurement")
    options = parser.parse_args()
    gr.logging().set_default_level(gr.log_levels.err)
    gpu = clradio.Device("gpu")
    print(f"{gpu.name}\n{'':15}{'native':>9}{'gpu':>9}{'auto':>9}  of the better")
    for case in options.cases:
        figures = []
        for name in ("native", "gpu", "auto"):
            os.environ["CLRADIO_DEVICE"] = name
            measure = from_numpy if "^" in case else in_gnuradio
            figure, reason = measure(case, seconds=options.seconds)
            figures.append(figure)
        share = min(figures[:2]) / figure if "@" in case else figure / max(figures[:2])
        print(f"{case:15}{''.join(f'{x:9.4g}' for x in figures)}{share:6.2f}  {reason}", flush=True)


if __name__ == "__main__":
    main()
