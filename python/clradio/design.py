"""Windows and filter taps. The designs agree with GNU Radio's `firdes`, and take its arguments.

Frequencies are in the unit of `sample_rate`. A filter is 6 dB down at its cutoff. A window is
"rectangular", "bartlett", "hann", "hamming", "blackman", "blackman_harris" or "kaiser", and `beta`
is the Kaiser window's.
"""

from operator import index as _index

from ._core import design as _design

__all__ = ["band_pass", "band_reject", "high_pass", "low_pass", "root_raised_cosine", "window"]


def window(name: str, length: int, beta: float = 6.76) -> list[float]:
    """A symmetric window."""
    return _design("window", [_index(length)], name, beta)


def low_pass(
    gain: float,
    sample_rate: float,
    cutoff: float,
    transition: float,
    window: str = "hamming",
    beta: float = 6.76,
) -> list[float]:
    """A low pass with `gain` at 0 Hz."""
    return _design("low_pass", [gain, sample_rate, cutoff, transition], window, beta)


def high_pass(
    gain: float,
    sample_rate: float,
    cutoff: float,
    transition: float,
    window: str = "hamming",
    beta: float = 6.76,
) -> list[float]:
    """A high pass with `gain` at half the sample rate."""
    return _design("high_pass", [gain, sample_rate, cutoff, transition], window, beta)


def band_pass(
    gain: float,
    sample_rate: float,
    low: float,
    high: float,
    transition: float,
    window: str = "hamming",
    beta: float = 6.76,
) -> list[float]:
    """A band pass with `gain` in the middle of its band."""
    return _design("band_pass", [gain, sample_rate, low, high, transition], window, beta)


def band_reject(
    gain: float,
    sample_rate: float,
    low: float,
    high: float,
    transition: float,
    window: str = "hamming",
    beta: float = 6.76,
) -> list[float]:
    """A band stop with `gain` at 0 Hz."""
    return _design("band_reject", [gain, sample_rate, low, high, transition], window, beta)


def root_raised_cosine(
    gain: float, sample_rate: float, symbol_rate: float, alpha: float, length: int
) -> list[float]:
    """A root-raised cosine with the roll-off `alpha`. An even `length` gains a tap."""
    numbers = [gain, sample_rate, symbol_rate, alpha, _index(length)]
    return _design("root_raised_cosine", numbers, "rectangular", 0)
