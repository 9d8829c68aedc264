"""The users' blocks of rewrites.py beside ours, beside embedded Python blocks, and in 32 receivers.

docs/performance.md describes the method.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import clradio
import gnuradio_receivers
import numpy as np
import rewrites
from gnuradio import blocks, gr
from gnuradio_shapes import SHAPES, cut
from gnuradio_workloads import Noise, ours_on

OURS: dict[str, list[Any]] = {
    "math_chain": [
        clradio.MultiplyConst(0.6 + 0.8j),
        clradio.AddConst(0.1),
        clradio.Conjugate(),
        clradio.MagnitudeSquared(),
        clradio.Log10(10),
    ],
    "agc2": [clradio.Agc(like_gnuradio=True, restart_gain=1e-4)],
    "costas": [clradio.CostasLoop(0.02, 4)],
}


def qpsk(items: int, channels: int) -> Any:
    """Symbols in noise, with a carrier that is off by 0.003 radians in each."""
    rng, count = np.random.default_rng(0), min(items, 1 << 16)
    phases = np.pi / 2 * rng.integers(4, size=(count, channels)) + 0.003 * np.arange(count)[:, None]
    x = np.exp(1j * phases) + 0.05 * rng.standard_normal((count, 2 * channels)).view(complex)
    return np.tile(x.astype(np.complex64), (items // count, 1))


def caller(stages: list[Any], x: Any, device: clradio.Device) -> Callable[[], Any]:
    """On a GPU the samples stay on the card."""
    chain = clradio.Chain(stages, device)
    if device.name.startswith("native"):
        return partial(chain, x, out=chain(x))
    resident = clradio.to_device(x, device)
    return lambda: chain(resident).wait()


def rates(
    chains: list[list[Any]], x: Any, device: clradio.Device, clock: Callable[[], float]
) -> list[float]:
    calls = [caller(stages, x, device) for stages in chains]
    times: list[list[float]] = [[] for _ in chains]
    for _ in range(11):
        for call, own in zip(calls, times):
            start = clock()
            call()
            own.append(clock() - start)
    return [x.size / statistics.median(each[2:]) / 1e6 for each in times]


def beside_ours(device: clradio.Device) -> None:
    cases = [("math_chain", 1 << 25, 1)]
    # A call lasts several milliseconds, since a wait for a GPU ends up to 0.25 ms late.
    sizes = [(1 << 22, 1), (1 << 17, 32), (1 << 15, 1024)]
    cases += [(name, *size) for name in ("agc2", "costas") for size in sizes]
    for name, items, channels in cases:
        both = [OURS[name], [getattr(rewrites, name)()]]
        ours, theirs = rates(both, qpsk(items, channels), device, time.perf_counter)
        print(
            f"{name:11}{channels:5} channels: ours {ours:8.0f}, the user's {theirs:8.0f}, "
            f"ratio {theirs / ours:.2f}",
            flush=True,
        )


def tiles_beside_cranelift() -> None:
    """A state that nothing uses sends the same function through the compiler of steps."""

    def limit(x: Any, level: float = 1.0) -> Any:
        return x / np.maximum(abs(x) / level, 1)

    compiled = clradio.block(state={"unused": 0})(lambda x, _, level=1.0: limit(x, level))
    x, native = qpsk(1 << 15, 32), clradio.Device("native")
    tiles, code = rates([[clradio.block(limit)()], [compiled()]], x, native, time.process_time)
    print(f"a limiter, by CPU time: tiles {tiles:.0f}, Cranelift {code:.0f}")


class Embedded(gr.sync_block):
    """Runs the same function in NumPy: on each array, or with a state on each sample."""

    def __init__(self, block: Any) -> None:
        self._function, state = block._definition.function, block._definition.state
        self._state = SimpleNamespace(**state) if state else None
        super().__init__("embedded", [np.complex64], [np.complex64 if state else np.float32])

    def work(self, inputs: list[Any], outputs: list[Any]) -> int:
        if self._state:
            outputs[0][:] = [self._function(x, self._state) for x in inputs[0]]
        else:
            outputs[0][:] = self._function(inputs[0])
        return len(outputs[0])


class ScalarAgc(gr.sync_block):
    """The AGC as a careful user writes it for speed, on Python's own numbers."""

    def __init__(self) -> None:
        super().__init__("embedded", [np.complex64], [np.complex64])
        self._gain = 1.0

    def work(self, inputs: list[Any], outputs: list[Any]) -> int:
        gain, gains = self._gain, []
        for magnitude in abs(inputs[0]).tolist():
            gains.append(gain)
            excess = magnitude * gain - 1
            gain -= excess * (0.1 if excess > gain else 0.01)
            gain = 1e-4 if gain < 0 else gain if gain < 65536 else 65536
        self._gain, outputs[0][:] = gain, inputs[0] * gains
        return len(outputs[0])


def rate_in_gnuradio(block: Any, seconds: float) -> float:
    top, source = gr.top_block(), Noise()
    sink = blocks.null_sink(block.output_signature().sizeof_stream_item(0))
    top.connect(source, block, sink)
    top.start()
    time.sleep(seconds / 2)
    count, start = sink.nitems_read(0), time.perf_counter()
    time.sleep(seconds)
    rate = (sink.nitems_read(0) - count) / (time.perf_counter() - start)
    top.stop()
    top.wait()
    return float(rate / 1e6)


def beside_embedded(device: clradio.Device, seconds: float) -> None:
    cases = [(name, Embedded(getattr(rewrites, name)), "in NumPy") for name in OURS]
    for name, embedded, how in [*cases, ("agc2", ScalarAgc(), "on floats")]:
        traced = clradio.gr.block(getattr(rewrites, name))(device=device)
        theirs, ours = (rate_in_gnuradio(block, seconds) for block in (embedded, traced))
        print(
            f"{name:11}embedded {how} {theirs:8.2f}, traced {ours:6.0f}, ratio {ours / theirs:.1f}",
            flush=True,
        )


def in_receivers(device: clradio.Device, seconds: float) -> None:
    limiter = clradio.gr.block(lambda x, level=1.0: x / np.maximum(abs(x) / level, 1))
    SHAPES["plain"] = partial(cut, middle=list)
    SHAPES["limited"] = partial(cut, middle=lambda: [limiter(device=device)])
    measure = partial(gnuradio_receivers.measure, ours_on(device), seconds=seconds)
    turns = [
        (measure("plain32", explain=False).rate, measure("limited32", explain=not turn).rate)
        for turn in range(5)
    ]
    plain, limited = map(statistics.median, zip(*turns))
    print(
        f"cut32 plain {plain:.0f}, with a user's block {limited:.0f}, ratio {limited / plain:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="native")
    parser.add_argument(
        "--seconds", type=float, default=2, help="for each measurement in GNU Radio"
    )
    options = parser.parse_args()
    gr.logging().set_default_level(gr.log_levels.warn)
    device = clradio.Device(options.device)
    print(f"GNU Radio {gr.version()}, clradio on {device.name}, in MS/s")
    beside_ours(device)
    tiles_beside_cranelift()
    beside_embedded(device, options.seconds)
    in_receivers(device, options.seconds)


if __name__ == "__main__":
    main()
