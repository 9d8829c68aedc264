"""gr-clenabled's classes, against its formulas in NumPy."""

import json

import clradio
import numpy as np
import pmt
import pytest
from clradio import clenabled
from flow import attach_sinks, run, source, tag
from gnuradio import blocks, gr
from support import assert_close, fir, noise, wait_until

C, F, INT = np.complex64, np.float32, np.int32


@pytest.fixture
def dev(opencl):
    """The four numbers that name the device under test."""
    found = next(found for found in clradio.devices() if found["name"] == opencl.name)
    return (4, 2, *map(int, found["id"].split(":")))


def result(block, *inputs, dtype=None):
    return np.array(run(block, inputs, [dtype or inputs[0].dtype])[0].data())


def test_devices(dev, opencl):
    assert len(clenabled.__all__) == 20
    with pytest.raises(clradio.DeviceError, match="number 3 on platform 3"):
        clenabled.clComplexToMag(1, 2, 3, 3)
    with pytest.raises(ValueError, match="platform type"):
        clenabled.clComplexToMag(9, 1, 0, 0)
    before = opencl.statistics()["uploaded_bytes"]
    assert result(clenabled.clComplexToMag(*dev), np.array([3 + 4j], C), dtype=F) == pytest.approx(
        [5]
    )
    assert opencl.statistics()["uploaded_bytes"] == before + 8


@pytest.mark.parametrize(("code", "dtype"), [(1, C), (2, F), (3, INT)])
def test_arithmetic(dev, code, dtype):
    a, b = (noise(1001, dtype, seed) for seed in range(2))
    for operator, function in {1: np.multiply, 2: np.add, 3: np.subtract}.items():
        assert_close(result(clenabled.clMathOp(code, *dev, operator), a, b), function(a, b))
        constant = clenabled.clMathConst(code, *dev, 1, operator)
        constant.set_k(-3)
        assert constant.k() == -3
        assert_close(result(constant, a), function(a, dtype(-3)))


def test_conversions_and_logarithms(dev):
    a, b = noise(1001), noise(1001, seed=1)
    assert_close(result(clenabled.clMathOp(1, *dev, 5), a, b), a * b.conj())
    assert_close(result(clenabled.clMathConst(1, *dev, 0, 4), a), a.conj())
    assert_close(result(clenabled.clComplexToArg(*dev), a, dtype=F), np.angle(a))
    assert_close(
        [end.data() for end in run(clenabled.clComplexToMagPhase(*dev), [a], [F, F])],
        [abs(a), np.angle(a)],
    )
    assert_close(result(clenabled.clMagPhaseToComplex(*dev), abs(a), np.angle(a), dtype=C), a)
    assert list(result(clenabled.clLog(*dev, 10, 1), np.array([0, 100], F))) == pytest.approx(
        [-np.inf, 21]
    )
    assert_close(
        result(clenabled.clSNR(*dev, 10, 1), abs(a), abs(b)), abs(10 * np.log10(abs(a / b)) + 1)
    )
    assert_close(
        result(clenabled.clQuadratureDemod(2, *dev), a, dtype=F)[1:],
        2 * np.angle(a[1:] * a[:-1].conj()),
    )


def test_signal_source(dev):
    angle = 2 * np.pi * 1001 / 48e3 * np.arange(40)
    waves = [(1, 2, C, np.exp(1j * angle)), (2, 1, F, np.cos(angle)), (2, 2, F, np.sin(angle))]
    for code, waveform, dtype, wave in [*waves, (3, 2, INT, np.trunc(100 * np.sin(angle)) / 100)]:
        top = gr.top_block()
        (end,) = attach_sinks(
            top, clenabled.clSignalSource(code, *dev, 48e3, waveform, 1001, 100), [dtype], 40
        )
        top.run()
        assert_close(end.data(), 100 * wave)


def test_costas_loop_locks(dev):
    x = (np.sign(noise(3000, F)) * np.exp(1j * (0.5 + 0.01 * np.arange(3000)))).astype(C)
    assert abs(result(clenabled.clCostasLoop(*dev, 0.05, 2), x)[1000:].imag).max() < 1e-3
    with pytest.raises(ValueError, match="order"):
        clenabled.clCostasLoop(*dev, 0.05, 8)


def test_fft(dev):
    x, window = [noise(64 * 5, seed=seed).reshape(5, 64) for seed in range(2)], noise(64, F)
    ends = run(clenabled.clFFT(64, -1, window, 1, *dev, 0, 2, True), [z.ravel() for z in x], [C, C])
    for end, z in zip(ends, x):
        assert_close(end.data(), np.fft.fftshift(np.fft.fft(z * window), axes=1).ravel())
    inverse = result(clenabled.clFFT(64, 1, window, 1, *dev, 0, 1, True), x[0].ravel())
    assert_close(inverse, 64 * np.fft.ifft(np.fft.fftshift(x[0], axes=1) * window).ravel())
    assert_close(
        result(clenabled.clFFT(64, -1, [], 2, *dev), x[0].real.ravel(), dtype=C),
        np.fft.fft(x[0].real).ravel(),
    )
    with pytest.raises(RuntimeError, match="window"):
        clenabled.clFFT(64, -1, [1, 2], 1, *dev)


def test_filters(dev):
    x, taps = noise(3001), noise(41, seed=1)
    real = clenabled.clFilter(*dev, 3, [1], use_time=True)
    real.set_taps2(taps.real)
    assert_close(real.taps(), taps.real)
    assert_close(result(real, x), fir(x, taps.real, 3))
    assert_close(result(clenabled.clComplexFilter(*dev, 2, taps), x), fir(x, taps, 2))


@pytest.mark.parametrize("step", [8, 5])
def test_channelizer(dev, step):
    x, taps, chosen = noise(1000), noise(43, F), [7, 0, 2, 2]
    expected = [fir(x * np.exp(-2j * np.pi * c * np.arange(1000) / 8), taps, step) for c in chosen]
    block = clenabled.clPolyphaseChannelizer(*dev, taps, 160, 8, step, chosen)
    assert_close(result(block, x), np.transpose(expected).ravel())


def test_kernels_from_files(dev, tmp_path):
    (tmp_path / "k.cl").write_text("""
        typedef struct { float real, imag; } SComplex;
        __kernel void swap(__constant SComplex *a, __global SComplex *y) {
            size_t i = get_global_id(0);
            y[i].real = a[i].imag * 2.0;
            y[i].imag = a[i].real;
        }
        __kernel void larger(__global const int *a, __global const int *b, __global int *y) {
            y[get_global_id(0)] = max(a[get_global_id(0)], b[get_global_id(0)]);
        }
    """)
    x, a, b = noise(100_001), noise(77, INT), noise(77, INT, 1)
    assert_close(
        result(clenabled.clKernel1To1(1, *dev, "swap", str(tmp_path / "k.cl")), x),
        2 * x.imag + 1j * x.real,
    )
    assert list(
        result(clenabled.clKernel2To1(3, *dev, "larger", str(tmp_path / "k.cl")), a, b)
    ) == list(np.maximum(a, b))


def test_frequency_correlator(dev):
    x = noise(3 * 128).reshape(3, 128)
    inputs = [x, np.roll(x, 5, axis=1), np.roll(x, -9, axis=1)]
    for input_type, prepare in {1: np.fft.fft, 2: np.asarray}.items():
        ends = run(
            clenabled.clxcorrelate_fft_vcf(128, 3, *dev, input_type),
            [prepare(z).astype(C).ravel() for z in inputs],
            [F, F],
        )
        for end, z, delay in zip(ends, inputs[1:], (5, -9)):
            expected = 128 * abs(
                np.fft.fftshift(np.fft.ifft(np.fft.fft(x) * np.fft.fft(z).conj()), axes=1)
            )
            assert_close(end.data(), expected.ravel())
            assert np.argmax(end.data()[:128]) == 64 - delay


def messages(block, inputs, counts, tags=None):
    """Run a sink, and return the messages of each port, which must come in the given numbers."""
    top, stores = gr.top_block(), {port: blocks.message_debug() for port in counts}
    for port, x in enumerate(inputs):
        vlen = block.input_signature().sizeof_stream_item(port) // x.itemsize
        top.connect(source(x.ravel(), vlen, tags[port] if tags else ()), (block, port))
    for port, store in stores.items():
        top.msg_connect(block, port, store, "store")
    del block
    top.start()
    wait_until(lambda: all(stores[port].num_messages() >= count for port, count in counts.items()))
    top.wait()
    assert {port: store.num_messages() for port, store in stores.items()} == counts
    return [[stores[port].get_message(n) for n in range(count)] for port, count in counts.items()]


def test_time_correlator(dev):
    x = noise(1024 * 5)
    inputs = [x, np.roll(x, 7) + 0.3 * noise(len(x), seed=1), np.roll(x, -100)]
    (found,) = messages(
        clenabled.clXCorrelate(*dev, False, 3, 1024, 1, 8, 100, 2, True), inputs, {"corr": 2}
    )
    for frame, message in zip((1, 3), found):
        assert pmt.is_null(pmt.cdr(message))
        values = pmt.to_python(pmt.car(message))
        r, u = (abs(z[frame * 1024 :][:1024]).astype(float) for z in inputs[:2])
        assert_close(
            values["corrvect"], [r[:-7] @ u[7:] / np.linalg.norm(r[:-7]) / np.linalg.norm(u[7:]), 1]
        )
        assert values["corrective_lags"].dtype == INT and list(values["corrective_lags"]) == [
            -7,
            100,
        ]


def visibilities(x, integration):
    """`x` is ordered by polarization, antenna, time and channel."""
    polarizations, antennas, times, channels = x.shape
    x = x[:, :, : times - times % integration].reshape(
        polarizations, antennas, -1, integration, channels
    )
    sums = np.einsum("paitf,qbitf->ifabpq", x.astype(complex), x.conj())
    return sums[(slice(None), slice(None), *np.tril_indices(antennas))].reshape(len(sums), -1)


def engine_inputs(data_type):
    """The ports' contents for three antennas with two polarizations, and their values."""
    if data_type == 1:
        x = noise(6 * 50 * 4).reshape(6, 50, 4)
        return x, x.reshape(2, 3, 50, 4)
    if data_type == 5:
        raw = noise(6 * 50 * 8, np.int8).reshape(6, 50, 8)
        return raw, (raw / 127).view(complex).reshape(2, 3, 50, 4)
    raw = noise(3 * 50 * 8, np.int8).reshape(3, 50, 4, 2)
    re, im = (np.where(part == -8, 0, part) / 7 for part in (raw >> 4, (raw << 4) >> 4))
    return raw, np.moveaxis(re + 1j * im, 3, 0)


@pytest.mark.parametrize("data_type", [1, 5, 6])
def test_x_engine_messages(dev, data_type):
    ports, values = engine_inputs(data_type)
    (found,) = messages(
        clenabled.clXEngine(*dev, False, data_type, 2, 3, 1, 0, 4, 16, []), ports, {"xcorr": 3}
    )
    assert {str(pmt.car(message)) for message in found} == {"triang_matrix"}
    assert_close([pmt.to_python(pmt.cdr(message)) for message in found], visibilities(values, 16))


def test_x_engine_synchronises_and_rolls_files_over(dev, tmp_path):
    x, skips = noise(2 * 100 * 15_000).reshape(2, 100, 15_000), (3, 0)
    tags = [[tag(0)] for _ in skips]
    for (first,), skip in zip(tags, skips):
        first.value = pmt.from_uint64(1000 - skip)
    block = clenabled.clXEngine(
        *dev,
        False,
        1,
        1,
        2,
        1,
        7,
        15_000,
        16,
        ["a", 'b"'],
        True,
        str(tmp_path / "v"),
        1,
        True,
        55,
        "M87",
        1.5e9,
        250e3,
        False,
        2,
    )
    ((sync,),) = messages(block, x, {"sync": 1}, tags)
    assert (str(pmt.car(sync)), pmt.to_uint64(pmt.cdr(sync))) == ("synctimestamp", 1000)

    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "v_001",
        "v_001.json",
        "v_002",
        "v_002.json",
    ]
    written = np.concatenate([np.fromfile(tmp_path / name, C) for name in ("v_001", "v_002")])
    assert_close(written, visibilities(np.array([[x[0, 3:], x[1, :97]]]), 32).ravel())
    assert list(json.loads((tmp_path / "v_002.json").read_text()).items()) == [
        ("sync_timestamp", 55),
        ("first_seq_num", 1064),
        ("object_name", "M87"),
        ("num_baselines", 3),
        ("first_channel", 7),
        ("first_channel_center_freq", 1.5e9),
        ("channels", 15_000),
        ("channel_width", 250e3),
        ("polarizations", 1),
        ("antennas", 2),
        ("antenna_names", ["a", 'b"']),
        ("ntime", 32),
        ("samples_per_block", 45_000),
        ("bytes_per_block", 360_000),
        ("data_type", "cf32_le"),
        ("data_format", "triangular order"),
    ]


def test_x_engine_names_what_is_wrong(dev, tmp_path, caplog):
    arguments = (*dev, False, 1, 1, 2, 1, 0, 4, 16, [])
    with pytest.raises(RuntimeError, match="cannot write"):
        clenabled.clXEngine(*arguments, True, str(tmp_path / "no" / "folder"))
    with pytest.raises(ValueError, match="input 0 does not start with a sequence number"):
        run(clenabled.clXEngine(*arguments, internal_synchronizer=True), [noise(400)] * 2, [])
    assert "input 0 does not start with a sequence number" in caplog.text
