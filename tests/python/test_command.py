"""`clradio run`, against NumPy."""

import json
import os
import struct
import subprocess
import sys

import clradio
import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile
from support import ALL_CASES, AWKWARD, OPENCL, ROOT, assert_close, command, fir, low_pass, noise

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
    # The last row's frames are spread over what the three whole rows leave.
    starts = [*np.arange(3 * 128).reshape(3, 128) * 2048, 3 * 128 * 2048 + np.arange(15) * 2048]
    frames = (x[row[:, None] + np.arange(4096)] * window / window.sum() for row in starts)
    power = [np.mean(abs(np.fft.fftshift(np.fft.fft(row), axes=1)) ** 2, axis=0) for row in frames]
    y = run(tmp_path, FLOWGRAPHS / "spectrum.toml", x, "--device", device)
    assert_close(y, 10 * np.log10(power).ravel())


@pytest.mark.parametrize(
    ("count", "rows"), [(1, 1), (1000, 1), (100_000, 1), (264_192, 1), (400_000, 2)]
)
def test_a_full_scale_tone_reads_0_db_at_any_length(tmp_path, count, rows):
    tone = np.exp(0.5j * np.pi * np.arange(count)).astype("F")
    y = run(tmp_path, "spectrum", tone, "--device", "native").reshape(-1, 4096)
    assert y[:, 3072] == pytest.approx([0] * rows, abs=0.01) and y.max() < 0.01
    assert count < 1000 or y[:, :2900].max() < -60


def test_a_spectrum_shows_short_signals_between_frames_and_at_the_end(tmp_path):
    x = np.zeros((400_001, 2), np.int8)
    x[8192 - 50 : 8192 + 50, 0] = x[-1500:-1400, 0] = 100
    y = run(tmp_path, "spectrum", x, "--device", "native", name="in.cs8").reshape(2, 4096)
    assert (y[:, 2048] > -55).all()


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
        ([MAGNITUDE, "in.cf32", "-o", "old.f32", "-o", "./old.f32"], "two outputs go to"),
        ([MAGNITUDE, "in.cf32", "-o", "a.sigmf-meta", "-o", "a.sigmf-data"], "two outputs go to"),
        ([MAGNITUDE, "-", "--format", "cu8", "-o", "old.f32"], "no samples came"),
        ([FLOWGRAPHS / "fm.toml", "in.cf32", "--set", "center_freq=35k"], "sample_rate 1,"),
        (["in.cf32", MAGNITUDE], "cannot load the flowgraph"),
        (["typo.toml", "in.cf32"], 'line 3: there is no block "magnitud"'),
    ],
)
def test_a_mistake_is_named_and_harms_no_file(tmp_path, arguments, words):
    for name in ("in.cf32", "in.bin", "old.f32"):
        noise(100).tofile(tmp_path / name)
    (tmp_path / "typo.toml").write_text('version = 1\n[[block]]\nkind = "magnitud"\n')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("run", *arguments, cwd=tmp_path, input="")
    assert result.returncode != 0 and words in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


BRANCHES = """\ufeffversion = 1\r
[variables]\r
width = 0.2M   # not 2.4M\r
[[block]]\r
name = "low"\r
kind = "fir_filter"\r
taps = { design = "low_pass", cutoff_hz = "$width", transition_hz = 50 kHz }\r
[[block]]\r
kind = "multiply_const"\r
from = "input"\r
k = .5\r
[[block]]\r
kind = "subtract"\r
from = ["low", "multiply_const"]\r
"""


def test_branches_hertz_variables_and_every_kind_of_output(tmp_path):
    x = noise(5000) / 8
    x.tofile(tmp_path / "in_100M_2000k.cf32")
    (tmp_path / "f.toml").write_text(BRANCHES, newline="")
    names = ["low=a.npy", "b.sigmf-meta", "c.wav", "d.cs16", "-"]
    options = [
        "--set",
        "width=300k",
        "--set",
        "k=2",
        "--json",
        *(f"--output={name}" for name in names),
    ]
    result = command("run", "f.toml", "in_100M_2000k.cf32", *options, cwd=tmp_path, text=False)
    assert json.loads(result.stderr)["samples"] == 5000
    low = fir(x, clradio.design.low_pass(1, 2e6, 300e3, 50e3))
    assert_close(np.load(tmp_path / "a.npy"), low)
    y = np.frombuffer(result.stdout, np.complex64)
    assert_close(y, low - 2 * x)
    meta = json.loads((tmp_path / "b.sigmf-meta").read_text())
    assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (2e6, 1e8)
    assert (tmp_path / "b.sigmf-data").read_bytes() == result.stdout
    rate, pairs = wavfile.read(tmp_path / "c.wav")
    assert rate == 2e6 and pairs.tobytes() == result.stdout
    assert np.array_equal(
        np.fromfile(tmp_path / "d.cs16", np.int16),
        np.rint(32768 * y.view(np.float32)).clip(-32768, 32767),
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("k = .5", "kk = 1", 'line 11: multiply_const has no parameter "kk"; the nearest is "k"'),
        ("k = .5", 'k = "x"', "line 11: multiply_const: k must be"),
        ('["low",', '["lo",', 'line 14: no earlier block is called "lo"; the nearest is "low"'),
        ("$width", "$widht", 'line 7: there is no variable "widht"; the nearest is "width"'),
        ('from = "input"', 'form = "input"', 'the nearest is "from"'),
        ("cutoff_hz", "cutof_hz", 'line 7: fir_filter: taps: there is no setting "cutof_hz"; the'),
        ('"low_pass"', '"lowpass"', 'the nearest is "low_pass"'),
        (
            "taps =",
            "decimation = 2\r\ntaps =",
            "subtract: its inputs have different rates: 0.5 and",
        ),
        ("taps =", "decimation = 2\r\noutput_rate = 1k\r\ntaps =", "either output_rate or decim"),
        ("version = 1", "version = 2", "format version 2"),
        ("", "", "give --rate"),
    ],
)
def test_a_mistake_in_a_flowgraph_has_its_line(tmp_path, old, new, words):
    (tmp_path / "f.toml").write_text(BRANCHES.replace(old, new), newline="")
    result = command(
        "run",
        tmp_path / "f.toml",
        "-",
        "--format",
        "cu8",
        *(["--rate", "2e6"] if old else []),
        input="",
    )
    assert result.returncode == 1 and words in result.stderr


def test_names_and_paths_stay_text(tmp_path):
    x, flowgraph = noise(100), tmp_path / f"{AWKWARD}.toml"
    kinds = {"name": "conjugate", "from": "magnitude"}
    blocks = [f'[[block]]\nkind="{kinds[key]}"\n{key}={json.dumps(AWKWARD)}' for key in kinds]
    flowgraph.write_text("\n".join(["version = 1", *blocks]))
    y = run(tmp_path, flowgraph, x, "--device", OPENCL, name=f"{AWKWARD}.cf32")
    assert_close(y, abs(x))


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [("f.toml", 64 << 20, "larger than 67108864"), ("a.sigmf-meta", 256 << 20, "than 268435456")],
)
def test_a_file_past_its_limit(tmp_path, name, size, words):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size + 1)
    flowgraph = name if name.endswith("toml") else MAGNITUDE
    assert words in command("run", flowgraph, name, cwd=tmp_path).stderr


def test_a_flowgraph_with_too_many_blocks(tmp_path):
    (tmp_path / "f.toml").write_text("version = 1" + '\n[[block]]\nkind = "conjugate"' * 16384)
    assert "at most 16384 blocks" in command("run", "f.toml", "missing", cwd=tmp_path).stderr


@pytest.mark.parametrize("rate", [250e3, 2.048e6])
def test_one_file_serves_any_rate(tmp_path, rate):
    t = np.arange(int(rate / 5)) / rate
    np.save(
        tmp_path / "in.npy",
        np.exp(1j * (2 * np.pi * 10e3 * t + 75e3 / 500 * np.sin(2 * np.pi * 500 * t))),
    )
    files = [FLOWGRAPHS / "broadcast_fm.toml", tmp_path / "in.npy", "-o", tmp_path / "a.wav"]
    assert command("run", *files, "--rate", rate, "--set", "offset=10k").returncode == 0
    audio_rate, audio = wavfile.read(tmp_path / "a.wav")
    levels = abs(np.fft.rfft(audio[-4800:])) / 2400
    assert (audio_rate, np.argmax(levels)) == (48_000, 50)
    assert levels[50] == pytest.approx(1 / np.hypot(1, 2 * np.pi * 500 * 75e-6), 0.01)


@pytest.mark.parametrize("flowgraph", ["spectrum", "copy"])
def test_a_picture_shows_a_tone_where_it_is(tmp_path, flowgraph):
    (tmp_path / "copy.toml").write_text('version = 1\n[[block]]\nkind = "delay"\ndelay = 0')
    x = noise(1 << 20) / 100 + np.exp(0.5j * np.pi * np.arange(1 << 20)) * (
        np.arange(1 << 20) >= 1 << 19
    )
    np.save(tmp_path / "in.npy", x)
    path = FLOWGRAPHS / "spectrum.toml" if flowgraph == "spectrum" else tmp_path / "copy.toml"
    assert command("run", path, tmp_path / "in.npy", "-o", tmp_path / "p.png").returncode == 0
    green = np.asarray(Image.open(tmp_path / "p.png"))[256:768, 80:1104, 1]
    assert np.argmax(green[400]) == 768 and green[400, 768] > 200 > green[100].max()


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "clradio", "run", MAGNITUDE, *arguments],
        stderr=subprocess.PIPE,
        **options,
    )


def test_a_pipe_is_live_and_its_closing_is_quiet():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with start("-", "--format", "cs8", "-o", "-", **pipes) as child:
        child.stdin.write(bytes([0, 64, 0]))
        assert child.stdout.read(4) == np.float32(0.5).tobytes()
        child.stdout.close()
        child.stdin.write(bytes(99))
        assert (child.wait(60), child.stderr.read()) == (0, b"")


def test_a_closed_pipe_costs_no_file(tmp_path):
    x = noise(100_000)
    x.tofile(tmp_path / "a.cf32")
    with start("a.cf32", "-o", "-", "-o", "b.f32", stdout=subprocess.PIPE, cwd=tmp_path) as child:
        child.stdout.close()
        assert child.wait(60) == 0 and b"the other outputs go on" in child.stderr.read()
    assert_close(np.fromfile(tmp_path / "b.f32", "f"), abs(x))


def test_a_float_wav_has_the_chunks_that_its_specification_asks_for(tmp_path):
    run(tmp_path, MAGNITUDE, noise(10), "--rate", "8k", "-o", tmp_path / "a.wav")
    contents = (tmp_path / "a.wav").read_bytes()
    fields = (
        b"RIFF",
        len(contents) - 8,
        b"WAVEfmt ",
        18,
        3,
        1,
        8000,
        32000,
        4,
        32,
        0,
        b"fact",
        4,
        10,
    )
    assert struct.unpack_from("<4sI8sIHHIIHHH4sII", contents) == fields


def test_a_named_window_fits_a_hilbert_filter(tmp_path):
    blocks = ['kind="real"', 'kind="hilbert"\nlength=64\nwindow="hann"', 'kind="magnitude"']
    (tmp_path / "f.toml").write_text("\n[[block]]\n".join(["version = 1", *blocks]))
    y = run(tmp_path, tmp_path / "f.toml", np.exp(1j * np.arange(999)).astype(np.complex64))
    assert y[99:] == pytest.approx(1, 0.01)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak_kib(size):
        with (tmp_path / "sparse.cf32").open("wb") as file:
            file.truncate(size)
        with start(tmp_path / "sparse.cf32", "--device", "native") as child:
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0 and f"{size // 8} samples in".encode() in child.stderr.read()
        return usage.ru_maxrss

    assert peak_kib(5 * 10**9) < peak_kib(10**8) + 20_000


def test_the_blocks_are_listed():
    assert "decimation" in command("blocks", "fir_filter").stdout
    assert len(json.loads(command("blocks", "--json").stdout)) == len(clradio._blocks.__all__)


def test_check_passes_a_good_device():
    report = json.loads(command("check", "--device", "native", "--json").stdout)
    assert report["passed"] and len(report["tests"]) == len(clradio._blocks.__all__) + 3


@pytest.mark.skipif(not ALL_CASES, reason="Intel's driver builds every kernel: use `make test-all`")
def test_check_fails_a_device_that_computes_nothing():
    idle = {
        "wrapper": [ROOT / "scripts" / "with-intel-driver"],
        "env": {"CLRADIO_SKIP_SELF_TEST": "1"},
    }
    result = command("check", "--device", "gpu", **idle)
    assert result.returncode == 1 and "tests failed on Intel" in result.stderr
    assert len(result.stdout.splitlines()) >= len(clradio._blocks.__all__) + 5


def test_a_gate_and_a_skip_in_a_flowgraph_file(tmp_path):
    x = noise(30_000)
    x.tofile(tmp_path / "x.cf32")
    (tmp_path / "gate.toml").write_text("""version = 1
        [[block]]
        kind = "skip_head"
        items = 7
        [[block]]
        kind = "power_squelch"
        threshold = 3
        alpha = 1
        gate = true
    """)
    result = command("run", "gate.toml", "x.cf32", "-o", "y.cf32", "--device", OPENCL, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert_close(np.fromfile(tmp_path / "y.cf32", "F"), x[7:][abs(x[7:]) ** 2 >= 10**0.3])
