"""The burst detector, on a generated band and on recordings that other programs have decoded."""

import json

import clradio
import clradio.gr as cl
import numpy as np
import pmt
import pytest
import sigmf
from decoders import adsb_frames
from flow import run
from PIL import Image
from support import command, fir, low_pass, noise

# The start and length in samples, and the frequency and bandwidth in cycles per sample.
BURSTS = [
    (3000, 20_000, 0.2, 0.1),
    (100_000, 50_000, -0.3, 0.04),
    (120_000, 10_000, 0.1, 0.2),
    (280_000, 20_000, -0.1, 0.1),
]


def band():
    """Over noise that is 10 dB louder at one side, and a carrier that is always there."""
    n = np.arange(300_000)
    x = fir(noise(len(n)), [1, 0.5j]) + 3 * np.exp(2j * np.pi * 0.45 * n)
    for seed, (start, length, frequency, width) in enumerate(BURSTS, 1):
        own = fir(noise(length + 600, seed=seed), low_pass(601, width / 2))[600:]
        x[start : start + length] += 10 * own * np.exp(2j * np.pi * frequency * n[:length])
    return x.astype("F")


def check(found, expected=BURSTS, rate=1):
    assert np.shape(found) == np.shape(expected)
    errors = abs(np.array(found) / [1, 1, rate, rate] - expected)
    assert (errors < [512, 1024, 0.004, 0.012]).all(), found


def places(records):
    return [record[:4] for record in records.tolist()]


def test_bursts_are_measured_however_the_stream_is_cut(device):
    x, detector = band(), clradio.Chain([clradio.BurstDetector(sample_rate=2e6)], device)
    assert np.array_equal(detector(x), x)
    check(places(detector.bursts()), BURSTS[:3], 2e6)
    check(places(detector.bursts(ongoing=True)), BURSTS[3:], 2e6)
    detector.reset()
    for piece in np.split(x, [0, 1, 700, 20_000, 125_001]):
        detector(piece)
    check(places(detector.bursts(ongoing=True)), rate=2e6)


@pytest.mark.parametrize("size", [16, 32, 256, 2048])
def test_noise_has_no_bursts(size):
    detector = clradio.Chain([clradio.BurstDetector(size)], "native")
    detector(noise(1 << 21))
    assert len(detector.bursts(ongoing=True)) == 0


@pytest.mark.parametrize("fault", [0, np.nan, np.inf])
@pytest.mark.parametrize("stretch", [slice(40_000, 90_000), slice(90_000)])
def test_silence_and_nans_blind_nothing(fault, stretch):
    x, detector = band(), clradio.Chain([clradio.BurstDetector()], "native")
    x[stretch] = fault
    detector(x)
    check(places(detector.bursts(ongoing=True))[-3:], BURSTS[1:])


def found_in(x, size=256):
    detector = clradio.Chain([clradio.BurstDetector(size, sample_rate=1e6)], "native")
    for piece in np.array_split(x.astype("F"), 7):
        detector(piece)
    return detector.bursts(ongoing=True)


@pytest.mark.parametrize("decibels", [8, 13, 20, 50])
def test_bursts_are_found_again_after_the_noise_has_risen(decibels):
    n = np.arange(2_000_000)
    x = noise(len(n)) + 3 * np.exp(1j * n) * ((n >= 1_700_000) & (n < 1_750_000))
    x[200_000:] *= 10 ** (decibels / 20)
    later = [it for it in places(found_in(x)) if it[0] + it[1] > 1_600_000]
    check(later, [(1_700_000, 50_000, 1 / (2 * np.pi), 0.018)], 1e6)


def test_a_long_narrow_transmission_stays_one_burst():
    n = np.arange(3_000_000)
    x = noise(len(n)) + 10 * np.exp(1j * n) * ((n >= 200_000) & (n < 2_900_000))
    check(places(found_in(x)), [(200_000, 2_700_000, 1 / (2 * np.pi), 0.018)], 1e6)


@pytest.mark.parametrize("length", [20_000, 64_000, 500_000])
@pytest.mark.parametrize("width", [0.018, 0.3])
def test_a_burst_from_the_first_sample_on_is_found(length, width):
    """The carrier beside it never ends, and is no burst."""
    n = np.arange(700_000)
    own = fir(noise(length + 600, seed=1), low_pass(601, width / 2))[600:] if width > 0.1 else 1
    x = noise(len(n)) + 3 * np.exp(-2j * n)
    x[:length] += 10 * own * np.exp(1j * n[:length])
    check(places(found_in(x)), [(0, length, 1 / (2 * np.pi), width)], 1e6)


def test_a_pause_joins_the_pulses_of_a_message():
    x = noise(200_000) + 3 * (np.arange(200_000) // 4000 % 2) * (abs(np.arange(-1e5, 1e5)) < 2e4)
    for pause, count in ((0, 5), (5000, 1)):
        detector = clradio.Chain([clradio.BurstDetector(pause=pause)], "native")
        detector(x)
        assert len(detector.bursts()) == count


def test_tags_in_gnu_radio(device):
    x = band()
    (sink,) = run(cl.burst_detector_cc(device=device), [x], ["F"])
    assert np.array_equal(sink.data(), x)
    assert {str(tag.key) for tag in sink.tags()} == {"burst"}
    found = [pmt.to_python(tag.value) for tag in sink.tags()]
    assert all(tag.offset >= it["start"] + it["length"] for tag, it in zip(sink.tags(), found))
    keys = "start", "length", "frequency", "bandwidth"
    check(sorted([burst[key] for key in keys] for burst in found))


def annotations(folder, recording, *options):
    outputs = ["-o", folder / "found.sigmf-meta", "-o", folder / "found.png"]
    result = command("run", "bursts", recording, *outputs, *options, "--json")
    assert result.returncode == 0, result.stderr
    written = sigmf.fromfile(str(folder / "found.sigmf-meta"))
    written.validate()
    Image.open(folder / "found.png").verify()
    found = [it for it in written.get_annotations() if it.get("core:generator") == "clradio"]
    assert json.loads(result.stdout)["bursts"] == len(found)
    edges = (
        it.get("clradio:cycles") or [it[f"core:freq_{side}_edge"] for side in ("lower", "upper")]
        for it in found
    )
    return np.array(
        [
            [it["core:sample_start"], it["core:sample_count"], *band]
            for it, band in zip(found, edges)
        ]
    )


def test_annotations_have_radio_frequencies(tmp_path):
    band().tofile(tmp_path / "band.cf32")
    options = ["--rate", "2M", "--frequency", "433M", "--set", "size=256"]
    start, length, low, high = annotations(tmp_path, tmp_path / "band.cf32", *options).T
    check(np.c_[start, length, (low + high) / 2 - 433e6, high - low], rate=2e6)


def test_bursts_follow_a_retuned_recording_and_replace_earlier_ones(tmp_path):
    band().tofile(tmp_path / "in.sigmf-data")
    tunings = {0: 100e6, 60_000: 200e6}
    earlier = {"core:sample_start": 9, "core:label": "burst", "core:generator": "clradio"}
    metadata = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 2e6},
        "captures": [{"core:sample_start": n, "core:frequency": f} for n, f in tunings.items()],
        "annotations": [earlier],
    }
    (tmp_path / "in.sigmf-meta").write_text(json.dumps(metadata))
    found = annotations(tmp_path, tmp_path / "in.sigmf-meta", "--set", "size=256")
    start, length, low, high = found.T
    centres = np.where(start < 60_000, 100e6, 200e6)
    check(np.c_[start, length, (low + high) / 2 - centres, high - low], rate=2e6)


def test_the_default_finds_narrow_and_short_bursts_each_once(tmp_path):
    """Three transmissions 25 kHz apart, one of them faint, a triggered one, and close pulses."""
    rate, n = 2.4e6, np.arange(2_400_000)
    narrow = [
        (0, 0.5, -700e3, 10),
        (0.3, 0.4, 100e3, 3),
        (0.4, 0.5, 125e3, 1),
        (0.45, 0.3, 150e3, 0.3),
    ]
    pulses = [(0.2 + 0.0005 * k, 0.0001, 600e3, 10) for k in range(5)]
    x = noise(len(n))
    for start, seconds, hertz, level in narrow + pulses:
        t = n[round(start * rate) : round((start + seconds) * rate)] / rate
        phase = 2 * np.pi * hertz * t + 2 * np.sin(2 * np.pi * 1000 * t)
        x[round(start * rate) :][: len(t)] += level * np.exp(1j * phase)
    x.tofile(tmp_path / "in.cf32")
    start, length, low, high = annotations(tmp_path, tmp_path / "in.cf32", "--rate", rate).T
    found, sent = (
        np.c_[start / rate, length / rate, (low + high) / 2],
        np.array(sorted(narrow + pulses)),
    )
    assert found.shape == (9, 3), found
    errors = np.where(sent[:, 1:2] > 0.1, [0.005, 0.01, 2e3], [5e-5, 1e-4, 50e3])
    assert (abs(found - sent[:, :3]) < errors).all(), found


def test_a_modulated_transmission_from_the_first_sample_on_is_one_burst(tmp_path):
    t = np.arange(500_000) / 250e3
    syllables = 3 * np.sin(2 * np.pi * 1000 * t) * (t % 0.2 > 0.1)
    x = noise(len(t)) + 30 * np.exp(1j * (2 * np.pi * 40e3 * t + syllables)) * (t < 1)
    x.astype("F").tofile(tmp_path / "in.cf32")
    ((start, length, low, high),) = annotations(tmp_path, tmp_path / "in.cf32", "--rate", "250k")
    assert start < 500 and abs(length - 250_000) < 1000 and low < 40e3 < high


def test_the_doorbell(recordings, tmp_path):
    ((start, length, low, high),) = annotations(tmp_path, recordings / "g001_868.3M_250k.cu8")
    assert abs(start - 0.295404 * 250e3) < 200 and length > 100_000
    assert low < 868.3e6 - 60.3e3 and high > 868.3e6 + 35.4e3


def test_the_beacon(recordings, tmp_path):
    ((start, length, low, high),) = annotations(tmp_path, recordings / "is7spino.wav")
    assert start < 9556 and 9556 + 96 * 8 * 100e3 / 9600 < start + length < 31_000
    assert abs((low + high) / 2 - 24e3) < 2e3 and 9600 < high - low < 25e3


def test_dmr_has_a_burst_every_60_ms(recordings, tmp_path):
    start, length, low, high = annotations(tmp_path, recordings / "dmr_call_48k.sigmf-meta").T
    for sync in (8646, 11_526, 14_406, 17_286, 34_566, 51_846, 69_126):
        assert sum((start < sync) & (sync < start + length)) == 1
    assert (abs(np.diff(start[start > 8000]) - 2880) < 200).all()
    assert (abs((low + high) / 2 - 446_006_250) < 2000).all()


def test_on_off_keyed_messages(recordings, tmp_path):
    """Its noise is below one bit, and now and then swells into a faint burst."""
    pulses = annotations(tmp_path, recordings / "pwm.complex16s")
    assert (pulses[:, 1] > 2000).sum() == 3 * 25 and len(pulses) < 85
    messages = annotations(
        tmp_path, recordings / "pwm.complex16s", "--set", "threshold=20", "--set", "pause=10k"
    )
    levels = abs(np.fromfile(recordings / "pwm.complex16s", np.int8).astype("f").view("F"))
    on = np.flatnonzero(levels > levels.max() / 2)
    ends = on[np.r_[np.diff(on) > 30_000, True]]
    assert abs(messages[:, 0] - [43_696, 381_353, 718_977]).max() < 100
    assert abs(messages[:, 0] + messages[:, 1] - ends).max() < 200
    assert ((messages[:, 2] < 0.2434) & (messages[:, 3] > 0.2434)).all()


@pytest.mark.parametrize(("options", "least"), [([], 144), (["--set", "threshold=7"], 148)])
def test_adsb_frames_lie_in_bursts(recordings, tmp_path, options, least):
    """Its quiet stretches were cut out, so the faintest frames are taken for its noise."""
    start, length, _, _ = annotations(
        tmp_path, recordings / "modes1.bin", "--format", "cu8", *options
    ).T
    magnitude = abs((np.fromfile(recordings / "modes1.bin", np.uint8) - 127.5).view(complex))
    first = np.array([[first] for first, _ in adsb_frames(magnitude)])
    assert length.sum() < 0.8 * len(magnitude)
    assert ((start < first + 32) & (start + length > first + 208)).any(1).sum() >= least
