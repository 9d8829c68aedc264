"""Regions, and how stock blocks fare beside them."""

import os
import re
import time
from functools import partial
from operator import attrgetter

import clradio.gr as cl
import numpy as np
import pmt
import pytest
from flow import Feed, Traffic, chain, cutter, sink, source, stock, tag, tags_in
from gnuradio import analog, blocks, gr
from support import OPENCL, ROOT, assert_close, fir, low_pass, noise, python, script, wait_until

C, F = np.complex64, np.float32
SEEDS = int(os.environ.get("CLRADIO_TEST_SEEDS", 40))


def ours_on(device):
    return lambda name: partial(attrgetter(name)(cl), device=device)


def test_a_pause_skips_no_more_than_on_stock_blocks(device, tmp_path):
    np.arange(1 << 23, dtype=F).tofile(tmp_path / "ramp")
    top, end, pace = gr.top_block(), sink(F), blocks.throttle(4, 48e3)
    smooth = cl.fir_filter_fff(1, [1], device=device)
    top.connect(blocks.file_source(4, str(tmp_path / "ramp")), smooth, pace, end)
    top.start()
    wait_until(lambda: end.nitems_read(0) > 30_000)
    top.lock()
    top.unlock()
    before = len(end.data())
    wait_until(lambda: len(end.data()) > before + 30_000)
    top.stop()
    top.wait()
    # Stock blocks lose what the rings hold: the filter's two, and the throttle's own.
    assert 0 < end.data()[-1] + 1 - len(end.data()) <= 3 * 16_383
    assert np.diff(end.data()).min() == 1 and np.diff(end.data()).max() <= 3 * 16_383


def test_a_pause_brings_no_samples_of_an_earlier_wiring(device):
    top, gain, end = gr.top_block(), cl.multiply_const_ff(1, device=device), sink(F)
    first = [source(np.ones(1000, F), repeat=True), gain, blocks.null_sink(4)]
    top.connect(*first)
    top.start()
    wait_until(lambda: first[-1].nitems_read(0) > 3e7)
    top.lock()
    top.disconnect(*first)
    top.connect(source(np.full(1000, 2, F)), gain, end)
    top.unlock()
    top.wait()
    assert end.data() == [2] * 1000


def test_a_reader_of_two_exits_that_stalls_gets_no_more_ahead(device):
    top, start, both = gr.top_block(), source(np.ones(1000, F), repeat=True), blocks.add_ff()
    gains = [cl.multiply_const_ff(1, device=device) for _ in range(2)]
    for port, gain in enumerate(gains):
        top.connect(start, gain, (both, port))
    top.connect(both, pace := blocks.throttle(4, 4000), blocks.null_sink(4))
    top.start()
    # The throttle takes half a ring, and then nothing for two seconds.
    wait_until(lambda: pace.nitems_read(0) > 9000)
    ahead = gains[0].nitems_read(0) - pace.nitems_read(0)
    top.stop()
    top.wait()
    assert ahead <= 4 * 16_384


def test_a_burst_that_ends_with_a_period_has_its_tag(device):
    top, end, pace = gr.top_block(), sink(F), blocks.throttle(4, 4000)
    pace.set_max_noutput_items(100)
    gate = cl.pwr_squelch_ff(-10, 1, 0, True, device=device)
    top.connect(source(np.repeat(F([1, 0] * 3 + [1]), 100)), pace, gate, end)
    top.run()
    assert [offset for offset, key, *_ in tags_in(end) if key == "squelch_eob"] == [100, 200, 300]


def test_a_selector_gets_no_zeros(device):
    top, end, selector = gr.top_block(), sink(F), blocks.selector(4, 0, 0)
    pace = blocks.throttle(4, 150e3)
    top.connect(source(np.ones(150_000, F)), pace)
    for port in range(2):
        top.connect(pace, cl.fir_filter_fff(1, [port + 1], device=device), (selector, port))
    top.connect(selector, end)
    top.start()
    for switch in range(1, 5):
        wait_until(lambda: end.nitems_read(0) >= 30_000 * switch)  # noqa: B023
        selector.set_input_index(switch % 2)
    top.wait()
    # The selector reads past the writer of the other input, and so may give a few rings more.
    assert set(end.data()) == {1, 2} and 150_000 <= len(end.data()) <= 150_000 + 8 * 16_384


def test_a_head_beside_a_sink_does_not_cut_half_a_ring(device):
    for _ in range(40):
        top, end, gain = gr.top_block(), sink(F), cl.multiply_const_ff(2, device=device)
        top.connect(source(np.ones(8000, F)), gain, end)
        top.connect(gain, blocks.head(4, 10), blocks.null_sink(4))
        top.run()
        assert len(end.data()) == 8000


def test_eight_filters_share_one_upload(device):
    x, taps, top = noise(1000), low_pass(41, 0.05), gr.top_block()
    head, ends, traffic = blocks.head(8, 1_000_000), [sink() for _ in range(8)], Traffic(device)
    top.connect(source(x, repeat=True), head)
    for k, end in enumerate(ends):
        top.connect(head, cl.freq_xlating_fir_filter_ccf(10, taps, k, 20, device=device), end)
    top.run()
    assert traffic() == (8_000_000, 8 * 800_000)
    turn = np.exp(-2j * np.pi * 7 / 20 * (np.arange(1_000_000) + 20))
    assert_close(ends[7].data(), fir(np.tile(x, 1000) * turn, taps, 10))


def test_the_parts_behind_a_stock_block_in_each_receiver_are_one_region(device):
    def run(make):
        top, ends = gr.top_block(), [sink() for _ in range(6)]
        start = source(noise(300_000), tags=[tag(123_456, "mark")])
        for k, end in enumerate(ends):
            tuner = cl.freq_xlating_fir_filter_ccf(10, low_pass(41, 0.05), k, 20, device=device)
            rest = [make("fir_filter_ccf")(2, low_pass(21 + k, 0.2)), make("agc2_cc")()]
            # One receiver ends early, and one is cut short.
            middle = blocks.head(8, 5000) if k == 1 else blocks.mute_cc(False)
            top.connect(start, tuner, middle, *rest, *[blocks.head(8, 99)][: k == 2], end)
        top.run()
        return top, ends

    (top, ours), (_, theirs) = run(ours_on(device)), run(stock)
    assert len(re.findall(r"^Region ", cl.report(top), re.MULTILINE)) == 2
    for end, expected in zip(ours, theirs):
        assert_close(end.data(), np.array(expected.data()))
        assert tags_in(end) == tags_in(expected)


class Drawing:
    """A random flowgraph. Each stream has the same length, whatever its decimation."""

    UNIT = 60

    def __init__(self, seed, make, ring=None):
        self.rng, self.make, self.top = np.random.default_rng(seed), make, gr.top_block()
        count = self.UNIT * int(self.rng.choice([6007] if ring else [1, 7, 311, 1201]))
        self.streams = []
        for index in range(self.rng.integers(1, 3)):
            offsets = self.rng.integers(0, max(1, count - 2 * self.UNIT), 12)
            tags = [tag(int(offset), f"from {index}") for offset in offsets if count > self.UNIT]
            self.streams.append((source(noise(count, F, seed + index), tags=tags), 1))
        self.unread = [block for block, _ in self.streams]
        for _ in range(self.rng.integers(2, 14)):
            self.grow()
        spied = [block for block, _ in self.streams if self.rng.random() < 0.2]
        self.ends = [sink(F) for _ in self.unread + spied]
        for block, end in zip(self.unread + spied, self.ends):
            self.top.connect(block, end)
        for block, _ in self.streams if ring else []:
            if self.rng.random() < 0.8:
                block.set_min_output_buffer(ring)

    def grow(self):
        rng, (first, decimation) = self.rng, self.streams[self.rng.integers(len(self.streams))]
        make, inputs = self.make if rng.random() < 0.7 else stock, [first]
        kind, factor = rng.integers(6), int(rng.choice([1, 2, 3, 5]))
        factor = factor if self.UNIT % (decimation * factor) == 0 else 1
        if kind == 0:
            alike = [block for block, other in self.streams if other == decimation]
            inputs += [alike[n] for n in rng.integers(len(alike), size=rng.integers(1, 3))]
            stages = [make(rng.choice(["add_ff", "add_vff"]))()]
        elif kind == 1:
            stages = [make("multiply_const_ff")(rng.uniform(0.5, 2))]
        elif kind == 2:
            stages = [make("stream_to_vector")(4, factor), make("vector_to_stream")(4, factor)]
        elif kind == 3 and decimation % 2 == 0:
            stages, decimation = (
                [make("interp_fir_filter_fff")(2, [1, 0.5, 0.2, 0.1])],
                decimation // 2,
            )
        else:
            taps = rng.uniform(0, 0.2, rng.choice([1, 9, 200])).tolist()
            stages, decimation = [make("fir_filter_fff")(factor, taps)], decimation * factor
        if len(inputs) == 1 and rng.random() < 0.3:
            ports = gr.io_signature(1, 1, 4)
            outer = gr.hier_block2("outer", ports, ports)
            outer.connect(outer, *stages, outer)
            stages = [outer]
        for port, block in enumerate(inputs):
            self.top.connect(block, (stages[0], port))
        if len(stages) > 1:
            self.top.connect(*stages)
        self.unread = [b for b in self.unread if all(b is not used for used in inputs)] + stages[
            -1:
        ]
        self.streams.append((stages[-1], decimation))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("ring", [None, 1 << 19])
def test_random_flowgraphs_give_what_stock_blocks_do(seed, ring, opencl):
    """The native engine reads and writes a large ring in place."""
    devices = ["native", opencl] if seed % 4 == 0 else ["native"]
    choose = np.random.default_rng(seed).choice
    ours = Drawing(seed, lambda name: ours_on(choose(devices))(name), ring)
    theirs = Drawing(seed, stock, ring)
    for drawing in (ours, theirs):
        drawing.top.run()
    assert not cl.failures(ours.top)
    for our_end, their_end in zip(ours.ends, theirs.ends):
        assert_close(our_end.data(), their_end.data())
        assert tags_in(our_end) == tags_in(their_end)


@pytest.mark.regions
@pytest.mark.parametrize("name", ["multiply", "math", "spectrum", "fm", "fir256", "resampler"])
def test_large_rings_change_nothing(name, tmp_path):
    """The source goes through its ring several times, so what a block kept of it would be wrong."""
    np.exp(1j * np.cumsum(noise(3_000_001, F) / 9)).astype(C).tofile(tmp_path / "x")
    code = f"""
        import sys; sys.path.append({str(ROOT / "benches")!r})
        import clradio, numpy as np
        from gnuradio import blocks, gr
        from gnuradio_workloads import WORKLOADS, ours_on, with_large_rings
        for tune in (with_large_rings, list):
            device, top, x = clradio.Device("native"), gr.top_block(), blocks.file_source(8, "x")
            stages = WORKLOADS[{name!r}](ours_on(device))
            size = stages[-1].output_signature().sizeof_stream_item(0)
            end = blocks.file_sink(size, tune.__name__)
            top.connect(*tune([x, *stages]), end)
            top.run()
            end.close()
    """
    script(code, cwd=tmp_path)
    assert_close(*(np.fromfile(tmp_path / file, F) for file in ("with_large_rings", "list")))


def test_a_stock_block_lies_between_two_doors_of_one_region(device):
    x, top, end, traffic = noise(300_001), gr.top_block(), sink(), Traffic(device)
    first, total = cl.conjugate_cc(device=device), cl.sub_cc(device=device)
    top.connect(source(x), first, (total, 0))
    top.connect(first, blocks.skiphead(8, 3000), (total, 1))
    top.connect(total, end)
    top.run()
    assert_close(end.data(), (x[:-3000] - x[3000:]).conj())
    assert cl.report(top).count("Region") == 1 and traffic()[0] == 8 * (2 * len(x) - 3000)


@pytest.mark.parametrize("joined_by", ["ours", "stock"])
def test_paths_that_part_by_more_than_a_ring_still_meet(joined_by):
    x, top, end = noise(400_000, F), gr.top_block(), sink(F)
    start, total = source(x), cl.add_ff(device="native") if joined_by == "ours" else blocks.add_ff()
    top.connect(start, cl.delay(4, 100_000, device="native"), (total, 0))
    top.connect(start, cl.skiphead(4, 50_000, device="native"), (total, 1))
    top.connect(total, end)
    top.run()
    assert_close(end.data(), np.append(np.zeros(100_000), x[:250_000]) + x[50_000:])


def test_the_counters_of_inner_blocks_catch_up():
    top, feed, end = gr.top_block(), Feed(), sink()
    stages = [cl.fir_filter_ccf(2, [1], device="native") for _ in range(3)]
    top.connect(feed, *stages, end)
    top.start()
    feed.put(noise(80_000))
    wait_until(lambda: (stages[1].nitems_read(0), stages[1].nitems_written(0)) == (40_000, 20_000))
    feed.put(noise(0), last=True)
    top.wait()


def test_waiting_wakes_no_thread_of_ours(device):
    def switches():
        tasks = [f"/proc/self/task/{task}" for task in os.listdir("/proc/self/task")]
        texts = []
        for task in tasks:
            with open(f"{task}/status") as file:
                texts.append(file.read())
        ours = (text for text in texts if re.match(r"Name:\tclradio(_|-region)", text))
        return [re.search(r"\nvoluntary_ctxt_switches:.*", text)[0] for text in ours]

    top, feed, end = gr.top_block(), Feed(), sink()
    top.connect(feed, *(cl.fir_filter_ccf(2, [1], device=device) for _ in range(3)), end)
    top.start()
    feed.put(noise(8))
    wait_until(lambda: len(end.data()) == 1)

    def is_still():
        before = switches()
        time.sleep(0.6)
        return len(before) == 4 and switches() == before

    try:
        wait_until(is_still, 10)
    finally:
        feed.put(noise(0), last=True)
        top.wait()


def test_a_squelch_stays_in_the_region_that_feeds_it(opencl):
    x, top, end = noise(20_000), gr.top_block(), sink(F)
    stages = [
        cl.conjugate_cc(device=opencl),
        cl.pwr_squelch_cc(-50, 1),
        cl.complex_to_real(device=opencl),
    ]
    top.connect(source(x), *stages, end)
    top.run()
    assert_close(end.data(), np.where(abs(x) ** 2 >= 1e-5, x.real, 0))
    assert [stage.device().name for stage in stages] == [opencl.name, "native", opencl.name]
    assert cl.report(top).count("Region") == 1 and "round trip: power_squelch" in cl.report(top)


def test_the_report_shows_regions_fusion_crossings_and_the_limit(opencl):
    top, pace, end = gr.top_block(), blocks.throttle(4, 48e3), blocks.null_sink(4)
    start, between = analog.sig_source_c(1, analog.GR_COS_WAVE, 0.1, 1), blocks.copy(8)
    first = [cl.multiply_const_cc(2, device=opencl), cl.conjugate_cc(device=opencl)]
    last = cl.complex_to_real(device="native")
    top.connect(start, *first, between, last, pace, end)
    assert cl.report(top) == "No clradio block has run in this flowgraph.\n"
    # At first the rate is that of filling the ring, and then it falls towards the throttle's.
    crossing = rf"To the host: {last.alias()} -> {pace.alias()}, "
    paced = rf"(?s){crossing}0\.0[4-9]\d M items/s.*Limit: the reader {pace.alias()}"
    top.start()
    try:
        wait_until(lambda: re.search(paced, cl.report(top)))
    finally:
        top.stop()
        top.wait()
    text = cl.report(top)
    assert f"Region 1 on {opencl.name}: multiply_const, conjugate\n" in text
    assert "Fused: multiply_const + conjugate\n" in text and "Region 2 on native: real\n" in text
    assert f"From the host: {start.alias()} -> {first[0].alias()}, " in text
    assert re.search(rf"{crossing}0\.\d+ M items/s", text)
    assert len(re.findall(r"Busy: \d+%", text)) == 2


def test_auto_names_its_choice_once_and_not_on_standard_output():
    code = "import clradio.gr as cl; [cl.conjugate_cc() for _ in range(2)]"
    result = python("-c", code, env={"CLRADIO_DEVICE": OPENCL})
    name = cl.conjugate_cc(device=OPENCL).device().name
    assert (result.stdout, result.stderr) == ("", f'clradio: the device "auto" is {name}\n')


def test_a_subclass_keeps_its_hooks_and_its_message_ports():
    class Hooked(cl.conjugate_cc):
        def start(self):
            self.started = True
            return super().start()

    hooked, x = Hooked(device="native"), noise(10)
    assert_close(chain(x, cl.conjugate_cc(device="native"), hooked), x)
    assert hooked.started

    gain, port = cl.multiply_const_cc(1, device="native"), pmt.intern("gain")
    gain.message_port_register_in(port)
    gain.set_msg_handler(port, lambda message: gain.set_k(pmt.to_double(message)))
    gain.to_basic_block()._post(port, pmt.from_double(3))
    assert_close(chain(x, gain), 3 * x)


def test_a_writer_that_sometimes_makes_nothing_goes_on(device):
    x = noise(100_000)
    y = chain(x, cutter(8, 100), blocks.keep_one_in_n(8, 1000), cl.conjugate_cc(device=device))
    assert_close(y, x[999::1000].conj())
