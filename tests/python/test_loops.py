"""Loops lock and decide as stock ones do, come back from any input, and run where they belong."""

from functools import partial

import clradio
import clradio.gr as cl
import flow
import numpy as np
import pytest
from gnuradio import analog, digital, gr
from loop_cases import matched_filter, once, psk, pulses
from stock_cases import draw, samples
from support import OPENCL, assert_close, noise

C, F = np.complex64, np.float32
# So many like loops fill the lanes of a vector, and here also run on an OpenCL device.
MANY = 8
LOOPS = [
    constructor.name
    for spec in clradio._core.catalogue()
    for constructor in spec.constructors
    if any(
        word in spec.name for word in ("agc", "squelch", "pll", "fll", "costas", "clock", "sync")
    )
    # That one is no feedback loop, and stays closed on noise.
    and spec.name != "adaptive_squelch"
    or spec.name in ("rms", "threshold", "iir_filter")
]
HARM = [0, np.nan, np.inf, -np.inf, 3e38, 1e3, 1e-42]


@pytest.fixture
def opencl(opencl, monkeypatch):
    monkeypatch.setenv("CLRADIO_LOOPS_FROM", str(MANY))
    return clradio.Device(OPENCL)


def alike(make, x, dtype, count=MANY):
    """What each of so many blocks on one source gives."""
    top, start, ends = gr.top_block(), flow.source(x), [flow.sink(dtype) for _ in range(count)]
    stages = [make() for _ in ends]
    for stage, end in zip(stages, ends):
        top.connect(start, stage, end)
    top.run()
    return [np.array(end.data(), dtype) for end in ends]


def signs(y):
    return np.c_[y.real > 0, y.imag > 0]


def decide_alike(ours, stock, count=800):
    """The last symbols are clear of the borders, and the same but for a shift."""
    assert abs(ours[-count:].real).min() > 0.2
    assert signs(ours[-count:-100]).tobytes() in signs(stock).tobytes()


def clocks():
    for letter, constellation in (
        ("c", digital.constellation_qpsk),
        ("f", digital.constellation_bpsk),
    ):
        yield f"clock_recovery_mm_{2 * letter}", (4, 0.001, 0.5, 0.1, 0.005), True
        yield f"pfb_clock_sync_{2 * letter}f", (4, 0.0628, matched_filter(4), 32, 16), False
        for detector in map(digital.ted_type, [0, 1, 2, 4, 5, 7, 8]):
            arguments = detector, 4, 0.045, 1, 1, 0.02, 1, constellation().base()
            yield f"symbol_sync_{2 * letter}", arguments, True
        yield (
            f"symbol_sync_{2 * letter}",
            (*arguments, digital.IR_PFB_MF, 32, matched_filter(4)),
            False,
        )


@pytest.mark.parametrize(("name", "arguments", "matched"), [*clocks()])
def test_a_clock_locks_and_decides_as_stock_even_after_harm(name, arguments, matched, device):
    x = pulses(noise(16_000, C if name[-2] == "c" else F), 4, matched)
    (stock,) = alike(lambda: flow.stock(name)(*arguments), x, x.dtype, 1)
    x[1000:1700] = np.repeat(HARM, 100)
    for ours in alike(lambda: getattr(cl, name)(*arguments, device=device), x, x.dtype):
        decide_alike(ours, stock)


def with_tags(make, x, tags, count):
    """The samples and the tags from each of so many blocks on one source."""
    top, start = gr.top_block(), flow.source(x, tags=tags)
    ends = [flow.sink(x.dtype) for _ in range(count)]
    for end in ends:
        top.connect(start, make(), end)
    top.run()
    return [(np.array(end.data()), flow.tags_in(end)) for end in ends]


ESTIMATES = [
    flow.tag(offset, key, value)
    for offset, estimate in [(500, 0.3), (1001, -0.4), (1006, 0.1), (1503, 0.9)]
    for key, value in [("time_est", estimate), ("corr_est", offset)]
]


@pytest.mark.parametrize(
    ("name", "arguments", "tags"),
    [
        ("pfb_clock_sync_ccf", (2, 0.06, matched_filter(2), 32, 16, 1.5, 2), ESTIMATES),
        ("pfb_clock_sync_ccf", (4, 0.06, matched_filter(4), 32, 16), ESTIMATES),
        ("pfb_clock_sync_ccf", (4, 0.06, matched_filter(4)[640:769], 32, 16), []),
        ("symbol_sync_cc", (digital.TED_GARDNER, 4, 0.02, 1, 1, 0.1), ESTIMATES),
        ("symbol_sync_cc", (digital.TED_GARDNER, 16, 0.02, 1, 1, 0.1, 2), []),
        ("pwr_squelch_cc", (-1, 0.3), []),
        ("agc3_cc", (0.1, 0.01, 1, 1, 4), []),
    ],
)
def test_siblings_put_every_tag_where_stock_does(name, arguments, tags, device):
    sps = next((each for each in arguments if type(each) is int and each > 1), 4)
    x = pulses(noise(4000), sps, "pfb" not in name)
    tags = sorted([*tags, *map(flow.tag, range(20, 3000, 47))], key=lambda each: each.offset)
    ((stock, expected),) = with_tags(lambda: flow.stock(name)(*arguments), x, tags, 1)
    for y, got in with_tags(lambda: getattr(cl, name)(*arguments, device=device), x, tags, MANY):
        assert got == (once(expected) if "symbol" in name else expected)
        # What one filter's step does at the band edge.
        assert_close(y[: len(stock)], stock, 2 * np.pi * 0.75 / sps / 32)


@pytest.mark.parametrize("level", [1e-4, 0.1, 3, 10, 300, 3e4])
@pytest.mark.parametrize("order", [2, 4])
def test_a_costas_loop_decides_as_stock_at_any_level(level, order):
    x = psk(F(level) * noise(6000), order, level)
    ours, stock = (
        flow.chain(x, make(0.02, order))[3000:] / level
        for make in (partial(cl.costas_loop_cc, device="native"), digital.costas_loop_cc)
    )
    # Stock's limiter gives 0 for an error past 2²⁴, so there it doesn't lock.
    if level == 3e4 and order == 2:
        stock = psk(0 * x, order)[3000:] * np.exp(-0.1j - 0.001j * np.arange(3000, 6000))
    assert abs(np.angle(ours / stock)).max() < np.pi / order / 2


@pytest.mark.parametrize("level", [0.3, 2])
@pytest.mark.parametrize(("name", "arguments", "matched"), [*clocks()])
def test_a_clock_with_its_usual_gains_decides_as_stock(name, arguments, matched, level):
    x = F(level) * pulses(noise(3000, C if name[-2] == "c" else F), 4, matched)
    (stock,) = alike(lambda: flow.stock(name)(*arguments), x, x.dtype, 1)
    (ours,) = alike(lambda: getattr(cl, name)(*arguments, device="native"), x, x.dtype, 1)
    assert signs(stock[-400:]).tobytes() in signs(ours).tobytes()


@pytest.mark.parametrize("name", ["agc_cc", "agc2_cc", "agc2_ff", "agc3_cc"])
@pytest.mark.parametrize("level", [1e-7, 15])
def test_an_agc_overshoots_and_limits_its_gain_as_stock(name, level):
    x = np.exp(0.1j * np.arange(2000)) * np.repeat([1e-7 if level < 1 else 1, level], 1000)
    x = x.astype(C) if name[-1] == "c" else np.sign(x.real).astype(F) * abs(x).astype(F)
    arguments = (1e4,) * (1 + ("2" in name)) if level < 1 and "3" not in name else (0.1,)
    made = getattr(cl, name)(*arguments, device="native"), getattr(analog, name)(*arguments)
    assert_close(*(flow.chain(x, block, dtype=x.dtype) for block in made))


@pytest.mark.parametrize("block", [clradio.SymbolSync, clradio.ClockRecovery])
def test_a_chain_locks_again_after_a_new_symbol_rate(block, device):
    sync = block(10, **({"max_deviation": 0.2} if block is clradio.ClockRecovery else {}))
    chain, x = clradio.Chain([sync], device), pulses(noise(10_000), 5)
    chain(pulses(noise(5000), 10))
    sync.samples_per_symbol = 5
    decide_alike(chain(x), flow.chain(x, digital.symbol_sync_cc(digital.TED_GARDNER, 5, 0.045)))


def test_symbol_sync_takes_another_rate_between_two_runs(device):
    block = cl.symbol_sync_cc(digital.TED_GARDNER, 2, 0.045, 1, 1, 0.02, device=device)
    flow.chain(pulses(noise(2000), 2), block)
    block.set_sps(5)
    x = pulses(noise(16_000), 5)
    stock = flow.chain(x, digital.symbol_sync_cc(digital.TED_GARDNER, 5, 0.045, 1, 1, 0.02))
    decide_alike(flow.chain(x, block), stock)
    assert block.sps() == 5


WINDOW = list(np.hanning(193) / 3)


@pytest.mark.parametrize("estimate", [(1000, 0.0), (1001, 0.3), (1002, -0.4)])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("symbol_sync_cc", (digital.TED_GARDNER, 4, 0)),
        ("symbol_sync_cc", (digital.TED_EARLY_LATE, 4, 0)),
        (
            "symbol_sync_cc",
            (digital.TED_GARDNER, 4, 0, 1, 1, 1, 1, None, digital.IR_PFB_MF, 32, WINDOW),
        ),
        ("pfb_clock_sync_ccf", (4, 0, WINDOW, 32, 16)),
        ("pfb_clock_sync_ccf", (3, 0, WINDOW, 32, 5)),
    ],
)
def test_a_time_estimate_puts_the_symbols_where_stock_does(name, arguments, estimate):
    x, tags = (
        np.exp(0.1j * np.arange(2000)).astype(C),
        [flow.tag(estimate[0], "time_est", estimate[1])],
    )
    made = getattr(cl, name)(*arguments, device="native"), flow.stock(name)(*arguments)
    ours, stock = (np.array(flow.run(block, [x], [C], tags)[0].data()) for block in made)
    # In samples, to two of the stock block's filters.
    same = round(len(stock) * 0.75)
    assert abs(np.angle(ours[same - 3 : same + 4] / stock[same]) / 0.1).min() < 2 / 32


@pytest.mark.parametrize("detector", ["DANDREA_AND_MENGALI_GEN_MSK", "MENGALI_AND_DANDREA_GMSK"])
def test_the_detectors_for_msk_find_the_stock_times(detector, device):
    turns = np.repeat(np.sign(noise(3000, F)), 400) * np.pi / 800
    x = np.exp(1j * np.cumsum(turns))[130::100].astype(C)
    arguments = getattr(digital, f"TED_{detector}"), 4, 0.02, 1, 1, 0.02
    (stock,) = alike(lambda: digital.symbol_sync_cc(*arguments), x, C, 1)
    for ours in alike(lambda: cl.symbol_sync_cc(*arguments, device=device), x, C):
        decide_alike(*(-1j * y[1:] * y[:-1].conj() + 1j for y in (ours, stock)))


@pytest.mark.parametrize("name", ["pll_freqdet_cf", "fll_band_edge_cc", "costas_loop_cc"])
def test_a_carrier_loop_finds_the_frequency_even_after_harm(name, device):
    n, turn = np.arange(30_000), 0.02
    x, arguments = {
        "pll": (np.exp(1j * turn * n).astype(C), (0.05, 0.5, -0.5)),
        "fll": (pulses(noise(len(n)), 4, False, -turn), (4, 0.5, 45, 0.02)),
        "cos": (1j ** noise(len(n), np.uint8) * np.exp(1j * turn * n), (0.06, 4)),
    }[name[:3]]
    stock, made = flow.stock(name)(*arguments), []
    alike(lambda: stock, x.astype(C), F if "pll" in name else C, 1)
    x[1000:1700] = np.repeat(HARM, 100)
    made = [getattr(cl, name)(*arguments, device=device) for _ in range(MANY)]
    alike(made.copy().pop, x.astype(C), F if "pll" in name else C)
    for block in [stock, *made]:
        assert block.get_frequency() == pytest.approx(turn, abs=0.004)


@pytest.mark.parametrize("name", LOOPS)
def test_no_input_breaks_a_loop(name, device):
    case = draw(name, 0, level=1)[0]
    case.items = 6000
    made = [getattr(cl, name)(**case.arguments, device=device) for _ in range(MANY)]
    x = samples(case, made[0], 0)
    x[1000:1700] = np.repeat(HARM, 100)
    for y in alike(made.pop, x, case.outputs[0]):
        assert np.isfinite(y[-100:]).all() and y[len(y) // 2 :].any()


@pytest.mark.parametrize("name", ["agc_cc", "agc2_cc", "agc3_cc"])
def test_an_agc_settles_after_a_closed_squelch(name, device):
    x = np.r_[np.zeros(20_000), 0.1 * np.exp(0.1j * np.arange(20_000))].astype(C)

    def make():
        block = getattr(cl, name)(0.01, device=device)
        block.set_max_gain(0)
        return block

    for y in alike(make, x, C):
        assert np.isfinite(y).all() and abs(y[-1]) == pytest.approx(1, 1e-3)


@pytest.mark.regions
@pytest.mark.parametrize("count", [1, MANY])
def test_many_loops_stay_on_the_device_and_a_lone_one_comes_down(opencl, count):
    x, top = noise(400_000), gr.top_block()
    start, ends, traffic = flow.source(x), [flow.sink() for _ in range(count)], flow.Traffic(opencl)
    for end in ends:
        stages = cl.conjugate_cc(device=opencl), cl.agc_cc(device=opencl)
        top.connect(start, *stages, cl.integrate_cc(1000, device=opencl), end)
    top.run()
    assert traffic()[1] >= x.nbytes if count == 1 else traffic()[1] < x.nbytes / 10
    expected = clradio.Chain([clradio.Conjugate(), clradio.Agc(1e-4, 1e-4)], "native")(x)
    assert_close(ends[-1].data(), expected.reshape(-1, 1000).sum(1, complex))


def quiet_gardner(make):
    bpsk = digital.constellation_bpsk().base()
    return make(digital.TED_GARDNER, 5, 0.06, 1, 1.47, 0.02, 1, bpsk, digital.IR_PFB_NO_MF)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("symbol_sync_ff", quiet_gardner),
        ("clock_recovery_mm_ff", lambda make: make(4.8, 0.0077, 0.5, 0.175, 0.005)),
    ],
)
def test_on_noise_a_clock_keeps_to_stock_s_path_as_stock_does_with_other_last_bits(
    device, name, build
):
    """Where the clock stands when a burst starts can decide its first frame."""

    def symbols_alike(x, expected, make):
        got = alike(lambda: build(make), x, F, 1 if make is stock else MANY)[0]
        return np.argmax(np.r_[np.abs(got[:3000] - expected[:3000]) > 1e-3, True])

    stock, ours, lengths = flow.stock(name), partial(getattr(cl, name), device=device), []
    for seed in range(20):
        x = np.convolve(noise(16_000, F, seed), [0.4] * 5).astype(F)
        expected, other = flow.chain(x, build(stock), dtype=F), x + F(2e-7) * noise(len(x), F, 99)
        lengths.append([symbols_alike(x, expected, ours), symbols_alike(other, expected, stock)])
    mine, stock_s = np.mean(lengths, axis=0)
    assert mine > 0.6 * stock_s, (mine, stock_s)
