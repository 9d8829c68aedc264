"""Arguments at and past the edge of what the GNU Radio constructors take."""

import inspect
from operator import attrgetter

import clradio
import clradio.gr as cl
import numpy as np
import pytest
from flow import chain, stock
from gnuradio.filter import optfir, pfb
from stock_cases import TYPES
from support import assert_close, fir, noise, python
from test_gr_stock import CASES, draw

C, F = np.complex64, np.float32
FILTERS = [name for name in CASES if name.startswith(("fir_", "fft_filter", "freq_xlating"))]


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_may_have_no_taps_until_a_setter(name, device):
    more = (0, 1) if "xlating" in name else ()
    block = getattr(cl, name)(2, [], *more, device=device)
    assert block.taps() == []
    x, dtype = noise(100, TYPES[name[-3]]), TYPES[name[-2]]
    assert list(chain(x, block, dtype=dtype)) == [0] * 50
    block.set_taps([1, 2, 3])
    assert_close(chain(x, block, dtype=dtype), fir(x, [1, 2, 3], 2))
    block.set_taps([])
    assert block.taps() == []


def test_only_the_stock_constructors_are_so_lenient():
    for make in (lambda: clradio.FirFilter([]), lambda: clradio.Delay(-1)):
        with pytest.raises(ValueError, match="must be"):
            make()


@pytest.mark.parametrize("letters", ["ccc", "ccf", "fff"])
def test_a_negative_bandwidth_is_the_default(letters):
    name = f"rational_resampler_{letters}"
    ours = getattr(cl, name)(3, 2, fractional_bw=-1, device="native")
    assert_close(ours.taps(), stock(name)(3, 2, fractional_bw=-1).taps())


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("channelizer_ccf", (65537,), "channels must be a whole number from 1 to 65536"),
        ("channelizer_ccf", (4097,), "channelizer: vector_output is needed"),
        ("channelizer_ccf", (4097, [1.0]), "channelizer: vector_output is needed"),
        ("channelizer_ccf", (64, None, 7), "oversample_rate must be"),
        ("channelizer_ccf", (64, None, 1, 1e9), "atten must be"),
        ("channelizer_ccf", (4096, None, 1, 800), "default taps would number"),
        ("arb_resampler_ccf", (1e-9,), "rate must be"),
        ("arb_resampler_ccf", (1e-5,), "default taps would number"),
        ("arb_resampler_fff", (2, None, 65537), "phases must be"),
        ("arb_resampler_fff", (2, None, 32, np.nan), "atten must be"),
    ],
)
def test_a_bank_is_refused_before_its_taps_are_designed(monkeypatch, name, arguments, message):
    def design(*_):
        pytest.fail("it began to design taps")

    for module, function in [(optfir, "low_pass"), (pfb.filter.firdes, "low_pass_2")]:
        monkeypatch.setattr(module, function, design)
    monkeypatch.setattr(clradio.design, "low_pass", design)
    with pytest.raises(ValueError, match=message):
        getattr(cl.pfb, name)(*arguments, device="native")


@pytest.mark.parametrize(("size", "atten"), [(128, 100), (1024, 60)])
def test_a_bank_too_large_for_the_stock_design_has_its_response(size, atten):
    channelizer = cl.pfb.channelizer_ccf(size, atten=atten, device="native")
    resampler = cl.pfb.arb_resampler_fff(2, flt_size=size, atten=atten, device="native")
    for block, gain in [(channelizer, 1), (resampler, size)]:
        taps = np.transpose(block.taps()).ravel() / gain
        decibels = 20 * np.log10(abs(np.fft.rfft(taps, 1000 * size)) + 1e-30)
        assert abs(decibels[:401]).max() < 0.1 and decibels[600:].max() < -atten


@pytest.mark.parametrize("name", CASES)
def test_a_count_that_is_too_large_is_blamed_on_its_own_block(name):
    make, arguments = attrgetter(name)(cl), draw(name, 0)[0].arguments
    (kind,) = (
        spec.name
        for spec in clradio._core.catalogue()
        if any(each.name == name for each in spec.constructors)
    )
    for each in inspect.signature(make).parameters.values():
        if each.annotation == "int" and each.name not in ("nthreads", "max_iter"):
            if each.name in ("window", "waveform", "tag_propagation_policy", "rate"):
                continue
            with pytest.raises(ValueError, match=f"^({kind}|{name}): "):
                make(**{**arguments, each.name: 1 << 60}, device="native")


def test_the_log_has_each_doubt_once_and_none_that_a_setter_has_met():
    result = python(
        "-c",
        """if True:
        import clradio, clradio.gr as cl, flow, numpy as np
        x, on = np.ones(9, "F"), {"device": "native"}
        late = cl.fir_filter_ccf(1, [], **on)
        late.set_taps([1])
        tuned = cl.freq_xlating_fir_filter_ccf(1, [1], 0, 1000, **on)
        for frequency in range(500, 600):
            tuned.set_center_freq(frequency)
        wrong = cl.freq_xlating_fir_filter_ccf(1, [1], -900, 1000, **on)
        flow.chain(x, late, tuned, wrong, cl.fir_filter_ccf(1, [], **on))
        clradio.Chain([clradio.TranslatingFirFilter([1], 777, 1000)], "native")(x)
        """,
    )
    lines = [line for line in result.stderr.splitlines() if "fir_filter: " in line]
    parts = ["center_freq 501 ", "center_freq -900 ", "taps is empty", "center_freq 777 "]
    assert len(lines) == 4 and all(part in result.stderr for part in parts), result.stderr
