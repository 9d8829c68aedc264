"""Framers and other readers get from our blocks what they get from stock ones."""

import time

import clradio.gr as cl
import numpy as np
import pmt
import pytest
from flow import Feed, sink, source, tag, tags_in
from gnuradio import blocks, digital, filter, gr
from support import low_pass, noise, wait_until

F = np.float32
PORT = pmt.intern("frames")
# What a stock block makes in one call at most: half of a ring of floats.
CALL = 8192


class Probe(gr.sync_block):
    """Notes the size of each call, and is slower than our blocks."""

    def __init__(self):
        super().__init__("probe", [F], None)
        self.calls = []

    def work(self, inputs, _):
        time.sleep(0.001)
        self.calls.append(len(inputs[0]))
        return len(inputs[0])


def calls_behind(*stages, count=200_000):
    top, probe = gr.top_block(), Probe()
    top.connect(blocks.null_source(4), blocks.head(4, count), *stages, probe)
    top.run()
    return probe.calls


def decimator(device, decimation=5):
    return cl.fir_filter_fff(decimation, [1], device=device)


@pytest.mark.regions
@pytest.mark.parametrize("between", [0, 2])
def test_a_reader_gets_the_portions_of_stock_blocks(device, between):
    stock = [blocks.abs_ff() for _ in range(between)]
    calls = calls_behind(decimator(device), cl.abs_ff(device=device), *stock)
    # Each block on the way may add the portion that it was working on.
    assert sum(calls) == 40_000 and max(calls) <= (2 + between) * CALL // 5


@pytest.mark.regions
def test_portions_follow_a_clock_loop_and_stock_blocks_before_the_region():
    sync = cl.symbol_sync_ff(digital.TED_GARDNER, 4, 0.01, device="native")
    calls = calls_behind(filter.fir_filter_fff(5, [1]), sync)
    assert sum(calls) > 9900 and max(calls) <= 2 * CALL // 20


@pytest.mark.regions
def test_max_noutput_items_limits_the_portions():
    first = cl.abs_ff(device="native")
    first.set_max_noutput_items(500)
    assert max(calls_behind(first, decimator("native"), count=20_000)) <= 200


def test_a_reader_gets_whole_output_multiples():
    ours, stock = decimator("native"), filter.fir_filter_fff(5, [1])
    for block in (ours, stock):
        block.set_output_multiple(300)
    calls = calls_behind(ours, count=52_000)
    assert sum(calls) == sum(calls_behind(stock, count=52_000))
    assert all(call % 300 == 0 for call in calls)


@pytest.mark.parametrize("length", [3000, 40_000])
def test_a_reader_that_needs_many_portions_at_once_gets_them(length):
    vectors = [blocks.stream_to_vector(4, length), blocks.vector_to_stream(4, length)]
    assert sum(calls_behind(decimator("native", 20), *vectors, count=2_400_000)) == 120_000


class QueueingFramer(gr.basic_block):
    """Makes a packet at each positive sample, and can give it out only while input waits."""

    def __init__(self, length):
        super().__init__("queueing_framer", [F], [F])
        self.length, self.queued = length, 0

    def general_work(self, inputs, outputs):
        if not self.queued:
            self.queued = self.length * int(np.sum(inputs[0] > 0))
            self.consume(0, len(inputs[0]))
        count = min(self.queued, len(outputs[0]))
        self.queued -= count
        return count


@pytest.mark.regions
@pytest.mark.parametrize("after", [20, 3000])
def test_a_packet_just_before_the_end_is_not_lost_in_its_framer(device, after):
    x = np.zeros(5 * 12_000, F)
    x[-5 * after] = 1
    top, end = gr.top_block(), sink(F)
    framer = QueueingFramer(20_000 if after > 100 else 500)
    top.connect(source(x), decimator(device), blocks.abs_ff(), framer, end)
    top.run()
    assert len(end.data()) == framer.length


class Decoder(gr.sync_block):
    """Sends at most one message for each call, if that has a positive sample."""

    def __init__(self, seconds=0):
        super().__init__("decoder", [F], None)
        self.message_port_register_out(PORT)
        self.seconds = seconds

    def work(self, inputs, _):
        if np.any(inputs[0] > 0):
            time.sleep(self.seconds)
            self.message_port_pub(PORT, pmt.PMT_T)
        return len(inputs[0])


class Relay(gr.basic_block):
    """Takes its time over each message. It ends with the first of its senders."""

    def __init__(self, seconds=0):
        super().__init__("relay", None, None)
        self.message_port_register_in(PORT)
        self.message_port_register_out(PORT)
        self.set_msg_handler(PORT, self.handle)
        self.seconds, self.count = seconds, 0

    def handle(self, message):
        time.sleep(self.seconds)
        self.count += 1
        self.message_port_pub(PORT, message)


@pytest.mark.regions
def test_a_framer_that_sends_one_message_for_each_call_sends_them_all(device):
    x = np.zeros(400_000, F)
    x[:: 5 * 4000] = 1
    top, decoder, end = gr.top_block(), Decoder(0.002), Relay()
    top.connect(source(x), decimator(device), decoder)
    top.msg_connect(decoder, PORT, end, PORT)
    top.run()
    assert end.count == 20


@pytest.mark.regions
def test_a_quick_decoder_does_not_end_the_sink_that_a_slow_one_shares(device):
    x = np.zeros(40_000, F)
    x[[0, -40]] = 1
    top, start, relay, end = gr.top_block(), source(x), Relay(0.1), Relay()
    quick, slow = Decoder(), Decoder(0.1)
    top.connect(start, decimator(device, 40), quick)
    top.connect(start, decimator(device), slow)
    for sender, receiver in [(quick, end), (slow, relay), (relay, end)]:
        top.msg_connect(sender, PORT, receiver, PORT)
    top.run()
    assert end.count == 4


def test_tags_land_as_on_stock_blocks_wherever_the_source_pauses(device):
    tags = [tag(offset) for offset in (1001, 1999, 2403)]
    top, ends = gr.top_block(), [sink(F), sink(F)]
    feed, taps = Feed(F, tags=tags), low_pass(9, 0.05)
    top.connect(feed, filter.fir_filter_fff(8, taps), ends[0])
    top.connect(feed, cl.fir_filter_fff(8, taps, device=device), ends[1])
    top.start()
    # In the group of a tag that has yet to come, and after a tag whose output has yet to.
    for count, outputs in [(1001, 125), (999, 249)]:
        feed.put(noise(count, F))
        wait_until(lambda: len(ends[1].data()) >= outputs)  # noqa: B023
        time.sleep(0.3)
    feed.put(noise(1003, F), last=True)
    top.wait()
    assert tags_in(ends[1]) == tags_in(ends[0]) != []
    assert len(ends[1].data()) == 376


def test_a_declared_delay_acts_while_the_flowgraph_runs():
    top, feed, ends = gr.top_block(), Feed(F, tags=[tag(5), tag(105)]), [sink(F), sink(F)]
    both = [blocks.abs_ff(), cl.abs_ff(device="native")]
    for block, end in zip(both, ends):
        top.connect(feed, block, end)
    top.start()
    feed.put(noise(100, F))
    wait_until(lambda: all(len(end.data()) == 100 for end in ends))
    for block in both:
        block.declare_sample_delay(7)
    feed.put(noise(100, F), last=True)
    top.wait()
    assert [[offset for offset, *_ in tags_in(end)] for end in ends] == [[5, 112]] * 2


def test_the_counters_inside_a_region_are_never_behind_its_output(device):
    top, feed, end = gr.top_block(), Feed(F), sink(F)
    first, second = cl.abs_ff(device=device), decimator(device)
    top.connect(feed, first, second, end)
    top.start()
    for count in range(100, 600, 100):
        feed.put(noise(100, F))
        wait_until(lambda: 5 * len(end.data()) == count)  # noqa: B023
        assert first.nitems_written(0) == second.nitems_read(0) == count
    feed.put(noise(0, F), last=True)
    top.wait()


class Join(gr.sync_block):
    def __init__(self, inputs):
        super().__init__("join", [F] * inputs, None)
        self.count = 0

    def work(self, inputs, _):
        self.count += len(inputs[0])
        return len(inputs[0])


@pytest.mark.parametrize("shape", ["sources", "delay"])
def test_a_reader_that_ends_with_its_shorter_input_ends_the_run(shape):
    for _ in range(10):
        top, join, start = gr.top_block(), Join(2), source(np.ones(9000, F))
        first, second = (cl.multiply_const_ff(2, device="native") for _ in range(2))
        top.connect(start, first, (join, 0))
        if shape == "sources":
            top.connect(source(np.ones(10_000, F)), second, (join, 1))
        else:
            top.connect(start, cl.delay(4, 100, device="native"), second, (join, 1))
        top.run()
        assert join.count == 9000


@pytest.mark.regions
def test_a_head_before_a_framer_costs_another_reader_nothing():
    for _ in range(10):
        top, end, stage = gr.top_block(), sink(F), cl.multiply_const_ff(2, device="native")
        join = Join(1)
        top.connect(source(np.ones(6000, F)), stage, blocks.head(4, 1000), join)
        top.connect(stage, end)
        top.run()
        assert (join.count, len(end.data())) == (1000, 6000)
