"""The tuner bank in Python and GNU Radio, and siblings that merge there."""

import threading
import time
from functools import partial

import clradio
import clradio.gr as cl
import numpy as np
import pmt
import pytest
from flow import Feed, post, run, sink, source, stock, tag, tags_in
from gnuradio import blocks, gr
from scipy.signal import fftconvolve
from support import assert_close, low_pass, noise, script, wait_until
from test_gr_regions import ours_on

C, F = np.complex64, np.float32
RATE, TAPS, FREQUENCIES = 1e6, low_pass(201, 0.02), [-312_345.6, 0, 25e3, 499e3]


def tuned(x, frequency, taps=TAPS, decimation=20):
    times = (np.arange(len(x)) + (len(taps) - 1) / 2) / RATE
    return fftconvolve(x * np.exp(-2j * np.pi * frequency * times), taps)[: len(x) : decimation]


def bank(**more):
    return clradio.TunerBank(TAPS, frequencies=FREQUENCIES, sample_rate=RATE, decimation=20, **more)


@pytest.mark.parametrize("kind", ["complex", "real", "cu8", "cs8", "cs16"])
def test_each_type_of_input(device, kind):
    integers = {"cu8": ("u1", 127.5, 127.5), "cs8": ("i1", 0, 128), "cs16": ("i2", 0, 32768)}
    if kind in integers:
        dtype, zero, scale = integers[kind]
        x, block = noise(60_000, dtype).reshape(-1, 2), bank(type=kind)
        exact = (x.astype(float) - zero) @ [1, 1j] / scale
    else:
        exact = x = noise(30_000, C if kind == "complex" else F)
        block = bank()
    y = clradio.Chain([block], device)(x)
    assert_close(y, np.transpose([tuned(exact, frequency) for frequency in FREQUENCIES]))


def test_a_long_call_is_cut_into_whole_frames_and_loses_nothing(device):
    x, frequencies = noise(1_200_001), np.linspace(-4e5, 4e5, 50)
    block = clradio.TunerBank(TAPS, frequencies=frequencies, sample_rate=RATE, decimation=20)
    assert_close(clradio.Chain([block], device)(x)[:, 7], tuned(x, frequencies[7]))


def test_whole_frames_give_way_to_a_small_budget():
    code = """
        import clradio, numpy as np
        bank = clradio.TunerBank(np.ones(2001), frequencies=[0] * 64, sample_rate=1, decimation=2)
        chain = clradio.Chain([bank, clradio.Resampler(interpolation=40)], "native")
        print(chain(np.ones(12_000, "c8")).shape)
    """
    assert script(code, env={"CLRADIO_MEMORY_MIB": "64"}) == "(240000, 64)\n"


def test_a_whole_receiver_takes_vectors(device):
    def stages():
        return [
            clradio.Rotator(0.1),
            clradio.TranslatingFirFilter(low_pass(31, 0.2), 0.05, 1, 2),
            clradio.PowerSquelch(-60, 0.01),
            clradio.CostasLoop(0.01, 2),
            clradio.Magnitude(),
            clradio.FmDeemphasis(25e3),
            clradio.DcBlocker(16),
            clradio.ArbitraryResampler(0.7),
        ]

    x = noise(40_000)
    y = clradio.Chain([bank(), *stages()], device)(x)
    assert_close(y[:, 2], clradio.Chain(stages(), device)(tuned(x, FREQUENCIES[2])))


@pytest.mark.parametrize(("letter", "dtype"), [("c", C), ("f", F)])
def test_in_gnu_radio_each_stream_is_a_stock_filters(device, letter, dtype):
    x, make = noise(20_000, dtype), getattr(cl, f"tuner_bank_{letter}c")
    block = make(TAPS, FREQUENCIES, RATE, 20, vector_output=False, device=device)
    for end, frequency in zip(run(block, [x], [C] * 4, [tag(1000)]), FREQUENCIES):
        alone = stock(f"freq_xlating_fir_filter_{letter}cf")(20, TAPS, frequency, RATE)
        expected = run(alone, [x], [C])[0].data()
        # Stock's phase drifts.
        assert_close(np.abs(end.data()), np.abs(expected), 1e-4)
        assert_close(end.data(), tuned(x, frequency))
        assert [offset for offset, *_ in tags_in(end)] == [50]


def test_a_setter_and_a_message_retune_one_receiver_with_no_jump(device):
    block = cl.tuner_bank_cc(TAPS, [1e3, 2e3, 3e3], RATE, 20, vector_output=False, device=device)

    def by_message():
        post(block, "freq", pmt.to_pmt({"receiver": 2, "freq": -1e3}))
        wait_until(lambda: block.frequencies()[2] == -1e3)

    top, feed, ends = gr.top_block(), Feed(), [sink() for _ in range(3)]
    top.connect(feed, block)
    for port, end in enumerate(ends):
        top.connect((block, port), end)
    top.start()
    for part, then in enumerate([partial(block.set_frequency, 1, 4e3), by_message, None], 1):
        feed.put(np.ones(4000, C), last=then is None)
        if then:
            wait_until(lambda: block.nitems_read(0) == 4000 * part)  # noqa: B023
            then()
    top.wait()
    steps = [np.angle(np.divide(end.data()[21:], end.data()[20:-1])) for end in ends]
    hertz = [[1e3] * 579, [2e3] * 180 + [4e3] * 399, [3e3] * 380 + [-1e3] * 199]
    for got, expected in zip(steps, hertz):
        # Each change turns the phase at the filter's centre, which is five outputs back.
        changes = np.flatnonzero(np.diff(expected))
        assert_close(
            np.delete(got, changes), np.delete(expected, changes) * -2 * np.pi * 20 / RATE, 1e-4
        )
    with pytest.raises(ValueError, match=r"frequencies\[3\] is not among the 3"):
        block.set_frequency(3, 0)


def test_threads_that_retune_different_receivers_lose_no_change():
    block = cl.tuner_bank_cc([], [0] * 8, RATE, 20, device="native")

    def sweep(receiver):
        for step in range(1, 101):
            block.set_frequency(receiver, receiver * step)

    threads = [threading.Thread(target=sweep, args=[receiver]) for receiver in range(8)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert list(block.frequencies()) == [100 * receiver for receiver in range(8)]


def scanner(make, top, start, count=6):
    chains = [
        [
            make("freq_xlating_fir_filter_ccf")(
                20, low_pass(201 + 40 * (n % 2), 0.02), 62_500 * n, RATE
            ),
            make("fir_filter_ccf")(2, low_pass(31, 0.2)),
            make("complex_to_mag")(),
            make("multiply_const_ff")(1 + n),
            blocks.copy(4),
            sink(F),
        ]
        for n in range(count)
    ]
    for chain in chains:
        top.connect(start, *chain)
    return chains


def test_an_unchanged_scanner_gives_stocks_samples_and_tags_past_a_closed_valve(device):
    def outputs(make):
        top = gr.top_block()
        chains = scanner(make, top, source(noise(200_000), tags=[tag(4000), tag(150_000)]))
        chains[3][-2].set_enabled(False)
        top.run()
        return top, [chain[-1] for chain in chains]

    for got, expected in zip(outputs(ours_on(device))[1], outputs(stock)[1]):
        assert_close(got.data(), expected.data(), 1e-4)
        assert [each for each in tags_in(got) if each[1] == "mark"] == [
            each for each in tags_in(expected) if each[1] == "mark"
        ]


@pytest.mark.regions
def test_the_report_shows_what_merged(device):
    top = gr.top_block()
    scanner(ours_on(device), top, source(noise(200_000)))
    top.run()
    launched = "" if device.name == "native" else ", 6 x fir_filter"
    assert f"  Merged: 6 x translating_fir_filter{launched}\n" in cl.report(top)


def test_a_siblings_setter_acts_on_it_alone_and_tags_it(device):
    x, top, feed = noise(120_000), gr.top_block(), Feed()
    chains = scanner(ours_on(device), top, feed)
    raw = sink()
    top.connect(chains[2][0], raw)
    top.start()
    feed.put(x[:60_000])
    wait_until(lambda: all(chain[0].nitems_read(0) == 60_000 for chain in chains))
    chains[2][0].set_center_freq(-100e3)
    feed.put(x[60_000:], last=True)
    top.wait()
    assert_close(np.abs(raw.data()), abs(np.r_[tuned(x, 125e3)[:3000], tuned(x, -100e3)[3000:]]))
    assert [each[:2] for each in tags_in(raw) if each[0]] == [(3000, "freq")]
    expected = 5 * abs(np.convolve(tuned(x, 250e3), low_pass(31, 0.2))[:6000:2])
    assert_close(chains[4][-1].data(), expected)


def test_one_slow_reader_holds_all_siblings_back_as_on_stock_blocks(device):
    top, start = gr.top_block(), source(noise(10_000), repeat=True)
    chains = scanner(ours_on(device), top, start)
    top.connect(chains[0][3], blocks.throttle(4, 5000), blocks.null_sink(4))
    top.start()
    wait_until(lambda: chains[5][-1].nitems_read(0) > 0)
    time.sleep(0.5)
    top.stop()
    top.wait()
    assert chains[5][-1].nitems_read(0) < 200_000


@pytest.mark.regions
def test_siblings_that_come_from_other_streams_keep_their_own_history(device):
    old, x = [noise(30_000, seed=seed) for seed in (1, 2)], noise(60_000)
    make = partial(cl.freq_xlating_fir_filter_ccf, 20, TAPS, device=device)
    filters, top, feeds = [make(25e3 * n, RATE) for n in range(8)], gr.top_block(), [Feed(), Feed()]
    ends = [sink() for _ in filters]
    for n, (block, end) in enumerate(zip(filters, ends)):
        top.connect(feeds[n % 2], block, end)
    top.start()
    for feed, samples in zip(feeds, old):
        feed.put(samples)
    wait_until(lambda: all(len(end.data()) == 1500 for end in ends))
    top.lock()
    for block in filters[1::2]:
        top.disconnect(feeds[1], block)
        top.connect(feeds[0], block)
    top.unlock()
    feeds[0].put(x, last=True)
    top.wait()
    for n, end in enumerate(ends):
        assert_close(end.data(), tuned(np.r_[old[n % 2], x], 25e3 * n))
