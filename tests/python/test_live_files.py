"""What `clradio run` has taken from a pipe or for a folder outlasts any fault and any later run."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import wave

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile
from support import assert_close, command, noise, wait_until

FACTS = ["--format", "cf32", "--rate", "48k", "--frequency", "146M", "--device", "native"]
SCANNER = ["scanner", "--set", "channels=146M,146.01M", "--set", "bandwidth=5k"]
HEARD = "146.000000MHz.wav"
X = noise(4000)
# Half a second of a tone on the first channel.
FM = (0.2 * np.exp(1j * np.sin(np.arange(24_000) * np.pi / 48))).astype("F")


@contextlib.contextmanager
def running(folder, flowgraph, *outputs, **options):
    arguments = [*flowgraph, "-", *FACTS, *(f"--output={name}" for name in outputs)]
    with subprocess.Popen(
        [sys.executable, "-m", "clradio", "run", *arguments],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        bufsize=0,
        cwd=folder,
        **options,
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def run(folder, flowgraph, samples, *outputs, **options):
    arguments = [*flowgraph, "-", *FACTS, *(f"--output={name}" for name in outputs)]
    return command("run", *arguments, input=samples.tobytes(), text=False, cwd=folder, **options)


def frames(path):
    """By the header of a 16-bit file."""
    try:
        with wave.open(str(path)) as file:
            return file.getnframes()
    except (OSError, EOFError):
        return 0


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def full_at(size):
    """A write past this size fails in mid-sample, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_every_kind_of_file_outlasts_sigkill(tmp_path):
    names = ["a.wav", "b.npy", "c.sigmf-meta", "d.f32", "e.png"]
    with running(tmp_path, ["magnitude"], *names, "-") as child:
        child.stdin.write(X.tobytes())
        # The standard output comes after the files.
        left = 4 * len(X)
        while left:
            left -= len(child.stdout.read(left))
        wait_until((tmp_path / "e.png").exists)
    assert_close(wavfile.read(tmp_path / "a.wav")[1], abs(X))
    assert_close(np.load(tmp_path / "b.npy"), abs(X))
    for name in ("c.sigmf-data", "d.f32"):
        assert_close(np.fromfile(tmp_path / name, "f"), abs(X))
    assert json.loads((tmp_path / "c.sigmf-meta").read_text())["global"]["core:sample_rate"] == 48e3
    Image.open(tmp_path / "e.png").load()


def test_bursts_are_annotated_while_the_pipe_is_open(tmp_path):
    x = noise(30_000) + 20 * (abs(np.arange(30_000) - 20_000) < 500)
    meta = tmp_path / "a.sigmf-meta"
    with running(tmp_path, ["bursts"], meta.name) as child:
        child.stdin.write(x.astype("F").tobytes()[:240_000])
        wait_until(lambda: meta.exists() and json.loads(meta.read_text())["annotations"])
    assert abs(json.loads(meta.read_text())["annotations"][0]["core:sample_start"] - 19_500) < 100


def test_a_folder_outlasts_sigkill_and_the_removal_of_its_files(tmp_path):
    with running(tmp_path, SCANNER, "audio/") as child:
        child.stdin.write(FM.tobytes())
        wait_until(lambda: frames(tmp_path / "audio" / HEARD) > 3900)
        (tmp_path / "audio").rename(tmp_path / "archive")
        child.stdin.write(FM.tobytes())
        wait_until(lambda: frames(tmp_path / "audio" / HEARD) > 3900)
    for folder in ("archive", "audio"):
        audio = wavfile.read(tmp_path / folder / HEARD)[1]
        assert np.argmax(abs(np.fft.rfft(audio, 8000))) == 500
        assert not [name for name in os.listdir(tmp_path / folder) if name.startswith(".")]


def test_a_folder_is_saved_while_the_player_is_paused(tmp_path):
    with running(tmp_path, SCANNER, "input=-", "audio/") as child:
        # More than the pipe to the player holds.
        child.stdin.write(FM[:12_000].tobytes())
        wait_until(lambda: frames(tmp_path / "audio" / HEARD) > 1000)


def test_the_recording_goes_on_when_the_player_is_closed(tmp_path):
    with running(tmp_path, SCANNER, "-", "audio/") as child:
        child.stdout.close()
        for _ in range(4):
            child.stdin.write(FM.tobytes())
        child.stdin.close()
        assert child.wait(60) == 0 and b"the other outputs go on" in child.stderr.read()
    assert frames(tmp_path / "audio" / HEARD) > 15_900


def test_a_standard_output_that_was_never_open_harms_no_file(tmp_path):
    result = run(tmp_path, ["magnitude"], X, "a.f32", "-", preexec_fn=lambda: os.close(1))
    assert result.returncode == 0
    assert_close(np.fromfile(tmp_path / "a.f32", "f"), abs(X))


def test_a_full_disk_leaves_what_it_had_room_for(tmp_path):
    result = run(tmp_path, ["magnitude"], X, "a.wav", "b.npy", "c.sigmf-meta", **full_at(8001))
    assert result.returncode == 1 and b"cannot write a.wav" in result.stderr
    read = wavfile.read(tmp_path / "a.wav")[1], np.load(tmp_path / "b.npy")
    for y in (*read, np.frombuffer((tmp_path / "c.sigmf-data").read_bytes(), "f")):
        assert len(y) > 1960
        assert_close(y, abs(X[: len(y)]))
    assert json.loads((tmp_path / "c.sigmf-meta").read_text())["global"]

    result = run(tmp_path, SCANNER, FM, "audio/", **full_at(4045))
    assert result.returncode == 1 and b"cannot write audio/" in result.stderr
    assert frames(tmp_path / "audio" / HEARD) == 2000
    assert (tmp_path / "audio" / HEARD).stat().st_size == 4044


def test_one_output_that_fails_stops_no_other(tmp_path):
    x = noise(100_000)
    result = run(tmp_path, ["magnitude"], x, "/dev/full", "a.f32")
    assert result.returncode == 1 and b"No space left" in result.stderr
    assert_close(np.fromfile(tmp_path / "a.f32", "f"), abs(x))


@pytest.mark.parametrize("source", ["-", "in.cf32"])
def test_a_new_run_adds_to_a_folder(tmp_path, source):
    def scan(x):
        x.tofile(tmp_path / "in.cf32")
        arguments = [*SCANNER, source, *FACTS, "-o", "audio/"]
        command("run", *arguments, input=x.tobytes(), text=False, cwd=tmp_path, check=True)
        return contents(tmp_path / "audio")

    first = scan(FM)
    assert scan(0 * FM) == first
    assert scan(FM[:12_000]).items() >= first.items()
    assert frames(tmp_path / "audio" / HEARD) > 3900
    assert 1900 < frames(tmp_path / "audio" / "146.000000MHz-1.wav") < 2100


def test_a_new_run_from_a_pipe_renames_the_earlier_files(tmp_path):
    runs = []
    for count in (100, 200, 300):
        result = run(tmp_path, ["magnitude"], X[:count], "a.wav", "b.sigmf-meta")
        runs.append({name: it for name, it in contents(tmp_path).items() if name[1] == "."})
    assert b"a.wav is now" in result.stderr and len(contents(tmp_path)) == 9
    for stem, files in zip(["-1.", "-2.", "."], runs):
        assert all(
            (tmp_path / name.replace(".", stem)).read_bytes() == files[name] for name in files
        )
    assert len(wavfile.read(tmp_path / "a.wav")[1]) == 300
