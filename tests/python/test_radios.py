"""Radios as input: a SoapySDR module that replays a file, and an rtl_tcp server on loopback."""

import itertools
import json
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from radio import amplitude, fm, hiss, keyed, sine, times
from scipy.io import wavfile
from support import command, wait_until

RATE = 480_000
COPY = 'version = 1\n[[block]]\nkind = "delay"\ndelay = 0'
GREETING = b"RTL0" + struct.pack(">II", 5, 29)


@pytest.fixture(scope="session")
def modules(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("soapy"), Path(__file__).parent / "soapy/replay.cc"
    flags = ["-std=c++17", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["c++", *flags, source, "-lSoapySDR", "-o", folder / "replay.so"], check=True)
    return {"SOAPY_SDR_PLUGIN_PATH": str(folder)}


def band(seconds, rate, calls):
    """I and Q within ±1, with a tone on an FM carrier for each (offset, start, end, tone)."""
    t = times(seconds, rate)
    x = sum(20 * fm(at, 1500 * sine(tone, t), t) * keyed(t, a, b) for at, a, b, tone in calls)
    return ((x + hiss(t)) / 80).astype(np.complex64).view(np.float32)


def heard(folder):
    """Each transmission's entry in the log, with the strongest tone of its audio."""
    entries = list(map(json.loads, (folder / "log.jsonl").read_text().splitlines()))
    for entry in entries:
        rate, sound = wavfile.read(folder / entry["file"])
        entry["audio"] = max((700, 1000, 1300), key=lambda it: amplitude(1.0 * sound, it, rate))
    return sorted(entries, key=lambda entry: entry["offset"])


def when(text):
    return datetime.fromisoformat(text[:26].rstrip("Z") + "+00:00").timestamp()


def copy(folder, radio, *more, env=None):
    (folder / "copy.toml").write_text(COPY)
    more = [*more, "-o", "out.sigmf-meta", "--device", "native", "--json"]
    result = command("run", "copy.toml", radio, *more, cwd=folder, env=env)
    assert result.returncode == 0, result.stderr
    return result, json.loads((folder / "out.sigmf-meta").read_text())


def test_a_radio_with_overruns_short_reads_and_timeouts_gives_the_right_scan(tmp_path, modules):
    calls = [(50e3, 0.3, 0.7, 700), (-100e3, 1.3, 1.7, 1000), (50e3, 2.2, 2.6, 1300)]
    (band(2.9, RATE, calls) * 32767).astype("i2").tofile(tmp_path / "x")
    radio = "soapy:driver=replay,file=x,format=CS16,stamps=1,log=log,gaps=400000:144000/900000:77"
    # The radio has neither this rate nor this frequency.
    tuning = ["--rate", "475k", "--frequency", "146.0004M", "--gain", 55, "--antenna", "loop"]
    more = ["--channels", "145.9M,146.05M", "--duration", 2.5, "--device", "native", "--json"]
    before = time.time()
    result = command("scan", radio, *tuning, *more, "-o", "out", cwd=tmp_path, env=modules)
    assert result.returncode == 0, result.stderr
    assert "cs16 at 0.48 MS/s and 146 MHz, from Replay, gain 40.0 dB, antenna Loop" in result.stderr
    assert "another rate" in result.stderr and "0.300 s are lost from 0.833 s on" in result.stderr
    losses = {"overruns": 2, "disconnections": 0, "lost_samples": 144077}
    assert json.loads(result.stdout)["radio"] == losses
    assert (tmp_path / "log").read_text().split() == ["CS16", "closed"]
    for entry, (offset, start, end, tone) in zip(heard(tmp_path / "out"), calls, strict=True):
        assert (entry["frequency"], entry["audio"]) == (146e6 + offset, tone)
        assert start - 0.08 < entry["offset"] < start
        assert entry["offset"] + entry["seconds"] == pytest.approx(end, abs=0.08)
        assert before < when(entry["time"]) - entry["offset"] < time.time()


def test_each_gap_starts_a_capture_at_its_time(tmp_path, modules):
    x = np.random.default_rng(0).integers(-128, 128, (300_000, 2), "i1")
    x.tofile(tmp_path / "x")
    radio = "soapy:driver=replay,file=x,format=CS8,stamps=1,gaps=50000:48000/150000:480"
    _, meta = copy(tmp_path, radio, "--duration", "200000samples", env=modules)
    kept = np.delete(x, np.r_[50_000:98_000, 150_000:150_480], 0)[:200_000]
    assert np.array_equal(np.fromfile(tmp_path / "out.sigmf-data", "f4"), kept.ravel() / 128)
    assert [it["core:sample_start"] for it in meta["captures"]] == [0, 50_000, 102_000]
    assert {it["core:frequency"] for it in meta["captures"]} == {100e6}
    steps = np.diff([when(it["core:datetime"]) for it in meta["captures"]])
    assert steps == pytest.approx([98_000 / RATE, 52_480 / RATE], abs=3e-6)


def test_a_radio_that_counts_no_time_and_is_unplugged_resumes(tmp_path, modules):
    x = np.random.default_rng(0).integers(-128, 128, (400_000, 2), "i1")
    x.tofile(tmp_path / "x")
    radio = "soapy:driver=replay,file=x,format=CS8,gaps=50000:96000,fail=200000"
    before = time.time()
    result, meta = copy(tmp_path, radio, "--duration", "200000samples", env=modules)
    kept = np.delete(x, np.r_[50_000:146_000], 0)[:200_000]
    assert np.array_equal(np.fromfile(tmp_path / "out.sigmf-data", "f4"), kept.ravel() / 128)
    losses = json.loads(result.stdout)["radio"]
    assert (losses["overruns"], losses["disconnections"]) == (1, 1)
    assert "not plugged in" in result.stderr and "it is back" in result.stderr
    first, _, last = (when(it["core:datetime"]) for it in meta["captures"])
    # It was away for two pauses of half a second.
    assert before < first and before + 200_000 / RATE + 0.9 < last < time.time()


def test_ppm_goes_to_the_driver_or_else_corrects_what_it_reports(tmp_path, modules):
    (tmp_path / "x").write_bytes(bytes(4000))
    radio = "soapy:driver=replay,file=x,format=CU8,log=log"
    more = ["--frequency", "100M", "--ppm", -50, "--duration", "1000samples"]
    _, meta = copy(tmp_path, radio + ",corrects=1", *more, "--gain", "lna=8,VGA=3", env=modules)
    assert (tmp_path / "log").read_text() == "ppm -50 LNA 8 VGA 3 CU8 closed "
    assert meta["global"]["core:sample_rate"] == RATE
    _, meta = copy(tmp_path, radio, *more, env=modules)
    assert meta["global"]["core:sample_rate"] == pytest.approx(RATE - 24)
    assert meta["captures"][0]["core:frequency"] == pytest.approx(100.005e6 * (1 - 50e-6), abs=1)


def test_radios_are_listed_and_soapysdr_may_be_absent(modules):
    listed = json.loads(command("devices", "--radios", "--json", env=modules).stdout)
    assert listed == [{"input": "soapy:driver=replay,serial=7", "name": "A replay"}]
    assert "soapy:driver=replay,serial=7  A replay" in command("devices", env=modules).stdout
    absent = {"CLRADIO_SOAPY_LIBRARY": "/no/such/library.so"}
    result = command("devices", "--radios", env=absent)
    assert result.returncode == 0 and "cannot load SoapySDR" in result.stdout
    result = command("run", "magnitude", "soapy:driver=replay", env=absent)
    assert result.returncode == 1 and "cannot load SoapySDR" in result.stderr


@contextmanager
def server(*sessions):
    """An rtl_tcp server that runs each function on one connection, and then closes that."""

    def run():
        for session in sessions:
            with suppress(OSError), listener.accept()[0] as connection:
                session(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=run, daemon=True).start()
        yield f"rtl_tcp://127.0.0.1:{listener.getsockname()[1]}"


def test_bad_settings_are_refused_by_name(tmp_path, modules):
    (tmp_path / "x.cs8").write_bytes(bytes(4000))
    radio, tuning = "soapy:driver=replay,file=x.cs8,format=CS8", ["--rate=1M", "--frequency=1M"]
    with server(lambda it: it.sendall(b"SSH-2.0-and so on")) as other:
        for arguments, message in [
            (["soapy:driver=none"], "`clradio devices` lists the radios"),
            ([radio, "--rate", "30M"], "cannot set the rate: the converter is too slow"),
            ([radio, "--antenna", "TX"], 'no antenna "TX", only ["RX", "Loop"]'),
            ([radio, "--gain", "auto"], "no automatic gain"),
            ([radio, "--channel", 1], "it has 1 channel(s)"),
            ([radio, "--format", "cs16"], "only the formats"),
            ([radio, "--start", 1], "not for a radio"),
            ([radio, "b=x.cs8"], "the only input"),
            (["x.cs8", "--gain", 3], "are for a radio"),
            ([other, "--rate", "1M"], "give --frequency"),
            ([other, *tuning, "--antenna", "A"], "no choice of antenna"),
            ([other, *tuning], "it is no rtl_tcp server"),
        ]:
            result = command("run", "magnitude", *arguments, cwd=tmp_path, env=modules)
            assert result.returncode == 1 and message in result.stderr, result.stderr


def test_an_rtl_tcp_server_that_drops_and_returns_gives_the_right_scan(tmp_path):
    rate, commands, sent = 240_000, [], []

    def session(call, is_last):
        data = np.round(band(1, rate, [call]) * 127.5 + 127.5).astype("u1").tobytes()
        # Before it obeys, a server sends what it was tuned to. It may stop in mid-sample.
        stale = np.round(band(0.25, rate, [(-50e3, 0, 1, 700)]) * 127.5 + 127.5).astype("u1")

        def run(connection):
            time.sleep(is_last)
            connection.sendall(GREETING + stale.tobytes())
            commands.append(
                list(struct.iter_unpack(">Bi", connection.recv(25, socket.MSG_WAITALL)))
            )
            sent.append(time.time())
            for start in range(0, len(data), 4801):
                time.sleep(0.01)
                connection.sendall(data[start : start + 4801])
            connection.sendall(b"\x80")
            connection.recv(int(is_last))

        return run

    calls = [(50e3, 0.3, 0.7, 1000), (-50e3, 0.4, 0.8, 1300)]
    with server(session(calls[0], False), lambda _: None, session(calls[1], True)) as radio:
        tuning = ["--rate", rate, "--frequency", "146M", "--gain", 20.7, "--ppm", -3]
        more = ["--channels", "145.95M,146.05M", "--duration", 2, "--device", "native", "--json"]
        result = command("scan", radio, *tuning, *more, "-o", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert commands == 2 * [[(5, -3), (2, rate), (1, 146_000_000), (3, 1), (4, 207)]]
    losses = json.loads(result.stdout)["radio"]
    assert (losses["overruns"], losses["disconnections"]) == (0, 1)
    first, second = heard(tmp_path / "out")
    assert [(it["frequency"], it["audio"]) for it in (first, second)] == [
        (146.05e6, 1000),
        (145.95e6, 1300),
    ]
    assert 0.22 < first["offset"] < 0.3
    assert 1.32 < second["offset"] - losses["lost_samples"] / rate < 1.4
    assert sent[1] < when(second["time"]) < time.time()


def test_a_signal_ends_the_run_while_the_server_is_away(tmp_path):
    data = np.random.default_rng(0).bytes(240_000)
    (tmp_path / "copy.toml").write_text(COPY)

    def session(connection):
        connection.sendall(GREETING + bytes(120_000) + data)
        connection.recv(10, socket.MSG_WAITALL)

    with server(session) as radio:
        run = ["run", "copy.toml", radio, "--rate=240k", "--frequency=1M", "--device=native"]
        process = subprocess.Popen(
            [sys.executable, "-m", "clradio", *run, "-o", "out.cu8"], cwd=tmp_path
        )
        try:
            out = tmp_path / "out.cu8"
            wait_until(lambda: out.exists() and out.stat().st_size == len(data))
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert out.read_bytes() == data


def test_samples_that_come_faster_than_they_are_used_are_dropped_and_counted(tmp_path):
    (tmp_path / "copy.toml").write_text(COPY)
    # I and Q count the samples, modulo a prime.
    period, ahead = 65521, threading.Event()

    def session(connection):
        connection.sendall(GREETING + bytes(120_000))
        for rounds in itertools.count():
            connection.sendall(np.arange(period, dtype="<u2").tobytes())
            if rounds == 300:
                ahead.set()

    with server(session) as radio:
        run = ["run", "copy.toml", radio, "--rate=240k", "--frequency=1M", "--device=native"]
        arguments = [sys.executable, "-m", "clradio", *run, "--duration=20", "-o-", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(arguments, cwd=tmp_path, **pipes) as process:
            ahead.wait(200)
            samples, log = process.communicate()
    counts = np.round(np.frombuffer(samples, "f4") * 127.5 + 127.5).astype("u1").view("<u2")
    losses = json.loads(log.splitlines()[-1])["radio"]
    assert len(counts) == 20 * 240_000 and counts[0] == 0 and losses["lost_samples"] > 0
    assert counts[-1] == (len(counts) - 1 + losses["lost_samples"]) % period
    assert np.count_nonzero(np.diff(counts.astype(int)) % period != 1) <= losses["overruns"]
