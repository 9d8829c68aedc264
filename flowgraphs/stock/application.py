"""What these programs share. They have stock blocks alone, to try `clradio accelerate` on."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import Any

from gnuradio import blocks, gr

# About what a radio's driver hands over at once.
PERIOD = 8192


def run(
    wire: Callable[[Any, Any], list[Any]], rate: float, size: int = gr.sizeof_gr_complex
) -> None:
    """`wire` gets the flowgraph and its source, and returns the ends that go to files."""
    parser = argparse.ArgumentParser()
    parser.add_argument("input", help=f"a file of samples at {rate:.0f} a second")
    parser.add_argument("output", help="a file; with several outputs, {} becomes each one's number")
    parser.add_argument(
        "--live",
        type=float,
        metavar="SECONDS",
        help="repeat the input at its rate, and tell the load",
    )
    options = parser.parse_args()
    top, source = gr.top_block(), blocks.file_source(size, options.input, bool(options.live))
    if options.live:
        throttle = blocks.throttle(size, rate)
        throttle.set_max_noutput_items(PERIOD)
        top.connect(source, throttle)
        source = throttle
    for number, end in enumerate(wire(top, source)):
        item = end.output_signature().sizeof_stream_item(0)
        top.connect(end, blocks.file_sink(item, options.output.replace("{}", str(number))))
    top.start()
    if options.live:
        time.sleep(2)
        start = time.perf_counter(), time.process_time(), source.nitems_written(0)
        time.sleep(options.live)
        now = time.perf_counter(), time.process_time(), source.nitems_written(0)
        seconds, used, items = (after - before for before, after in zip(start, now))
        print(f"{used / seconds:.3f} cores at {items / seconds / 1e6:.3f} MS/s")
        top.stop()
    top.wait()
