"""How `clradio run` ends: on a signal, with nothing to show, and with its closing line."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile
from support import OPENCL, ROOT, assert_close, command, noise, wait_until

FLOWGRAPHS = ROOT / "flowgraphs"
RAW = noise(8000, np.int8)
MAGNITUDES = abs((RAW / 128).view(complex))


@contextlib.contextmanager
def running(folder, *outputs, source="-", device="native", hangup=signal.SIG_DFL):
    arguments = [FLOWGRAPHS / "magnitude.toml", source, "--format", "cs8", "--rate", "48k"]
    arguments += ["--device", device, *(f"--output={name}" for name in outputs)]
    with subprocess.Popen(
        [sys.executable, "-m", "clradio", "run", *arguments],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        bufsize=0,
        cwd=folder,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup),
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for_samples(folder, count=4000):
    wait_until(lambda: any(path.stat().st_size >= 4 * count for path in folder.glob("*.wav")))


@pytest.mark.parametrize("device", ["native", OPENCL])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_pipe_and_completes_every_output(tmp_path, number, device):
    with running(tmp_path, "a.wav", "b.npy", "c.sigmf-meta", "d.png", device=device) as child:
        child.stdin.write(RAW.tobytes())
        wait_for_samples(tmp_path)
        # These may still be in the pipe. `timeout` sends its signal twice.
        child.stdin.write(RAW.tobytes())
        child.send_signal(number)
        child.send_signal(number)
        assert child.wait(60) == 0 and b"8000 samples in" in child.stderr.read()
    expected = np.tile(MAGNITUDES, 2)
    assert_close(wavfile.read(tmp_path / "a.wav")[1], expected)
    assert_close(np.load(tmp_path / "b.npy"), expected)
    assert_close(np.fromfile(tmp_path / "c.sigmf-data", "f"), expected)
    assert Image.open(tmp_path / "d.png").size == (1200, 820)
    assert len(list(tmp_path.iterdir())) == 5


def test_a_source_that_never_pauses_ends_too(tmp_path):
    with running(tmp_path, "-", source="/dev/zero") as child:
        child.stdout.read(4)
        child.terminate()
        assert b"samples in" in child.communicate(timeout=60)[1] and child.returncode == 0


def test_ctrl_c_also_ends_the_reader_of_our_output(tmp_path):
    with running(tmp_path, "-", "a.wav") as child:
        child.stdin.write(RAW.tobytes())
        wait_for_samples(tmp_path)
        child.stdout.close()
        child.stdin.write(RAW.tobytes())
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 0
    assert_close(wavfile.read(tmp_path / "a.wav")[1], np.tile(MAGNITUDES, 2))


def test_a_picture_that_fails_costs_no_live_recording(tmp_path):
    (tmp_path / "pictures").mkdir()
    with running(tmp_path, "pictures/p.png", "a.wav") as child:
        child.stdin.write(RAW[:200].tobytes())
        wait_until((tmp_path / "a.wav").exists)
        (tmp_path / "pictures").rename(tmp_path / "moved")
        assert b"cannot write pictures/p.png" in child.communicate(RAW[200:].tobytes(), 60)[1]
        assert child.returncode == 1
    assert_close(wavfile.read(tmp_path / "a.wav")[1], MAGNITUDES)


def test_an_abandoned_run_leaves_the_earlier_file_and_no_other(tmp_path):
    noise(1 << 20, np.int8).tofile(tmp_path / "in.bin")
    (tmp_path / "out.f32").write_text("earlier")
    with running(tmp_path, "-", "out.f32", source="in.bin") as child:
        child.stdout.read(4)
        child.send_signal(signal.SIGINT)
        assert (child.wait(60), child.stderr.read()) == (130, b"")
    assert sorted(os.listdir(tmp_path)) == ["in.bin", "out.f32"]
    assert (tmp_path / "out.f32").read_text() == "earlier"


def test_a_later_signal_abandons_a_pipe_s_run_that_is_stuck_and_keeps_its_file(tmp_path):
    with running(tmp_path, "-", "out.f32", source="/dev/zero") as child:
        child.stdout.read(4)
        while child.poll() is None:
            child.send_signal(signal.SIGINT)
            time.sleep(0.1)
        assert (child.returncode, child.stderr.read()) == (130, b"")
    assert os.listdir(tmp_path) == ["out.f32"] and (tmp_path / "out.f32").stat().st_size > 0


def test_a_hangup_is_ignored_under_nohup(tmp_path):
    with running(tmp_path, "-", hangup=signal.SIG_IGN) as child:
        child.stdin.write(bytes(2))
        child.stdout.read(4)
        child.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.5)
        assert len(child.communicate(bytes(20), 60)[0]) == 40 and child.returncode == 0


GATE = 'version = 1\n[[block]]\nkind = "power_squelch"\nthreshold = 99\ngate = true'
SUMS = """version = 1
[[block]]
kind = "stream_to_vector"
length = 4096
[[block]]
kind = "integrate"
decimation = 64"""


@pytest.mark.parametrize(
    ("flowgraph", "count", "words"),
    [
        (FLOWGRAPHS / "spectrum.toml", 0, "the recording has no samples"),
        ("sums.toml", 4095, "4095 samples are too few for stream_to_vector in"),
        ("sums.toml", 262_143, "integrate in line 5, and the first item takes 262144"),
        ("gate.toml", 999, "power_squelch in line 2 lets too few samples pass"),
    ],
)
def test_an_empty_output_is_explained(tmp_path, flowgraph, count, words):
    (tmp_path / "gate.toml").write_text(GATE)
    (tmp_path / "sums.toml").write_text(SUMS)
    noise(count).tofile(tmp_path / "in.cf32")
    for options, name in [([], "the flowgraph"), (["-o", "a.npy", "--json"], "-o a.npy")]:
        result = command("run", flowgraph, "in.cf32", "--device", "native", *options, cwd=tmp_path)
        assert result.returncode == 0
        assert f"warning: {name} has no output: " in result.stderr and words in result.stderr


def test_the_closing_line_gives_every_rate(tmp_path):
    noise(262_144).tofile(tmp_path / "in.cf32")

    def run(flowgraph, *options):
        return command("run", FLOWGRAPHS / flowgraph, "in.cf32", *options, cwd=tmp_path)

    outputs = ["-o", "a.f32", "-o", "quadrature_demod=b.f32", "-o", "input=c.cf32"]
    line = run("fm.toml", *outputs, "--rate", "1.92M").stderr
    assert "warning" not in line and line.endswith(
        "6554 real samples out at 48 kS/s (a.f32), 32768 real samples out at 240 kS/s (b.f32), "
        "262144 complex samples out at 1.92 MS/s (c.cf32)\n"
    )
    report = json.loads(run("fm.toml", *outputs, "--rate", "1.92M", "--json").stdout)
    assert [output["rate"] for output in report["outputs"]] == [48e3, 240e3, 1.92e6]
    assert report["output"] == report["outputs"][0]
    assert "at 1/40 of the input's rate (give -o to keep them)" in run("fm.toml").stderr
    assert "in vectors of 4096 at 7.629395 vectors/s" in run("spectrum.toml", "--rate=2M").stderr
    assert "so 2.5 becomes 3" in run("fm.toml", "--rate=100", "-o", "a.wav").stderr
