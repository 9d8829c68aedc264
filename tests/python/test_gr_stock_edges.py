"""Stock behaviour that the random cases of test_gr_stock.py seldom reach."""

import textwrap

import clradio.gr as cl
import numpy as np
import pytest
from flow import chain, run, stock, tag, tags_in
from gnuradio import analog, digital, filter
from stock_cases import constellations, slow
from support import assert_close, command, noise, script

C, F = np.complex64, np.float32
KINDS = constellations(np.random.default_rng(0))


@pytest.mark.parametrize("kind", KINDS)
def test_constellation_decoder_cb_decides_as_each_kind_of_constellation(kind, device):
    x = np.concatenate([np.zeros(10, C), *(noise(2000) * F(k) for k in (0.01, 0.3, 1, 100))])
    constellation = KINDS[kind]().base()
    ours, expected = (
        run(block, [x], [np.uint8], [tag(offset) for offset in range(9)])[0]
        for block in (
            cl.constellation_decoder_cb(constellation, device=device),
            digital.constellation_decoder_cb(constellation),
        )
    )
    assert ours.data() == expected.data() and tags_in(ours) == tags_in(expected)


@pytest.mark.parametrize("kind", ["bpsk", "qpsk", "dqpsk", "8psk", "psk"])
def test_constellation_decoder_cb_decides_a_phase_at_any_level(kind):
    x, constellation = noise(2000) * F(1e-12), KINDS[kind]().base()
    ours = cl.constellation_decoder_cb(constellation, device="native")
    expected = chain(x, digital.constellation_decoder_cb(constellation), dtype=np.uint8)
    assert list(chain(x, ours, dtype=np.uint8)) == list(expected)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize(
    ("name", "arguments", "setter", "dtype"),
    [
        ("add_const_ff", lambda k: [k], "set_k", F),
        ("multiply_const_ff", lambda k: [k], "set_k", F),
        ("multiply_const_vff", lambda k: [[k]], "set_k", F),
        ("multiply_matrix_ff", lambda k: [[[k]]], "set_A", F),
        ("moving_average_ff", lambda k: [3, k], "set_scale", F),
        ("quadrature_demod_cf", lambda k: [k], "set_gain", C),
    ],
)
def test_a_constant_need_not_be_finite(device, name, arguments, setter, dtype, value):
    x, make = noise(50, dtype), getattr(cl, name)
    expected = chain(x, stock(name)(*arguments(value)), dtype=F)
    changed = make(*arguments(1), device=device)
    getattr(changed, setter)(arguments(value)[-1])
    for block in (make(*arguments(value), device=device), changed):
        np.testing.assert_array_equal(chain(x, block, dtype=F), expected)


@pytest.mark.filterwarnings("ignore:Casting complex", "ignore:Conversion of an array")
@pytest.mark.parametrize("phase", [0, 1])
def test_a_pll_with_swapped_limits_settles_where_stock_does(device, phase):
    """gqrx swaps them for OIRT stereo, and the sign of this error decides left and right."""
    x = np.exp(1j * (0.818 * np.arange(30_000) + phase)).astype(C)
    arguments = 0.001, 0.8167, 0.8193
    ours, expected = (
        np.array(run(block, [x], [C])[0].data())
        for block in (cl.pll_refout_cc(*arguments, device=device), analog.pll_refout_cc(*arguments))
    )
    assert_close(ours[20_000:], expected[20_000:], 1e-2)


def test_setters_take_what_the_stock_ones_do():
    x = noise(60, F)
    for name, arguments, setter, value in [
        ("multiply_const_ff", [1], "set_k", np.array([2.5])),
        ("add_const_vff", [[1]], "set_k", [2, 3]),
        ("fir_filter_fff", [1, [1, 1]], "set_taps", np.array([1 + 2j, 3j])),
    ]:
        blocks = getattr(cl, name)(*arguments, device="native"), stock(name)(*arguments)
        for block in blocks:
            getattr(block, setter)(value)
        assert_close(*(chain(x, block, dtype=F) for block in blocks))


@pytest.mark.parametrize("letters", ["cc", "ff"])
def test_mmse_resampler_with_an_input_for_its_ratio(letters):
    x, name = slow(noise(3000, {"cc": C, "ff": F}[letters])), f"mmse_resampler_{letters}"
    inputs = [x, 1.3 + noise(3000, F) / 20]
    ours, expected = (
        run(block, inputs, [x.dtype])[0].data()[:2000]
        for block in (getattr(cl, name)(0.3, 1.3, device="native"), stock(name)(0.3, 1.3))
    )
    # A time midway between two filters may take either.
    assert np.mean(np.isclose(ours, expected, rtol=0, atol=1e-5)) > 0.998


def test_pfb_arb_resampler_stays_with_stock_over_a_long_stream():
    x, taps = noise(300_000, F), filter.firdes.low_pass(32, 32, 0.3, 0.2)
    tags = [tag(offset) for offset in range(5, 299_000, 1000)]
    ours, expected = (
        run(make(0.7, taps), [x], [F], tags)[0]
        for make in (cl.pfb_arb_resampler_fff, filter.pfb_arb_resampler_fff)
    )
    assert_close(ours.data()[200_000:209_000], expected.data()[200_000:209_000])
    assert tags_in(ours) == tags_in(expected)


def accelerated(code, folder):
    (folder / "program.py").write_text(textwrap.dedent(code))
    result = command("accelerate", "--device", "native", folder / "program.py")
    assert result.returncode == 0, result.stderr
    return result


def test_under_accelerate_a_setter_raises_only_what_stock_raises(tmp_path):
    code = """
        from gnuradio import analog, filter
        analog.frequency_modulator_fc(1).set_sensitivity(float("nan"))
        try:
            filter.single_pole_iir_filter_ff(0.5).set_taps(2)
        except IndexError as error:
            print(type(error).__name__)
    """
    result = accelerated(code, tmp_path)
    assert result.stdout == "IndexError\n" and "2 blocks moved" in result.stderr
    assert "ignores a call of set_sensitivity" in result.stderr


# In GNU Radio 3.10.5, a design that fails after another design is a segmentation fault.
DESIGNS = """
    import numpy as np
    from flow import chain

    tone = (0.5 * np.sin(2 * np.pi * 300 / 48_000 * np.arange(4800))).astype("f")
    narrow = [(analog.nbfm_tx, rate) for rate in (192_000, 960_000, 2_400_000)]
    for make, rate in [*narrow, (analog.wfm_tx, 1_200_000)]:
        y = chain(tone, make(48_000, rate, max_dev=2500))[-rate // 20 - 1 :]
        hertz = np.angle(y[1:] * y[:-1].conj()) * rate / (2 * np.pi)
        deviation = 2 * abs(np.fft.rfft(hertz)[15]) / len(hertz)
        # The stock design's ripple is 1.2%.
        assert abs(deviation / 1262 - 1) < 0.015, (rate, deviation)
    y = chain(np.full(9000, 2, "F"), analog.am_demod_cf(400e3, 8, 3000, 4000), dtype="f")
    assert abs(y[-1] - 0.5) < 0.01
    y = chain(np.ones(900, "f"), pfb.arb_resampler_fff(1.5, flt_size=80), dtype="f")
    assert abs(y[600] - 1) < 0.1
    assert abs(np.sum(pfb.channelizer_ccf(80).taps()) - 1) < 0.1
"""


def test_no_default_design_crashes():
    imports = "    import clradio.gr as analog\n    from clradio.gr import pfb"
    script(imports + DESIGNS, env={"CLRADIO_DEVICE": "native"})


def test_no_default_design_crashes_under_accelerate(tmp_path):
    imports = "    from gnuradio import analog\n    from gnuradio.filter import pfb"
    assert "interp_fir_filter_fff" in accelerated(imports + DESIGNS, tmp_path).stderr
