"""A tone keeps its radio frequency through every block, in pictures and in SigMF."""

import json

import clradio
import numpy as np
import pytest
from PIL import Image
from support import OPENCL, command, noise

TONE = 99.53e6
LOW_PASS = 'taps={design="low_pass",length=63,cutoff=0.1}'
FRAMES = "stream_to_vector length=64"
BINS = f"{FRAMES} | fft size=64"
ADD_ITSELF = 'delay delay=0 name="a" | {} from=["a","a"]'
POWER = "magnitude_squared | integrate decimation=8 | log10 n=10"
CHANNELS = "channelizer channels=16"
APART = f'{CHANNELS} vector_output=false name="c"'


def run(folder, chain, *options):
    """`chain` is blocks between bars, each with its kind and settings between spaces."""
    blocks = [block.split() for block in chain.split("|")]
    lines = [f'[[block]]\nkind="{kind}"\n' + "\n".join(settings) for kind, *settings in blocks]
    (folder / "f.toml").write_text("\n".join(["version = 1", *lines]))
    x = np.exp(2j * np.pi * (TONE - 100e6) / 2e6 * np.arange(1 << 16)) + noise(1 << 16) / 100
    np.save(folder / "in.npy", x)
    facts = {"--rate": "2M", "--frequency": "100M", "--device": "native"}
    facts = [part for fact in facts.items() if fact[0] not in options for part in fact]
    result = command("run", "f.toml", "in.npy", *facts, *options, cwd=folder)
    assert result.returncode == 0, result.stderr


def stretches(flags):
    return np.flatnonzero(np.diff(np.r_[0, flags, 0])).reshape(-1, 2)


def labels(path):
    """The column of each tick under the waterfall, with the shapes of its label's characters."""
    ink = np.asarray(Image.open(path)).sum(axis=2) == 0
    ticks = {x: [] for x in 80 + np.flatnonzero(ink[770, 80:1104])}
    for start, end in stretches(ink[776:790].any(axis=0)):
        ticks[min(ticks, key=lambda x: abs(x - start))].append(ink[776:790, start:end])
    return ticks


@pytest.fixture(scope="module")
def drawn_at(tmp_path_factory):
    """Reads a picture as a person does: what the labels say at both sides of its brightest part."""
    folder = tmp_path_factory.mktemp("digits")
    run(folder, "delay delay=0", "--rate", 9.9, "--frequency", 4.5, "-o", "p.png")
    digits = {
        shape.tobytes(): str(n) for n, [shape] in enumerate(labels(folder / "p.png").values())
    }
    assert len(digits) == 10

    def number(shapes):
        marks = ("-" if shape.any(axis=1).sum() == 1 else "." for shape in shapes)
        return float("".join(map(digits.get, (shape.tobytes() for shape in shapes), marks)))

    def read(path):
        row = np.asarray(Image.open(path))[700, 80:1104].astype(int)
        # No one colour will do: near the top of the scale, levels 2 dB apart have the same green.
        luma = np.where(row.sum(axis=1) == 3 * 255, 0, row @ [299, 587, 114])
        left, right = 80 + stretches(luma == luma.max())[0]
        ticks = {x: number(shapes) for x, shapes in labels(path).items()}
        a, b = sorted(ticks, key=lambda x: abs(x - (left + right) / 2))[:2]
        return [ticks[a] + (x - a) * (ticks[b] - ticks[a]) / (b - a) for x in (left - 2, right + 2)]

    return read


SIGNALS = [
    *(ADD_ITSELF.format(kind) for kind in ["add", "multiply_matrix matrix=[1,2]"]),
    'multiply_const k=3 name="a" | subtract from=["a","input"]',
    "add_const k=0.1 | subtract_const k=0.2 | multiply_const k={re=0,im=1} | divide_const k=2",
    "skip_head items=5 | dc_blocker | one_pole alpha=0.9 | power_squelch threshold=-50",
    "moving_average length=2 scale=1",
    'from_complex output_type="cs16" scale_factor=0.5 | to_complex',
    "fir_filter taps=[1,1] decimation=2",
    "integrate decimation=2",
    "keep_one_in_n n=2",
    "resampler interpolation=3 decimation=2",
    "arbitrary_resampler rate=0.77",
    f"translating_fir_filter center_freq=-400k decimation=4 {LOW_PASS}",
    f"translating_fir_filter center_freq=-0.2 sample_rate=1 decimation=4 {LOW_PASS}",
    "rotator phase_inc=1",
    "rotator phase_inc=7.2832",
    "rotator phase_inc=-2.5 | rotator phase_inc=-2.5",
    "keep_one_in_n n=2 | rotator phase_inc=3 | rotator phase_inc=3.5",
    "conjugate | rotator phase_inc=-1 | conjugate",
    f"{FRAMES} | vector_to_stream length=64",
    f"{FRAMES} | stream_to_vector length=2 | vector_to_stream length=128",
    "stream_to_vector length=2 | vector_to_streams outputs=2",
    f"{BINS} | fft size=64 forward=false | vector_to_stream length=64",
    f"{BINS} shift=true | fft size=64 forward=false shift=true | vector_to_stream length=64",
    f'{BINS} | vector_to_streams outputs=64 name="v" | delay delay=0 from="v.49"',
    f'{APART} | delay delay=0 from="c.12"',
    f'{APART} oversample_rate=2 channel_map=[3,12] | delay delay=0 from="c.1"',
    f"{CHANNELS} channel_map=[12]",
    f"{CHANNELS} channel_map=[12,1] outputs=1 align_first=true",
    "channelizer channels=5 channel_map=[4]",
    f'{CHANNELS} | vector_to_streams outputs=16 name="v" | delay delay=0 from="v.12"',
    "channelizer channels=4 channel_map=[3] | channelizer channels=8 channel_map=[0]",
    "rotator phase_inc=-2.3562 | channelizer channels=8 channel_map=[3]",
]


@pytest.mark.parametrize("chain", SIGNALS)
def test_a_signal_has_its_rate_and_frequency(tmp_path, drawn_at, chain):
    run(tmp_path, chain, "-o", "a.sigmf-meta", "-o", "p.png")
    signal = clradio.read(tmp_path / "a.sigmf-meta")
    y = signal.samples
    offset = np.fft.fftfreq(len(y), 1 / signal.sample_rate)[np.argmax(abs(np.fft.fft(y)))]
    assert signal.center_frequency + offset == pytest.approx(TONE, abs=2e6 / (1 << 16))
    low, high = drawn_at(tmp_path / "p.png")
    assert low < TONE / 1e6 < high < low + 0.03


@pytest.mark.parametrize(
    "chain",
    [
        f"{CHANNELS} | {POWER}",
        f"{CHANNELS} oversample_rate=4 | {POWER}",
        f"{CHANNELS} channel_map=[3,12,15,4,12] | {POWER}",
        "channelizer channels=17 | fir_filter taps=[1,1] decimation=2",
        f"{CHANNELS} | conjugate | magnitude | absolute",
        f"{CHANNELS} | {ADD_ITSELF.format('multiply_conjugate')} | real",
        f'{APART} | streams_to_vector from=["c.3","c.12","c.13"]',
        f'{APART} | magnitude from="c.12" name="m" | magnitude from="c.1" name="n"'
        ' | streams_to_vector from=["n","m"]',
        f"{BINS} | {POWER}",
        f"{BINS} shift=true | keep_one_in_n n=3 | {POWER}",
        f"{BINS} forward=false",
        f"{BINS} | multiply_const k=[{'1,-1,' * 32}]",
        f"{BINS} forward=false shift=true",
        "stream_to_vector length=33 | fft size=33 shift=true",
        "stream_to_vector length=3000 | fft size=3000",
        f"{FRAMES} | keep_one_in_n n=3 | fft size=64",
        f'{BINS} | vector_to_streams outputs=2 output_vlen=32 name="v" | magnitude from="v.1"',
        f"{BINS} shift=true | vector_to_streams outputs=2 output_vlen=32"
        " | fft size=32 forward=false shift=true | fft size=32",
        f"rotator phase_inc=-2.3562 | {BINS}",
        f"rotator phase_inc=-2.3562 | {CHANNELS}",
        "resampler interpolation=2 | power_spectrum size=100 overlap=0.5 decibels=false",
    ],
)
def test_each_bin_and_channel_has_its_frequency(tmp_path, drawn_at, chain):
    run(tmp_path, chain, "-o", "a.sigmf-meta", "-o", "a.npy", "-o", "p.png")
    y = np.load(tmp_path / "a.npy")[-1]
    loudest = np.argmax(abs(y) if np.iscomplexobj(y) else y)
    frequency = clradio.read(tmp_path / "a.sigmf-meta", channel=loudest).center_frequency
    low, high = drawn_at(tmp_path / "p.png")
    assert low < TONE / 1e6 < high < low + 0.14
    assert frequency / 1e6 == pytest.approx((low + high) / 2, abs=0.004)


def test_channels_share_no_frequency_but_antennas_and_a_spectrum_have_one(tmp_path):
    for chain, frequency in [
        (CHANNELS, None),
        (f"{CHANNELS} channel_map=[12,12]", 99.5e6),
        ('streams_to_vector from=["input","input"]', 100e6),
        ("power_spectrum size=64", 100e6),
    ]:
        run(tmp_path, chain, "-o", "a.sigmf-meta")
        [capture] = json.loads((tmp_path / "a.sigmf-meta").read_text())["captures"]
        assert capture.get("core:frequency") == frequency


MIRROR = (
    r"'__kernel\u0020void\u0020run(global\u0020float2*x,global\u0020float2*y)"
    r"{y[get_global_id(0)]=x[get_global_id(0)].yx;}'"
).replace("'", '"')


@pytest.mark.parametrize(
    "chain",
    [
        "conjugate",
        *map(ADD_ITSELF.format, ["multiply", "divide", "multiply_conjugate", "correlator size=8"]),
        'signal_source frequency=1k name="s" | multiply from=["input","s"]',
        'rotator phase_inc=1 | add from=["input","rotator"]',
        "costas_loop loop_bw=0.1 order=2",
        f"custom_kernel source={MIRROR}",
        "magnitude | hilbert length=9",
        "quadrature_demod | frequency_modulator sensitivity=2",
        f'{APART} | magnitude from="c.12"',
        f"{FRAMES} | keep_one_in_n n=2 | vector_to_stream length=64",
        "stream_to_vector length=2 | multiply_const k=[1,-1] | vector_to_stream length=2",
        f"{BINS} | vector_to_stream length=64",
        f"{BINS} | fft size=64",
        f"{BINS} shift=true | fft size=64 forward=false | vector_to_stream length=64",
        f"{BINS} | magnitude | fft size=64 forward=false",
    ],
)
def test_what_cannot_be_known_is_not_claimed(tmp_path, chain):
    run(
        tmp_path, chain, "-o", "a.sigmf-meta", "--device", OPENCL if "custom" in chain else "native"
    )
    assert clradio.read(tmp_path / "a.sigmf-meta", channel=0).center_frequency is None


@pytest.mark.parametrize(
    ("chain", "value"),
    [
        ("conjugate", 0.47),
        (f"{BINS} | vector_to_stream length=64 | stream_to_vector length=64", 49),
    ],
)
def test_such_a_picture_counts_from_0_hz_or_by_index(tmp_path, drawn_at, chain, value):
    run(tmp_path, chain, "-o", "p.png")
    low, high = drawn_at(tmp_path / "p.png")
    assert low < value < high < 1.04 * low


def test_a_level_is_in_decibels_once(tmp_path):
    pictures, ones = [], 'multiply_const k=0 | add_const k=1 name="n"'
    for last in ['snr from=["p","n"]', 'log10 n=10 from="p"']:
        run(tmp_path, f'{BINS} | magnitude_squared name="p" | {ones} | {last}', "-o", "p.png")
        pictures.append((tmp_path / "p.png").read_bytes())
    assert pictures[0] == pictures[1]
