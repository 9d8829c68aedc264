"""The scanner, as a flowgraph file and in Companion, and its lists of frequencies."""

import resource
import wave

import clradio
import numpy as np
import pytest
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
        # The squelch hangs on for some 25 ms.
        assert on_air - 0.02 <= len(audio) / 8000 <= on_air + 0.04 * len(times)
        if times:
            first = audio[200:1400] * np.hanning(1200)
            assert np.argmax(abs(np.fft.rfft(first, 8000))) == tone
            assert np.ptp(audio[200:1400]) / 2 == pytest.approx(0.32, abs=0.02)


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


LISTS = {
    "plain": "145.9\n146.52\n",
    "hertz": "145900000\r\n\r\n146520000",
    "one row": "145.9, 146.52",
    "decimal commas": "Frequenz\n145,9\n146,52\n",
    "semicolons": "Meine Kanäle\n;;\nName;Frequenz (MHz);Ton\nA;145,900;88,5\nB;146,520;\n",
    "title": 'My frequencies\n\nName,FREQ,Mode\nA,145.9,FM\n,,\n"B, the other",146.52,FM\n',
    "padded title": "My frequencies,,\nNo,Frequency,Mode\n146,145.9,FM\n147,146.52,FM\n",
    "two in a row": "145.900,146.520",
    "tones": "145.900,100\n146.520,88\n",
    "numbered": "1,145.900\n2,146.520\n",
    "dated": "# exported 2024, 3\nChannels,2024\nName,Frequency\na,145.9\nb,146.52\n",
    "tabs": "Name\tkHz\nA\t145900\nB\t146 520\n",
    "units": "name,frequency\na,145.9 MHz\nb,146520k\n",
    "thousands": 'name,frequency\na,"145,900,000"\nb,146.520.000\n',
    "repeaters": "Freq Input,Freq Output,Tone Freq\n146.3,145.9,88.5\n145.92,146.52,100\n",
    "no header": "1,Calling,145.9\n2,Net,146.52\n",
    "bookmarks": "# Tag name ; color\nUntagged ; #c0c0c0\n\n# Frequency ; Name ; Bandwidth\n"
    "   145900000; A ; 10000\n   146520000; B ; 10000\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", LISTS)
def test_a_list_as_people_save_it(tmp_path, name, encoding):
    (tmp_path / "list.csv").write_bytes(LISTS[name].encode(encoding))
    assert clradio.read_channels(tmp_path / "list.csv", CENTRE, RATE) == [145.9e6, 146.52e6]


@pytest.mark.parametrize("text", ["145.9 146.52", "145.9 MHz; 146520 kHz", "[1.459e8, 146.52m]"])
def test_a_list_as_people_type_it(text):
    assert clradio.read_channels(text, CENTRE, RATE) == [145.9e6, 146.52e6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Frequency\n7100\n", "7100 could be 7100 Hz or 7.1 MHz"),
        ("Freq A,Freq B\n7.1M,7.2M\n", 'both "Freq A" and "Freq B"'),
        ("a,7.1M,7.2M\nb,7.3M,7.4M\n", "several columns"),
        ("Name,MHz\na,7.1\n\nb,7.l\n", 'line 4 has "7.l"'),
        ("No,Frequency,Tone\n1,n/a,88.5\n2,7.1M,100\n", 'line 2 has "n/a"'),
        ("Name,Mode\na,FM\n", "no frequency"),
        ("", "no frequency"),
    ],
)
def test_a_list_that_is_unclear_is_refused(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        clradio.read_channels(tmp_path / "list.csv", 0, 60e6)
