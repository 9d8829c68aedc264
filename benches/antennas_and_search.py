"""The beamformer and a GPS search: natively beside NumPy, or resident on a GPU beside CuPy."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from importlib import import_module
from typing import Any

import clradio
import numpy as np
from signal_functions import seconds

RATE, LENGTH, CODES, DOPPLERS, FRAMES, SPACING = 4.092e6, 4092, 32, 41, 10, 500
# Ours, and the peer's.
Pair = tuple[Callable[[], Any], Callable[[], Any]]


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal((*shape[:-1], 2 * shape[-1]), "f").view("F")


def beamformer(device: clradio.Device, xp: Any, antennas: int, beams: int) -> Pair:
    x, weights = noise((1 << 24) // antennas, antennas), noise(beams, antennas)
    chain = clradio.Chain([clradio.Beamformer(weights)], device)
    ours = x if xp is np else clradio.to_device(x, device)
    theirs, matrix = xp.asarray(x), xp.asarray(weights.T.copy())
    return lambda: chain(ours), lambda: theirs @ matrix


def search(device: clradio.Device, xp: Any) -> Pair:
    """Each finds the best cell for each code, and has its tables ready."""
    x, codes = noise(FRAMES * LENGTH), np.sign(noise(CODES, LENGTH).real)
    block = clradio.Ambiguity(
        codes=codes, dopplers=DOPPLERS, spacing=SPACING, sample_rate=RATE, averages=FRAMES
    )
    chain = clradio.Chain([block, clradio.Peak(LENGTH, DOPPLERS)], device)
    ours, frames = (
        x if xp is np else clradio.to_device(x, device),
        xp.asarray(x).reshape(FRAMES, -1),
    )
    shifts = (np.arange(DOPPLERS) - DOPPLERS // 2) * SPACING / RATE
    turns = np.exp(-2j * np.pi * np.outer(shifts, np.arange(LENGTH)))
    turns, spectra = (xp.asarray(z, "F") for z in (turns, np.fft.fft(codes).conj()))

    def peer() -> Any:
        bins = xp.fft.fft(frames[:, None] * turns)
        # One code at a time stays nearer to a CPU's cache, and all at once take fewer launches.
        groups = spectra.reshape(CODES if xp is np else 1, -1, 1, 1, LENGTH)
        maps = ((abs(xp.fft.ifft(bins * group)) ** 2).sum(1) for group in groups)
        return [each.reshape(len(each), -1).argmax(1) for each in maps]

    return lambda: chain(ours), peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="native")
    device = clradio.Device(parser.parse_args().device)
    resident = device.name != "native"
    xp = import_module("cupy" if resident else "numpy")
    print(f"{device.name}, {xp.__name__} {xp.__version__}: ms{'' if resident else ' of CPU time'}")
    cases: dict[str, Callable[[], Pair]] = {
        "8 antennas, 16 beams": lambda: beamformer(device, xp, 8, 16),
        "64 antennas, 64 beams": lambda: beamformer(device, xp, 64, 64),
        "GPS search": lambda: search(device, xp),
    }
    for name, make in cases.items():
        ours, theirs = seconds(*make(), resident)
        print(
            f"{name:22} peer {1e3 * theirs:8.2f}, ours {1e3 * ours:8.2f}; ratio {theirs / ours:.2f}"
        )


if __name__ == "__main__":
    main()
