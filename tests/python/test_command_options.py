"""`clradio run` in daily use: built-in flowgraphs, stretches, tables, typed values and metadata."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
import sigmf
from PIL import Image
from support import ROOT, assert_close, command, fir, noise

X = noise(20_000)
TAPS = [0.5, -0.25, 0.125, 1e-3]


@pytest.fixture
def run(tmp_path):
    """Runs some blocks on `in.cf32`, and returns their samples or the error's message."""
    X.tofile(tmp_path / "in.cf32")

    def run(blocks, *options, inputs=("in.cf32",), fails=False, **more):
        (tmp_path / "f.toml").write_text(f"version = 1\n[[block]]\n{blocks}")
        arguments = ["f.toml", *inputs, "-o", "out.npy", "--device", "native", *options]
        result = command("run", *arguments, cwd=tmp_path, **more)
        assert result.returncode in ((1, 2) if fails else (0,)), result.stderr
        return result.stderr if fails else np.load(tmp_path / "out.npy")

    return run


COPY = 'kind = "delay"\ndelay = 0'
FILTER = 'kind = "fir_filter"\ntaps = "{}"'


def test_every_shipped_flowgraph_is_built_in(tmp_path):
    noise(300_000).tofile(tmp_path / "in.cf32")
    shipped = ROOT / "flowgraphs" / "spectrum.toml"
    for flowgraph, output in (("spectrum", "a.f32"), (shipped, "b.f32")):
        assert command("run", flowgraph, "in.cf32", "-o", output, cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.f32").read_bytes() == (tmp_path / "b.f32").read_bytes() != b""
    unknown, usage = command("run", "spektrum", "in.cf32", cwd=tmp_path), command("run", "--help")
    for path in shipped.parent.glob("*.toml"):
        assert path.stem in unknown.stderr and path.stem in usage.stdout
    assert "Examples:" in usage.stdout


def test_range_doppler_shows_an_echo(tmp_path):
    reference, n = noise(1 << 18), np.arange(1 << 18)
    echo = np.roll(reference, 200) * np.exp(2j * np.pi * 30 * n / len(n))
    (noise(len(n), seed=1) + 0.1 * echo).astype("F").tofile(tmp_path / "a.cf32")
    reference.tofile(tmp_path / "b.cf32")
    inputs = ["reference=b.cf32", "surveillance=a.cf32", "--rate", "2M"]
    result = command("run", "range_doppler", *inputs, "-o", "m.npy", "-o", "m.png", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert divmod(np.load(tmp_path / "m.npy").argmax(), 256) == (64 + 30, 200)
    pixels = np.asarray(Image.open(tmp_path / "m.png").convert("RGB"), int)[28:768, 80:1104]
    yellow = np.argwhere((pixels[..., :2].min(-1) > 200) & (pixels[..., 2] < 170))
    row, column = np.median(yellow, 0) / pixels.shape[:2]
    assert abs(row - 34.5 / 129) < 0.005 and abs(column - 200.5 / 256) < 0.005
    assert "reference=FILE" in command("run", "range_doppler", inputs[1], cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("options", "stretch"),
    [
        (["--start", "1.5", "--duration", "200ms"], slice(150, 170)),
        (["--start", "1:30"], slice(9000, None)),
        (["--start", "7samples", "--duration", "1min"], slice(7, 6007)),
        (["--duration", "1e6"], slice(None)),
    ],
)
def test_a_stretch_of_a_file_or_a_pipe(run, tmp_path, options, stretch):
    assert np.array_equal(run(COPY, "--rate", "100", *options), X[stretch])
    with open(tmp_path / "in.cf32") as pipe:
        piped = run(COPY, "--rate", "100", "--format", "cf32", *options, inputs="-", stdin=pipe)
    assert np.array_equal(piped, X[stretch])


def test_named_recordings_stay_in_step(run, tmp_path):
    other = noise(15_000, seed=1)
    np.save(tmp_path / "other.npy", other)
    product = 'kind = "multiply_conjugate"\nfrom = ["a", "b"]'
    y = run(product, "--start", "5samples", inputs=["b=other.npy", "a=in.cf32"])
    assert_close(y, (X[:15_000] * other.conj())[5:])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("0.5\n-0.25\n0.125\n1e-3", "ascii"),
        ("0.5, -0.25, 0.125, 0.001\n", "utf-8-sig"),
        ("My filter\r\n\r\nTap\r\n0,5\r\n-0,25\r\n\r\n0,125\r\n1E-03\r\n", "utf-16"),
        ("n;h\n1;0,5\n2;-0,25\n3;0,125\n4;0,001\n;\n", "ascii"),
        (',0\n0,0.5\n1,-0.25\n2,"0.125"\n3,0.001\n', "ascii"),
        ("Low pass, cutoff 0.25\n0.5\n-0.25\n0.125\n1e-3", "ascii"),
        ("Version 1.0\n\n0.5\n-0.25\n0.125\n1e-3", "ascii"),
        ("% made by hand\nh = [.5 -.25\n  .125 1e-3];\n", "ascii"),
        ("restype,fir\nntaps,4\ntaps,0.5,-0.25,0.125,0.001\n", "ascii"),
    ],
)
def test_taps_as_people_save_them(run, tmp_path, text, encoding):
    (tmp_path / "taps.csv").write_bytes(text.encode(encoding))
    assert_close(run(FILTER.format("taps.csv")), fir(X, TAPS))


def test_complex_taps_and_matrices_from_files(run, tmp_path):
    taps, weights = noise(5, complex), noise((3, 4), complex)
    np.save(tmp_path / "a.npy", taps.astype(">c16"))
    np.savetxt(tmp_path / "b.txt", taps)
    np.savetxt(
        tmp_path / "c.csv",
        np.c_[taps.real, taps.imag],
        delimiter=",",
        header="Real,Imag",
        comments="",
    )
    for name in ("a.npy", "b.txt", "c.csv"):
        assert_close(run(FILTER.format("none"), "--set", f"taps={name}"), fir(X, taps))
    for text in ("real,imag\n1,2\n3,4", "I, Q\n1,2\n3,4", "Im;Re\n2;1\n4;3"):
        (tmp_path / "d.csv").write_text(text)
        assert_close(run(FILTER.format("d.csv")), fir(X, [1 + 2j, 3 + 4j]))
    np.save(tmp_path / "w.npy", np.asfortranarray(weights))
    beams = (
        'kind = "stream_to_vector"\nlength = 4\n[[block]]\nkind = "beamformer"\nweights = "w.npy"'
    )
    assert_close(run(beams), X.reshape(-1, 4) @ weights.T)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.5,0.1\n0.25,0.2\n", "several columns"),
        ("0,5\n1,25\n", "decimal marks"),
        ("n,tap\n1,5\n2,9\n4,5\n", "decimal marks"),
        ("0.5\n0.2x\n", "line 2"),
        ("0.5\n#DIV/0!\n1\n", "line 2"),
        ("tap\r\nn/a\r\n1\r\n", "line 2"),
        ("0.5\n(0.25)\n", "line 2"),
        ("about 0.5\n0.25\n", "a title or a number"),
        ("tap\n~-.5\n0.25\n", "line 2"),
        ("taps\n", "no numbers"),
    ],
)
def test_doubtful_taps_are_refused(run, tmp_path, text, cause):
    (tmp_path / "taps.csv").write_text(text)
    message = run(FILTER.format("taps.csv"), fails=True)
    assert cause in message and "taps.csv" in message


@pytest.mark.parametrize(
    ("typed", "value"),
    [("1+2j", 1 + 2j), ("(1 - 2i)", 1 - 2j), ("2.", 2), (".5", 0.5), ("50u", 5e-5), ("2k", 2e3)],
)
def test_numbers_as_people_type_them(run, typed, value):
    assert_close(run(f'kind = "multiply_const"\nk = {typed}'), X * value)
    assert_close(run('kind = "multiply_const"\nk = 1', "--set", f"k={typed}"), X * value)


def test_a_window_in_any_letter_case(run):
    fft = 'kind = "stream_to_vector"\nlength = 100\n[[block]]\nkind = "fft"\nsize = 100'
    assert_close(run(fft, "--set", "window=Hann"), np.fft.fft(X.reshape(-1, 100) * np.hanning(100)))


@pytest.mark.parametrize(
    ("blocks", "options", "cause"),
    [
        (COPY, ["--start", "1"], "give --rate"),
        (COPY, ["--start", "-1", "--rate", "1"], "from 0 up"),
        (COPY, ["--start", "20000samples"], "past the end"),
        (COPY, ["--duration", "0samples"], "less than a sample"),
        ('kind = "multiply_const"\nk = 5m', [], "milli or mega"),
        ('kind = "fft"\nsize = 64', [], "stream_to_vector of length 64"),
        (FILTER.format("absent.csv"), [], "absent.csv"),
        (
            'kind = "fir_filter"\ntaps = { design = "low_pass", cutoff_hz = 700k, length = 9 }',
            ["--rate", "1M"],
            "at most 500000, half the sample rate, not 700000",
        ),
    ],
)
def test_messages_name_the_cause(run, blocks, options, cause):
    assert cause in run(blocks, *options, fails=True)


def test_only_a_near_name_is_suggested(run):
    assert "fir_filter" in run('kind = "fir_fliter"', fails=True)
    assert "nearest" not in run('kind = "teapot"', fails=True)


METADATA = {
    "global": {
        "core:datatype": "cf32_le",
        "core:version": "1.2.0",
        "core:sample_rate": 1000,
        "core:hw": "An RTL-SDR",
        "core:geolocation": {"type": "Point", "coordinates": [4.5, 52.25]},
    },
    "captures": [
        {"core:sample_start": 0, "core:frequency": 1e6, "core:datetime": "2024-12-31T23:59:59Z"}
    ],
    "annotations": [
        {"core:sample_start": 100, "core:sample_count": 100, "core:label": "before"},
        {"core:sample_start": 4000, "core:sample_count": 800, "core:label": "kept"},
        {
            "core:sample_start": 5000,
            "core:freq_lower_edge": 1e6 + 400,
            "core:freq_upper_edge": 1e6 + 450,
        },
    ],
}


def test_sigmf_keeps_time_place_hardware_and_annotations(run, tmp_path):
    X.tofile(tmp_path / "in.sigmf-data")
    (tmp_path / "in.sigmf-meta").write_text(json.dumps(METADATA))
    blocks = 'kind = "fir_filter"\ntaps = [1]\ndecimation = 4'
    run(blocks, "--start", "2", "-o", "out.sigmf-meta", inputs=["in.sigmf-meta"])
    written = sigmf.fromfile(str(tmp_path / "out.sigmf-meta"))
    written.validate()
    assert written.get_global_field("core:sample_rate") == 250
    for key in ("core:hw", "core:geolocation"):
        assert written.get_global_field(key) == METADATA["global"][key]
    (capture,) = written.get_captures()
    time = datetime.fromisoformat(capture["core:datetime"].rstrip("Z"))
    assert time - datetime(2024, 12, 31, 23, 59, 59) == timedelta(seconds=2)
    kept = {"core:sample_start": 500, "core:sample_count": 200, "core:label": "kept"}
    assert written.get_annotations() == [kept]


def test_an_annotation_lies_in_the_band_of_its_own_capture(run, tmp_path):
    def note(start, hertz):
        edges = {"core:freq_lower_edge": hertz, "core:freq_upper_edge": hertz + 50}
        return {"core:sample_start": start, "core:sample_count": 400, **edges}

    captures = [*METADATA["captures"], {"core:sample_start": 4000, "core:frequency": 2e6}]
    notes = [note(0, 1e6), note(0, 1e6 + 400), note(8000, 2e6), note(8000, 2e6 + 400)]
    X.tofile(tmp_path / "in.sigmf-data")
    metadata = {**METADATA, "captures": captures, "annotations": notes}
    (tmp_path / "in.sigmf-meta").write_text(json.dumps(metadata))
    blocks = 'kind = "fir_filter"\ntaps = [1]\ndecimation = 4'
    run(blocks, "-o", "out.sigmf-meta", inputs=["in.sigmf-meta"])
    kept = sigmf.fromfile(str(tmp_path / "out.sigmf-meta")).get_annotations()
    assert [it["core:freq_lower_edge"] for it in kept] == [1e6, 2e6]


SQUELCH = 'kind = "power_squelch"\nthreshold = -10\nalpha = 0.2\ngate = true'
SMOOTH = 'kind = "fir_filter"\ntaps = { design = "low_pass", cutoff = 0.1, length = 301 }'


@pytest.mark.parametrize(
    "blocks",
    [
        [SMOOTH],
        [f"{SMOOTH}\ndecimation = 4"],
        [SQUELCH],
        [SMOOTH, SQUELCH, f"{SMOOTH}\ndecimation = 2"],
    ],
)
def test_an_annotation_stays_on_its_signal(run, tmp_path, blocks):
    """Each transmission has a louder stretch. A last annotation lies where there is nothing."""
    x = np.zeros(20_000, "F")
    for start in (2000, 9000):
        x[start : start + 3000], x[start + 1000 : start + 1800] = 1, 3
    x.tofile(tmp_path / "in.sigmf-data")
    notes = [{"core:sample_start": n, "core:sample_count": 800} for n in (3000, 10_000, 15_000)]
    (tmp_path / "in.sigmf-meta").write_text(json.dumps({**METADATA, "annotations": notes}))
    y = run("\n[[block]]\n".join(blocks), "-o", "out.sigmf-meta", inputs=["in.sigmf-meta"])
    kept = sigmf.fromfile(str(tmp_path / "out.sigmf-meta")).get_annotations()
    assert len(kept) == (2 if SQUELCH in blocks else 3)
    edges = [it["core:sample_start"] + n for it in kept[:2] for n in (0, it["core:sample_count"])]
    assert abs(edges - (1 + np.flatnonzero(np.diff(y.real > 2)))).max() <= 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_burst_is_marked_before_a_gate_and_behind_it(run, tmp_path, order):
    n = np.arange(60_000)
    x = noise(len(n)) * np.where((n > 10_000) & (n < 20_000), 0, 1)
    x[40_000:45_000] += 20
    x.astype("F").tofile(tmp_path / "in.cf32")
    blocks = ['kind = "burst_detector"\nsize = 32', SQUELCH][::order]
    y = run("\n[[block]]\n".join(blocks), "-o", "out.sigmf-meta")
    last = sigmf.fromfile(str(tmp_path / "out.sigmf-meta")).get_annotations()[-1]
    first = np.argmax(y.real > 10)
    assert first < 31_000 and abs(last["core:sample_start"] - first) < 100
    assert abs(last["core:sample_count"] - 5000) < 200


def test_a_bad_sigmf_value_names_its_key(run, tmp_path):
    X.tofile(tmp_path / "in.sigmf-data")
    wrong = {**METADATA, "captures": [{"core:sample_start": 0, "core:frequency": [1]}]}
    (tmp_path / "in.sigmf-meta").write_text(json.dumps(wrong))
    assert "core:frequency" in run(COPY, inputs=["in.sigmf-meta"], fails=True)
