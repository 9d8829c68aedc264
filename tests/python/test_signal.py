"""`clradio.signal` beside SciPy in float64, on seeded random shapes, axes and options."""

import inspect
import os
import zlib
from functools import partial

import clradio
import numpy as np
import pytest
from clradio import signal as ours
from scipy import signal as scipy
from support import assert_close, noise

SEEDS = int(os.environ.get("CLRADIO_TEST_SEEDS", 4))


class Draw:
    """Samples, with their axis of time among up to two others."""

    def __init__(self, name, seed):
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.shape = [self.whole(1, 3) for _ in range(self.whole(0, 2))]
        self.axis = self.whole(-len(self.shape) - 1, len(self.shape))
        self.shape.insert(self.axis % (len(self.shape) + 1), self.whole(300, 2000))
        self.x = self.samples(self.shape)

    def whole(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, *choices):
        return choices[self.whole(0, len(choices) - 1)]

    def samples(self, shape):
        return noise(shape, self.pick("f", "F"), self.whole(0, 99))

    def taps(self):
        return self.samples(self.pick(1, 8, 33, 400)).astype(complex).real * self.pick(1, 1, 1j)

    def pair(self, has_axes):
        shape = [1] * len(self.shape)
        shape[self.axis] = self.pick(1, 2, 75, 200, *[2500] * (has_axes or len(shape) == 1))
        axes = {"axes": self.pick(None, self.axis)} if has_axes else {"method": "auto"}
        both = [self.x, self.samples(shape)][:: self.pick(1, -1)]
        return both, {"mode": self.pick("full", "same", "valid"), **axes}

    def segments(self, **more):
        length = self.pick(32, 75, 256)
        options = {"fs": 3.5, "axis": self.axis, "return_onesided": self.pick(True, False), **more}
        some = {"nperseg": length, "noverlap": self.whole(0, length - 1), "detrend": False}
        some |= {"nfft": length + self.pick(1, 300), "scaling": "spectrum"}
        options |= self.pick(
            {}, {"window": ("kaiser", 7)}, {"window": np.hamming(length), "nperseg": length}
        )
        chosen = {key: value for key, value in some.items() if self.pick(True, False)}
        return options | (chosen | {"nperseg": length} if chosen else {})


def factors(d):
    return {"up": d.pick(1, 2, 6), "down": d.pick(1, 3, 4, 25), "axis": d.axis}


def coefficients(d):
    b, a = d.pick((d.taps(), [2.0]), scipy.butter(d.whole(1, 4), 0.3))
    return {"b": b, "a": a, "x": d.x, "axis": d.axis}


CASES = {
    "lfilter": lambda d: ([], coefficients(d)),
    "sosfilt": lambda d: (
        [scipy.ellip(d.whole(1, 9), 1, 60, 0.1, output="sos")],
        {"x": d.x, "axis": d.axis},
    ),
    "convolve": lambda d: d.pair(False),
    "correlate": lambda d: d.pair(False),
    "fftconvolve": lambda d: d.pair(True),
    "oaconvolve": lambda d: d.pair(True),
    "upfirdn": lambda d: ([], {"h": d.taps(), "x": d.x, **factors(d)}),
    "resample_poly": lambda d: (
        [d.x],
        factors(d) | d.pick({}, {"window": "hann"}, {"window": np.hanning(40)}),
    ),
    "decimate": lambda d: (
        [
            d.x,
            d.pick(2, 5, 13),
            d.pick(None, 5, 6),
            d.pick("iir", "fir"),
            d.axis,
            d.pick(True, False),
        ],
        {},
    ),
    "hilbert": lambda d: ([d.x.real, d.pick(None, 1, 255, 2048), d.axis], {}),
    "welch": lambda d: ([d.x + 2], d.segments()),
    "csd": lambda d: ([d.x, d.pick(d.x.take(range(270), d.axis), d.x + d.x[::-1])], d.segments()),
    "spectrogram": lambda d: ([d.x], d.segments(mode=d.pick("psd", "complex", "magnitude"))),
    "stft": lambda d: (
        [d.x],
        d.segments(boundary=d.pick("zeros", None), padded=d.pick(True, False)),
    ),
}


def converted(arguments, options, convert):
    def each(value):
        return (
            convert(value) if getattr(value, "dtype", None) in (np.float32, np.complex64) else value
        )

    return list(map(each, arguments)), {key: each(value) for key, value in options.items()}


@pytest.mark.filterwarnings("ignore:Input data is complex")
@pytest.mark.parametrize("name", ours.__all__)
def test_like_scipy(name, device):
    upload = partial(clradio.to_device, device=device)
    for seed in range(SEEDS):
        given = CASES[name](Draw(name, seed))
        print(seed, *converted(*given, lambda x: (x.shape, x.dtype.name)))
        arguments, options = converted(*given, lambda x: x * np.ones(1).reshape((1,) * x.ndim))
        expected = getattr(scipy, name)(*arguments, **options)
        is_resident = seed % 2 == 1
        arguments, options = converted(*given, upload) if is_resident else given
        got = getattr(ours, name)(*arguments, **options, device=None if is_resident else device)
        *axes, values = zip(got, expected) if isinstance(expected, tuple) else [(got, expected)]
        for pair in [*axes, values]:
            assert_close(*pair)
        assert isinstance(values[0], clradio.DeviceArray) == is_resident
        assert values[0].dtype == ("F" if np.iscomplexobj(values[1]) else "f")


@pytest.mark.parametrize("name", ours.__all__)
def test_the_arguments_are_scipys(name):
    *own, last = inspect.signature(getattr(ours, name)).parameters.values()
    known = inspect.signature(getattr(scipy, name)).parameters.values()
    # Later versions of SciPy spell the same windows in another way.
    assert [(p.name, p.name == "window" or p.default) for p in own] == [
        (p.name, p.name == "window" or p.default) for p in known
    ]
    assert last.name == "device"


X = noise(400, "f")


def test_rates_as_factors_and_gaps_between_segments():
    x = X.astype(float)
    got = ours.resample_poly(X, 1_023_000, 4_092_000, device="native")
    assert_close(got, scipy.resample_poly(x, 1, 4))
    for count in range(390, 400):
        got = ours.stft(X[:count], nperseg=4, noverlap=-6, device="native")
        assert_close(got[2], scipy.stft(x[:count], nperseg=4, noverlap=-6)[2])


@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "cause"),
    [
        ("lfilter", ([1], [1], X), {"zi": np.zeros(2)}, NotImplementedError, "zi"),
        ("lfilter", ([1], [1, 0.5j], X), {}, NotImplementedError, "b and a"),
        ("lfilter", ([1], np.ones(1025), X), {}, NotImplementedError, "over 1024"),
        ("correlate", [np.ones(2**20 + 1)] * 2, {}, NotImplementedError, "that long"),
        ("lfilter", ([1], [0, 1], X), {}, ValueError, "start with 0"),
        ("upfirdn", ([1], X), {"mode": "wrap"}, NotImplementedError, "mode"),
        ("upfirdn", ([1], X, 1.5), {}, ValueError, "up must be"),
        ("resample_poly", (X, 1, 2), {"padtype": "line"}, NotImplementedError, "padtype"),
        ("resample_poly", (X, 1, 100_000), {}, ValueError, "2000001 taps"),
        ("decimate", (X[:9], 2), {}, ValueError, "more than 27"),
        ("convolve", (np.ones((3, 3)), np.ones((2, 2))), {}, NotImplementedError, "only one"),
        ("hilbert", (X,), {"axis": 1}, ValueError, "no axis 1"),
        ("hilbert", (X, 1 << 40), {}, ValueError, "N must be"),
        ("welch", (X,), {"average": "median"}, NotImplementedError, "average"),
        ("welch", (X,), {"noverlap": 256}, ValueError, "noverlap"),
        ("welch", (X, 0), {}, ValueError, "fs must be"),
        ("welch", (X, 1, 8.0), {}, ValueError, "window must be"),
        ("stft", (X,), {"detrend": "linear"}, NotImplementedError, "detrend"),
    ],
)
def test_what_is_lacking_or_wrong_is_named(name, arguments, options, error, cause):
    with pytest.raises(error, match=f"^{name}: .*{cause}"):
        getattr(ours, name)(*arguments, **options, device="native")


@pytest.mark.parametrize("dtype", ["F", "f", "i2", "u1"])
def test_a_device_array_is_sliced_as_numpy_would(device, dtype):
    x = noise((5, 6, 7), np.dtype(dtype))
    resident, before = clradio.to_device(x, device), device.statistics()["downloaded_bytes"]
    views = [
        lambda x: x[1:4],
        lambda x: x[-1, 2, 3],
        lambda x: x[::-2, None, ..., 5:1:-1],
        lambda x: x[:, 9:],
        lambda x: x.T[2],
        lambda x: x.transpose(1, 0, 2).reshape(-1, 35)[3:, 1::4],
    ]
    results = [view(resident) for view in views]
    assert device.statistics()["downloaded_bytes"] == before
    for view, result in zip(views, results):
        assert np.array_equal(np.asarray(result), view(x))
    for key in (5, [0, 1], np.arange(2), True, (0, 0, 0, 0)):
        with pytest.raises(IndexError):
            resident[key]
    assert_close(ours.lfilter([2], [1], resident), 2.0 * x)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_chain_keeps_its_state_along_any_axis(device, axis):
    x, taps = noise((40, 50, 60)), [1, 2, 3]
    chain = clradio.Chain([clradio.FirFilter(taps, 2)], device, axis=axis)
    first, second = np.split(x, [14], axis)
    got = np.concatenate([chain(first), chain(clradio.to_device(second, device))], axis)
    assert_close(got, scipy.lfilter(taps, 1, x, axis).take(range(0, x.shape[axis], 2), axis))
    with pytest.raises(ValueError, match="no axis 3"):
        clradio.Chain(chain.blocks, device, axis=3)(x)
    with pytest.raises(ValueError, match="use ShortTimeFft"):
        clradio.Chain([clradio.Fft(50)], device, axis=axis)


def test_a_window_goes_by_name():
    block = clradio.Fft(400, window="hann")
    chain = clradio.Chain([block], "native")
    assert_close(chain(X)[0], np.fft.fft(X * np.hanning(400)))
    block.window = "hamming"
    assert_close(chain(X)[0], np.fft.fft(X * np.hamming(400)))
    with pytest.raises(ValueError, match="han"):
        clradio.PowerSpectrum(400, window="han")


@pytest.mark.filterwarnings("ignore:Input data is complex")
def test_a_repeated_call_starts_afresh(device):
    sos, x = scipy.butter(4, 0.2, output="sos"), noise((3, 5000))
    for row in (*x, clradio.to_device(x[0], device), clradio.to_device(x[1], device)):
        plain = np.asarray(row, complex)
        assert_close(ours.sosfilt(sos, row, device=device), scipy.sosfilt(sos, plain))
        assert_close(
            ours.upfirdn([1, 2, 3], row, 2, 7, device=device), scipy.upfirdn([1, 2, 3], plain, 2, 7)
        )
        assert_close(ours.welch(row[:999], device=device)[1], scipy.welch(plain[:999])[1])


@pytest.mark.parametrize("pole", [0.9, 0.99999, 1, 1.0001])
def test_feedback_that_lasts_is_not_cut_short(device, pole):
    x = noise(100_000, "f") + 1
    expected = scipy.lfilter([1], [1, -pole], x.astype(float))
    assert_close(ours.lfilter([1], [1, -pole], x, device=device), expected)


def test_a_chain_keeps_nothing_of_the_callers_array(device):
    x, taps = noise(300_000), noise(50, "f")
    blocks = [clradio.Delay(7), clradio.FirFilter(taps), clradio.StreamToVector(999)]
    chain, results = clradio.Chain(blocks, device), []
    for piece in np.split(x.copy(), [100_001, 100_002]):
        results.append(chain(piece))
        piece[:] = np.nan
    expected = scipy.lfilter(taps.astype(float), 1, np.r_[np.zeros(7), x])
    assert_close(np.concatenate(results).ravel(), expected[: 300 * 999])


def test_a_chain_tells_its_delay():
    taps = scipy.firwin(41, 0.1)
    blocks = [clradio.Delay(3), clradio.FirFilter(taps, 4), clradio.FirFilter(taps[::2])]
    chain = clradio.Chain(blocks, "native")
    assert chain.delay == 3 + 20 + 4 * 10
    assert 4 * chain(np.eye(1, 999, 101)[0]).argmax() == 101 + chain.delay


def test_tuners_and_spectra_take_several_channels(device):
    x = noise((3, 2048))
    for block in (
        clradio.PowerSpectrum(256, averages=2),
        clradio.Rotator(0.3),
        clradio.TranslatingFirFilter([1, 2, 3], decimation=2, center_freq=0.1, sample_rate=1),
    ):
        together = clradio.Chain([block], device, axis=1)(x)
        alone = np.array([clradio.Chain([block], device)(row) for row in x])
        assert_close(together, alone)
