"""The tuner bank beside the same method in array code, and what retuning costs.

On the native engine the peer is SciPy, and rates are for each second of CPU time. On any other
device it is CuPy, and the samples stay on the device. docs/performance.md describes the workload.
"""

from __future__ import annotations

import argparse
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import clradio
import numpy as np
import scipy.fft

RATE, DECIMATION, LENGTH = 10e6, 400, 16_001
TAPS = 2e-3 * np.sinc(2e-3 * (np.arange(LENGTH) - LENGTH // 2)) * np.kaiser(LENGTH, 11)
# The peer's frame, in outputs and in inputs.
BINS, FRAME, HOP = 512, 512 * DECIMATION, 512 * DECIMATION - LENGTH + 1
RETUNINGS = 100

Timer = Callable[[], float]


def tuning(count: int) -> Any:
    return np.random.default_rng(0).uniform(-0.45 * RATE, 0.45 * RATE, count)


def noise(count: int) -> Any:
    return np.random.default_rng(1).standard_normal(2 * count, np.float32).view(np.complex64)


def rate_of(step: Callable[[], Any], samples: int, clock: Timer) -> float:
    """In MS/s, over one interval."""
    start, wall, calls = clock(), time.perf_counter(), 0
    while time.perf_counter() < wall + 0.3:
        step()
        calls += 1
    return calls * samples / (clock() - start) / 1e6


def in_turns(first: Timer, second: Timer) -> tuple[float, float]:
    """The medians of nine intervals each, after one to warm up. A shared machine's speed drifts."""
    rates = np.median([(first(), second()) for _ in range(10)][1:], axis=0)
    return rates[0], rates[1]


def peer(count: int, resident: bool) -> Timer:
    """It leaves out each frame's constant phase, and doesn't put the receivers side by side."""
    xp: Any = import_module("cupy") if resident else np
    fft: Any = import_module("cupyx.scipy.fft") if resident else scipy.fft
    places, frames = tuning(count) / RATE * FRAME, 64 if resident else 1
    nearest, around = np.rint(places), np.rint(np.fft.fftfreq(BINS, 1 / BINS)).astype(int)
    angles = 2 * np.pi * (places - nearest)[:, None] / FRAME
    shifted = (TAPS * np.exp(1j * angle * np.arange(LENGTH)) for angle in angles)
    responses = np.array([scipy.fft.fft(taps.astype("c8"), FRAME)[around] for taps in shifted])
    responses = xp.asarray(responses / DECIMATION, "c8")
    mixers = xp.asarray(np.exp(-1j * angles * np.arange(LENGTH - 1, FRAME, DECIMATION)), "c8")
    bins = xp.asarray((nearest.astype(int)[:, None] + around) % FRAME)
    x = xp.asarray(noise(FRAME + (frames - 1) * HOP))
    x = xp.lib.stride_tricks.as_strided(x, (frames, FRAME), (8 * HOP, 8))

    def step() -> Any:
        chosen = xp.take(fft.fft(x), bins, axis=1)
        chosen *= responses
        return fft.ifft(chosen, overwrite_x=True)[..., -mixers.shape[1] :] * mixers

    def finished() -> float:
        xp.cuda.Device().synchronize()
        return time.perf_counter()

    return lambda: rate_of(step, frames * HOP, finished if resident else time.process_time)


def ours(device: clradio.Device, count: int, retuning: bool, clock: Timer) -> Timer:
    frequencies, resident = tuning(count), device.name != "native"
    bank = clradio.TunerBank(TAPS, frequencies=frequencies, sample_rate=RATE, decimation=DECIMATION)
    chain, x = clradio.Chain([bank], device), noise(64 * HOP if resident else 1 << 21)
    room = None if resident else np.empty((len(x) // DECIMATION + 1, count), np.complex64)
    samples, done = clradio.to_device(x, device) if resident else x, threading.Event()

    def retune() -> None:
        start, rng = time.perf_counter(), np.random.default_rng(2)
        for number in range(1 << 30):
            if done.wait(max(0, start + number / RETUNINGS - time.perf_counter())):
                return
            frequencies[rng.integers(count)] = rng.uniform(-0.45 * RATE, 0.45 * RATE)
            bank.frequencies = frequencies

    def finished() -> float:
        chain(clradio.to_device(x[:DECIMATION], device)).wait()
        return clock()

    def interval() -> float:
        done.clear()
        thread = threading.Thread(target=retune if retuning else None)
        thread.start()
        try:
            return rate_of(
                lambda: chain(samples, out=room), len(x), finished if resident else clock
            )
        finally:
            done.set()
            thread.join()

    return interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, metavar="N", default=[128, 1024, 4096])
    parser.add_argument("--device", default="native")
    options = parser.parse_args()
    device = clradio.Device(options.device)
    resident = device.name != "native"
    print(f"{device.name}, in receivers x MS/s")
    for count in options.counts:
        clock = time.perf_counter if resident else time.process_time
        rates = in_turns(ours(device, count, False, clock), peer(count, resident))
        rate, theirs = (count * rate for rate in rates)
        name = "CuPy" if resident else "SciPy"
        print(f"{count:5}: {name} {theirs:,.0f}, clradio {rate:,.0f}, ratio {rate / theirs:.2f}")
    steady, retuned = in_turns(*(ours(device, 1024, on, time.perf_counter) for on in (False, True)))
    cost = 1 - retuned / steady
    print(f"retuning {RETUNINGS} of 1024 each second costs {cost:.1%} of the rate")


if __name__ == "__main__":
    main()
