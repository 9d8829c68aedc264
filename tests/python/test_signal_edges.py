"""`clradio.signal` beside SciPy on empty arrays, NaNs, and values that float32 can't hold."""

import clradio
import numpy as np
import pytest
from clradio import signal as ours
from scipy import signal as scipy
from support import assert_close, noise

pytestmark = pytest.mark.filterwarnings("ignore")

SOS = scipy.butter(3, 0.3, output="sos")
TAPS = np.arange(1.0, 8)


def row(x):
    return TAPS.reshape([1] * (np.ndim(x) - 1) + [-1])


CALLS = {
    "lfilter, FIR": lambda m, x, **k: m.lfilter(TAPS, [2], x, **k),
    "lfilter, short": lambda m, x, **k: m.lfilter([1], [1, -0.5], x, **k),
    "lfilter, endless": lambda m, x, **k: m.lfilter([1], [1, -1], x, **k),
    "lfilter, no pole": lambda m, x, **k: m.lfilter([1, 2], [1, 0], x, **k),
    "sosfilt": lambda m, x, **k: m.sosfilt(SOS, x, **k),
    "upfirdn": lambda m, x, **k: m.upfirdn(TAPS, x, 2, 3, **k),
    "resample_poly": lambda m, x, **k: m.resample_poly(x, 2, 3, -1, **k),
    "resample_poly, down": lambda m, x, **k: m.resample_poly(x, 1, 4, -1, **k),
    "resample_poly, up": lambda m, x, **k: m.resample_poly(x, 3, 1, -1, **k),
    "decimate": lambda m, x, **k: m.decimate(x, 3, **k),
    "decimate, causal": lambda m, x, **k: m.decimate(x, 3, zero_phase=False, **k),
    "decimate, FIR": lambda m, x, **k: m.decimate(x, 3, ftype="fir", **k),
    "decimate, causal FIR": lambda m, x, **k: m.decimate(x, 3, None, "fir", -1, False, **k),
    "convolve": lambda m, x, **k: m.convolve(x, row(x), "same", "direct", **k),
    "correlate": lambda m, x, **k: m.correlate(row(x), x, "full", "direct", **k),
    "fftconvolve": lambda m, x, **k: m.fftconvolve(x, row(x), **k),
    "oaconvolve": lambda m, x, **k: m.oaconvolve(x, row(x), "valid", **k),
    "hilbert": lambda m, x, **k: m.hilbert(x, **k),
    "hilbert, N": lambda m, x, **k: m.hilbert(x, 512, **k),
    "welch": lambda m, x, **k: m.welch(x, **k),
    "csd": lambda m, x, **k: m.csd(x, x[..., ::-1], nperseg=64, **k),
    "spectrogram": lambda m, x, **k: m.spectrogram(x, nperseg=64, **k),
    "spectrogram, complex": lambda m, x, **k: m.spectrogram(x, mode="complex", **k),
    "stft": lambda m, x, **k: m.stft(x, nperseg=64, **k),
}


def results(result):
    return result if isinstance(result, tuple) else (result,)


def assert_alike(got, expected):
    for values, wanted in zip(results(got), results(expected)):
        values, is_finite = np.asarray(values), np.isfinite(wanted)
        assert np.array_equal(np.isfinite(values), is_finite)
        size = abs(wanted[is_finite]).max(initial=0) or 1
        assert_close(values[is_finite].astype(complex) / size, wanted[is_finite] / size)


@pytest.mark.parametrize("name", CALLS)
def test_few_samples_or_none(name):
    tried = 0
    for shape in (0,), (3, 0), (0, 50), (1,), (2,), (2, 1), (30,):
        x = noise(shape, "f") + 1
        try:
            expected = CALLS[name](scipy, x.astype(float))
        except ValueError:
            continue
        print(shape)
        for given in x, clradio.to_device(x, "native"):
            assert_alike(CALLS[name](ours, given, device="native"), expected)
        tried += 1
    assert tried >= 2


def test_an_empty_list():
    assert ours.lfilter([1], [1, -0.5], [], device="native").shape == (0,)
    assert ours.resample_poly([], 2, 3, device="native").shape == (0,)
    assert [each.shape for each in ours.welch([], device="native")] == [(0,), (0,)]


@pytest.mark.parametrize(
    "name", [name for name in CALLS if "fftc" not in name and "oa" not in name]
)
def test_a_nan_or_an_infinity_spreads_as_in_scipy(name):
    for value, place in (np.nan, 10), (np.inf, 201), (np.nan, 399), (-np.inf, 0):
        x = noise((2, 400), "f")
        x[1, place] = value
        for given in x, clradio.to_device(x, "native"):
            got = CALLS[name](ours, given, device="native")
            assert_alike(got, CALLS[name](scipy, x.astype(float)))


def test_a_nan_stays_in_a_recursion_on_each_device(device):
    x = noise(100, "f")
    x[10] = np.nan
    for given in x, clradio.to_device(x, device):
        assert np.isnan(ours.lfilter([1], [1, -0.5], given, device=device)).sum() == 90


def test_an_unstable_filter_does_not_start_afresh():
    y = ours.lfilter([1], [1, -2], np.ones(3000), device="native")
    assert np.isfinite(y[:127]).all() and not np.isfinite(y[128:]).any()


@pytest.mark.parametrize("function", ["convolve", "fftconvolve", "oaconvolve"])
def test_a_nan_in_either_array_of_a_convolution(function):
    long, short = noise(300, "f"), noise(9, "f")
    long[100] = np.nan
    for a, b in (long, short), (noise(400, "f"), long):
        assert_alike(getattr(ours, function)(a, b, device="native"), np.convolve(a, b * 1.0))


@pytest.mark.parametrize("name", CALLS)
def test_samples_that_float32_cannot_hold(name):
    for level in 1e-21, 1e-60, 1e25, 1e90:
        x = level * noise(400, float)
        assert_alike(CALLS[name](ours, x, device="native"), CALLS[name](scipy, x))


@pytest.mark.parametrize("size", [1e-50, 1e50])
def test_coefficients_that_float32_cannot_hold(size):
    x = noise(400, "f") * np.float32(size**-0.5)
    sos = SOS * [[min(size, 1e30)] * 3 + [1] * 3, [1] * 6]
    for call in (
        lambda m, x, **k: m.lfilter(size * TAPS, [1], x, **k),
        lambda m, x, **k: m.lfilter([size], [1, -0.5], x, **k),
        lambda m, x, **k: m.lfilter([1], [1 / size, -1 / size], x, **k),
        lambda m, x, **k: m.sosfilt(sos, x, **k),
        lambda m, x, **k: m.upfirdn(size * TAPS, x, 2, 3, **k),
        lambda m, x, **k: m.resample_poly(x, 2, 3, window=size * TAPS, **k),
        lambda m, x, **k: m.stft(x, 1, size * np.hanning(64), 64, **k),
        lambda m, x, **k: m.stft(x, 1 / size**2, scaling="psd", **k),
    ):
        for given in x, clradio.to_device(x, "native"):
            assert_alike(call(ours, given, device="native"), call(scipy, x.astype(float)))


@pytest.mark.parametrize("order", [8, 24, 60])
def test_a_narrow_filter_whose_gain_underflows(order):
    sos, x = scipy.butter(order, 100, fs=2.4e6, output="sos"), 1 + noise(400_000, "f")
    expected = scipy.sosfilt(sos, x.astype(float))
    assert expected.max() > 1
    assert_close(ours.sosfilt(sos, x, device="native"), expected)


def test_the_block_holds_such_a_gain_with_channels_on_the_device(device):
    x = 1 + noise((6000, 8), "f")
    sos = scipy.butter(24, 0.004, output="sos")
    assert sos[0, 0] < 1e-50
    faint = sos * ([[1e-45] * 3 + [1] * 3] + [[1] * 6] * 11)
    for sections, level in (sos, 1), (sos[::-1], 1), (faint, 1e30):
        got = clradio.Chain([clradio.SosFilter(sections.ravel())], device)(level * x)
        assert_close(got, scipy.sosfilt(sections.copy(), level * x.astype(float), 0))
