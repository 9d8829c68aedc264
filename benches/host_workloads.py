"""What NumPy and the command get from a device. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import clradio
import numpy as np

FLOWGRAPHS = Path(__file__).resolve().parents[1] / "flowgraphs"
NOISE = np.random.default_rng(0).standard_normal(1 << 27, np.float32).view(np.complex64)


def low_pass(length: int, cutoff: float) -> Any:
    return np.sinc(2 * cutoff * (np.arange(length) - (length - 1) / 2)) * np.hamming(length)


CHAINS: dict[str, Callable[[], list[Any]]] = {
    "multiply": lambda: [clradio.MultiplyConst(0.6 + 0.8j)],
    "spectrum": lambda: [clradio.PowerSpectrum(4096, averages=64)],
    "fm": lambda: [
        clradio.TranslatingFirFilter(
            low_pass(257, 0.05), decimation=8, center_freq=0.1, sample_rate=1
        ),
        clradio.QuadratureDemod(),
        clradio.FirFilter(low_pass(127, 0.08), decimation=5),
    ],
    "fir4097": lambda: [clradio.FirFilter(low_pass(4097, 0.1))],
}


def rate(work: Callable[[], object], samples: int, seconds: float = 0.1) -> float:
    """The median of five trials, after two that warm up, in MS/s."""
    rates = []
    for _ in range(7):
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            work()
            count += samples
        rates.append(count / elapsed / 1e6)
    return statistics.median(rates[2:])


def batches(device: clradio.Device) -> None:
    sizes = [1 << power for power in range(12, 27, 2)]
    print(f"{'samples in a call':20}" + "".join(f"{f'2^{n.bit_length() - 1}':>7}" for n in sizes))
    for name, blocks in CHAINS.items():
        for label, engine in (("device", device), ("native", clradio.Device("native"))):
            chain = clradio.Chain(blocks(), device=engine)
            rates = (rate(partial(chain, NOISE[:size]), size, 0.01) for size in sizes)
            print(f"{name:12}{label:8}" + "".join(f"{x:7.0f}" for x in rates), flush=True)


def in_pool(device: clradio.Device, samples: int) -> Callable[[], object]:
    x = clradio.empty(samples, device=device)
    x[:] = NOISE[:samples]
    return partial(clradio.Chain(CHAINS["fm"](), device=device), x)


def sharing(device: clradio.Device) -> None:
    samples = min(len(NOISE), device.memory_budget >> 9)
    chains = [in_pool(device, samples) for _ in range(16)]
    with ThreadPoolExecutor(16) as threads:
        alone = rate(chains[0], samples, 0.5)
        together = rate(lambda: list(threads.map(lambda run: run(), chains)), 16 * samples, 0.5)
    print(f"fm from pool memory: {alone:.0f} alone, {together:.0f} for sixteen together")


# A process inherits its parent's peak memory, so a small one starts the command.
STARTER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1e3)
sys.exit(status != 0)
"""


def command(device: str, path: Path) -> tuple[float, float, float]:
    """The seconds of a whole run, the rate that it reports, and its peak memory in MB."""
    files = [FLOWGRAPHS / "spectrum.toml", path, "-o", path.with_suffix(".f32")]
    run = [sys.executable, "-m", "clradio", "run", *map(str, files), "--json", "--device", device]
    # Some OpenCL loaders cut their variables short in the environment of the process itself.
    lines = subprocess.check_output([sys.executable, "-c", STARTER, *run], env=os.environ)
    report, usage = lines.splitlines()
    seconds, memory = map(float, usage.split())
    return seconds, json.loads(report)["samples_per_second"] / 1e6, memory


def files(device: str) -> None:
    buffer = bytearray(8 << 20)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "noise.cf32")
        for part, times in ((1 << 18, 1), (len(NOISE), 1), (len(NOISE), 10)):
            with path.open("wb") as file:
                for _ in range(times):
                    NOISE[:part].tofile(file)
                os.fsync(file)
            seconds, speed, memory = np.median([command(device, path) for _ in range(3)], axis=0)
            start = time.perf_counter()
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass
            reading = part * times / (time.perf_counter() - start) / 1e6
            print(
                f"spectrum of a file of {path.stat().st_size >> 20} MiB: {seconds:.2f} s in all,"
                f" {memory:.0f} MB, {speed:.0f} against {reading:.0f} for reading it"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    device = clradio.Device(options.device)
    print(f"clradio on {device.name}, in MS/s")
    batches(device)
    sharing(device)
    files(options.device)


if __name__ == "__main__":
    main()
