"""Files that hold more than samples are read, or named. They are never taken for raw ones."""

import bz2
import gzip
import io
import json
import lzma
import os
import struct
import tarfile
import threading
import time
import warnings
import zlib

import clradio
import numpy as np
import pmt
import pytest
from flow import source, tag
from gnuradio import blocks, gr
from scipy.io import savemat, wavfile
from support import ROOT, assert_close, command, noise

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MAGNITUDE = ROOT / "flowgraphs" / "magnitude.toml"
X = noise(3500)
both_ways = pytest.mark.parametrize("detached", [False, True])


def record(path, detached, x=X, kind="FLOAT", cplx=True, vlen=1, tags=(), extra=None, rate=48e3):
    """As stock GNU Radio writes it, in segments of 1,000 items."""
    kind, top = getattr(blocks, f"GR_FILE_{kind}"), gr.top_block()
    extra = extra or pmt.make_dict()
    sink = blocks.file_meta_sink(
        x.itemsize * vlen, str(path), rate, 1, kind, cplx, 1000, extra, detached
    )
    top.connect(source(x, vlen, tags), sink)
    top.run()
    sink.close()
    return path


@both_ways
@pytest.mark.parametrize("name", ["a.cfile", "a"])
def test_a_file_meta_sink(tmp_path, name, detached):
    path = record(tmp_path / name, detached)
    for recording in (clradio.read(path), clradio.read(f"{path}{'.hdr' * detached}", "cf32")):
        assert (len(recording), recording.sample_rate) == (3500, 48e3)
        assert np.array_equal(recording.samples, X)
        assert np.array_equal(next(recording.pieces(20, 1990)), X[1990:2010])
    result = command("run", MAGNITUDE, path, "-o", tmp_path / "y.f32", "--json")
    assert (json.loads(result.stdout)["output"]["rate"], result.stderr) == (48e3, "")
    assert_close(np.fromfile(tmp_path / "y.f32", "f"), abs(X))


@both_ways
def test_its_tags_and_extra_entries(tmp_path, detached):
    entries = {"a": "text" * 200, "b": (1j, [True, None, 2**40]), "c": {"rx_freq": 5.0}}
    extra = pmt.to_pmt({"rx_freq": 1e8, **entries, "d": np.ones(3, "f"), "e": np.ones(2, "u1")})
    extra = pmt.dict_add(extra, pmt.intern("f"), pmt.init_c64vector(1, [1j]))
    path = record(tmp_path / "a_2.4GHz", detached, tags=[tag(0, "rx_rate", 2e6)], extra=extra)
    recording = clradio.read(path)
    assert (recording.sample_rate, recording.center_frequency) == (2e6, 1e8)
    assert np.array_equal(recording.samples, X)

    tags = [tag(0, "rx_freq", 1e8), tag(1500, "rx_freq", 2e8), tag(1700, "new", "text")]
    with pytest.warns(UserWarning, match="its frequency changes"):
        recording = clradio.read(record(path, detached, tags=tags))
    assert recording.center_frequency == 1e8 and np.array_equal(recording.samples, X)
    assert clradio.read(record(tmp_path / "a_250k", detached, rate=1)).sample_rate == 250e3


@both_ways
def test_its_types(tmp_path, detached):
    shorts, ints, chars = (noise(4000, dtype) for dtype in (np.int16, np.int32, np.uint8))
    pairs = (shorts / 2**15).view(complex)
    for name, x, kind, cplx, vlen, expected in [
        ("a.cfile", X.real.copy(), "FLOAT", False, 1, X.real),
        ("a", ints, "INT", False, 1, ints / 2**31),
        ("a", shorts, "SHORT", False, 1, shorts / 2**15),
        ("a", shorts, "SHORT", True, 2, pairs),
        ("a.cs16", shorts, "SHORT", False, 1, pairs),
        ("a.cu8", chars, "BYTE", False, 2, (chars / 127.5 - 1).view(complex)),
        ("a", X.astype("D").view("F"), "DOUBLE", True, 2, X),
    ]:
        path = record(tmp_path / name, detached, x, kind, cplx, vlen)
        assert_close(clradio.read(path).samples, expected)

    path = record(tmp_path / "a", detached, vlen=2)
    assert np.array_equal(clradio.read(path, channel=1).samples, X[1::2])
    with pytest.warns(UserWarning, match="vectors of 2 samples.*give channel="):
        recording = clradio.read(path)
    assert recording.sample_rate is None and np.array_equal(recording.samples, X)


def test_a_sink_that_was_killed(tmp_path):
    whole = record(tmp_path / "a", False).read_bytes()
    last = whole.rindex(b"bytes") + 6
    for contents, words, count in [
        (whole[:last] + bytes(8) + whole[last + 8 :], "not closed", 3500),
        (whole[:-80], "cut short", 3490),
        (whole[:last], "no header at byte", 3000),
    ]:
        (tmp_path / "a").write_bytes(contents)
        with pytest.warns(UserWarning, match=words):
            assert np.array_equal(clradio.read(tmp_path / "a").samples, X[:count])
    with record(tmp_path / "b", True).open("ab") as file:
        file.write(bytes(80))
    with pytest.warns(UserWarning, match="tells of 28000 bytes, but it has 28080"):
        assert len(clradio.read(tmp_path / "b")) == 3510


def test_other_headers_are_ignored_and_ours_are_kept_safe(tmp_path):
    X.tofile(tmp_path / "a.cfile")
    (tmp_path / "a.cfile.hdr").write_text("ENVI\nsamples = 3500")
    assert np.array_equal(clradio.read(tmp_path / "a.cfile").samples, X)
    record(tmp_path / "b.f32", True)
    result = command("run", MAGNITUDE, "b.f32.hdr", "-o", "b.f32", cwd=tmp_path)
    assert "will not be overwritten" in result.stderr


def test_damaged_headers_give_samples_or_an_error(tmp_path):
    warnings.simplefilter("ignore")
    path, rng, read = record(tmp_path / "a", False, X[:4]), np.random.default_rng(0), 0
    whole = np.fromfile(path, np.uint8)
    for _ in range(1000):
        damaged = whole.copy()
        damaged[rng.integers(150)] = rng.choice([0, 255, rng.integers(14)])
        damaged.tofile(path)
        try:
            read += len(clradio.read(path).samples) <= len(whole)
        except ValueError as error:
            assert "cannot open" in str(error)
    assert 200 < read < 800


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.iq"))


SDRIQ = struct.pack("<IQQII", 48000, 10**8, 1_700_000_000, 16, 0)
FOREIGN = [
    ("MIDAS Blue", b"BLUEEEEIEEEI".ljust(512, b"\0") + X.tobytes()),
    ("MIDAS Blue", b"BLUEIEEEIEEE".ljust(512, b"\0") + X.tobytes()),
    ("MATLAB", saved(lambda file: savemat(file, {"x": X}))),
    ("MATLAB", saved(lambda file: savemat(file, {"x": X}, format="4"))),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(99)),
    ("SDRangel", SDRIQ + struct.pack("<I", zlib.crc32(SDRIQ)) + bytes(99)),
    ("zip", saved(lambda file: np.savez(file, X))),
    ("tar", saved(tar)),
    ("gzip", gzip.compress(X.tobytes())),
    ("xz", lzma.compress(X.tobytes())),
    ("bzip2", bz2.compress(X.tobytes())),
]


@pytest.mark.parametrize(("kind", "contents"), FOREIGN, ids=[kind for kind, _ in FOREIGN])
def test_a_foreign_file_is_named(tmp_path, kind, contents):
    for name, format in [("a.tmp", None), ("a.tmp", "cf32"), ("a.cu8", None)]:
        (tmp_path / name).write_bytes(contents)
        with pytest.raises(ValueError, match=f"in the {kind} format"):
            clradio.read(tmp_path / name, format)
    result = command("run", MAGNITUDE, tmp_path / "a.tmp", "--format", "cf32")
    assert result.returncode == 1 and f"in the {kind} format" in result.stderr


def test_a_pipe_that_cannot_be_read_is_named(tmp_path):
    meta = ("File Meta Sink", record(tmp_path / "a", False).read_bytes())
    for kind, contents in (FOREIGN[0], meta):
        result = command("run", MAGNITUDE, "-", "--format", "cf32", input=contents, text=False)
        assert result.returncode == 1 and f"in the {kind} format" in result.stderr.decode()


def piped_wav(length, *more):
    whole = saved(lambda file: wavfile.write(file, 8000, X.view("f").reshape(-1, 2)))
    start = whole.index(b"data") + 4
    samples = whole[start + 4 :]
    return whole[:start] + struct.pack("<I", length) + (b"".join(more) or samples)


PIPED = {
    "npy": saved(lambda file: np.save(file, X)),
    "wav": piped_wav(X.nbytes, X.tobytes(), b"LIST\3\0\0\0abc\0"),
    "two chunks": piped_wav(
        80, X[:10].tobytes(), b"data", struct.pack("<I", 27920), X[10:].tobytes()
    ),
    **{f"length {length}": piped_wav(length) for length in (0, 800, 2**32 - 1)},
}


@pytest.mark.parametrize("name", PIPED)
def test_a_header_in_a_pipe_is_read_however_it_arrives(tmp_path, name):
    def send():
        with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
            for piece in (PIPED[name][:3], PIPED[name][3:21], PIPED[name][21:]):
                pipe.write(piece)
                time.sleep(0.02)

    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=send, daemon=True).start()
    recording = clradio.read(tmp_path / "pipe")
    assert np.array_equal(recording.samples, X)
    assert recording.sample_rate == (None if name == "npy" else 8000)


def test_a_known_file_under_another_name(tmp_path):
    (tmp_path / "a.cf32").write_bytes(saved(lambda file: np.save(file, X)))
    for name in ("a.iq", "b.cu8"):
        wavfile.write(tmp_path / name, 8000, X.view("f").reshape(-1, 2))
    for name, format in [("a.cf32", None), ("a.iq", None), ("a.iq", "cf32"), ("b.cu8", None)]:
        assert np.array_equal(clradio.read(tmp_path / name, format).samples, X)


@pytest.mark.parametrize("value", [0, 1, 2, 6, 9, 127, 255])
def test_dull_samples_are_no_header(tmp_path, value):
    for dtype in ("u1", "<i2", "<i4", "<f4"):
        np.full(1024, value, dtype).tofile(tmp_path / "a.cu8")
        assert len(clradio.read(tmp_path / "a.cu8").samples) == 512 * np.dtype(dtype).itemsize


def test_our_own_slow_spectrum_of_many_bins(tmp_path):
    noise(1 << 17).tofile(tmp_path / "in_100M_48k.cf32")
    (tmp_path / "f.toml").write_text('version=1\n[[block]]\nkind="power_spectrum"\nsize=65536')
    outputs = ["-o", "a.sigmf-meta", "-o", "a.npy"]
    assert command("run", "f.toml", "in_100M_48k.cf32", *outputs, cwd=tmp_path).returncode == 0
    fields = json.loads((tmp_path / "a.sigmf-meta").read_text())["global"]
    assert "core:sample_rate" not in fields
    assert fields["core:extensions"] == [{"name": "clradio", "version": "1.0.0", "optional": True}]
    assert len(fields["clradio:frequencies"]) == 1
    last = clradio.read(tmp_path / "a.sigmf-meta", channel=65535)
    assert (last.sample_rate, last.center_frequency) == (48e3 / 65536, 100.024e6 - 48e3 / 65536)
    assert np.array_equal(last.samples, np.load(tmp_path / "a.npy")[:, -1])
    (tmp_path / "f.toml").write_text('version=1\n[[block]]\nkind="absolute"')
    result = command("run", "f.toml", "a.sigmf-meta", "--channel", 9, "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["output"]["rate"] == 48e3 / 65536
