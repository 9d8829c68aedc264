"""`clradio serve`, with clients on loopback."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from radio import amplitude, carrier, decibels, fm, hiss, keyed, sine, times
from scipy.signal import resample
from support import OPENCL, ROOT, command, noise, script, wait_until
from test_radios import GREETING, modules, server  # noqa: F401

RATE, CENTRE = 480_000, 146_000_000
FREQUENCY, SAMPLE_RATE, GAIN_MODE, GAIN, GAIN_INDEX = 1, 2, 3, 4, 13
F_SETPIPE_SZ = 1031


class Client:
    def __init__(self, port, *commands):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.send(*commands)
        self.file = self.socket.makefile("rb")
        self.greeting = self.file.read(12)

    def send(self, *commands):
        self.socket.sendall(b"".join(struct.pack(">BI", *it) for it in commands))

    def read(self, samples=-1):
        data = np.frombuffer(self.file.read(max(2 * samples, -1)), "u1")
        assert samples < 0 or len(data) == 2 * samples
        return ((data - 127.5) / 127.5).view(complex)

    def until(self, condition, samples):
        """The first stretch of so many samples that meets the condition."""
        return next(y for y in (self.read(samples) for _ in range(2000)) if condition(y))

    def close(self):
        self.file.close()
        self.socket.close()


class Served:
    def __init__(self, folder, process, stack):
        self.folder, self.process, self.stack = folder, process, stack
        self.port = int(self.logs(r"serving .* on 127.0.0.1:(\d+)")[1])

    def logs(self, pattern):
        text = (self.folder / "log").read_text
        wait_until(lambda: re.search(pattern, text()) or self.process.poll() is not None, 200)
        assert (found := re.search(pattern, text())), text()
        return found

    def client(self, offset, rate, *more):
        client = Client(self.port, (FREQUENCY, CENTRE + offset), (SAMPLE_RATE, rate), *more)
        self.stack.callback(client.close)
        assert client.greeting == GREETING
        return client

    def memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024


@contextmanager
def serve(folder, source, *more, rate=RATE, centre=CENTRE, device="native", start=b"", status=0):
    """Of samples, which it plays in a loop, or of an input's name."""
    if not isinstance(source, str):
        source.astype(np.complex64).tofile(folder / "x.cf32")
        source, more = "x.cf32", ("--loop", *more)
    facts = ["--rate", rate, "--frequency", centre, "--device", device, "--listen", "127.0.0.1:0"]
    arguments = [sys.executable, "-m", "clradio", "serve", source, *map(str, [*facts, *more])]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        process = stack.enter_context(subprocess.Popen(arguments, cwd=folder, **pipes))
        stack.callback(process.kill)
        process.stdin.write(start)
        process.stdin.flush()
        yield Served(folder, process, stack)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == status, (folder / "log").read_text()


@contextmanager
def piped(folder, name, data, *more, **facts):
    """A server of a pipe that waits for `go()`, so that clients choose before the samples come."""
    os.mkfifo(folder / name)
    go = threading.Event()

    def write():
        with (folder / name).open("wb", 0) as pipe:
            # It starts with a few samples, to be opened.
            pipe.write(data[:8000])
            go.wait(200)
            pipe.write(data[8000:])

    threading.Thread(target=write, daemon=True).start()
    with serve(folder, name, *more, **facts) as served:
        yield served, go.set
        served.process.wait(120)


def tones(*pairs):
    """A tenth of a second, which joins its own start, with noise at -110 dB in each 12 kHz."""
    t = times(0.1, RATE)
    return sum(level * carrier(hertz, t) for hertz, level in pairs) + 3e-6 * hiss(t)


def is_silent(y):
    return np.all(y == y[0]) and abs(y[0]) < 0.01


def assert_steady(y, hertz, rate):
    """Each sample is within 2 steps of one tone, so none is missing and no gain has changed."""
    turned = y * carrier(-hertz, np.arange(len(y)) / rate)
    assert 0.3 < abs(turned.mean()) < 0.98
    assert np.abs(turned - turned.mean()).max() < 2 / 127.5


@pytest.mark.parametrize("device", ["native", OPENCL])
def test_each_client_has_its_own_frequency_rate_and_level(tmp_path, device):
    x = tones((-100e3, 0.5), (-99e3, 0.5e-3), (-60e3, 1e-3), (230e3, 0.1))
    with serve(tmp_path, x, device=device) as served:
        strong, faint = served.client(-105_000, 50_001), served.client(-58_000, 24_000)
        wide, edge = served.client(0, 1_024_000), served.client(-235_000, 96_000, (GAIN, 200))
        y = wide.read(200_000)[100_000:]
        ratio = amplitude(y, 230e3, 1024e3) / amplitude(y, -100e3, 1024e3)
        assert ratio == pytest.approx(0.2, rel=0.01)
        wide.close()
        # A faint signal keeps its level beside a strong one, and fills the bytes when it is alone.
        y = strong.read(40_000)[10_000:]
        ratio = amplitude(y, 6e3, 50_001) / amplitude(y, 5e3, 50_001)
        assert decibels(ratio) == pytest.approx(-60, abs=1.5)
        assert 0.35 < amplitude(faint.read(12_000)[6_000:], -2e3, 24e3) < 0.98
        # Past one edge of the band lies nothing, and not the other edge.
        assert np.abs(edge.read(30_000)[10_000:]).max() < 0.01


def test_gains_and_retuning_act_on_one_client(tmp_path):
    with serve(tmp_path, tones((-100e3, 0.01), (100e3, 0.2))) as served:
        steady, client = served.client(101_000, 16_000), served.client(-102_030, 16_000)

        def hears(hertz, level):
            client.until(lambda y: abs(amplitude(y, hertz, 16e3) - level) < 0.005, 800)

        # The gain follows the largest I or Q, so these tones are sampled at many phases.
        hears(2030, 0.5)
        client.send((GAIN_MODE, 1), (GAIN, 200))
        hears(2030, 0.1)
        client.send((GAIN_INDEX, 16), (5, 60), (14, 1), (9, 2), (GAIN_INDEX, 99))
        hears(2030, 0.01 * 10 ** (29.7 / 20))
        client.send((GAIN_MODE, 0), (FREQUENCY, CENTRE + 103_070))
        hears(-3070, 0.5)
        # This frequency is a whole sample rate above a signal.
        client.send((FREQUENCY, CENTRE + 380_000))
        client.until(is_silent, 800)
        assert is_silent(client.read(8000))
        served.logs(r"client 2: 146.38 MHz at 16 kS/s is outside the band, and gets silence")
        client.send((FREQUENCY, CENTRE - 98_890))
        hears(-1110, 0.5)
        assert_steady(steady.read(48_000)[2000:], -1e3, 16e3)


@pytest.mark.parametrize("more", [[], ["--scan", "heard"]], ids=["alone", "scanning"])
@pytest.mark.parametrize("form", ["cu8", "cs8", "cs16", "cf32"])
def test_a_client_with_the_inputs_rate_and_centre_gets_its_samples(tmp_path, form, more):
    steps = noise(200_000, "u1")
    x = (steps - 127.5) / 127.5
    wider = {"cs16": np.round(x * 3276.8).astype("i2"), "cf32": (x / 10).astype("f4")}
    data = {"cu8": steps, "cs8": steps ^ 0x80, **wider}[form].tobytes()
    with piped(tmp_path, f"pipe.{form}", data, *more) as (served, go):
        clients = [served.client(0, RATE, *it) for it in ([], [(GAIN, 496)], [(GAIN, 2**32 - 60)])]
        served.logs("client 3: 146 MHz at 480 kS/s, the whole band, gain -6 dB")
        go()
        automatic, loud, quiet = (client.read().view(float) for client in clients)
    if form in wider:
        for y, gain in [(automatic, 0.5), (loud, 0.5), (quiet, 0.0501)]:
            assert np.abs(y - gain * x).max() < 0.52 / 127.5
    else:
        assert np.array_equal(automatic, x) and np.array_equal(loud, x)
        assert np.abs(quiet - 0.501 * x).max() < 0.53 / 127.5


def test_an_overdriven_input_of_8_bits_keeps_its_level(tmp_path):
    t = times(1, RATE)
    x = (0.1 + 2 * keyed(t, 0.5, 0.6)) * carrier(100e3, t)
    data = np.round(x.view(float) * 127.5 + 127.5).clip(0, 255).astype("u1").tobytes()
    with piped(tmp_path, "pipe.cu8", data) as (served, go):
        client = served.client(99_000, 48_000, (GAIN, 0))
        served.logs("client 1: 146.099 MHz")
        go()
        y = client.read()
    assert amplitude(y[29_500:31_900], 1e3, 48e3) == pytest.approx(0.1, abs=0.005)
    # A sample that wrapped around would be far from its neighbours.
    assert abs(y[25_000:28_000]).min() > 0.99 and abs(np.diff(y[25_000:28_000])).max() < 0.2


def test_a_faint_sender_is_heard_soon_after_a_strong_one(tmp_path):
    t = times(1.2, RATE)
    x = (1e-3 + 0.5 * keyed(t, 0.3, 0.5)) * carrier(100e3, t)
    with piped(tmp_path, "pipe.cf32", x.astype("c8").tobytes()) as (served, go):
        clients = [served.client(99_000, 16_000, *it) for it in ([], [(GAIN, 496)])]
        served.logs("client 2: 146.099 MHz")
        go()
        automatic, manual = (client.read() for client in clients)
    assert_steady(automatic[13_600:18_000], 1e3, 16e3)
    assert_steady(manual[9_600:18_000], 1e3, 16e3)


def test_a_sample_that_is_not_finite_costs_only_its_frames(tmp_path):
    x = 0.1 * carrier(100e3, times(1, RATE))
    x[240_000] = np.nan
    with piped(tmp_path, "pipe.cf32", x.astype("c8").tobytes()) as (served, go):
        clients = served.client(99_000, 16_000), served.client(0, RATE)
        served.logs("client 2: 146 MHz")
        go()
        narrow, whole = (client.read() for client in clients)
    assert is_silent(narrow[7950:8050]) and is_silent(whole[239_000:241_000])
    assert_steady(narrow[9600:15_000], 1e3, 16e3)
    assert_steady(whole[260_000:], 100e3, RATE)


def test_limits_and_rubbish_end_only_one_connection(tmp_path):
    limits = ["--max-clients", 2, "--total-rate", "1M", "--json"]
    with serve(tmp_path, tones((100e3, 0.2)), *limits) as served:
        steady = served.client(101_000, 16_000)
        for data, reason in [
            (b"GET / HTTP/1.1\r\n\r\n", "0x47 is no rtl_tcp command"),
            (struct.pack(">BI", SAMPLE_RATE, 0), "the rate 0 is not from 8000 to 3200000"),
            (struct.pack(">BI", SAMPLE_RATE, 2**32 - 1), "the rate 4294967295 is not from"),
            (struct.pack(">BI", SAMPLE_RATE, 990_000), "would exceed the --total-rate"),
        ]:
            client = served.client(0, 8000)
            client.socket.sendall(data)
            with suppress(ConnectionResetError):
                client.read()
            served.logs(f"left after .*{reason}")
        # A client that chooses nothing gets the whole band.
        plain = Client(served.port)
        assert amplitude(plain.read(100_000)[50_000:], 100e3, RATE) == pytest.approx(0.5, rel=0.02)
        assert Client(served.port).greeting == b""
        served.logs("refused: --max-clients is 2")
        plain.close()
        served.logs("client 6: left")
        # 1,500 commands take two seconds to be read, however fast they come.
        flood = served.client(0, 8000, *[(FREQUENCY, CENTRE)] * 1500, (FREQUENCY, 5))
        assert not is_silent(flood.read(800))
        flood.until(is_silent, 800)
        assert_steady(steady.read(48_000)[2000:], -1e3, 16e3)
        served.process.send_signal(signal.SIGINT)
        summary = json.loads(served.process.stdout.read())
        assert (summary["served"], summary["refused"]) == (7, 1)
        served.process.wait(120)


def test_a_client_that_pauses_loses_only_whole_samples(tmp_path):
    with serve(tmp_path, tones((100e3, 0.2))) as served:
        client = served.client(99_000, 250_001)
        served.logs("client 1: it reads too slowly")
        y = client.read(400_000)[30_000:]
        # With I and Q exchanged, the tone would turn the other way.
        assert all(np.vdot(it[:-1], it[1:]).imag > 0 for it in y.reshape(-1, 1000))
        assert 0.45 < abs(y).min() < abs(y).max() < 0.55
        client.close()
        assert float(served.logs(r"with ([\d.]+) s lost")[1]) >= 1


def test_a_steady_client_notices_nothing_of_a_thousand_others(tmp_path):
    with serve(tmp_path, tones((100e3, 0.2), (-50e3, 0.5)), "--max-clients", 200) as served:
        steady, pieces, done = served.client(101_000, 16_000), [], threading.Event()

        def listen():
            while not done.is_set():
                pieces.append(steady.read(800))

        def visit(seed):
            rng = np.random.default_rng(seed)

            def tuning():
                hertz, rate = CENTRE + rng.integers(-300e3, 300e3), rng.integers(8e3, 100e3)
                return (FREQUENCY, hertz), (SAMPLE_RATE, rate), (GAIN, rng.integers(500))

            client = Client(served.port, *tuning())
            client.read(100)
            client.send(*tuning())
            if seed % 3 == 0:
                client.read(3000)
            if seed % 5 == 0:
                client.socket.sendall(rng.bytes(rng.integers(1, 30)))
            if seed % 2 == 0:
                client.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0)
                )
            # One in ten stops reading, and stays until the round ends.
            return client if seed % 10 == 1 else client.close()

        with ThreadPoolExecutor(33) as pool:
            listening, memory = pool.submit(listen), []
            try:
                served.client(0, 3_200_000)
                served.logs("client 2: it reads too slowly")
                for first in range(0, 1000, 200):
                    stalled = list(filter(None, pool.map(visit, range(first, first + 200))))
                    memory.append(served.memory())
                    for client in stalled:
                        client.close()
            finally:
                done.set()
            listening.result()
        served.logs("client 1002: left")
        served.logs(r"\d+ client\(s\) take [\d.]+ MS/s, load \d+%")
    assert_steady(np.concatenate(pieces)[2000:], -1e3, 16e3)
    assert max(memory) - memory[0] < 12e6, memory


@pytest.mark.parametrize("channels", ["146.05M,146.002M,145.9M", "auto"])
def test_the_scanner_shares_the_bank_and_hears_what_it_hears_alone(tmp_path, channels):
    t = times(2, RATE)
    call = 20 * fm(50e3, 1500 * sine(1000, t), t) * keyed(t, 0.6, 1.5)
    # The radio's offset at 0 Hz steps, and is followed only while nothing is heard around it.
    call += 20 * fm(2e3, 1500 * sine(700, t), t) * keyed(t, 1.2, 1.8) + 10 + 10 * (t > 0.5)
    data = (call + hiss(t) + 2000 * carrier(-200e3, t)).astype(np.complex64).tobytes()
    (tmp_path / "x.cf32").write_bytes(data)
    more = ["--channels", channels, "--time", "2025-01-01T00:00:00Z"]
    facts = ["--rate", RATE, "--frequency", CENTRE, "--device", "native"]
    assert command("scan", "x.cf32", *facts, *more, "-o", "alone", cwd=tmp_path).returncode == 0
    with piped(tmp_path, "pipe.cf32", data, "--scan", "shared", *more) as (served, go):
        client = served.client(-201_000, 16_000)
        served.client(1000, 16_000)
        served.logs("client 1: 145.799 MHz")
        served.logs("client 2: 146.001 MHz")
        go()
        y = client.read()
    assert abs(len(y) - 32_000) <= 1
    assert_steady(y[2000:-200], 1e3, 16e3)
    alone, shared = (
        {it.name: it.read_bytes() for it in (tmp_path / name).glob("*.wav")}
        for name in ("alone", "shared")
    )
    assert alone == shared and all(any(it in name for name in alone) for it in ("146.05", "146.00"))


def test_clients_do_not_wait_for_the_search_for_channels(tmp_path):
    with serve(tmp_path, "-", "--format", "cf32", "--scan", "heard", start=bytes(8000)) as served:
        client = served.client(101_000, 16_000)
        served.logs("client 1: 146.101 MHz")
        # The input then pauses. The scan's own receivers are over half a second behind it.
        served.process.stdin.write(np.tile(tones((100e3, 0.2)), 4).astype("c8").tobytes())
        served.process.stdin.flush()
        assert_steady(client.read(4800)[2000:], -1e3, 16e3)


def test_a_stalled_disk_holds_up_no_client_and_costs_one_stretch_of_audio(tmp_path):
    t = times(1, RATE)
    x = 20 * fm(50e3, 1500 * sine(1000, t), t) * keyed(t, 0.2, 0.5) + hiss(t)
    x += 2000 * carrier(-200e3, t) + 200 * carrier(-100e3, t)
    # These channels are always open, and fill the queue with 13 MB a second.
    wide = [f"{145.9e6 + 100 * n},IQ,40000" for n in range(25)]
    (tmp_path / "list.csv").write_text(
        "\n".join(["frequency,mode,bandwidth", "146.05M,NFM,", *wide])
    )
    with serve(tmp_path, x, "--scan", "heard", "--channels", "list.csv", "--hang", 0.1) as served:
        client, pieces = served.client(-201_000, 16_000), []

        def listen_until(text):
            while text not in (tmp_path / "log").read_text():
                pieces.append(client.read(800))
                assert len(pieces) < 2000

        with (tmp_path / "heard/log.jsonl").open() as log:
            # The scanner waits for this lock when the next transmission ends.
            fcntl.flock(log, fcntl.LOCK_EX)
            listen_until("the disk is too slow")
            pieces.append(client.read(16_000))
        assert_steady(np.concatenate(pieces)[2000:], 1e3, 16e3)
        wait_until(lambda: len(list(tmp_path.glob("heard/*145.900000MHz*"))) == 2)
    lost = float(served.logs(r"([\d.]+) s were not recorded")[1])
    entries = map(json.loads, (tmp_path / "heard/log.jsonl").read_text().splitlines())
    first, second = (it for it in entries if it["frequency"] == 145.9e6)
    assert second["offset"] - first["offset"] - first["seconds"] == pytest.approx(lost, abs=0.08)


def test_a_stalled_log_holds_up_no_client(tmp_path):
    tones((100e3, 0.2)).astype("c8").tofile(tmp_path / "x_146M_480k.cf32")
    run = ["serve", "x_146M_480k.cf32", "--loop", "--device=native", "--listen=127.0.0.1:0"]
    arguments, pipes = [sys.executable, "-m", "clradio", *run], {"stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=tmp_path, **pipes) as process, ExitStack() as stack:
        stack.callback(process.kill)
        fcntl.fcntl(process.stderr, F_SETPIPE_SZ, 4096)
        port = next(int(it.split(b":")[-1]) for it in process.stderr if b"serving" in it)
        steady = Client(port, (FREQUENCY, CENTRE + 101_000), (SAMPLE_RATE, 16_000))
        stack.callback(steady.close)
        with ThreadPoolExecutor(25) as pool:
            # Each adds two lines, which nobody reads.
            visits, pieces = [pool.submit(lambda: Client(port).close()) for _ in range(2500)], []
            while not visits[-1].done():
                pieces.append(steady.read(800))
        assert_steady(np.concatenate([*pieces, steady.read(4000)])[2000:], -1e3, 16e3)
        process.send_signal(signal.SIGTERM)
        assert re.search(rb"\d+ line\(s\) are left out", process.stderr.read())
        assert process.wait(120) == 0


def test_a_file_that_cannot_be_written_ends_no_connection(tmp_path):
    t = times(1, RATE)
    x = 20 * fm(50e3, 1500 * sine(1000, t), t) * keyed(t, 0.2, 0.5) + hiss(t)
    scan = ["--scan", "heard", "--channels", "146.05M", "--hang", 0.1]
    with serve(tmp_path, x + 2000 * carrier(-200e3, t), *scan, status=1) as served:
        client = served.client(-201_000, 16_000)
        (tmp_path / "heard/log.jsonl").unlink()
        (tmp_path / "heard/log.jsonl").mkdir()
        served.logs("cannot write .*log.jsonl.*; the scan goes on")
        assert_steady(client.read(48_000)[2000:], 1e3, 16e3)


def test_clients_get_silence_while_the_radio_is_away(tmp_path):
    t, back = times(1, 240_000), threading.Event()
    data = np.round((0.5 * carrier(20e3, t)).view(float) * 127.5 + 127.5).astype("u1").tobytes()

    def first(connection):
        connection.sendall(GREETING + data)
        connection.recv(10, socket.MSG_WAITALL)

    def second(connection):
        connection.sendall(GREETING)
        back.wait(200)
        connection.sendall(data)
        connection.recv(11, socket.MSG_WAITALL)

    with server(first, *[second] * 50) as radio, serve(tmp_path, radio, rate=240_000) as served:
        client = served.client(21_000, 16_000)
        client.until(is_silent, 8000)
        back.set()
        client.until(lambda y: amplitude(y, -1e3, 16e3) > 0.3, 800)
        served.logs("it is back")


def test_a_gap_becomes_as_much_silence(tmp_path, modules, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", modules["SOAPY_SDR_PLUGIN_PATH"])
    (0.1 * carrier(20e3, times(2.5, RATE))).astype("c8").tofile(tmp_path / "x")
    gaps = "gaps=240000:4800/480000:192000"
    with serve(
        tmp_path, f"soapy:driver=replay,file=x,format=CF32,stamps=1,{gaps},after=go"
    ) as served:
        client = served.client(21_000, 16_000)
        served.logs("client 1: 146.021 MHz")
        (tmp_path / "go").touch()
        edges = np.flatnonzero(np.diff(abs(client.read(32_000)[100:]) > 0.1)) + 100
    assert edges == pytest.approx([8000, 8160, 16_000, 22_400], abs=40)


def test_bad_options_are_refused(tmp_path):
    (tmp_path / "x_146M_480k.cu8").write_bytes(bytes(4000))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for arguments, message in [
            ([], f"cannot listen on {address}"),
            (["--channels", "146M"], "--scan"),
            (["--frequency", "5.8G"], "can't ask for more than 4294.967 MHz"),
            (["--max-clients", 0], "--max-clients"),
        ]:
            result = command(
                "serve", "x_146M_480k.cu8", "--listen", address, *arguments, cwd=tmp_path
            )
            assert result.returncode in (1, 2) and message in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("form", "rate", "own"), [("f32", 480_000, 48_000), ("cf32", 8000, 200_000)]
)
def test_real_input_and_a_rate_far_above_the_input(tmp_path, form, rate, own):
    x = 0.1 * carrier(rate / 4, times(0.1, rate))
    (x.real.astype("f4") if form == "f32" else x.astype("c8")).tofile(tmp_path / f"x.{form}")
    with serve(tmp_path, f"x.{form}", "--loop", rate=rate) as served:
        client = served.client(rate // 4 - 1000, own)
        assert_steady(client.read(own // 2)[own // 4 :], 1000, own)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_manuals_unit(tmp_path):
    (unit,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/sharing.md").read_text(), re.S)
    path = tmp_path / "clradio.service"
    path.write_text(unit.replace("/usr/local/bin/clradio", sys.executable))
    result = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    # It only warns of a key or a value that it doesn't know.
    assert result.returncode == 0 and path.name not in result.stderr, result.stderr


def events(lines):
    return [{**json.loads(line), "time": None} for line in lines]


@pytest.mark.skipif(not find_spec("osmosdr"), reason="gr-osmosdr is not installed")
def test_rtl_433_and_osmosdr_decode_what_they_do_from_the_plain_file(tmp_path, recordings):
    plain, decoder = recordings / "g001_868.3M_250k.cu8", ["rtl_433", "-F", "json"]

    def decoded(path):
        return events(
            subprocess.run([*decoder, "-r", path], capture_output=True).stdout.splitlines()
        )

    (expected,) = decoded(plain)
    assert expected["id"] == 903989
    y = ((np.fromfile(plain, "u1") - 127.5) / 127.5).view(complex)
    y = resample(y, 4 * len(y))
    t = np.arange(len(y)) / 1e6
    # One copy is 60 dB below the other.
    x = y * carrier(-250e3, t) * 5e-4 + np.roll(y, 400_000) * carrier(250e3, t) * 0.5
    with serve(tmp_path, x, rate=1_000_000, centre=868_550_000) as served:
        live = [
            "-d",
            f"rtl_tcp:127.0.0.1:{served.port}",
            "-f",
            "868.3M",
            "-s",
            "250k",
            "-E",
            "quit",
        ]
        with ThreadPoolExecutor() as pool:
            direct = pool.submit(
                subprocess.run, [*decoder, *live], capture_output=True, timeout=200
            )
            script(
                f"""
                import osmosdr
                from gnuradio import blocks, gr
                top, source = gr.top_block(), osmosdr.source("rtl_tcp=127.0.0.1:{served.port}")
                source.set_sample_rate(250e3)
                source.set_center_freq(868.8e6)
                sink = blocks.file_sink(8, "got_868.3M_250k.cf32")
                top.connect(source, blocks.head(8, 900_000), sink)
                top.run()
                sink.close()
                """,
                cwd=tmp_path,
            )
        assert events(direct.result().stdout.splitlines())[:1] == [expected]
    found = decoded(tmp_path / "got_868.3M_250k.cf32")
    assert found and all(event == expected for event in found)
