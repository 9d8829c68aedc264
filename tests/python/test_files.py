"""Recordings as people save them."""

import json
import struct
import tarfile
import zipfile

import clradio
import numpy as np
import pytest
from scipy.io import wavfile
from support import assert_close, noise

RAMP = np.column_stack([np.arange(1000), -np.arange(1000)]).astype("<i2")
VALUES = np.arange(1000) * (1 - 1j) / 32768


@pytest.mark.parametrize(
    ("name", "rate", "frequency"),
    [
        ("gqrx_20240102_030405_433920000_1800000_fc.raw", 1.8e6, 433.92e6),
        ("g001_433.92M_250k.CU8", 250e3, 433.92e6),
        ("g002_868M_1024k.data", 1024e3, 868e6),
        ("name-f1.000000e+08-s2.000000e+06-t20200101.cfile", 2e6, 1e8),
        ("x_2.4Msps_1.42GHz.complex16s", 2.4e6, 1.42e9),
        ("RTL-SDR-20200101_010101-433_920MHz-1_5MSps-1MHz.complex16s", 1.5e6, 433.92e6),
        ("ft8_20m_48k.cf32", 48e3, None),
        ("cap_433920k_250k.cu8", None, None),
        ("take 2.cs16", None, None),
        ("gnss_20ms_4MHz_cf32.iq", None, None),
        ("x_2.4M.cu8", None, None),
        ("x_2MHz_2048k.cu8", 2048e3, None),
        ("lte_20MHz_30.72Msps.cs16", 30.72e6, None),
        ("x_100MHz_100Msps.cs16", 100e6, None),
        ("tone_8kHz.wav", 8000, None),
        ("SDRuno_20200907_184033Z_8kHz.wav", 8000, 8000),
        ("fm_98.5MHz.cu8", None, 98.5e6),
        ("g003_27.1M_250k.cu8", 250e3, 27.1e6),
        ("x_fc_7.1MHz_fs_10MHz_bw_8MHz.cf32", 10e6, 7.1e6),
        ("HackRF_20200101_010101Z_433920kHz_IQ.wav", 8000, 433.92e6),
        ("SDRSharp_20150804_204423Z_0Hz_IQ.wav", 8000, None),
        ("ecars_net_7255_HDSDR_20180225_174354Z_7255kHz_RF.wav", 8000, 7.255e6),
        ("SDRconnect_IQ_20250214_122829_105700000HZ.WAV", 8000, 105.7e6),
        ("baseband_100000000Hz_12-30-00_01-02-2024.wav", 8000, 1e8),
        ("20200101T010101Z_77500_station_iq.wav", 8000, 77.5e3),
    ],
)
def test_what_a_name_says(tmp_path, name, rate, frequency):
    wavfile.write(tmp_path / name, 8000, RAMP[:9])
    if not name.lower().endswith(".wav"):
        RAMP[:8].tofile(tmp_path / name)
    recording = clradio.read(tmp_path / name)
    assert (recording.sample_rate, recording.center_frequency) == (rate, frequency)
    recording = clradio.read(tmp_path / name, "cf32", 5, 0)
    assert (recording.sample_rate, recording.center_frequency) == (5, 0)


def test_a_given_rate_tells_what_a_name_means(tmp_path):
    (tmp_path / "x_4MHz.cu8").touch()
    for rate, frequency in [(4.092e6, None), (48e3, 4e6)]:
        assert clradio.read(tmp_path / "x_4MHz.cu8", sample_rate=rate).center_frequency == frequency


def test_a_format_among_the_words_of_a_name(tmp_path):
    for name, stored in {
        "gnss_20ms_4MHz_cf32.iq": VALUES.astype("<c8"),
        "x.SC16.dat": RAMP,
        "ci16_be_x.bin": RAMP.astype(">i2"),
        "from_cu8.cs16": RAMP,
    }.items():
        stored.tofile(tmp_path / name)
        assert_close(clradio.read(tmp_path / name).samples, VALUES)
    for name in ["cu8_to_cs16.bin", "abcf32.bin", "fc32MHz.bin", "some_data.bin", "x_c8.bin"]:
        (tmp_path / name).touch()
        with pytest.raises(ValueError, match="give format="):
            clradio.read(tmp_path / name)


@pytest.mark.parametrize(
    ("extension", "stored"),
    {
        "complex": np.array([0.5, -1], "<f4"),
        "fc64": np.array([0.5, -1], "<f8"),
        "complex16s": np.array([64, -128], "i1"),
        "complex32u": np.array([49152, 0], "<u2"),
        "complex32s": np.array([16384, -32768], "<i2"),
        "c16": np.array([16384, -32768], "<i2"),
        "c32": np.array([2**30, -(2**31)], "<i4"),
    }.items(),
)
def test_raw_extensions(tmp_path, extension, stored):
    stored.tofile(tmp_path / f"x.{extension}")
    samples = clradio.read(tmp_path / f"x.{extension}").samples
    assert samples.dtype == np.complex64 and list(samples) == [0.5 - 1j]


def test_nothing_is_guessed_and_a_cut_sample_is_warned_of(tmp_path):
    (tmp_path / "x.bin").write_bytes(bytes([127, 127, 128, 128, 9]))
    with pytest.raises(ValueError, match="give format="):
        clradio.read(tmp_path / "x.bin")
    with pytest.raises(FileNotFoundError, match="missing"):
        clradio.read(tmp_path / "missing.cu8")
    with pytest.warns(UserWarning, match="ends 1 byte"):
        samples = clradio.read(tmp_path / "x.bin", "cu8").samples
    assert len(samples) == 2 and samples.sum() == 0


def pair(folder, data, datatype="ci16_le", captures=(), name="x", **fields):
    fields = {
        f"core:{key}": value
        for key, value in {"datatype": datatype, "version": "1.0.0", **fields}.items()
    }
    captures = [{f"core:{key}": value for key, value in capture.items()} for capture in captures]
    (folder / f"{name}.sigmf-meta").write_text(
        json.dumps({"global": fields, "captures": captures}), "utf-8-sig"
    )
    (folder / fields.get("core:dataset", f"{name}.sigmf-data")).write_bytes(data)
    return folder / f"{name}.sigmf-meta"


@pytest.mark.parametrize("kind", ["f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8"])
def test_every_sigmf_datatype(tmp_path, kind):
    bits = int(kind[1:])
    scale = 1 if kind[0] == "f" else 2 ** (bits - 1) - (kind == "u8") / 2
    for order, suffix in [("|", "")] if bits == 8 else [("<", "_le"), (">", "_be")]:
        stored = noise(20, np.dtype(f"{kind[0]}{bits // 8}")).astype(f"{order}{kind[0]}{bits // 8}")
        values = stored / scale - (kind[0] == "u")
        assert_close(
            clradio.read(pair(tmp_path, stored.tobytes(), f"r{kind}{suffix}")).samples, values
        )
        assert_close(
            clradio.read(pair(tmp_path, stored.tobytes(), f"c{kind}{suffix}")).samples,
            values[::2] + 1j * values[1::2],
        )


def test_sigmf_headers_channels_and_mistakes(tmp_path):
    data = b"HEAD" + RAMP[:500].tobytes() + b"HEAD" + RAMP[500:].tobytes() + b"END"
    captures = [{"sample_start": 70.0 + n, "header_bytes": 4, "frequency": 1e9} for n in (0, 500)]
    recording = clradio.read(
        pair(tmp_path, data, captures=captures, dataset="x.dat", offset=70, trailing_bytes=3)
    )
    assert (recording.sample_rate, recording.center_frequency, len(recording)) == (None, 1e9, 1000)
    assert_close(recording.samples, VALUES)
    assert_close(np.concatenate(list(recording.pieces(7, 490, 520))), VALUES[490:520])

    path = pair(tmp_path, RAMP.tobytes(), num_channels=4, sample_rate=48000)
    assert_close(clradio.read(path.with_suffix(".sigmf-data"), channel=3).samples, VALUES[3::4])
    with pytest.raises(ValueError, match="4 channel.*give channel="):
        clradio.read(path)
    with pytest.raises(ValueError, match="num_channels is 4000000000"):
        clradio.read(pair(tmp_path, b"", num_channels=4 * 10**9), channel=0)
    with pytest.raises(ValueError, match="cf16_le"):
        clradio.read(pair(tmp_path, b"", "cf16_le"))


@pytest.mark.filterwarnings("error")
def test_a_sigmf_extension_that_is_required_and_unknown(tmp_path):
    def read(extensions):
        return clradio.read(pair(tmp_path, RAMP.tobytes(), extensions=extensions))

    for extensions in ([{"name": "warp", "version": "1.0.0", "optional": False}], {"warp": "v1"}):
        with pytest.warns(UserWarning, match='requires the SigMF extension "warp"'):
            read(extensions)
    assert len(read([{"name": "warp", "optional": True}, {"name": "clradio"}])) == 1000


@pytest.mark.parametrize("form", ["", ".gz", ".xz", ".zip", ".stored"])
def test_sigmf_archives(tmp_path, form):
    for name in "ab":
        pair(tmp_path, RAMP.tobytes() if name == "b" else b"", name=name, sample_rate=2e6)
    files, path = sorted(tmp_path.iterdir()), tmp_path / f"all.sigmf{form.replace('stored', 'zip')}"
    if form in (".zip", ".stored"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED * (form == ".zip")) as archive:
            [archive.write(file, f"deep/down/{file.name}") for file in files]
    else:
        with tarfile.open(path, f"w:{form[1:]}") as archive:
            [archive.add(file, f"deep/down/{file.name}") for file in files]
    with pytest.raises(ValueError, match="recording=: deep/down/a, deep/down/b"):
        clradio.read(path)
    recording = clradio.read(path, recording="b")
    assert recording.sample_rate == 2e6
    assert_close(recording.samples, VALUES)
    assert_close(next(recording.pieces(5, 900)), VALUES[900:905])


def chunk(name, body, size=None):
    return (
        name
        + struct.pack("<I", len(body) if size is None else size)
        + body
        + b"\0" * (len(body) % 2)
    )


def wav(path, *chunks, riff=b"RIFF", bits=16, align=None, byte_rate=0):
    align = bits // 4 if align is None else align
    layout = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48000, byte_rate, align, bits))
    path.write_bytes(chunk(riff, b"WAVE" + chunk(b"JUNK", b"odd") + layout + b"".join(chunks), 0))
    return path


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float32, np.float64])
def test_wav_encodings(tmp_path, dtype):
    stored = noise(40, dtype)
    wavfile.write(tmp_path / "x.wav", 96_000, stored.reshape(-1, 2))
    zero, scale = {np.uint8: (127.5, 127.5), np.int16: (0, 2**15), np.int32: (0, 2**31)}.get(
        dtype, (0, 1)
    )
    assert_close(
        clradio.read(tmp_path / "x.wav").samples,
        ((stored.astype(float) - zero) / scale).view(complex),
    )


def test_wav_dialects(tmp_path):
    path, data = tmp_path / "x_7kHz.wav", RAMP.tobytes()
    auxi = chunk(b"auxi", bytes(32) + struct.pack("<I", 7_255_000))
    xml = chunk(
        b"auxi", '<?xml version="1.0"?><Definition RadioCenterFreq="14100000"/>'.encode("utf-16")
    )
    kiwi = [
        part
        for n in range(0, 4000, 400)
        for part in (chunk(b"kiwi", bytes(10)), chunk(b"data", data[n : n + 400]))
    ]
    rf64 = [
        chunk(b"ds64", struct.pack("<QQQI", 0, 4000, 1000, 0)),
        chunk(b"data", data, 2**32 - 1),
        auxi,
    ]
    for chunks, riff, frequency in [
        (kiwi, b"RIFF", 7e3),
        (rf64, b"RF64", 7.255e6),
        ([xml, chunk(b"data", data)], b"RIFF", 14.1e6),
    ]:
        recording = clradio.read(wav(path, *chunks, riff=riff))
        assert recording.center_frequency == frequency
        assert_close(recording.samples, VALUES)
    assert list(
        clradio.read(wav(path, chunk(b"data", bytes.fromhex("000040000080")), bits=24)).samples
    ) == [0.5 - 1j]


@pytest.mark.filterwarnings("error")
def test_wav_samples_in_wider_slots(tmp_path):
    values = noise(2000, np.int32) >> 8
    for bits, stored, expected in [
        (24, values << 8, values / 2**23),
        (24, values, values / 2**23),
        (24, values & 0xFFFFFF, values / 2**23),
        (16, values >> 8 << 16, (values >> 8) / 2**15),
    ]:
        data = chunk(b"data", stored.astype("<i4").tobytes())
        path = wav(tmp_path / "x.wav", data, bits=bits, align=8, byte_rate=8 * 48000)
        assert_close(clradio.read(path).samples, expected.view(complex))


@pytest.mark.parametrize("align", [0, 2, 5, 8])
def test_a_wrong_block_align(tmp_path, align):
    path = wav(tmp_path / "x.wav", chunk(b"data", RAMP.tobytes()), align=align, byte_rate=192_000)
    with pytest.warns(UserWarning, match="nBlockAlign"):
        assert_close(clradio.read(path).samples, VALUES)


@pytest.mark.parametrize(("stated", "extra"), [(0, 0), (400, 0), (9000, 0), (4000, 2**32)])
def test_a_wrong_wav_length(tmp_path, stated, extra):
    path = wav(tmp_path / "x.wav", chunk(b"data", RAMP.tobytes(), stated))
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + extra)
    with pytest.warns(UserWarning, match="length field"):
        recording = clradio.read(path)
    assert len(recording) == 1000 + extra // 4
    assert_close(next(recording.pieces(1000)), VALUES)


def test_samples_that_look_like_a_chunk_do_not_end_a_long_wav(tmp_path):
    path = wav(tmp_path / "x.wav", chunk(b"data", RAMP.tobytes() + b"wxyz\x80\x7f\x80\x7f", 4000))
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + 2**32 - 8)
    with pytest.warns(UserWarning, match="length field"):
        assert len(clradio.read(path)) == 1000 + 2**30


def test_numpy_files(tmp_path):
    for array in (VALUES, VALUES.astype(">c8"), VALUES[None], RAMP, RAMP / 32768):
        np.save(tmp_path / "x.npy", array)
        assert_close(clradio.read(tmp_path / "x.npy").samples, VALUES)
    for array in (np.ones((3, 3)), np.asfortranarray(RAMP), np.array(["a"]), np.array([None])):
        np.save(tmp_path / "x.npy", array)
        with pytest.raises(ValueError, match="x.npy"):
            clradio.read(tmp_path / "x.npy")


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_samples_or_an_error(tmp_path):
    np.save(tmp_path / "x.npy", RAMP[:4])
    meta = pair(
        tmp_path, bytes(40), captures=[{"sample_start": 2, "header_bytes": 4}], num_channels=1
    )
    rng, refused = np.random.default_rng(0), 0
    for path in (tmp_path / "x.npy", wav(tmp_path / "x.wav", chunk(b"data", bytes(16))), meta):
        whole = np.fromfile(path, np.uint8)
        for _ in range(400):
            damaged = whole[: rng.choice([len(whole), rng.integers(1, len(whole))])].copy()
            damaged[rng.integers(len(damaged))] = rng.choice([0, 255, 57, rng.integers(256)])
            damaged.tofile(path)
            try:
                assert len(clradio.read(path).samples) < 200
            except (ValueError, OSError):
                refused += 1
    assert 300 < refused < 1200
