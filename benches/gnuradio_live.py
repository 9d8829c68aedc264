"""How a five-block chain in GNU Radio behaves at 48 kS/s. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import threading
import time
from pathlib import Path
from typing import Any

import clradio
import numpy as np
from gnuradio import analog, blocks, gr
from gnuradio_workloads import Library, ours_on, stock

RATE, PERIOD = 48_000, 480


def five_blocks(make: Library) -> list[Any]:
    taps = [1 / 31] * 31
    return [
        make("multiply_const_ff")(1),
        make("fir_filter_fff")(1, taps),
        make("abs_ff")(),
        make("fir_filter_fff")(2, taps),
        make("interp_fir_filter_fff")(2, [1, 1]),
    ]


class Microphone(gr.sync_block):
    """Gives a period of ones every 10 ms while it is on, and notes when."""

    def __init__(self) -> None:
        super().__init__("microphone", None, [np.float32])
        self.on = threading.Event()
        self.times: list[float] = []

    def work(self, _: Any, outputs: list[Any]) -> int:
        self.on.wait()
        time.sleep(PERIOD / RATE)
        outputs[0][:PERIOD] = 1
        self.times.append(time.perf_counter())
        return PERIOD


class Speaker(gr.sync_block):
    """Notes when each period is complete. If paced, it takes as long as a sound card would."""

    def __init__(self, paced: bool) -> None:
        super().__init__("speaker", [np.float32], None)
        self.paced, self.level = paced, 0.0
        self.times: list[float] = []

    def work(self, inputs: list[Any], _: Any) -> int:
        count = len(inputs[0])
        if self.paced:
            time.sleep(count / RATE)
        self.level = inputs[0][-1]
        self.times += [time.perf_counter()] * (
            (self.nitems_read(0) + count) // PERIOD - len(self.times)
        )
        return count


def slow_source(make: Library) -> None:
    top, microphone, speaker = gr.top_block(), Microphone(), Speaker(paced=False)
    top.connect(microphone, *five_blocks(make), speaker)
    microphone.on.set()
    top.start()
    time.sleep(4)
    microphone.on.clear()
    time.sleep(0.3)
    used = time.process_time()
    time.sleep(2)
    idle = (time.process_time() - used) / 2
    # The first second builds the kernels.
    delays = 1e3 * (np.array(speaker.times) - microphone.times)[100:]
    print(f"delay of a sample: median {np.median(delays):.1f} ms, worst {delays.max():.1f} ms")
    print(f"idle: {100 * idle:.2f}% of a core")
    microphone.on.set()
    top.stop()
    top.wait()


def fast_source(make: Library) -> None:
    until_heard("the first of five blocks", five_blocks(make))
    until_heard("a lone block", five_blocks(make)[:1])


def until_heard(name: str, stages: list[Any]) -> None:
    top, speaker = gr.top_block(), Speaker(paced=True)
    top.connect(analog.sig_source_f(RATE, analog.GR_CONST_WAVE, 0, 1), *stages, speaker)
    top.start()
    time.sleep(2)
    waits = []
    for gain in range(2, 10):
        start = time.perf_counter()
        stages[0].set_k(gain)
        while speaker.level < gain - 0.1:
            time.sleep(0.001)
        waits.append(1e3 * (time.perf_counter() - start))
    top.stop()
    top.wait()
    median, worst = np.median(waits), max(waits)
    print(f"until a setter of {name} is heard: median {median:.0f} ms, worst {worst:.0f} ms")


def resident_mb() -> float:
    """Unlike the resident size, this counts a ring once, although it is mapped twice."""
    fields = Path("/proc/self/smaps").read_text().split()
    return sum(int(size) for name, size in zip(fields, fields[1:]) if name == "Pss:") * 1024 / 1e6


def full_speed(make: Library) -> None:
    top, before = gr.top_block(), resident_mb()
    top.connect(blocks.null_source(4), *five_blocks(make), blocks.null_sink(4))
    top.start()
    time.sleep(2)
    print(f"memory at full speed: {resident_mb() - before:.0f} MB more than before")
    start = time.perf_counter()
    top.stop()
    top.wait()
    print(f"stopping at full speed: {1e3 * (time.perf_counter() - start):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = clradio.Device(parser.parse_args().device)
    for name, make in {"stock": stock, f"clradio on {device.name}": ours_on(device)}.items():
        print(f"GNU Radio {gr.version()}, {name}")
        for measure in (full_speed, slow_source, fast_source):
            measure(make)


if __name__ == "__main__":
    main()
