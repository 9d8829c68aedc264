"""Stock programs give their own results under `clradio accelerate`, on our blocks alone."""

import binascii
import re

import numpy as np
import pytest
from scipy import signal
from support import ROOT, assert_close, command, noise, python

pytestmark = pytest.mark.regions


@pytest.fixture
def both(tmp_path, device):
    """Runs a program both ways, and gives a list of outputs for each."""

    def run(name, samples, dtype):
        samples.tofile(tmp_path / "in")
        program = ROOT / "flowgraphs" / "stock" / f"{name}.py", tmp_path / "in"
        stock = python(*program, tmp_path / "stock{}")
        ours = command("accelerate", "--device", device.name, *program, tmp_path / "ours{}")
        assert stock.returncode == ours.returncode == 0, stock.stderr + ours.stderr
        assert re.search(r"\d blocks moved", ours.stderr) and "stayed" not in ours.stderr, (
            ours.stderr
        )
        count = len(list(tmp_path.glob("stock*")))
        return [
            [np.fromfile(tmp_path / f"{way}{n}", dtype) for n in range(count)]
            for way in ("ours", "stock")
        ]

    return run


def in_fm(audio, deviation, offset, rate):
    return np.exp(2j * np.pi * np.cumsum(offset + deviation * audio) / rate)


def level(audio, tone, rate):
    window = np.hanning(len(audio))
    return 2 * abs(
        np.average(audio * np.exp(2j * np.pi * tone / rate * np.arange(len(audio))), 0, window)
    )


def test_a_stereo_fm_receiver(both):
    turns = 2 * np.pi * np.arange(1_500_000) / 2_304_000
    left, right = 0.5 * np.sin(700 * turns), 0.5 * np.sin(1100 * turns)
    audio = 0.45 * (left + right + (left - right) * np.sin(38e3 * turns)) + 0.1 * np.sin(
        19e3 * turns
    )
    x = in_fm(audio, 75e3, 250e3, 2_304_000) + 0.01 * noise(len(turns))
    ours, stock = (
        y[: len(y) // 2 * 2].reshape(-1, 2) for (y,) in both("stereo_fm", x.astype("F"), "i2")
    )
    assert len(ours) == len(x) // 48 >= len(stock) > 0.9 * len(ours)
    # Once the pilot is locked, they differ by the rounding to 16 bits.
    assert abs(ours[5000 : len(stock)] - stock[5000:]).max() <= 1
    for side, (own, other) in zip(ours[5000:].T, [(700, 1100), (1100, 700)]):
        assert level(side, own, 48e3) > max(5000, 30 * level(side, other, 48e3))


def test_a_scanner(both):
    n, active = np.arange(800_000), {0: 1.0, 7: 0.05, 16: 0.3, 31: 0.1}
    x = 0.001 * noise(len(n))
    for k, amplitude in active.items():
        tone = np.sin(2 * np.pi * (400 + 20 * k) / 1_024_000 * n)
        x = x + amplitude * in_fm(tone, 2e3, 25e3 * (k - 16), 1_024_000) * (n > 5000 * k)
    for k, (ours, stock) in enumerate(zip(*both("scanner", x.astype("F"), "f"))):
        assert len(ours) == len(n) // 128 == len(stock)
        if k in active:
            tone = 400 + 20 * k
            deemphasised = 0.4 / abs(1 + 2j * np.pi * tone * 75e-6)
            assert level(ours[2000:], tone, 8000) == pytest.approx(deemphasised, 0.01)
            # The stock mixer's frequency is a float32, which leaves an offset.
            offset = (stock - ours)[2000:].mean()
            assert abs(offset) < 1e-5
            assert_close(ours[2000:] + offset, stock[2000:])
        else:
            assert abs(ours[2000:]).max() < 1e-6 > abs(stock[2000:]).max()
    assert k == 31


def test_a_qpsk_modem(both):
    bits = noise(60_000, np.uint8) % 2
    for (got,) in both("qpsk_modem", bits, "u1"):
        delay = signal.correlate(got - 0.5, bits - 0.5).argmax() - len(bits) + 1
        assert 0 < delay < 100 and abs(len(got) - len(bits)) < 100
        assert (got[5000:] == bits[5000 - delay : len(got) - delay]).all()


def test_an_fsk_receiver_on_a_satellite(both, recordings):
    samples = np.frombuffer((recordings / "is7spino.wav").read_bytes()[-8 * 39_355 :], "F")
    sync = np.unpackbits(np.frombuffer(bytes.fromhex("2EFC9827"), "u1")).tobytes()
    ours, stock = (
        np.packbits(got[got.tobytes().index(sync) + 32 :])[:92].tobytes()
        for (got,) in both("fsk_receiver", samples, "u1")
    )
    assert ours == stock and binascii.crc_hqx(ours[:90], 0).to_bytes(2, "little") == ours[90:]
