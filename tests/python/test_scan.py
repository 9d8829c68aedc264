"""`clradio scan`: what it hears on a band with known contents, and what it writes."""

import csv
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import threading
import time
import wave
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from radio import amplitude, carrier, dcs, fm, hiss, keyed, sine, times
from scipy.io import wavfile
from scipy.signal import lfilter
from support import OPENCL, command, python, wait_until

TOOLS = Path(__file__).parent / "band"
RATE, CENTRE = 480e3, 146e6
FACTS = ["--format", "cf32", "--rate", "480k", "--frequency", "146M", "--device", "native"]


def log(folder):
    lines = (folder / "log.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines), key=lambda entry: (entry["frequency"], entry["offset"]))


def scan(folder, x, channels, *more, status=0, **options):
    (folder / "x").write_bytes(x.astype(np.complex64).tobytes())
    arguments = ["scan", "x", *FACTS, "--channels", channels, "-o", "out", *more]
    result = command(*arguments, cwd=folder, **options)
    assert result.returncode == status, result.stderr
    return result


def voice(t, hertz, start, end, below=0, tone=1000):
    return 20 * fm(hertz, 1500 * sine(tone, t) + below, t) * keyed(t, start, end)


def test_a_busy_band_with_a_list_and_without(tmp_path):
    band = tmp_path / "band"
    made = python(TOOLS / "make_band.py", band, "--seed", 7, "--gain", -20, "--seconds", 12)
    assert made.returncode == 0, made.stderr
    found = tmp_path / "auto" / "channels.csv"
    runs = [("listed", band / "channels.csv", device) for device in ("native", OPENCL)]
    for name, channels, device in [*runs, ("auto", "auto", "native"), ("again", found, "native")]:
        out = tmp_path / (name + device * (device != "native"))
        result = command(
            "scan", band / "band.sigmf-meta", "--channels", channels, "-o", out, "--device", device
        )
        assert result.returncode == 0, result.stderr
        score = python(TOOLS / "score_band.py", band, out, *["--auto"] * (name != "listed"))
        assert score.returncode == 0, score.stdout + score.stderr

    sent = json.loads((band / "truth.json").read_text())["transmissions"]
    modes = {each["frequency"]: each["mode"].replace("Flat", "NFM") for each in sent}
    rows = csv.DictReader(found.read_text().splitlines())
    assert {int(row["Frequency"]): row["Mode"] for row in rows} == modes
    start, levels = datetime(2024, 5, 4, 12, 30, tzinfo=timezone.utc), []
    for entry in log(tmp_path / "listed"):
        rate, sound = wavfile.read(tmp_path / "listed" / entry["file"])
        assert len(sound) / rate == pytest.approx(entry["seconds"], abs=1e-3)
        since = datetime.fromisoformat(entry["time"].replace("Z", "+00:00")) - start
        assert since.total_seconds() == pytest.approx(entry["offset"], abs=2e-3)
        assert np.abs(sound.astype(int)).max() < 32500
        levels += [np.percentile(np.abs(sound), 99)] * (entry["mode"] != "Flat")
    assert max(levels) < 2 * min(levels)
    picture = np.asarray(Image.open(tmp_path / "listed" / "band.png"))
    assert (picture == [255, 40, 40]).all(axis=2).sum() > 20 * len(sent)


def test_a_required_code_is_recorded_from_its_first_word_and_no_other(tmp_path):
    t = times(4.5, RATE)
    # The second transmission follows within the hang time, and is someone else's.
    parts = [(0.3, 1.2, 500 * dcs(0o125, t)), (1.4, 2.2, 500 * sine(100, t)), (3.2, 4, 0)]
    x = hiss(t) + sum(voice(t, 50e3, start, end, below) for start, end, below in parts)
    rows = ["Frequency,Name,Tone", "146.05,Code,D125N", "146.05,Tone,100", "146.05,Other,D365I"]
    (tmp_path / "list.csv").write_text("\n".join([*rows, "146.05,Third,67", "146.05,All,"]))
    scan(tmp_path, x, "list.csv")
    entries = sorted(log(tmp_path / "out"), key=lambda entry: entry["label"])
    # D365I is the same signal as D125N, so that row repeats the first.
    expected = [("All", "D125N", 0.3, 1.2), ("All", 100, 1.4, 2.2), ("All", None, 3.2, 4)]
    expected += [("Code", "D125N", 0.3, 1.2), ("Tone", 100, 1.4, 2.2)]
    assert len(entries) == 5
    for entry, (label, tone, start, end) in zip(entries, expected):
        assert (entry["label"], entry["tone"]) == (label, tone)
        assert start - 0.15 < entry["offset"] < start < end < entry["offset"] + entry["seconds"]
        assert entry["offset"] + entry["seconds"] < end + 0.1


def test_another_tone_or_none_after_a_pause_is_another_station(tmp_path):
    # The first pause is within one transmission. The tones are about 0.6% off.
    t = times(7.5, RATE)
    parts = [(0.3, 1.2, 0), (1.5, 2.4, 0), (2.9, 3.8, 251.9), (4.2, 5.1, 0), (5.5, 6.4, 150.65)]
    x = hiss(t) + sum(voice(t, 50e3, start, end, 500 * sine(f, t)) for start, end, f in parts)
    with live(tmp_path, "146.05M") as run:
        # At a radio's pace, some of the next station is on disk before its tone is known.
        play(run, x)
        run.communicate(timeout=60)
    expected = [(None, 0.3, 2.4), (250.3, 2.9, 3.8), (None, 4.2, 5.1), (151.4, 5.5, 6.4)]
    entries = log(tmp_path / "out")
    assert [entry["tone"] for entry in entries] == [tone for tone, *_ in expected]
    for entry, (_, start, end) in zip(entries, expected):
        rate, sound = wavfile.read(tmp_path / "out" / entry["file"])
        assert len(sound) / rate == pytest.approx(entry["seconds"], abs=1e-3)
        assert start - 0.15 < entry["offset"] < start
        assert end < entry["offset"] + entry["seconds"] < end + 0.1


def test_the_military_tone_may_be_off_as_far_as_its_neighbour(tmp_path):
    t = times(1, RATE)
    (tmp_path / "list.csv").write_text("Frequency,Tone\n146.05,150\n146.05,146.2")
    scan(tmp_path, hiss(t) + voice(t, 50e3, 0.1, 0.9, 500 * sine(151, t)), "list.csv")
    assert [entry["tone"] for entry in log(tmp_path / "out")] == [150]


@pytest.mark.parametrize("channels", ["146M", "auto"])
@pytest.mark.parametrize("name", ["FM", "AM", "AM 10 Hz off", "no station"])
def test_a_weak_station_on_the_spike_is_recorded_whole(tmp_path, name, channels):
    t = times(6, RATE)
    wander = lfilter([1], [1, -0.9999], hiss(t, 1)) * 1e-3
    sent = {
        "FM": fm(30, 400 * sine(100, t), t),
        "AM": carrier(150, t) * (1 + 0.2 * sine(700, t)),
        "AM 10 Hz off": carrier(10, t) * (1 + 0.2 * sine(700, t)),
        # The offset steps.
        "no station": 10 * np.sign(sine(0.7, t)),
    }[name]
    mode = ["--mode", "AM" if "AM" in name else "NFM"]
    scan(tmp_path, hiss(t) + 30 + wander + 5 * sent * keyed(t, 1, 5.5), channels, *mode)
    entries = log(tmp_path / "out")
    assert [it["frequency"] for it in entries] == [146e6] * (name != "no station")
    assert all(it["offset"] < 1.03 and 5.5 < it["offset"] + it["seconds"] < 5.7 for it in entries)


@pytest.mark.parametrize("channels", ["146M", "auto"])
@pytest.mark.parametrize(("hertz", "start"), [(0, 0.8), (1, 0.8), (1, 0), (30, 0), (150, 0)])
def test_a_weak_carrier_that_looks_like_the_spike_is_recorded_from_its_first_word(
    tmp_path, hertz, start, channels
):
    t = times(6, RATE)
    words = 0.5 * sine(700, t) * sum(keyed(t, at, at + 0.3) for at in np.arange(1, 5, 0.5))
    x = hiss(t) + 3 + 2 * carrier(hertz, t) * (1 + words) * keyed(t, start - 0.01, 5)
    scan(tmp_path, x, channels, "--mode", "AM")
    [entry] = log(tmp_path / "out")
    assert entry["offset"] < 1.05 and entry["offset"] + entry["seconds"] > 4.8
    rate, sound = wavfile.read(tmp_path / "out" / entry["file"])
    for at in np.arange(1.1, 5, 0.5) - entry["offset"]:
        word = sound[int(at * rate) : int((at + 0.15) * rate)].astype(float)
        assert amplitude(word, 700, rate) > 0.6 * word.std()


@pytest.mark.parametrize("change", ["the gain falls", "the offset drifts"])
def test_noise_at_the_centre_is_no_station_when(tmp_path, change):
    t = times(20, RATE)
    hertz = np.abs(np.fft.fftfreq(len(t), 1 / RATE))
    flicker = np.fft.ifft(np.fft.fft(hiss(t, 1)) * np.sqrt(300 / np.maximum(hertz, 30)))
    if change == "the gain falls":
        band = np.where(t < 3, hiss(t) + 30, hiss(t) / 2 + 24) + flicker
    else:
        band = hiss(t, 5) + 30 + 3 * sine(0.05, t)
    scan(tmp_path, band, "146M")
    assert not (tmp_path / "out" / "log.jsonl").exists() or log(tmp_path / "out") == []


@pytest.mark.parametrize("decibels", [-24, -5, -3, 4, 24])
def test_a_change_of_gain_costs_no_weak_station_and_keeps_its_snr(tmp_path, decibels):
    t = times(4, RATE)
    x = hiss(t) + 0.11 * (voice(t, 50e3, 0.5, 3.8) + voice(t, -75e3, 1.7, 2.4))
    scan(
        tmp_path,
        x * 10 ** (decibels / 20 * ((t > 1.5) & (t < 2.5))),
        "145.925M,146.05M",
        "--mode",
        "NFM",
    )
    entries = log(tmp_path / "out")
    assert len(entries) == 2
    for entry, (start, end) in zip(entries, [(1.7, 2.4), (0.5, 3.8)]):
        assert entry["offset"] < start and end < entry["offset"] + entry["seconds"]
        assert entry["snr"] == pytest.approx(6.8, abs=1.5)


# Each has a channel A in AM, B with a required tone of 88.5 Hz, and C whose tone is only sent.
LISTS = {
    "plain": "Frequency,Name,Mode,Tone\n145.9,A,AM,\n146.05,B,NFM,88.5\n146.1,C,FM,none\n",
    "spreadsheet": "Meine Liste\n\nNAME;Frequenz (MHz);MODE;CTCSS (Hz)\nA;145,9;am;\n;;;\n"
    "B;146,05;fm;88,5\nC;146,1;nfm;0\n",
    "CHIRP": "Location,Name,Frequency,Tone,rToneFreq,cToneFreq,DtcsCode,DtcsPolarity,RxDtcsCode,"
    "CrossMode,Mode\n0,A,145.9,,88.5,88.5,023,NN,023,Tone->Tone,AM\n"
    "1,B,146.05,TSQL,100.0,88.5,023,NN,023,Tone->Tone,NFM\n"
    "2,C,146.1,Tone,100.0,100.0,023,NN,023,Tone->Tone,FM\n",
    "RT Systems": "Receive Frequency,Operating Mode,Name,Tone Mode,CTCSS,Rx CTCSS,DCS\n"
    "145.9,AM,A,None,100.0 Hz,100.0 Hz,023\n146.05,FM Narrow,B,T Sql,100.0 Hz,88.5 Hz,023\n"
    "146.1,FM,C,Tone,100.0 Hz,100.0 Hz,023\n",
    "Icom": "Frequency,Mode,Name,TONE,Repeater Tone,TSQL Frequency,DTCS Code\n145.9,AM,A,OFF,,,\n"
    "146.05,FM-N,B,TSQL,100.0Hz,88.5Hz,023\n146.1,FM,C,TONE,100.0Hz,100.0Hz,023\n",
    "Kenwood": "!!Ch,Rx Freq.,T/CT/DCS,TO Freq.,CT Freq.,DCS Code,Rx Mode,M.Name\n"
    "0,145.9,Off,88.5,88.5,023,AM,A\n1,146.05,CT,100.0,88.5,023,NFM,B\n"
    "2,146.1,T,100.0,100.0,023,FM,C\n",
    "AnyTone": "Channel Name,Receive Frequency,Channel Type,Band Width,CTCSS/DCS Decode,"
    "CTCSS/DCS Encode\nA,145.9,AM,12.5K,Off,Off\nB,146.05,A-Analog,25K,88.5,100.0\n"
    "C,146.1,A-Analog,12.5K,Off,100.0\n",
    "RadioReference": "Frequency Output,Description,Alpha Tag,PL Input Tone,PL Output Tone,Mode\n"
    "145.9,x,A,,CSQ,AM\n146.05,x,B,100.0 PL,88.5 PL,FMN\n146.1,x,C,100.0 PL,CSQ,FM\n",
    "RepeaterBook": "Output Freq,Call,Mode,Tone\n145.9,A,AM,-\n146.05,B,DMR/FM,100.0 / 88.5\n"
    "146.1,C,FM Fusion,Carrier\n",
    "gqrx": "# Frequency ; Name ; Modulation ; Bandwidth ; Tags\n145900000; A ; AM ; 10000; x\n"
    "146100000; C ; Narrow FM ; 10000; x\n",
    "no header": "145.9,A,AM\n146.1,C,NFM\n",
    "SDR++": '{"bookmarks": {"A": {"frequency": 145.9e6, "mode": 2, "bandwidth": 1e4},'
    '"C": {"frequency": 146.1e6, "mode": 0, "bandwidth": 12500}}}',
    "SDR#": "<ArrayOfMemoryEntry><MemoryEntry><Name>A</Name><Frequency>145900000</Frequency>"
    "<DetectorType>AM</DetectorType></MemoryEntry><MemoryEntry><Name>&#67;</Name>"
    "<Frequency>146100000</Frequency><DetectorType>NFM</DetectorType></MemoryEntry>"
    "</ArrayOfMemoryEntry>",
    "SDRTrunk": '<playlist><channel name="A"><decode_configuration type="decodeConfigAM"/>'
    '<source_configuration type="sourceConfigTuner" frequency="145900000"/></channel>'
    '<channel name="C"><source_configuration frequency="146100000"/></channel></playlist>',
}


@pytest.fixture(scope="module")
def three_stations():
    t = times(2.2, RATE)
    x = hiss(t) + 20 * carrier(-100e3, t) + voice(t, 100e3, 0.1, 0.7)
    return x + voice(t, 50e3, 0.1, 0.7, 400 * sine(88.5, t)) + voice(t, 50e3, 1.6, 2.1)


@pytest.mark.parametrize("name", LISTS)
def test_names_modes_and_tones_as_radio_programs_list_them(tmp_path, three_stations, name):
    (tmp_path / "list").write_text(LISTS[name], encoding="utf-8-sig", newline="\r\n")
    scan(tmp_path, three_stations, "list")
    expected = [("A", "AM", None), ("B", "NFM", 88.5), ("C", "NFM", None)]
    expected = expected if "88" in LISTS[name] else expected[::2]
    assert [(it["label"], it["mode"], it["tone"]) for it in log(tmp_path / "out")] == expected


def test_a_range_ppm_and_the_summary(tmp_path):
    # The radio's clock is 60 ppm fast, so each signal appears 8.76 kHz too low.
    t = times(1, RATE)
    x = hiss(t) + voice(t, 25e3 - 8760, 0.2, 1)
    more = ["--ppm", 60, "--json", "--time", "2025-01-01T01:00:00+01:00", "--start", 0.1]
    result = scan(tmp_path, x, "145M..146.1M/12.5k,146.2M", *more)
    [entry], summary = log(tmp_path / "out"), json.loads(result.stdout)
    assert entry["frequency"] == 146.025e6 and 0.1 <= entry["offset"] < 0.2
    assert entry["file"].startswith("20250101T000000.1") and "146.025000MHz" in entry["file"]
    assert entry["offset"] + entry["seconds"] >= 1 and entry["snr"] == pytest.approx(26, abs=1)
    assert (summary["channels"], summary["transmissions"], summary["lost_seconds"]) == (28, 1, 0)
    assert "a part of 145M..146.1M/12.5k is outside" in result.stderr


def test_stereo_iq_and_auto_on_broadcast_fm(tmp_path):
    t = times(1, RATE)
    multiplex = 0.1 * sine(19e3, t) + 0.4 * sine(1000, t) * (1 + sine(38e3, t))
    x = hiss(t) + 100 * fm(-100e3, 75e3 * multiplex, t) + 20 * carrier(150.5e3, t)
    (tmp_path / "list.csv").write_text("Frequency,Mode\n146.15,IQ\n")
    scan(tmp_path, x, "list.csv")
    scan(tmp_path, x, "auto")
    entries = {entry["mode"]: entry for entry in log(tmp_path / "out")}
    assert {mode: it["frequency"] for mode, it in entries.items()} == {
        "WFM": 145.9e6, "IQ": 146.15e6, "NFM": 146.15e6,
    }  # fmt: skip
    rate, ears = wavfile.read(tmp_path / "out" / entries["WFM"]["file"])
    left, right = (amplitude(y, 1000, rate) for y in ears[10_000:40_000].T)
    assert left > 30 * right and left > 15_000
    rate, pairs = wavfile.read(tmp_path / "out" / entries["IQ"]["file"])
    assert amplitude(pairs[2000:-2000] @ [1, 1j], 500, rate) == pytest.approx(20, rel=0.01)


T = times(2, RATE)
ON = keyed(T, 0.4, 1.8)
SPEECH = (sine(500, T) + sine(1230, T)) / 2
FLUTTER = sum(carrier(hertz, T) for hertz in (-31, -12, 7, 26)) / 2


def station(hertz, level):
    return level * carrier(hertz, T) * (1 + 0.8 * SPEECH) * ON


# Each has its signals, the band's centre, and the channels with their distances from that.
FINDS = {
    "flutter": (lambda: 20 * fm(25e3, 2000 * SPEECH, T) * FLUTTER * ON, 146e6, {25e3: "NFM"}),
    "a tone burst": (lambda: 20 * fm(25e3, 4000 * sine(1750, T), T) * ON, 146e6, {25e3: "NFM"}),
    "a pager": (lambda: 20 * fm(25e3, 4500 * np.sign(sine(600, T)), T) * ON, 146e6, {25e3: "NFM"}),
    "weak between strong": (
        lambda: sum(level * fm(f, 2000 * SPEECH, T) * ON for f, level in NEIGHBOURS.items()),
        146e6,
        {25e3: "NFM", 37.5e3: "NFM", 50e3: "NFM"},
    ),
    "medium wave": (
        lambda: station(17e3, 50) + station(26e3, 12) + station(35e3, 50),
        1e6,
        {17e3: "AM", 26e3: "AM", 35e3: "AM"},
    ),
    "Morse": (lambda: 5 * carrier(12e3, T) * (T * 5 % 1 < 0.4) * ON, 14e6, {12e3: "CW"}),
    "a spur in the broadcast band": (
        lambda: 9 * carrier(40e3, T) + 50 * fm(100e3, 60e3 * SPEECH, T) * ON,
        98e6,
        {100e3: "WFM"},
    ),
}
NEIGHBOURS = {25e3: 150, 37.5e3: 8, 50e3: 150}


@pytest.mark.parametrize("name", FINDS)
def test_auto_finds_each_signal_once_and_from_its_start(tmp_path, name):
    signals, centre, expected = FINDS[name]
    (tmp_path / "x").write_bytes((hiss(T) + signals()).astype(np.complex64).tobytes())
    facts = [centre if each == "146M" else each for each in FACTS]
    assert command("scan", "x", *facts, "-o", "out", cwd=tmp_path).returncode == 0
    entries = log(tmp_path / "out")
    assert [(it["frequency"] - centre, it["mode"]) for it in entries] == list(expected.items())
    assert all(it["offset"] < 0.4 and it["offset"] + it["seconds"] > 1.6 for it in entries)


def disturbed(name, t):
    """A band with one transmission, and something else every 100 ms that is no signal."""
    rng, signal = np.random.default_rng(1), voice(t, 100e3, 0.5, 3.5)
    x = signal if name == "no noise" else signal + hiss(t)
    for start in np.arange(0, len(t) - 48_000, 48_000) + rng.integers(0, 9000, 39):
        if name == "sparks":
            x[start : start + 40] += 10 ** rng.uniform(1, 3) * hiss(t[:40], start)
        elif name != "no noise" and start // 48_000 % 3 == 0:
            x[start : start + rng.integers(9000, 60_000)] = {"zeros": 0, "NaNs": np.nan}[name]
    return x


@pytest.mark.parametrize("name", ["zeros", "NaNs", "sparks", "no noise"])
@pytest.mark.parametrize("channels", ["145.8M..146.2M/12.5k", "auto"])
def test_gaps_and_sparks_open_no_squelch_and_end_no_transmission(tmp_path, name, channels):
    result = scan(tmp_path, disturbed(name, times(4, RATE)), channels)
    [entry] = log(tmp_path / "out")
    assert entry["frequency"] == 146.1e6 and entry["offset"] < 0.5
    assert 3.3 < entry["offset"] + entry["seconds"] < 3.7
    assert ("are not finite" in result.stderr) == (name == "NaNs")


def test_real_samples_and_the_captures_of_sigmf(tmp_path):
    t = times(2, RATE)
    x = 200 * (hiss(t) + 20 * carrier(100e3, t) * (1 + 0.5 * sine(700, t))).real
    x.astype("<i2").tofile(tmp_path / "x.sigmf-data")
    second = {"core:sample_start": 480_000, "core:datetime": "2025-03-01T12:00:00Z"}
    captures = [{"core:sample_start": 0, "core:datetime": "2025-03-01T10:00:00Z"}, second]
    own = {"core:datatype": "ri16_le", "core:sample_rate": RATE, "core:version": "1.0.0"}
    (tmp_path / "x.sigmf-meta").write_text(json.dumps({"global": own, "captures": captures}))
    arguments = ["x.sigmf-meta", "--channels", "100k,140k", "-o", "out", "--device", "native"]
    assert command("scan", *arguments, cwd=tmp_path).returncode == 0
    assert [(it["mode"], it["offset"], it["time"]) for it in log(tmp_path / "out")] == [
        ("AM", 0, "2025-03-01T10:00:00.000Z"), ("AM", 1, "2025-03-01T12:00:00.000Z"),
    ]  # fmt: skip


def test_a_label_stays_text_and_a_new_run_replaces_nothing(tmp_path, three_stations):
    label = '../../a\\b:*?"<>|$(x) \x1b[2J Ünï\n' + "x" * 400
    with open(tmp_path / "list.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["Frequency", "Name"], [146.1, label]])
    assert "\x1b" not in scan(tmp_path, three_stations, "list.csv").stderr
    first = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    scan(tmp_path, three_stations[: len(three_stations) // 4], "list.csv")
    assert all(path.read_bytes().startswith(old) for path, old in first.items())
    entries = log(tmp_path / "out")
    assert [entry["label"] for entry in entries] == [label] * 2
    names = {"log.jsonl", "band.png", "band-1.png", *(entry["file"] for entry in entries)}
    assert set(os.listdir(tmp_path / "out")) == names and len(names) == 5
    assert entries[0]["file"].endswith("MHz_a-b-x-2J-Ünï-" + "x" * 19 + ".wav")


def test_the_mix_has_all_that_is_open_and_does_not_clip(tmp_path):
    t, tones = times(2, RATE), [500, 900, 1300, 1700]
    x = hiss(t) + sum(voice(t, 30 * hertz, 0.5, 1.5, tone=hertz) for hertz in tones)
    result = scan(tmp_path, x, "146.015M..146.051M/12k", "--mix", "-", text=False)
    assert result.stdout[:4] == b"RIFF" and result.stdout[22:28] == b"\2\0\x80\xbb\0\0"
    left = np.frombuffer(result.stdout[44:], "<i2")[::2] / 32768
    assert len(left) == pytest.approx(96_000, abs=3000) and np.abs(left).max() < 0.99
    assert not left[:18_000].any() and not left[80_000:].any()
    assert min(amplitude(left[30_000:66_000], hertz, 48e3) for hertz in tones) > 0.15


@contextmanager
def live(folder, channels="146.1M", *more, **options):
    arguments = [
        sys.executable,
        "-m",
        "clradio",
        "scan",
        "-",
        *FACTS,
        "--channels",
        channels,
        *more,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    run = subprocess.Popen([*arguments, "-o", "out"], cwd=folder, bufsize=0, **{**pipes, **options})
    try:
        yield run
    finally:
        run.kill()
        run.wait()


def play(run, x, rate=RATE):
    """Write samples at a radio's pace, from when the scan first reads."""
    pieces = np.array_split(x.astype(np.complex64), len(x) // 16_384)
    run.stdin.write(pieces[0].tobytes())
    start = time.monotonic()
    for index, piece in enumerate(pieces[1:], 1):
        time.sleep(max(0, start + index * len(piece) / rate - time.monotonic()))
        run.stdin.write(piece.tobytes())


def seconds_in(folder):
    def seconds(path):
        with suppress(EOFError), wave.open(str(path)) as file:
            return file.getnframes() / file.getframerate()
        return 0

    return sum(map(seconds, folder.glob("*.wav")))


def test_a_killed_scan_leaves_its_audio_and_the_next_one_logs_it(tmp_path):
    t, out = times(1.5, RATE), tmp_path / "out"
    with live(tmp_path) as run:
        run.stdin.write((hiss(t) + voice(t, 100e3, 0.2, 9)).astype(np.complex64).tobytes())
        wait_until(lambda: seconds_in(out) > 1.25)
        wait_until(lambda: any(b"MHz" in path.read_bytes() for path in out.glob(".*")))
        # A second scan leaves the first one's transmission alone.
        scan(tmp_path, hiss(t), "146.1M")
        assert log(out) == []
    scan(tmp_path, hiss(t), "146.1M")
    [entry] = log(out)
    assert entry["seconds"] == pytest.approx(seconds_in(out)) and not list(out.glob(".*"))


def test_a_radio_gets_the_clock_s_time_and_outlasts_its_player_and_ctrl_c(tmp_path):
    t = times(1.5, RATE)
    with live(tmp_path, "146.1M", "--mix", "-") as run:
        run.stdout.close()
        before = time.time()
        play(run, hiss(t) + voice(t, 100e3, 0.5, 9))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 0
    [entry] = log(tmp_path / "out")
    began = datetime.fromisoformat(entry["time"].replace("Z", "+00:00")).timestamp()
    assert before < began < time.time() and entry["seconds"] > 1


def test_a_file_through_a_pipe_waits_and_has_no_time(tmp_path):
    t = times(1, RATE)
    x = np.tile((hiss(t) + voice(t, 100e3, 0.1, 0.2)).astype(np.complex64), 12)
    arguments = ["scan", "-", *FACTS, "--channels", "145.8M..146.2M/1k", "-o", "out", "--json"]
    more = ["--bandwidth", "12k"]
    result = command(*arguments, *more, cwd=tmp_path, input=x.tobytes(), text=False)
    entries = [entry for entry in log(tmp_path / "out") if entry["frequency"] == 146.1e6]
    assert json.loads(result.stdout)["lost_seconds"] == 0
    assert [(int(it["offset"]), it["time"]) for it in entries] == [(n, None) for n in range(12)]


def test_a_radio_that_the_scan_falls_behind_loses_counted_seconds_and_no_time(tmp_path):
    t, out = times(6.5, RATE), tmp_path / "out"
    x = hiss(t) + voice(t, 100e3, 0.2, 0.6) + voice(t, 100e3, 5.8, 6.3)
    # The scan waits for the log's lock at its start, while its reader goes on.
    out.mkdir()
    holder = "import fcntl, sys; fcntl.flock(f := open('out/log.jsonl', 'w'), 2); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", holder], cwd=tmp_path, **pipes) as lock:
        lock.stdout.readline()
        with live(tmp_path, "146.1M", "--json") as run:
            play(run, x[: int(4.5 * RATE)])
            lock.communicate(b"\n")
            play(run, x[int(4.5 * RATE) :])
            summary, warnings = run.communicate(timeout=60)
    summary = json.loads(summary)
    assert summary["lost_seconds"] > 1 and b"s are lost from 3.0" in warnings
    assert summary["lost_seconds"] + summary["seconds"] == pytest.approx(6.5)
    assert [entry["offset"] for entry in log(out)] == pytest.approx([0.15, 5.75], abs=0.05)


def test_a_full_disk_leaves_valid_files_and_a_log_of_whole_lines(tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_001, 10_001))

    t = times(2, RATE)
    x = hiss(t) + voice(t, 100e3, 0.1, 2)
    result = scan(tmp_path, x, "146.1M", status=1, preexec_fn=small_files)
    assert "cannot write a transmission" in result.stderr and "too large" in result.stderr
    entries = log(tmp_path / "out")
    assert sum(it["seconds"] for it in entries) == pytest.approx(seconds_in(tmp_path / "out"))
    assert max(entry["seconds"] for entry in entries) == (10_001 - 44) // 2 / 8000


def test_a_terminal_shows_what_is_open(tmp_path):
    (reader, terminal), shown, t = pty.openpty(), bytearray(), times(1, RATE)

    def read():
        with suppress(OSError):
            while more := os.read(reader, 4096):
                shown.extend(more)

    threading.Thread(target=read, daemon=True).start()
    with live(tmp_path, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as run:
        play(run, hiss(t) + voice(t, 100e3, 0, 9, 400 * sine(88.5, t)))
        wait_until(lambda: b"88.5" in shown and b"keeping up" in shown)
    os.close(terminal)
    assert b"1 of 1 channels open" in shown and b"146.1 MHz NFM" in shown


@pytest.mark.parametrize(
    ("channels", "more", "message"),
    [
        ("144M..145M/12.5k", [], "is outside the recording's band, 145.76 MHz to 146.24 MHz"),
        ("146M..146.1M", [], "two ends and a step"),
        ("146.1M..146M/5k", [], "first end is above"),
        (",".join(["1..1000G/100"] * 14), [], "at most 65536 channels"),
        ("146M..146.1M/12.5", [], "write 12.5k for 12.5 kHz"),
        ("missing.csv", [], "neither a file nor a list"),
        ("Frequency,Mode\n146.1,SSTV", [], 'at 146.1 MHz: "SSTV" is no mode'),
        ("Frequency,Tone\n146.1,89", [], 'at 146.1 MHz: "89" is no standard CTCSS tone'),
        ("146.1M", ["--mode", "WFM", "--bandwidth", "5k"], "from 120000 to 500000 Hz for WFM"),
        ("146.1M", ["--squelch", "-40"], "decibels above the noise"),
        ("146.1M", ["--mix", "mix.wav"], "--mix"),
    ],
)
def test_a_wrong_scan_names_its_cause_and_leaves_nothing(tmp_path, channels, more, message):
    if "\n" in channels:
        (tmp_path / "list.csv").write_text(channels)
    (tmp_path / "x").write_bytes(bytes(800))
    channels = "list.csv" if "\n" in channels else channels
    result = command("scan", "x", *FACTS, "--channels", channels, *more, "-o", "out", cwd=tmp_path)
    assert result.returncode != 0 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_empty_pipe_is_an_error(tmp_path):
    result = command("scan", "-", *FACTS, "-o", "out", cwd=tmp_path, input="")
    assert result.returncode == 1 and "no samples came" in result.stderr


def test_bytes_that_are_read_as_floats_are_an_error(tmp_path):
    x = np.random.default_rng(0).integers(100, 156, 2_000_000, np.uint8).view(np.complex64)
    assert "check --format" in scan(tmp_path, x, "146.1M", status=1).stderr
