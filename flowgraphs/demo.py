"""Runs an FM receiver in GNU Radio on stock blocks and on each of clradio's devices."""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import clradio
import numpy as np
from gnuradio import analog, blocks, filter, gr

CHANNEL = np.array(filter.firdes.low_pass(1, 1, 0.05, 0.0094))
AUDIO = np.array(filter.firdes.low_pass(1, 1, 0.08, 0.019))
CENTER = 0.1
# The samples that are loaded and compared, and those that are timed, by repeating them.
LOADED, TIMED = 1 << 21, 1 << 27
# The items in each ring. With the default rings, waking the file's threads would be the limit.
RING = 1 << 19
# Each format's type, zero and full scale.
FORMATS: dict[str, tuple[str, float, float]] = {
    "cu8": ("u1", 127.5, 127.5),
    "cs8": ("i1", 0, 128),
    "cs16": ("<i2", 0, 32768),
    "cf32": ("<f4", 0, 1),
}
ALIASES = {"complex16u": "cu8", "complex16s": "cs8", "cfile": "cf32", "fc32": "cf32"}


def receiver(device: clradio.Device | None) -> list[Any]:
    """The same three calls make stock blocks or ours."""

    def make(module: Any, name: str) -> Any:
        return (
            partial(getattr(clradio.gr, name), device=device) if device else getattr(module, name)
        )

    return [
        make(filter, "freq_xlating_fir_filter_ccf")(8, CHANNEL, CENTER, 1),
        make(analog, "quadrature_demod_cf")(1),
        make(filter, "fir_filter_fff")(5, AUDIO),
    ]


def reference(samples: Any) -> Any:
    mixed = samples * np.exp(-2j * np.pi * CENTER * np.arange(len(samples)))
    channel = np.convolve(mixed, CHANNEL)[: len(mixed) : 8]
    steps = np.append(0, np.angle(channel[1:] * channel[:-1].conj()))
    return np.convolve(steps, AUDIO)[: len(steps) : 5]


def generated() -> Any:
    """A station with two tones, in noise."""
    n = np.arange(LOADED)
    phase = 2 * np.pi * CENTER * n + 20 * np.sin(0.003 * n) + 5 * np.sin(0.0071 * n)
    noise = np.random.default_rng(0).standard_normal(2 * LOADED).view(np.complex128)
    return (np.exp(1j * phase) + 0.1 * noise).astype(np.complex64)


def recorded(path: Path, name: str | None) -> Any:
    name = name or path.suffix[1:].lower()
    if (name := ALIASES.get(name, name)) not in FORMATS:
        raise ValueError(f"its name doesn't tell its format: give FORMAT={'|'.join(FORMATS)}")
    dtype, zero, scale = FORMATS[name]
    values = (np.fromfile(path, dtype, 2 * LOADED).astype(np.float32) - zero) / scale
    if len(values) < 20_000:
        raise ValueError("it has fewer than 10,000 samples")
    return values[: len(values) // 2 * 2].astype(np.float32).view(np.complex64)


def error(path: str, stages: list[Any], expected: Any) -> float:
    top, sink = gr.top_block(), blocks.vector_sink_f()
    top.connect(blocks.file_source(8, path), *stages, sink)
    top.run()
    # While the filters fill, the samples are too faint for their angles to mean anything.
    got = np.array(sink.data())[100:]
    expected = expected[100:][: len(got)]
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def rate(path: str, stages: list[Any]) -> float:
    top, chain = gr.top_block(), [blocks.file_source(8, path, True), blocks.head(8, TIMED), *stages]
    for block in chain:
        block.set_min_output_buffer(RING)
    top.connect(*chain, blocks.null_sink(4))
    start = time.perf_counter()
    top.run()
    return TIMED / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="raw IQ; by default, a made-up station")
    parser.add_argument("--format", choices=FORMATS)
    options = parser.parse_args()
    try:
        samples = recorded(options.input, options.format) if options.input else generated()
    except (OSError, ValueError) as problem:
        parser.error(f"cannot use {options.input}: {problem}")
    usable = [clradio.Device(found["id"]) for found in clradio.devices() if not found["problem"]]
    expected = reference(samples)
    gr.logging().set_default_level(gr.log_levels.warn)

    print("Translating filter, quadrature demodulator and audio filter, fed from a file")
    print(f"{'MS/s':>8}  {'error':>8}  blocks")
    with tempfile.NamedTemporaryFile() as file:
        samples.tofile(file.name)
        for device in [None, *reversed(usable)]:
            relative = error(file.name, receiver(device), expected)
            speed = rate(file.name, receiver(device)) / 1e6
            name = f"clradio on {device.name}" if device else "stock"
            print(f"{speed:8.1f}  {relative:8.1e}  {name}", flush=True)
    print("The error is the relative RMS difference from the same receiver in float64.")


if __name__ == "__main__":
    main()
