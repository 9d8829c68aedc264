"""Programs that build on our blocks' Python side."""

import logging
import threading

import clradio.gr as cl
import numpy as np
import pmt
import pytest
from flow import post, sink, source, tag, tags_in
from gnuradio import blocks, gr
from support import wait_until

F = np.float32


@pytest.mark.parametrize(("name", "value"), [("k", 5.0), ("db", 20.0)])
def test_tags_call_the_subclass_at_their_item(device, name, value):
    class Gain(cl.multiply_const_ff):
        def set_k(self, k):
            super().set_k(2 * k)

        def set_db(self, db):
            super().set_k(10 ** (db / 20))

    top, gain, end = gr.top_block(), Gain(1, device=device), sink(F)
    gain.set_from_tags(name)
    top.connect(source(np.ones(4, F), tags=[tag(2, name, value)]), gain, end)
    del gain
    top.run()
    assert end.data() == [1, 1, 10, 10]


@pytest.mark.parametrize("hooks", [["start"], ["stop"], ["start", "stop"]])
def test_start_and_stop_need_not_be_passed_on(hooks):
    calls = []
    own = dict.fromkeys(hooks, lambda _: calls.append(1) or True)
    gain = type("Gain", (cl.multiply_const_ff,), own)(2, device="native")
    top, start, end = gr.top_block(), source(np.ones(1000, F)), sink(F)
    top.connect(start, gain, end)
    for _ in range(2):
        start.rewind()
        top.run()
    assert end.data() == [2] * 2000 and len(calls) == 2 * len(hooks)


@pytest.mark.parametrize("locked", [False, True])
def test_the_tag_policy_changes_while_it_runs(locked):
    top, gain, end = gr.top_block(), cl.multiply_const_ff(1, device="native"), sink(F)
    start = source(np.ones(1000, F), tags=[tag(5)], repeat=True)
    top.connect(start, blocks.throttle(4, 1e6), gain, end)
    top.start()
    wait_until(lambda: end.tags())
    if locked:
        top.lock()
    gain.set_tag_propagation_policy(gr.TPP_DONT)
    if locked:
        top.unlock()
    last = gain.nitems_read(0)
    wait_until(lambda: end.nitems_read(0) > last + 200_000)
    top.stop()
    top.wait()
    assert tags_in(end)[-1][0] < last + 50_000 and gain.tag_propagation_policy() == gr.TPP_DONT


def test_a_line_is_logged_while_the_main_thread_is_blocked():
    heard, handler, log = threading.Event(), logging.Handler(), logging.getLogger("clradio")
    top, shift = gr.top_block(), cl.freq_xlating_fir_filter_ccf(1, [1], 0, 1, device="native")
    top.connect(blocks.null_source(8), blocks.throttle(8, 1e4), shift, blocks.null_sink(8))
    handler.emit = lambda record: "ignores a message" in record.getMessage() and heard.set()
    log.addHandler(handler)
    top.start()
    threading.Timer(0.1, post, (shift, "freq", pmt.PMT_T)).start()
    was_heard = heard.wait(20)
    top.stop()
    top.wait()
    log.removeHandler(handler)
    assert was_heard


def test_none_is_no_value():
    smooth = cl.interp_fir_filter_fff(2, [1, 2], device="native")
    for wrong in (smooth.set_taps, cl.multiply_const_ff):
        with pytest.raises(TypeError):
            wrong(None)
    assert smooth.taps() == [1, 2]
    assert cl.fft_filter_ccf(1, [1], nthreads=None, device="native").nthreads() == 1


def test_a_channelizers_declared_delay_counts_outputs():
    top, bank = gr.top_block(), cl.pfb.channelizer_ccf(4, [1] * 16, device="native")
    bank.declare_sample_delay(5)
    top.connect(source(np.ones(4000, np.complex64), tags=[tag(400)]), bank)
    ends = [sink() for _ in range(4)]
    for port, end in enumerate(ends):
        top.connect((bank, port), end)
    top.run()
    assert [offset for offset, *_ in tags_in(ends[0])] == [105]
