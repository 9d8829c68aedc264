"""Blocks that users write, with NumPy arrays."""

import copy
import math
import pickle
import runpy
from typing import Final

import clradio
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import ROOT, assert_close, fir, low_pass, noise

REWRITES = runpy.run_path(str(ROOT / "benches" / "rewrites.py"))


def limited(x, level=1.0):
    return x / np.maximum(abs(x) / level, 1)


@clradio.block
def soft_limit(x, level=1.0):
    return limited(x, level)


@clradio.block(state={"level": 0})
def envelope(x, state, rate=1e-4):
    state.level = (1 - rate) * state.level + rate * abs(x)
    return state.level


@clradio.block(composed=True)
def receiver(x, cutoff=0.1, level=1.0, decimation=4):
    y = clradio.FirFilter(low_pass(31, cutoff), decimation)(soft_limit(level)(x))
    magnitude, _ = clradio.MagnitudeAndArgument()(y)
    return clradio.Multiply()(y, y), magnitude


def received(x, cutoff, level):
    y = fir(limited(x, level), low_pass(31, cutoff), 4)
    return y * y, abs(y)


def windows(x, length, decimation=1):
    padded = np.concatenate([np.zeros((length - 1, *x.shape[1:]), x.dtype), x])
    return sliding_window_view(padded, length, 0)[::decimation]


def qpsk(count):
    points = np.exp(0.5j * np.pi * (np.random.default_rng(0).integers(4, size=count) + 0.5))
    return np.complex64(points * np.exp(-0.003j * np.arange(count)) + 0.05 * noise(count))


def programs(device):
    return sum(device.statistics()[key] for key in ("programs_built", "programs_loaded"))


@pytest.mark.parametrize("channels", [1, 3, 9])
def test_the_rewrites_give_what_our_blocks_give(device, channels):
    x = qpsk(3000)[:, None] * np.linspace(1, 2, channels, dtype=np.float32)
    math_chain = [
        clradio.MultiplyConst(0.6 + 0.8j),
        clradio.AddConst(0.1),
        clradio.Conjugate(),
        clradio.MagnitudeSquared(),
        clradio.Log10(10),
    ]
    ours = {
        "math_chain": math_chain,
        "agc2": [clradio.Agc(like_gnuradio=True, restart_gain=1e-4)],
        "costas": [clradio.CostasLoop(0.02, 4)],
    }
    for name, blocks in ours.items():
        assert_close(clradio.Chain([REWRITES[name]()], device)(x), clradio.Chain(blocks, device)(x))


def test_a_function_fuses_with_its_neighbours_and_a_setter_builds_nothing(opencl):
    block, x = soft_limit(20), noise(4 * 256).reshape(4, 256)
    chain = clradio.Chain([clradio.Fft(256), block, soft_limit(15), clradio.Magnitude()], opencl)
    chain(x)
    before, built = opencl.statistics()["launches"], programs(opencl)
    block.level = 0.5
    assert_close(chain(x), abs(limited(np.fft.fft(x), 0.5)))
    assert (opencl.statistics()["launches"] - before, programs(opencl)) == (1, built)


@pytest.mark.parametrize("form", ["state", "window", "composed"])
def test_no_setter_builds_a_kernel(opencl, form):
    weighted = clradio.block(window=3)(lambda w, taps=(1.0, 2.0, 3.0): w @ taps)
    block, change = {
        "state": (envelope(), {"rate": 1}),
        "window": (weighted(), {"taps": [0, 1, 0]}),
        "composed": (receiver(), {"level": 2, "cutoff": 0.2}),
    }[form]
    chain, x = clradio.Chain([block], opencl), noise(40 * 9).reshape(40, 9)
    chain(x), chain(x)
    built = programs(opencl)
    block.set(**change)
    chain(x)
    assert programs(opencl) == built


def test_a_long_row_of_functions_with_many_constants(device):
    polynomial = clradio.block(lambda x, factors=(0.0,): np.polyval(factors, x))
    factors, x = [*[1e-3] * 62, 0.9, 0.01], np.linspace(-0.5, 0.5, 999, dtype=np.float32)
    got = clradio.Chain([polynomial(factors) for _ in range(8)], device)(x)
    for _ in range(8):
        x = np.polyval(factors, x.astype(float))
    assert_close(got, x)
    with pytest.raises(ValueError, match="64 numbers from parameters, not on 65"):
        polynomial([0.5] * 65)


@pytest.mark.parametrize("channels", [1, 9])
def test_a_state_is_more_accurate_than_a_float(device, channels):
    @clradio.block(state={"phase": 1e5, "wrapped": 0, "count": 2**24, "level": 0.5})
    def slow(x, state, step=0.9):
        state.phase += step
        state.wrapped = (state.wrapped - step) % (2 * np.pi)
        state.count = (state.count + 1) % (2**24 + 2000)
        state.level = state.level * (1 - 1e-7) + 1e-7 * x
        return np.exp(1j * state.phase), np.sin(state.wrapped), state.count % 3, state.level - 0.5

    n, x = np.arange(1, 4001), np.ones((4000, channels), np.float32)
    expected = np.exp(1j * (1e5 + 0.9 * n)), np.sin(-0.9 * n), (2**24 + n) % (2**24 + 2000) % 3
    got = [y.reshape(4000, -1)[:, -1] for y in clradio.Chain([slow()], device)(x)]
    for y, exact in zip(got, expected):
        assert_close(y, exact)
    assert got[3][-1] == pytest.approx(0.5 - 0.5 * (1 - 1e-7) ** 4000, abs=1e-7)


SLOW_STEPS = {
    "rms": (1, lambda r, x: np.sqrt((1 - 1e-7) * r**2 + 1e-7 * x * x)),
    "decay": (2, lambda r, x: np.maximum(x, abs(r) * (1 - 2e-8))),
    "factor": (1, lambda r, x: r * np.exp(1e-7 * (1 - x * r))),
    "sum in a factor": (1, lambda r, x: r * (1 + 1e-7 * (1 - x * r))),
    "chosen factor": (1, lambda r, x: (k := np.where(x > r, 1 - 1e-7, 0.5)) * r + (1 - k) * x),
    "correction": (1, lambda r, x: r + 1e-7 * (x - r)),
    "fmod": (2**25, lambda r, x: np.fmod(r + 0.7, 2**25 + 1000)),
    "whole": (10**9, lambda r, x: np.rint(r + 1.2) + np.trunc(r) // 10 % 7),
    "infinite": (1, lambda r, x: r + 1e-8 * np.minimum(r + r * r / (r - r), 100)),
}


@pytest.mark.parametrize("name", SLOW_STEPS)
def test_steps_that_a_float_would_round_away(device, name):
    first, step = SLOW_STEPS[name]

    @clradio.block(state={"r": first})
    def change(x, state):
        state["r"] = step(state["r"], x)
        return state.r - first

    x, expected = np.full((2000, 8), 1.03125), [np.float64(first)]
    with np.errstate(divide="ignore"):
        for sample in x[:, 0]:
            expected.append(step(expected[-1], sample))
    assert_close(clradio.Chain([change()], device)(x)[:, -1], np.array(expected[1:]) - first)


def test_arrays_change_in_place_and_single_samples_do_not(device):
    @clradio.block(state={"taps": np.zeros(4), "line": np.zeros(4), "least": np.inf})
    def lms(x, wanted, state):
        state.line = np.roll(state.line, 1)
        state.line[0] = x
        taps = state.taps
        error = same = wanted - taps @ state.line
        same *= 0.05
        taps += same * state.line
        np.minimum(same, -1, out=same)
        state.least = np.minimum(state.least, x)
        return error, same, state.least

    x = noise(2000, np.float32)
    error, limited, least = clradio.Chain([lms()], device)(x, fir(x, [0.5, -1, 0.25]))
    assert abs(error[-100:]).max() < 1e-5 < abs(error[:10]).min()
    assert (limited == -1).all() and least[-1] == x.min()


def test_siblings_of_unequal_lengths_and_parameters_give_the_bits_of_single_loops():
    graph, rates = clradio.Graph("native"), [0.1] * 9 + [0.2, 0.3]
    graph.output(*(envelope(rate)(graph.input()) for rate in rates))
    inputs = [noise(5000 + 37 * (n % 4), seed=n) for n in range(len(rates))]
    for rate, x, y in zip(rates, inputs, graph(*inputs)):
        np.testing.assert_array_equal(y, clradio.Chain([envelope(rate)], "native")(x))


@pytest.mark.parametrize("channels", [1, 9])
def test_states_that_are_arrays_flags_and_integers(device, channels):
    @clradio.block(state={"line": np.zeros(3), "is_high": False, "bits": np.int32(1)})
    def trigger(x, state):
        state.line = np.append(state.line[1:], x)
        state.is_high = (x > 1) | (state.is_high & (x > -1))
        state.bits = state.bits * 1103515245 + 12345
        return state.is_high, state.line[0], (state.bits >> 3) & 0xFFFF

    x, is_high, bits, expected = noise(300, np.float32), False, 1, []
    for value, late in zip(x, [0, 0, *x]):
        is_high, bits = value > 1 or (is_high and value > -1), (bits * 1103515245 + 12345) % 2**32
        expected.append((is_high, late, (bits >> 3) & 0xFFFF))
    got = clradio.Chain([trigger()], device)(np.repeat(x[:, None], channels, 1))
    assert got[0].dtype == np.uint8
    np.testing.assert_array_equal([y.reshape(300, -1)[:, -1] for y in got], np.transpose(expected))


def test_a_state_outlasts_a_setter_and_a_nan_and_can_be_read(device):
    block = envelope(0.5, level=4)
    chain = clradio.Chain([block], device)
    chain.read_at(block, 1, "level")
    chain.set_at(block, 3, rate=0.25)
    assert_close(chain([2, np.nan, np.inf, 7])[[0, 3]], [3, 4])
    assert [(it.offset, it.value) for it in chain.messages(block)] == [(1, 3)]


WINDOWS = {
    "crossings": (
        lambda w: (
            np.sum(np.diff(np.signbit(w)))
            + np.all(w[:1])
            + np.average(w, weights=np.arange(len(w)))
        ),
        np.float32,
    ),
    "energy": (lambda w: (w >> 4) @ (w >> 4), np.int16),
    "median": (np.median, np.float32),
    "sorted": (lambda w: np.sort(w)[2] + w.argmax() - np.argmin(w), np.float32),
    "spread": (lambda w: np.std(w) + w.mean() + np.linalg.norm(w), np.complex64),
    "lagged": (lambda w: np.angle(np.vdot(w[:-1], w[1:]) + 9) + sum(np.diff(w)), np.complex64),
    "counted": (lambda w: w.sum() + np.count_nonzero(w > 0) + np.cumsum(w)[3] + w.max(), np.int16),
    "matrix": (
        lambda w: (
            (np.arange(12).reshape(2, 6) @ np.flip(w)[:6]).prod() + w[:6].reshape(2, 3).sum(1)[0]
        ),
        np.float32,
    ),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_functions_of_a_window(device, name):
    function, dtype = WINDOWS[name]
    length, decimation = 6 + len(name) % 4, 1 + len(name) % 3
    block = clradio.block(window=length, decimation=decimation)(lambda w: function(w))()
    x = noise(1200, dtype)
    expected = np.array(
        list(map(function, windows(x.astype(np.result_type(x, int)), length, decimation)))
    )
    chain = clradio.Chain([block], device)
    assert_close(np.concatenate([chain(part) for part in np.split(x, [1, 2, 3, 40, 41])]), expected)


def test_a_median_of_every_length():
    median, x = clradio.block(window=1)(lambda w: np.median(w)), noise(300, np.float32)
    for length in range(1, 35):
        assert_close(
            clradio.Chain([median(window=length)], "native")(x), np.median(windows(x, length), 1)
        )


def test_windows_of_two_inputs_of_vectors(device):
    block = clradio.block(window=5, decimation=3)(lambda a, b, k=2.0: (a @ b, k * b[0]))
    a, b = noise(3 * 9000).reshape(-1, 3), noise(3 * 9000, np.float32, 1).reshape(-1, 3)

    def exact(a, b, k):
        return (
            (windows(a, 5, 3) * windows(b, 5, 3)).sum(-1),
            k * windows(b, 5, 3)[..., 0],
        )

    assert clradio.check(block(), exact, (a, b), device=device) < 1e-6


def test_a_composed_block(device):
    assert clradio.check(receiver(), received, device=device) < 1e-6
    twice = clradio.block(composed=True)(lambda x, level=1.0: receiver(level=level)(x)[::-1])
    block, x = twice(), noise(400)
    other = copy.copy(block)
    block.level = 0.25
    for each, level in (block, 0.25), (other, 1):
        assert_close(clradio.Chain([each], device)(x)[1], received(x, 0.1, level)[0])


def test_a_composed_block_passes_on_a_fraction_in_place_of_a_whole_number():
    gain = clradio.block(lambda x, k=2: x * k)
    block = clradio.block(composed=True)(lambda x, k=1: gain(k)(x))()
    block.k = 1.5
    got = clradio.Chain([block], "native")(np.int16([3]))
    assert (got.dtype, got) == (np.float32, 4.5)


def test_a_composed_block_is_unchanged_by_a_setter_that_one_part_refuses():
    block, x = receiver(), noise(400)
    chain = clradio.Chain([block], "native")
    with pytest.raises(AttributeError, match="decimation cannot change"):
        block.set(level=0.1, decimation=2)
    assert block.level == 1
    assert_close(chain(x)[0], received(x, 0.1, 1)[0])


def test_parameters_of_each_kind():
    @clradio.block
    def mixed(x, k=1, turn=1j, is_on=True, mode="sum", count: Final = 2, *, offset):
        for _ in range(count):
            x = x + k if mode == "sum" else x * k
        return np.where(is_on, x * turn, 0) + offset

    block = mixed(mode="product", count=3, offset=0)
    chain = clradio.Chain([block], "native")
    block.set(k=0.5, turn=2)
    assert chain([8.0]) == 2
    block.set_is_on(False)
    block.offset = 1.5
    assert (chain([8.0]), block.k) == (1.5, 0.5)
    for change, error in (
        ({"mode": "sum"}, "cannot change"),
        ({"k": 1j}, "mixed: k must be a finite real"),
        ({"q": 1}, "no parameter 'q'"),
    ):
        with pytest.raises((AttributeError, ValueError), match=error):
            block.set(**change)


def test_integers_from_a_function_are_named_as_the_cause_only_where_they_are():
    signs, x = clradio.block(lambda x: np.where(x > 0, 1, -1)), np.float32([1, -2])
    with pytest.raises(ValueError, match=r"gives integers: write 1\.0 for 1"):
        clradio.Chain([signs(), clradio.FirFilter([1, 1])], "native")(x)
    with pytest.raises(ValueError, match="complex") as error:
        clradio.Chain([signs(), clradio.QuadratureDemod(1)], "native")(x)
    assert "gives integers" not in str(error.value)


def test_an_integer_parameter_must_fit_the_integers_that_it_meets():
    block = clradio.block(lambda x, k=2: x * k)()
    chain = clradio.Chain([block], "native")
    assert chain(np.uint8([3])).dtype == np.uint8
    for wrong in (0.5, 300):
        with pytest.raises(ValueError, match=f"gives {wrong}, but meets integers from 0 to 255"):
            block.k = wrong
    assert list(chain([4, 5])) == [8, 10]
    with pytest.raises(TypeError, match="can't hold these values"):
        chain([0.5])


@pytest.mark.parametrize("make", [soft_limit, envelope, receiver])
def test_a_block_can_be_pickled(make):
    block, x = make(0.25), noise(100)
    results = [
        clradio.Chain([it], "native")(x) for it in (block, pickle.loads(pickle.dumps(block)))
    ]
    np.testing.assert_array_equal(*results)


def test_a_function_may_have_the_name_of_one_of_our_blocks():
    @clradio.block
    def fft(x):
        return -x

    assert clradio.Chain([fft()], "native", axis=0)([1.0]) == -1


def masked(x):
    x[x < 0] = 0


MISTAKES = [
    (lambda x: x if x > 0 else 0, "np.where"),
    (lambda x: max(x, 0), "np.maximum"),
    (lambda x: math.sin(x), "NumPy's functions"),
    (lambda x: np.float32(x), "astype"),
    (lambda x: x - x.mean(), "mean needs several samples.*window="),
    (lambda x: x / np.max(abs(x)), "max needs several samples"),
    (lambda x: x[1:], "an index needs several samples"),
    (lambda x: np.fft.fft(x), "np.fft can't be compiled.*composed=True"),
    (lambda x: [1, 2][x], "np.choose"),
    (lambda x: np.arange(4)[x], "np.choose"),
    (lambda x, n=2: sum(x for _ in range(n)), "typing.Final"),
    (lambda x: np.floor(x * 1j), "floor takes real numbers"),
    (lambda x: np.spacing(x), "no function spacing"),
    (lambda x: x.astype(np.uint32), "no uint32"),
    (lambda x: np.sum(np.stack([x, x]), keepdims=True), "np.sum has fewer options"),
    (lambda x: setattr(x, "imag", 0), "imag can't be assigned"),
    (lambda x, h=(0, 0): np.add(h, x, out=h)[0], "changes a parameter.*state="),
    (lambda x: np.add(x, 1, out=np.zeros(1)), "a NumPy array can't hold samples"),
    (lambda x: x.astype(np.int64), "no int64"),
    (masked, r"np.where\(condition, new, y\)"),
]


@pytest.mark.parametrize(("function", "advice"), MISTAKES)
def test_a_mistake_is_shown_with_its_line_and_what_to_write(function, advice):
    line = function.__code__.co_firstlineno + (function is masked)
    with pytest.raises(
        (TypeError, ValueError), match=f"{advice}.*test_own_blocks.py, line {line}: .*x"
    ):
        clradio.block(function)()


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (lambda x: x + np.random.randn(), {}, "something else each time"),
        (lambda x: None, {}, "must return its output"),
        (lambda: 1, {}, "must start with arguments"),
        (lambda x, vlen=1: x, {}, "the name vlen is in use"),
        (lambda x: clradio.Magnitude()(x), {}, "composed=True"),
        (lambda x: 2 * x, {"composed": True}, "a stream only goes into blocks"),
        (lambda x, s: setattr(s, "gian", x), {"state": {"gain": 1}}, "has gain, and no gian"),
        (lambda a, b, c, s: a, {"state": {"gain": 1}}, "at most two inputs"),
        (lambda w: w, {"window": 3}, "must be one value"),
        (lambda w: w[0], {"window": 5000}, "window must be a whole number from 1 to 1024"),
        (
            lambda w: np.tan(w * 1j).sum() + np.sqrt(w + 1j).sum(),
            {"window": 999},
            "20000 operations",
        ),
        (lambda x: x, {"decimation": 2}, "needs a window"),
        (lambda x: [x := np.sin(x) for _ in iter(int, 1)], {}, "more than 50000 operations"),
    ],
)
def test_other_mistakes_name_their_cause(function, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        clradio.block(**options)(function)()


def test_check_runs_a_loop_on_the_device(opencl):
    before = opencl.statistics()["launches"]
    clradio.check(envelope(1), lambda x: abs(x), device=opencl)
    assert opencl.statistics()["launches"] > before


def test_check_passes_a_right_block_on_both_engines():
    assert 0 < clradio.check(soft_limit(0.5), limited) < 1e-6
    smoothed = lambda x, rate: fir(abs(x), rate * (1 - rate) ** np.arange(300))  # noqa: E731
    assert clradio.check(envelope(0.2), smoothed) < 1e-6


@pytest.mark.parametrize(
    ("block", "reference", "cause"),
    [
        (
            soft_limit(0.5),
            lambda x: limited(x, 0.5001),
            "in one call: output 0 has a relative RMS error",
        ),
        (soft_limit(), lambda x: limited(x)[1:], "has the shape"),
        (soft_limit(), lambda x, level: limited(x), "with level = 0.75"),
        (soft_limit(), lambda x: x * np.nan, "no finite value"),
        (clradio.block(lambda x: (x + 1e4) - 1e4)(), lambda x: x, "relative RMS error"),
    ],
)
def test_check_finds_a_wrong_block(block, reference, cause):
    with pytest.raises(AssertionError, match=cause):
        clradio.check(block, reference, device="native")
