"""gqrx, as installed, with a file for a radio, a virtual screen and a null sound card."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import stations
from running import SIDES, Options, Run, assert_no_more_cpu, running
from scipy import optimize, signal
from scipy.io import wavfile
from stations import AM, CW, FM, OIRT, RATE, SIDEBANDS, STEREO

CENTRE = 100_000_000
AUDIO_RATE = 48_000
# For each mode, its station and the loudest tone on the left.
MODES = {
    "RAW": (SIDEBANDS, None),
    "AM": (AM, 800),
    "AMS": (AM, 800),
    "LSB": (SIDEBANDS, 1900),
    "USB": (SIDEBANDS, 1200),
    "CWL": (CW, 600),
    "CWU": (CW, 800),
    "FM": (FM, 600),
    "WFM": (STEREO, 1000),
    "WFM_ST": (STEREO, 1000),
    "WFM_ST_OIRT": (OIRT, 1000),
}
# Their audio has the phase of the tuner's oscillator, which drifts on stock.
LINEAR = ("RAW", "LSB", "USB", "CWL", "CWU")
SETTINGS = """[General]
configversion=3
crashed=false
[input]
device="file={file},freq={centre},rate={rate},repeat=true,throttle=true"
frequency={tuned}
sample_rate={rate}
[receiver]
demod=AM
offset={offset}
agc_off={agc_off}
[audio]
rec_dir={folder}
[remote_control]
enabled=true
port={port}
allowed_hosts=127.0.0.1, ::ffff:127.0.0.1
"""


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


@pytest.fixture(scope="module")
def desktop() -> Iterator[dict[str, str]]:
    """The variables that gqrx needs."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder}
        env.update(PULSE_SERVER=f"unix:{folder}/sound", QT_QPA_PLATFORM="xcb")
        modules = [f"null-sink format=float32le rate={AUDIO_RATE} norewinds=1"]
        modules += [f"native-protocol-unix socket={folder}/sound auth-anonymous=1"]
        sound = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--log-target=null",
        ]
        screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp"]
        servers = [
            subprocess.Popen(
                [*sound, *(f"--load=module-{each}" for each in modules)], env=os.environ | env
            ),
            subprocess.Popen(screen, stdout=subprocess.PIPE),
        ]
        try:
            assert servers[1].stdout
            wait_for(Path(folder, "sound").exists)
            yield {**env, "DISPLAY": f":{int(servers[1].stdout.readline())}"}
        finally:
            for server in servers:
                server.terminate()
                server.wait()


@pytest.fixture(scope="module")
def band() -> Iterator[Path]:
    with tempfile.NamedTemporaryFile() as file:
        stations.band(4).tofile(file.name)
        yield Path(file.name)


@contextmanager
def listening(env: dict[str, str]) -> Iterator[Callable[[], Any]]:
    """Gives a function that returns all that the sound card has played, without its pauses."""
    with tempfile.NamedTemporaryFile() as file:
        form = ["--format=float32le", f"--rate={AUDIO_RATE}", "--latency-msec=100"]
        command = ["parec", "--device=null.monitor", *form]
        recorder = subprocess.Popen(command, stdout=file, env=os.environ | env)

        def played() -> Any:
            frames = np.fromfile(file.name, "f,f").view("f").reshape(-1, 2)
            return frames[frames.any(1)]

        try:
            wait_for(lambda: os.path.getsize(file.name))
            yield played
        finally:
            recorder.terminate()
            recorder.wait()


class Gqrx:
    """Its remote control."""

    def __init__(self, run: Run, port: int, folder: Path) -> None:
        self.run, self._folder, connection = run, folder, socket.socket()
        wait_for(lambda: run.process.poll() or not connection.connect_ex(("127.0.0.1", port)))
        connection.settimeout(60)
        self._stream = connection.makefile("rw")

    def ask(self, command: str) -> str:
        print(command, file=self._stream, flush=True)
        return self._stream.readline().strip()

    def do(self, *commands: str) -> None:
        for command in commands:
            assert self.ask(command) == "RPRT 0", command

    def record(self, seconds: float) -> Any:
        self.do("U RECORD 1")
        (path,) = self._folder.glob("*.wav")
        wait_for(lambda: path.stat().st_size > seconds * AUDIO_RATE * 4)
        self.do("U RECORD 0")
        audio = wavfile.read(path)[1] / 32768
        path.unlink()
        return audio


@contextmanager
def gqrx(
    env: dict[str, str], file: Path, mode: str, options: Options, agc: bool = True
) -> Iterator[Gqrx]:
    """It is receiving the mode's station, and is closed by its own key at the end.

    Its AGC takes the larger of I and Q for the level, so its gain depends on the carrier's phase.
    """
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        folder, port, offset = Path(name), probe.getsockname()[1], MODES[mode][0]
        probe.close()
        places = {"centre": CENTRE, "tuned": CENTRE + offset, "offset": offset}
        others = {"file": file, "folder": folder, "agc_off": str(not agc).lower()}
        settings = SETTINGS.format(rate=RATE, port=port, **places, **others)
        (folder / "gqrx.conf").write_text(settings)
        with running(
            ["gqrx", "-c", f"{folder}/gqrx.conf"], options, folder, os.environ | env
        ) as run:
            receiver = Gqrx(run, port, folder)
            receiver.do(f"M {mode}", "U DSP 1")
            yield receiver
            find = ["search", "--sync", "--onlyvisible", "--name", "^Gqrx"]
            keys = ["windowfocus", "--sync", "key", "--window", "0", "ctrl+q"]
            subprocess.run(["xdotool", *find, *keys], env=os.environ | env, check=True, timeout=60)


def spectrum(audio: Any) -> Any:
    """Each channel's power, in bins of 10 Hz."""
    return signal.welch(audio, AUDIO_RATE, "hann", AUDIO_RATE // 10, detrend=False, axis=0)[1]


def relative_error(ours: Any, stock: Any, mode: str) -> float:
    """The error from the second second on, after one delay has been taken out.

    gqrx sets its filters' taps after it has made them, and a stock filter then drops as many
    samples as it has gained taps. In a linear mode, each 50 ms of ours is also turned to the phase
    of stock's.
    """

    def bins(audio: Any) -> Any:
        analytic = audio @ [[1], [1j]] if mode == "RAW" else signal.hilbert(audio, axis=0)
        return np.fft.fft(signal.windows.tukey(len(audio), 0.1)[:, None] * analytic, axis=0)

    def stretches(all_bins: Any) -> Any:
        kept = np.fft.ifft(all_bins, axis=0)[AUDIO_RATE : -AUDIO_RATE // 2]
        return kept.reshape(-1, AUDIO_RATE // 20, kept.shape[1])

    our_bins, stock_bins = bins(ours), bins(stock)
    turns, expected = 2j * np.pi * np.fft.fftfreq(len(stock))[:, None], stretches(stock_bins)

    def error(delay: float) -> float:
        got = stretches(our_bins * np.exp(turns * delay))
        if mode in LINEAR:
            got *= np.exp(1j * np.angle((expected * got.conj()).sum(1, keepdims=True)))
        return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))

    # The tones repeat, so the noise between them must tell the whole number of samples.
    products = (our_bins * stock_bins.conj())[:, 0]
    limit = np.quantile(abs(products), 0.985)
    lags = np.arange(-2000, 2000)
    near = lags[abs(np.fft.ifft(products / np.maximum(abs(products), limit)))[lags].argmax()]
    fits = (
        optimize.minimize_scalar(error, bounds=(whole - 1, whole + 1), method="bounded")
        for whole in sorted(range(near - 40, near + 41), key=error)[:12]
    )
    return float(min(fit.fun for fit in fits))


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_gives_the_stock_audio(desktop: dict[str, str], band: Path, mode: str) -> None:
    recordings = []
    for options in SIDES:
        with listening(desktop) as played, gqrx(desktop, band, mode, options, mode not in LINEAR):
            wait_for(lambda: len(played()) > 3 * AUDIO_RATE)
            recordings.append(played()[: 3 * AUDIO_RATE].astype(float))
    stock, ours = recordings
    error = relative_error(ours, stock, mode)
    print(f"{mode}: the audio differs by {error:.1e} of its RMS level, {stock.std():.3f}")
    assert MODES[mode][1] in (None, 10 * spectrum(ours)[:, 0].argmax())
    assert error < 3e-3


def test_it_follows_changes_as_on_stock(desktop: dict[str, str], band: Path) -> None:
    def tuning(mode: str, width: int = 0, by: int = 0) -> list[str]:
        return [f"M {mode} {width}", f"F {CENTRE + MODES[mode][0] + by}"]

    steps = [tuning("AM", 2400), tuning("AM", 9000), tuning("USB", by=-400), tuning("USB", 1000)]
    # After a wide mode, gqrx makes a new receiver with its AGC on. So only FM follows those.
    steps += [tuning(mode) for mode in MODES]
    steps += [["M OFF", *tuning("FM")], ["U DSP 0", "U DSP 1"]]
    heard: list[list[Any]] = []
    for options in SIDES:
        with gqrx(desktop, band, "FM", options, agc=False) as receiver:
            for n in range(300):
                receiver.do(f"F {CENTRE + FM + 100 * n}", f"M FM {5000 + 50 * n}")
            heard.append([])
            for commands in steps:
                receiver.do(*commands)
                audio = receiver.record(1.5)[-AUDIO_RATE // 2 :]
                # On stock too, OIRT's separation depends on the phase at which its PLL starts.
                heard[-1].append(spectrum(audio.sum(1) if "OIRT" in commands[0] else audio))
    errors = [np.linalg.norm(ours - stock) / np.linalg.norm(stock) for stock, ours in zip(*heard)]
    for commands, error in zip(steps, errors):
        print(f"After {', '.join(commands)} the spectrum differs by {error:.1e}")
    assert max(errors) < 0.01


def test_it_decodes_rds(desktop: dict[str, str], band: Path) -> None:
    with gqrx(desktop, band, "WFM_ST", []) as receiver:
        receiver.do("U RDS 1")
        wait_for(lambda: receiver.ask("p RDS_PI") == f"{stations.PROGRAMME:04X}")


def test_no_block_differs_from_its_twin(desktop: dict[str, str], band: Path) -> None:
    with gqrx(desktop, band, "WFM_ST", ["--compare"]) as receiver:
        for mode in "WFM_ST", "AMS", "FM":
            receiver.do(f"M {mode}", f"F {CENTRE + MODES[mode][0]}")
            receiver.record(1)
    found = re.search(r"compared (\d+) blocks .*: none differed", receiver.run.output)
    assert found and int(found[1]) > 20


@pytest.mark.parametrize("mode", ["FM", "WFM_ST"])
def test_it_takes_no_more_cpu(desktop: dict[str, str], band: Path, mode: str) -> None:
    def measure(options: Options) -> float:
        with gqrx(desktop, band, mode, options) as receiver:
            receiver.record(20)
        return receiver.run.cpu_seconds

    assert_no_more_cpu(f"gqrx, 20 s of {mode}", measure)
