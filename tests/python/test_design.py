"""Filter design, against GNU Radio's."""

import pytest
from clradio import design
from gnuradio.fft import window
from gnuradio.filter import firdes
from support import assert_close

WINDOWS = ["rectangular", "bartlett", "hann", "hamming", "blackman", "blackman_harris", "kaiser"]
EDGES = {
    "low_pass": [5e3],
    "high_pass": [7.1e3],
    "band_pass": [3e3, 9e3],
    "band_reject": [4e3, 11e3],
}


@pytest.mark.parametrize("name", WINDOWS)
def test_windows_and_band_filters(name):
    stock = getattr(window, f"WIN_{name.upper()}")
    for length in (31, 64):
        assert_close(design.window(name, length, 5), window.build(stock, length, 5))
    for kind, edges in EDGES.items():
        for width in (330, 1000, 2500):
            arguments = (2, 48e3, *edges, width)
            assert_close(
                getattr(design, kind)(*arguments, name, 5),
                getattr(firdes, kind)(*arguments, stock, 5),
            )


@pytest.mark.parametrize(
    "arguments",
    [(1, 4, 1, 0.35, 45), (3, 8, 1, 0.25, 88), (1, 48e3, 4800, 0.2, 101), (1, 4, 1, 0.5, 33)],
)
def test_root_raised_cosine(arguments):
    assert_close(design.root_raised_cosine(*arguments), firdes.root_raised_cosine(*arguments))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: design.low_pass(1, 48e3, 30e3, 100), "at most 24000"),
        (lambda: design.low_pass(1, 48e3, 1e3, 1e-9), "1 to 4194304 taps"),
        (lambda: design.high_pass(1, 0, 1e3, 100), "sample_rate must"),
        (lambda: design.band_pass(1, 48e3, 2e3, 1e3, 100), "below the high one"),
        (lambda: design.window("haming", 5), "hamming"),
        (lambda: design.window("hann", -1), "1 to 4194304"),
    ],
)
def test_a_wrong_design_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()
