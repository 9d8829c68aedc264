"""The selector's switching, beside the stock block wherever that does not depend on timing."""

import time
from functools import partial

import clradio.gr
import numpy as np
import pmt
import pytest
from clradio.gr import _compiled
from flow import Feed, attach_sinks, post, sink, source, tag, tags_in, wait_until_taken
from gnuradio import blocks, gr
from stock_cases import pair
from support import wait_until

F = np.float32
PART = 500
PORTS = {"enabled": "en", "input_index": "iindex", "output_index": "oindex"}
# Each change comes after one more part of the streams.
CHANGES = [
    ("output_index", 2),
    ("input_index", 0),
    ("enabled", False),
    ("output_index", 0),
    ("enabled", True),
    ("input_index", 1),
]


def by_setter(block, name, value):
    getattr(block, f"set_{name}")(value)


def by_message(block, name, value):
    post(block, PORTS[name], pmt.to_pmt(value) if name == "enabled" else pair("index", value))
    wait_until(lambda: getattr(block, name)() == value)


def ramp(part, first=0):
    return (first + part * PART + np.arange(PART)).astype(F)


def has_read(block, port, items):
    return block.nitems_read(port) == items


def switched(block, change):
    top, total = gr.top_block(), PART * (len(CHANGES) + 1)
    feeds = [Feed(F, 1, [tag(n, f"from {port}") for n in range(0, total, 50)]) for port in (0, 1)]
    for port, feed in enumerate(feeds):
        top.connect(feed, (block, port))
    ends = attach_sinks(top, block, [F] * 3)
    top.start()
    for part, step in enumerate([*CHANGES, None]):
        selected, end = block.input_index(), PART * (part + 1)
        # The stock block doesn't wait for the other input, so its items must be there first.
        other = feeds[1 - selected]
        other.put(ramp(part, 10_000 * (1 - selected)))
        if hasattr(block, "device") and _compiled.module():
            wait_until(partial(has_read, block, 1 - selected, end))
        wait_until(lambda other=other, end=end: other.nitems_written(0) == end)
        feeds[selected].put(ramp(part, 10_000 * selected))
        wait_until_taken(block, end)
        wait_until(partial(has_read, block, 1, end))
        if step:
            change(block, *step)
    for feed in feeds:
        feed.put(np.zeros(0, F), last=True)
    top.wait()
    return [(end.data(), tags_in(end)) for end in ends]


@pytest.mark.parametrize("change", [by_setter, by_message])
def test_items_and_tags_are_switched_as_on_stock(change, device):
    ours = switched(clradio.gr.selector(4, 1, 1, device=device), change)
    assert [len(items) for items, _ in ours] == [2 * PART, PART, 2 * PART]
    assert ours == switched(blocks.selector(4, 1, 1), change)


def test_a_pair_of_selectors_chooses_a_branch(device):
    """The branch that is not chosen gives the second selector no items at all."""
    top, end = gr.top_block(), sink(F)
    feed = Feed(F, 1, [tag(n) for n in range(0, 4 * PART, 50)])
    first, second = (clradio.gr.selector(4, 0, 0, device=device) for _ in range(2))
    top.connect(feed, first, clradio.gr.multiply_const_ff(2, device=device), second, end)
    top.connect((first, 1), blocks.multiply_const_ff(3), (second, 1))
    top.start()
    for part in range(4):
        first.set_output_index(part % 2)
        second.set_input_index(part % 2)
        feed.put(ramp(part), last=part == 3)
        wait_until(partial(has_read, end, 0, PART * (part + 1)))
    top.wait()
    assert end.data() == [x for part in range(4) for x in ramp(part) * (2 + part % 2)]
    assert [each[:3] for each in tags_in(end)] == [
        (n, "mark", str(n)) for n in range(0, 4 * PART, 50)
    ]


@pytest.mark.regions
def test_a_setter_starts_an_input_that_was_held_up(device):
    top, end, x = gr.top_block(), sink(F), np.arange(200_000, dtype=F)
    selector, start = clradio.gr.selector(4, 0, 0, device=device), source(x)
    top.connect(idle := Feed(F), selector, end)
    top.connect(start, (selector, 1))
    top.start()
    wait_until(lambda: selector.nitems_read(1))
    # Long enough for the rings to fill, and for the region to go to sleep.
    time.sleep(0.1)
    assert start.nitems_written(0) < len(x)
    selector.set_input_index(1)
    wait_until(partial(has_read, end, 0, len(x)))
    idle.put(np.zeros(0, F), last=True)
    top.wait()
    assert np.array_equal(end.data(), x)


def test_the_end_of_another_input_ends_nothing(device):
    top, end, x = gr.top_block(), sink(F), np.arange(200_000, dtype=F)
    selector = clradio.gr.selector(4, 1, 0, device=device)
    top.connect(source(x[:10]), selector, end)
    top.connect(source(x), (selector, 1))
    top.run()
    assert np.array_equal(end.data(), x)


def test_an_index_past_the_ports_is_refused(device):
    top, selector = gr.top_block(), clradio.gr.selector(4, 0, 0, device=device)
    top.connect(source(ramp(0)), selector, sink(F))
    top.run()
    with pytest.raises(IndexError, match="output_index must be below the 1 outputs"):
        selector.set_output_index(1)


@pytest.mark.regions
def test_while_the_selected_input_is_idle_another_from_the_same_file_waits(device):
    x, top, end = np.arange(300_000, dtype=F), gr.top_block(), sink(F)
    start, selector = source(x), clradio.gr.selector(4, 0, 0, device=device)
    gate = clradio.gr.pwr_squelch_ff(200, 1, 0, True, device=device)
    top.connect(start, gate, (selector, 0))
    top.connect(start, (selector, 1))
    top.connect(selector, end)
    top.start()
    wait_until(lambda: gate.nitems_read(0) > 0)
    time.sleep(0.3)
    taken = gate.nitems_read(0)
    selector.set_input_index(1)
    top.wait()
    assert taken < 150_000 and np.array_equal(end.data(), x)
