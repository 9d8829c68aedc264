"""Draws docs/band.png: a generated band through a tuner bank, and some receivers' audio."""

from __future__ import annotations

from pathlib import Path

import clradio
import numpy as np
from matplotlib.figure import Figure

RATE, DECIMATION, RECEIVERS, SECONDS = 25.6e6, 1024, 1024, 0.2


def main() -> None:
    rng, t = np.random.default_rng(0), np.arange(int(RATE * SECONDS)) / RATE
    offsets = (np.arange(RECEIVERS) - RECEIVERS // 2) * RATE / RECEIVERS
    x = 0.1 * rng.standard_normal(2 * len(t)).view(complex)
    stations = rng.choice(RECEIVERS, 120, replace=False)
    for station in stations:
        start, tone = rng.uniform(0, 0.1), rng.uniform(40, 200)
        on = slice(int(RATE * start), int(RATE * (start + rng.uniform(0.03, 0.1))))
        phase = 2 * np.pi * offsets[station] * t[on] + 3e3 / tone * np.sin(2 * np.pi * tone * t[on])
        x[on] += 10 ** rng.uniform(-1, 0) * np.exp(1j * phase)
    bank = clradio.TunerBank(frequencies=offsets, sample_rate=RATE, decimation=DECIMATION)
    channels = clradio.Chain([bank])(x)
    levels = [clradio.MagnitudeSquared(), clradio.Integrate(20), clradio.Log10(10)]
    receiver = [clradio.PowerSquelch(-26, 0.5), clradio.QuadratureDemod()]
    audio = clradio.Chain(receiver)(channels)

    figure = Figure(figsize=(9, 2.8), layout="constrained")
    band, sounds = figure.subplots(1, 2, width_ratios=(2, 1))
    extent = (offsets[0] / 1e6, offsets[-1] / 1e6, 1e3 * SECONDS, 0)
    band.imshow(clradio.Chain(levels)(channels), aspect="auto", extent=extent, vmin=-36, vmax=0)
    band.set(xlabel=f"The power in each of {RECEIVERS:,} receivers, by MHz", ylabel="ms")
    shown, times = np.sort(stations[:3]), np.linspace(0, 1e3 * SECONDS, len(audio))
    for row, station in enumerate(shown):
        sounds.plot(times, 0.5 * audio[:, station].clip(-0.9, 0.9) + row, linewidth=0.7)
    sounds.set_yticks(range(3), [f"{offsets[station] / 1e6:.3f} MHz" for station in shown])
    sounds.set_xlabel("The audio of three, by ms")
    figure.savefig(Path(__file__).resolve().parents[1] / "docs" / "band.png", dpi=110)


if __name__ == "__main__":
    main()
