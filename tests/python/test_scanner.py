"""The scanner, as a flowgraph file and in Companion."""

import resource
import subprocess
import wave

import clradio
import clradio.gr
import numpy as np
import pytest
from flow import run
from gnuradio import analog
from radio import CTCSS
from scipy.io import wavfile
from support import ROOT, command, noise, python
from test_grc import compile_flowgraph, home  # noqa: F401

RATE, CENTRE, SECONDS = 1.024e6, 146.3e6, 1.5
# Each channel's tone, and its times on the air.
BAND = {
    145.9e6: (400, [(0.1, 0.5)]),
    146.0125e6: (700, [(0.2, 0.4), (0.9, 1.3)]),
    146.0375e6: (1100, [(0, SECONDS)]),
    146.52e6: (1900, [(1.2, SECONDS)]),
    146.7e6: (0, []),
}
TYPED = "145.9M,146.0125M,146.0375M,146.52M,146.7M"
SCANNER = ROOT / "flowgraphs" / "scanner.toml"
FACTS = ["--rate", RATE, "--frequency", CENTRE]


@pytest.fixture(scope="module")
def band(tmp_path_factory):
    t = np.arange(int(RATE * SECONDS)) / RATE
    x = 0.003 * noise(len(t), complex)
    for hertz, (tone, times) in BAND.items():
        phase = 2 * np.pi * (hertz - CENTRE) * t + 2500 / (tone or 1) * np.sin(2 * np.pi * tone * t)
        for start, end in times:
            x += 0.15 * np.exp(1j * phase) * ((t >= start) & (t < end))
    path = tmp_path_factory.mktemp("band") / "band.cf32"
    x.astype("c8").tofile(path)
    return path


def assert_transmissions(folder):
    assert sorted(path.name for path in folder.iterdir()) == [f"{f / 1e6:.6f}MHz.wav" for f in BAND]
    for hertz, (tone, times) in BAND.items():
        with wave.open(str(folder / f"{hertz / 1e6:.6f}MHz.wav")) as file:
            assert file.getparams()[:3] == (1, 2, 8000)
            audio = np.frombuffer(file.readframes(1 << 20), "<i2") / 32768
        on_air = sum(end - start for start, end in times)
        # The squelch hangs on for some 25 ms, and the DC blocker's response is 32 ms long.
        assert on_air - 0.02 <= len(audio) / 8000 <= on_air + (0.04 + 0.032) * len(times)
        if times:
            first = audio[400:1600] * np.hanning(1200)
            assert np.argmax(abs(np.fft.rfft(first, 8000))) == tone
            assert np.ptp(audio[400:1600]) / 2 == pytest.approx(0.32, abs=0.02)


def scan(recording, channels, folder, *more, **options):
    arguments = [SCANNER, recording, *FACTS, "--set", f"channels={channels}", "-o", f"{folder}/"]
    return command("run", *arguments, *more, **options)


def test_each_file_has_its_own_transmissions(band, tmp_path, device):
    result = scan(band, TYPED, tmp_path / "new", "--device", device.name)
    assert result.returncode == 0 and "warning:" not in result.stderr, result.stderr
    assert_transmissions(tmp_path / "new")


def test_from_a_pipe_of_integers_and_a_longer_list(band, tmp_path):
    lines = [f"{n},Channel {n},{hertz / 1e6}" for n, hertz in enumerate([*BAND, 433.5e6, 145.9e6])]
    (tmp_path / "list.csv").write_text("\n".join(["Location,Name,Frequency", *lines]))
    samples = np.rint(np.fromfile(band, "f4") * 32768).astype("<i2").tobytes()
    piped = {"input": samples, "text": False}
    result = scan("-", tmp_path / "list.csv", tmp_path / "out", "--format", "cs16", **piped)
    assert result.returncode == 0 and b"433.5 MHz is outside" in result.stderr, result.stderr
    assert_transmissions(tmp_path / "out")


def test_in_companion(band, tmp_path, home):  # noqa: F811
    program = compile_flowgraph(ROOT / "flowgraphs" / "scanner.grc", tmp_path, home)
    options = ["--recording", band, "--samp-rate", RATE, "--center", CENTRE, "--channels", TYPED]
    result = python(program, *options, "--folder", tmp_path / "out", env=home)
    assert result.returncode == 0, result.stderr
    assert_transmissions(tmp_path / "out")
    first = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    python(program, *options, "--squelch", 0, "--folder", tmp_path / "out", env=home, check=True)
    assert {path: path.read_bytes() for path in first} == first


def test_one_channel_and_more_than_there_can_be_open_files(band, tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    many = ",".join(f"{146_000 + 2 * n}k" for n in range(100))
    for channels, count in [("146.52M", 1), ("146.52", 1), (many, 100)]:
        folder = tmp_path / channels[:7]
        result = scan(band, channels, folder, "--device", "native", preexec_fn=few_files)
        assert result.returncode == 0 and len(list(folder.iterdir())) == count, result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FACTS, "channels: there are none"),
        (["--rate", RATE, "--set", "channels=146M"], "give --frequency"),
        (
            [*FACTS, "--set", "channels=433M"],
            "433 MHz is outside the recording's band, 145.788 MHz",
        ),
        ([*FACTS, "--set", "channels=missing.csv"], "neither a file nor a list"),
        ([*FACTS, "--set", "channels=146M", "--set", "bandwidth=1"], "bandwidth must be from"),
    ],
)
def test_a_wrong_run_names_its_cause_and_leaves_nothing(band, tmp_path, arguments, message):
    result = command("run", SCANNER, band, *arguments, "-o", f"{tmp_path}/out/")
    assert result.returncode == 1 and message in result.stderr and not list(tmp_path.iterdir())


def fm(t, hertz, tone=1000):
    return 0.15 * np.exp(1j * (2 * np.pi * hertz * t + 2500 / tone * np.sin(2 * np.pi * tone * t)))


def test_a_channel_at_the_edge_does_not_record_the_other_edge(tmp_path):
    fm(np.arange(200_000) / 1e6, -497.5e3).astype("F").tofile(tmp_path / "in.cf32")
    facts = ["in.cf32", "--rate", "1M", "--frequency", "460M", "--device", "native"]
    channels = "channels=460.4975M,460.49M"
    result = command("run", "scanner", *facts, "--set", channels, "-o", "out/", cwd=tmp_path)
    assert "460.4975 MHz is too near the edge" in result.stderr and result.returncode == 0
    (only,) = (tmp_path / "out").iterdir()
    assert only.name == "460.490000MHz.wav" and len(wavfile.read(only)[1]) < 500
    with pytest.warns(UserWarning, match="459.5025 MHz is too near the edge"):
        assert clradio.read_channels("459.5025M,460M", 460e6, 1e6) == [460e6]
    assert clradio.read_channels("459.5025M", 460e6, 1e6, bandwidth=3e3) == [459.5025e6]
    result = command("run", "broadcast_fm", *facts, "--set", "offset=450k", cwd=tmp_path)
    assert "reaches past the band's edge" in result.stderr


@pytest.mark.parametrize(
    ("flowgraph", "setting", "error", "output", "level"),
    [
        ("scanner", "channels=146M", 1.5e3, "146.000000MHz.wav", 0.32 * 32768),
        ("broadcast_fm", "offset=0", 15e3, "a.wav", 0.03),
    ],
)
def test_a_transmitter_off_its_frequency_leaves_no_constant(
    tmp_path, flowgraph, setting, error, output, level
):
    fm(np.arange(120_000) / 240e3, error).astype("F").tofile(tmp_path / "in.cf32")
    facts = ["--rate", "240k", "--frequency", "146M", "--set", setting, "--device", "native"]
    target = "./" if flowgraph == "scanner" else output
    assert command("run", flowgraph, "in.cf32", *facts, "-o", target, cwd=tmp_path).returncode == 0
    rate, audio = wavfile.read(tmp_path / output)
    audio = audio[-rate // 5 :].astype(float)
    assert abs(audio.mean()) < 0.01 * level
    assert audio.std() * 2**0.5 == pytest.approx(level, rel=0.05)


def test_direwolf_decodes_a_packet_from_the_scanner_s_file(tmp_path):
    text = "N0CALL>APRS:>A packet through the scanner"
    (tmp_path / "packet.txt").write_text(text)
    make = ["gen_packets", "-r", "48000", "-o", "sent.wav", "packet.txt"]
    subprocess.run(make, cwd=tmp_path, check=True, capture_output=True)
    sound = np.pad(wavfile.read(tmp_path / "sent.wav")[1], 4800).astype(float)
    hertz = 1000 + 2500 * sound / abs(sound).max()
    np.save(tmp_path / "in.npy", 0.2 * np.exp(2j * np.pi * np.cumsum(hertz) / 48e3))
    facts = ["--rate", "48k", "--frequency", "144.8M", "--set", "channels=144.8M"]
    assert command("run", "scanner", "in.npy", *facts, "-o", "./", cwd=tmp_path).returncode == 0
    decoded = subprocess.run(["atest", "144.800000MHz.wav"], cwd=tmp_path, capture_output=True)
    assert text.encode() in decoded.stdout, decoded.stdout


def test_a_tone_squelch_opens_for_its_own_tone_only():
    """Each tone is a channel. It is 0.2 Hz off, under louder sound, and starts in mid-decision."""
    rng, t = np.random.default_rng(0), np.arange(4000)[:, None] / 4000
    hertz = CTCSS + rng.choice([-0.2, 0.2], 50)
    x = 0.15 * np.sin(2 * np.pi * (hertz * t + rng.random(50))) * (t > rng.uniform(0, 0.25, 50))
    x += 0.7 * np.sin(2 * np.pi * rng.uniform(300, 600, 50) * t) + 0.02 * noise(x.shape, float)
    for index, tone in enumerate(CTCSS):
        y = clradio.Chain([clradio.ToneSquelch(4000, tone)], "native")(x.astype("f"))
        assert np.flatnonzero(y.any(axis=0)).tolist() == [index]
        assert y[2000:, index].all()


@pytest.mark.parametrize("tone", [67.0, 159.8, 162.2, 250.3])
def test_the_stock_tone_squelch_opens_for_the_same_tones_as_stock(tone):
    x = 0.15 * np.sin(2 * np.pi * np.cumsum(np.repeat(CTCSS, 450)) / 2000).astype("f")
    squelches = analog.ctcss_squelch_ff, clradio.gr.ctcss_squelch_ff
    stock, ours = (run(it(2000, tone, 0.01, 0, 0, False), [x], ["f"])[0] for it in squelches)
    assert np.array_equal(ours.data(), stock.data()) and np.any(stock.data())
    places = [[(tag.offset, str(tag.key)) for tag in sink.tags()] for sink in (ours, stock)]
    assert places[0] == places[1]


@pytest.mark.parametrize("words", [["run", "scanner", "--set"], ["scan", "--channels"]])
def test_a_thousand_channels_fit_256_mib(tmp_path, words):
    np.random.default_rng(0).integers(100, 156, 12_000_000, np.uint8).tofile(tmp_path / "x.cu8")
    (tmp_path / "list.csv").write_text("\n".join(str(145_000_000 + 2000 * n) for n in range(1000)))
    channels = "channels=list.csv" if words[0] == "run" else "list.csv"
    facts = ["x.cu8", "--rate", "2.4M", "--frequency", "146M", "--device", "native", "-o", "out/"]
    result = command(*words, channels, *facts, cwd=tmp_path, wrapper=["time", "--format", "%M"])
    assert result.returncode == 0 and int(result.stderr.split()[-1]) < 256 << 10, result.stderr
