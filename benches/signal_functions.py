"""`clradio.signal` on 2²⁴ samples: natively beside SciPy, or resident on a GPU beside CuPy."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import clradio
import numpy as np
from scipy import signal

TAPS = signal.firwin(255, 0.1).astype("f")
SECTIONS = signal.butter(6, 0.2, output="sos")
# Each gets the module, a function that puts coefficients where that wants them, and the samples.
CALLS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "lfilter": lambda m, put, x: m.lfilter(put(TAPS), put(np.ones(1, "f")), x),
    "sosfilt": lambda m, put, x: m.sosfilt(put(SECTIONS.astype("f")), x),
    "convolve": lambda m, put, x: m.convolve(x, put(TAPS)),
    "fftconvolve": lambda m, put, x: m.fftconvolve(x, put(TAPS)),
    "oaconvolve": lambda m, put, x: m.oaconvolve(x, put(TAPS)),
    "correlate": lambda m, put, x: m.correlate(x, put(TAPS)),
    "upfirdn": lambda m, put, x: m.upfirdn(put(TAPS), x, 2, 5),
    "resample_poly": lambda m, _, x: m.resample_poly(x, 147, 160),
    "decimate": lambda m, _, x: m.decimate(x, 8),
    "hilbert": lambda m, _, x: m.hilbert(x),
    "welch": lambda m, _, x: m.welch(x, nperseg=1024)[-1],
    "csd": lambda m, _, x: m.csd(x, x[:], nperseg=1024)[-1],
    "spectrogram": lambda m, _, x: m.spectrogram(x, nperseg=1024)[-1],
    "stft": lambda m, _, x: m.stft(x, nperseg=1024)[-1],
}


def seconds(ours: Callable[[], Any], peer: Callable[[], Any], resident: bool) -> list[float]:
    """They take turns. For each, the median of the calls after the first two."""
    clock = time.perf_counter if resident else time.process_time
    times = []
    for _ in range(27 if resident else 9):
        start = clock()
        ours().wait() if resident else ours()
        middle = clock()
        peer()
        if resident:
            import_module("cupy").cuda.Device().synchronize()
        times.append((middle - start, clock() - middle))
    return [statistics.median(each) for each in zip(*times[2:])]


class On:
    """`clradio.signal` on one device."""

    def __init__(self, device: clradio.Device) -> None:
        self.device = device

    def __getattr__(self, name: str) -> Any:
        return partial(getattr(clradio.signal, name), device=self.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUNCTION", default=list(CALLS))
    parser.add_argument("--device", default="native")
    options = parser.parse_args()
    device, ratios = clradio.Device(options.device), []
    rng, resident = np.random.default_rng(0), device.name != "native"
    xp = import_module("cupy" if resident else "numpy")
    peer = import_module("cupyx.scipy.signal") if resident else signal
    print(f"{device.name}: milliseconds{'' if resident else ' of CPU time'}")
    for name in options.names:
        x = rng.standard_normal(1 << 25, "f")
        x = x[: 1 << 24] if name == "hilbert" else x.view("F")
        own = clradio.to_device(x, device) if resident else x
        ours, theirs = seconds(
            partial(CALLS[name], On(device), np.asarray, own),
            partial(CALLS[name], peer, xp.asarray, xp.asarray(x)),
            resident,
        )
        ratios.append(theirs / ours)
        print(
            f"{name:14} peer {1e3 * theirs:7.2f}, ours {1e3 * ours:7.2f}; ratio {ratios[-1]:.2f}",
            flush=True,
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
