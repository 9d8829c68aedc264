"""The reference workloads resident on an NVIDIA GPU, with CuPy and cuFFT beside clradio.

docs/performance.md describes the workloads and the method.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy as cp
from cupyx.scipy import signal
from cupyx.signal import channelize_poly

SAMPLES = 1 << 26
FFT_SIZES = [*(1 << bits for bits in range(6, 23)), 1000, 1009, 4092, 204_800]


def low_pass(length: int, cutoff: float) -> Any:
    return signal.firwin(length, 2 * cutoff).astype(cp.float32)


def workloads(x: Any) -> dict[str, Callable[[], object]]:
    window, k = (
        signal.get_window("blackmanharris", 4096).astype(cp.float32),
        cp.complex64(0.6 + 0.8j),
    )
    mixer = cp.exp(-0.2j * cp.pi * cp.arange(len(x))).astype(cp.complex64)
    cutoffs = {257: 0.05, 127: 0.08, 256: 0.1, 4097: 0.1, 4704: 0.003, 1024: 0.5 / 64}
    taps = {length: low_pass(length, cutoff) for length, cutoff in cutoffs.items()}

    def spectrum() -> object:
        power = cp.abs(cp.fft.fft(x.reshape(-1, 4096) * window)) ** 2
        return 10 * cp.log10(cp.fft.fftshift(power.reshape(-1, 64, 4096).sum(axis=1), axes=1))

    def fm() -> object:
        channel = signal.upfirdn(taps[257], x * mixer, 1, 8)
        return signal.upfirdn(taps[127], cp.angle(channel[1:] * channel[:-1].conj()), 1, 5)

    def transform(size: int) -> Callable[[], object]:
        plan = cp.cuda.cufft.Plan1d(size, cp.cuda.cufft.CUFFT_C2C, len(x) // size)
        return lambda: plan.fft(x, bins, cp.cuda.cufft.CUFFT_FORWARD)

    bins = cp.empty_like(x)
    return {
        "math": lambda: 10 * cp.log10(cp.abs((x * k + cp.float32(0.1)).conj()) ** 2),
        "spectrum": spectrum,
        "fm": fm,
        "fir256": lambda: signal.oaconvolve(x, taps[256]),
        "fir4097": lambda: signal.oaconvolve(x, taps[4097]),
        "resampler": lambda: signal.upfirdn(taps[4704], x, 147, 160),
        "channelizer": lambda: channelize_poly(x, taps[1024], 64),
        **{f"fft{size}": transform(size) for size in FFT_SIZES},
    }


def measure(work: Callable[[], object]) -> float:
    """The median rate of five trials, after two that warm up."""
    rates = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(10):
            work()
        cp.cuda.Device().synchronize()
        rates.append(10 * SAMPLES / (time.perf_counter() - start))
    return statistics.median(rates[2:])


def main() -> None:
    x = cp.random.standard_normal(2 * SAMPLES, cp.float32).view(cp.complex64)
    peers = {name: measure(work) for name, work in workloads(x).items()}
    command = [sys.executable, "-m", "clradio", "bench", "--device", "nvidia", "--json", *peers]
    ours = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(f"{ours['device']}, CuPy {cp.__version__}, in GS/s")
    print(f"{'workload':14}{'CuPy':>8}{'clradio':>9}{'ratio':>7}")
    for row in ours["workloads"]:
        peer, rate = peers[row["workload"]], row["on_device"]["median"]
        print(f"{row['workload']:14}{peer / 1e9:8.1f}{rate / 1e9:9.1f}{rate / peer:7.2f}")


if __name__ == "__main__":
    main()
