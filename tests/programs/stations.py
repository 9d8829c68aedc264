"""A band with a station for each of gqrx's modes."""

from __future__ import annotations

from typing import Any

import numpy as np

RATE = 2_400_000
# Each station's distance from the band's centre, in Hz.
AM, SIDEBANDS, CW, FM, STEREO, OIRT = 100_000, -200_000, -350_000, 300_000, -600_000, 700_000
# The stereo station's code in RDS.
PROGRAMME = 0xC1AD


def band(seconds: int) -> Any:
    t = np.arange(seconds * RATE) / RATE

    def tone(frequency: float) -> Any:
        return np.sin(2 * np.pi * frequency * t)

    def turning(frequency: float) -> Any:
        return np.exp(2j * np.pi * frequency * t)

    def modulated(deviation: Any) -> Any:
        return np.exp(2j * np.pi * np.cumsum(deviation) / RATE)

    left, right = tone(1000), 0.7 * tone(2500)
    both, apart = 0.2 * (left + right), 0.2 * (left - right)
    multiplex = both + 0.09 * tone(19_000) + apart * tone(38_000) + 0.05 * _rds(t) * tone(57_000)
    stations = {
        AM: 1 + 0.5 * tone(800) + 0.2 * tone(1700),
        SIDEBANDS: 0.5 * turning(1200) + 0.5 * turning(-1900),
        CW: 0.4 * turning(100),
        FM: modulated(1500 * tone(600) + 500 * tone(1500)),
        STEREO: modulated(75_000 * multiplex),
        OIRT: modulated(50_000 * (both + (0.2 + apart) * tone(31_250))),
    }
    noise = np.random.default_rng(0).standard_normal(2 * len(t), "f").view("F")
    signal = sum(0.05 * station * turning(offset) for offset, station in stations.items())
    return (signal + 1e-3 * noise).astype("F")


def _rds(t: Any) -> Any:
    """Groups of type 0A, differentially coded, as biphase symbols at 1187.5 bit/s."""
    words = [(PROGRAMME, 0x0FC), (0, 0x198), (0xE0CD, 0x168), (0x2020, 0x1B4)]
    text = "".join(f"{word:016b}{_checkword(word) ^ offset:010b}" for word, offset in words)
    symbols = t * 1187.5
    bits = np.resize(list(map(int, text)), int(symbols[-1]) + 1).cumsum() % 2
    return (2.0 * bits[symbols.astype(int)] - 1) * np.sin(2 * np.pi * symbols)


def _checkword(word: int) -> int:
    rest = word << 10
    for bit in range(25, 9, -1):
        if rest >> bit & 1:
            rest ^= 0x5B9 << (bit - 10)
    return rest
