"""`clradio run`, against NumPy."""

import numpy as np
import pytest
from support import OPENCL, ROOT, assert_close, command, fir, low_pass, noise

FLOWGRAPHS = ROOT / "flowgraphs"
MAGNITUDE = FLOWGRAPHS / "magnitude.toml"


def run(tmp_path, flowgraph, samples, *options, name="in.cf32"):
    samples.tofile(tmp_path / name)
    result = command("run", flowgraph, tmp_path / name, "-o", tmp_path / "out.f32", *options)
    assert result.returncode == 0, result.stderr
    return np.fromfile(tmp_path / "out.f32", np.float32)


@pytest.mark.parametrize("device", ["native", OPENCL])
def test_spectrum(tmp_path, device):
    x = noise(4096 * 200)
    angle = 2 * np.pi * np.arange(4096) / 4095
    window = sum(
        a * np.cos(k * angle) for k, a in enumerate([0.35875, -0.48829, 0.14128, -0.01168])
    )
    power = abs(np.fft.fftshift(np.fft.fft(x.reshape(-1, 4096) * window), axes=1)) ** 2
    expected = 10 * np.log10(power[:192].reshape(3, 64, 4096).sum(axis=1))
    assert_close(
        run(tmp_path, FLOWGRAPHS / "spectrum.toml", x, "--device", device), expected.ravel()
    )


@pytest.mark.parametrize("device", ["native", OPENCL])
def test_fm(tmp_path, device):
    x = np.exp(1j * np.cumsum(0.1 * np.sin(np.arange(700_001) * 0.003))).astype(np.complex64)
    channel = fir(x, low_pass(257, 0.05), 8)
    steps = np.concatenate([[0], np.angle(channel[1:] * channel[:-1].conj())])
    y = run(tmp_path, FLOWGRAPHS / "fm.toml", x, "--device", device)
    # The first samples through the filter are too faint for their angles to mean anything.
    assert_close(y[40:], fir(steps, low_pass(127, 0.08), 5)[40:])


@pytest.mark.parametrize(
    ("name", "dtype", "zero", "scale"),
    [("a.cu8", np.uint8, 127.5, 127.5), ("a.CS8", np.int8, 0, 128), ("a.cs16", np.int16, 0, 32768)],
)
def test_integer_formats(tmp_path, name, dtype, zero, scale):
    raw = noise(2001, dtype)
    expected = abs(((raw[:2000] - float(zero)) / scale).view(np.complex128))
    assert_close(run(tmp_path, MAGNITUDE, raw, name=name), expected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([MAGNITUDE, "missing.cu8"], "cannot open missing.cu8"),
        ([MAGNITUDE, "in.bin"], "give --format"),
        ([MAGNITUDE, "in.cf32", "-o", "in.cf32"], "will not be overwritten"),
        ([MAGNITUDE, "in.cf32", "-o", "out.cf32"], ".f32"),
        ([MAGNITUDE, "in.cf32", "-o", "old.f32", "--device", "9:9"], "no working device"),
        ([MAGNITUDE, "in.cf32", "--rate", "-1"], "above 0"),
        (["in.cf32", MAGNITUDE], "cannot load the flowgraph"),
        (["typo.toml", "in.cf32"], 'line 2: there is no block "magnitud"'),
    ],
)
def test_a_mistake_is_named_and_harms_no_file(tmp_path, arguments, words):
    for name in ("in.cf32", "in.bin", "old.f32"):
        noise(100).tofile(tmp_path / name)
    (tmp_path / "typo.toml").write_text('version = 1\n[[block]]\nkind = "magnitud"\n')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("run", *arguments, cwd=tmp_path)
    assert result.returncode != 0 and words in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
