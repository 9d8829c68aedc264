"""The load of whole programs at their live rates, stock and under `clradio accelerate`."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import clradio
import numpy as np

FOLDER = Path(__file__).resolve().parents[1] / "flowgraphs" / "stock"
PROGRAMS = ["stereo_fm", "scanner", "qpsk_modem", "fsk_receiver"]


def measure(command: list[str]) -> tuple[float, float]:
    """The cores in use, and the rate that was kept."""
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return float(words[-5]), float(words[-2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", default=PROGRAMS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", default="3", help="for each measurement")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"clradio on {clradio.Device(options.device).name}")
    accelerate = ["-m", "clradio", "accelerate", "--device", options.device]
    rng = np.random.default_rng(0)
    for name in options.programs:
        bits, noise = rng.integers(2, size=1 << 20, dtype="u1"), rng.standard_normal(1 << 21, "f")
        with tempfile.NamedTemporaryFile() as file:
            (bits if name == "qpsk_modem" else noise).tofile(file.name)
            program = [str(FOLDER / f"{name}.py"), file.name, os.devnull, "--live", options.seconds]
            commands = [[sys.executable, *way, *program] for way in ([], accelerate)]
            runs = [list(map(measure, commands)) for _ in range(options.runs)]
        theirs, ours = ([statistics.median(part) for part in zip(*side)] for side in zip(*runs))
        print(
            f"{name:13} stock {theirs[0]:.3f} cores at {theirs[1]} MS/s, "
            f"clradio {ours[0]:.3f} at {ours[1]}; ratio {ours[0] / theirs[0]:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
