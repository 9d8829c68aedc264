"""Parameters of NumPy blocks that are allowed, but can hardly be meant."""

import clradio
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")
TAPS = np.ones(101)


def test_arguments_in_gnu_radios_order():
    with pytest.warns(UserWarning, match="decimation is 2400000.*order") as caught:
        clradio.TranslatingFirFilter(TAPS, 8, 100e3, 2.4e6)
    assert [each.filename for each in caught] == [__file__]


def test_a_frequency_outside_the_band():
    with pytest.warns(UserWarning, match="center_freq 100000000 .* acts as -800000"):
        clradio.TranslatingFirFilter(TAPS, 100e6, 2.4e6)
    with pytest.warns(UserWarning, match="frequency 48000 is beyond half of sample_rate 440"):
        clradio.SignalSource(48000, 440)


def test_a_sweep_warns_once_and_is_followed():
    block = clradio.TranslatingFirFilter([1], 0, 1000)
    chain = clradio.Chain([block], "native")
    chain(np.ones(4, "F"))
    with pytest.warns(UserWarning, match="center_freq 550 ") as caught:
        for frequency in range(0, 800, 50):
            block.center_freq = frequency
    assert [each.filename for each in caught] == [__file__]
    y = chain(np.ones(2, "F"))
    assert y[1] / y[0] == pytest.approx(1j, abs=1e-6)


def test_what_can_be_meant_is_taken_in_silence():
    clradio.TranslatingFirFilter(TAPS, -1.2e6, 2.4e6, 8)
    clradio.TranslatingFirFilter([1], 0.25, 1, 10)
    clradio.TranslatingFirFilter(np.ones(9000), 0.1, 2.4, 2000)
    clradio.SignalSource(1000, 1, "constant")
