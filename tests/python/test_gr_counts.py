"""Where tags go in blocks that leave items out."""

from operator import attrgetter

import clradio.gr as cl
import numpy as np
import pytest
from flow import cutter, run, sink, source, tag, tags_in
from gnuradio import analog, gr
from support import assert_close, fir

F = np.float32
# Two bursts, each of whose samples is its own offset.
X = np.array([n if 10 <= n < 20 or 30 <= n < 33 else 0 for n in range(40)], F)


def marks(*stages, x=X, tags=(), most_per_call=4096):
    top, end = gr.top_block(), sink(F)
    top.connect(source(x, tags=tags), cutter(4, most_per_call), *stages, end)
    top.run()
    return end.data(), [(offset, key) for offset, key, *_ in tags_in(end)]


@pytest.mark.parametrize("most_per_call", [1, 4096])
def test_a_gate_keeps_tags_with_their_items_and_adds_its_own_as_stock(most_per_call):
    tags = [tag(offset, f"on {offset}") for offset in (3, 12, 25, 31)]
    y, found = marks(cl.pwr_squelch_ff(0, 1, gate=True), tags=tags, most_per_call=most_per_call)
    assert y == [*range(10, 20), *range(30, 33)]
    # The tags of items that are left out go to the next that passes.
    assert found == [
        (0, "on 3"),
        (1, "squelch_sob"),
        (2, "on 12"),
        (10, "on 25"),
        (10, "squelch_eob"),
        (11, "on 31"),
        (11, "squelch_sob"),
    ]


def test_without_a_gate_the_tags_frame_each_burst():
    y, found = marks(cl.pwr_squelch_ff(0, 1))
    assert y == list(X)
    assert found == marks(analog.pwr_squelch_ff(0, 1))[1] and len(found) == 4


def test_the_blocks_after_a_gate_get_its_count_and_its_tags(device):
    taps = [1, 0.5, 0.25]
    stages = [cl.abs_ff(device=device), cl.pwr_squelch_ff(0, 1, 0, True)]
    y, found = marks(*stages, cl.fir_filter_fff(2, taps, device=device), x=np.tile(X, 5000))
    assert_close(y, fir(np.tile(X[X > 0], 5000), taps, 2))
    assert found[:2] == [(1, "squelch_sob"), (5, "squelch_eob")] and len(found) == 19_999


def test_a_nan_does_not_stay_in_the_squelch():
    x = np.append([np.nan, np.inf], X).astype(F)
    assert marks(cl.pwr_squelch_ff(0, 1, gate=True), x=x)[0] == list(X[X > 0])


def test_skiphead_drops_the_tags_of_what_it_skips(device):
    tags = [tag(offset) for offset in (0, 11, 12, 39)]
    y, found = marks(cl.skiphead(4, 12, device=device), tags=tags, most_per_call=5)
    assert (y, found) == (list(X[12:]), [(0, "mark"), (27, "mark")])


def test_a_tag_through_a_decimator_still_sets_at_its_item(device):
    gain = cl.multiply_const_ff(1, device=device)
    gain.set_from_tags("k")
    stages = [cl.fir_filter_fff(10, [1], device=device), gain]
    y, _ = marks(*stages, x=np.ones(100, F), tags=[tag(54, "k", 2.0)])
    assert y == [1] * 5 + [2] * 5


C = np.complex64
LOWERING = [
    ("fir_filter_ccf", (10, [1]), C),
    ("fft_filter_ccf", (10, [1] * 300), C),
    ("freq_xlating_fir_filter_ccf", (10, [1], 0.1, 1), C),
    ("rational_resampler_ccf", (1, 10), C),
    ("rational_resampler_ccf", (3, 2), C),
    ("pfb.arb_resampler_ccf", (0.1,), C),
]
FRAMING = [
    ("pfb.channelizer_ccf", (10, [1]), C),
    ("integrate_cc", (10,), C),
    ("keep_one_in_n", (8, 7), C),
    ("stream_to_vector", (8, 16), C),
    ("power_spectrum_cf", (64,), F),
]


def last_marks(name, arguments, dtype, device):
    """For each output, how far from its end the tag of the last sample is, if it is there."""
    block = attrgetter(name)(cl)(*arguments, device=device)
    outputs = [dtype] * (3 if "channelizer" in name else 1)
    return [
        [end.nitems_read(0) - offset for offset, key, *_ in tags_in(end) if key == "mark"]
        for end in run(block, [np.ones(1009, C)], outputs, [tag(1008)])
    ]


@pytest.mark.parametrize(("name", "arguments", "dtype"), LOWERING)
def test_a_tag_on_the_last_sample_is_on_a_filters_last_output(device, name, arguments, dtype):
    assert last_marks(name, arguments, dtype, device) == [[1]]


@pytest.mark.parametrize(("name", "arguments", "dtype"), FRAMING)
def test_a_tag_is_not_on_a_frame_that_lacks_its_sample(device, name, arguments, dtype):
    assert not any(last_marks(name, arguments, dtype, device))


def test_a_tag_on_the_last_sample_passes_several_blocks(device):
    stages = [cl.fir_filter_fff(10, [1], device=device), cl.abs_ff(device=device)]
    stages.append(cl.fir_filter_fff(7, [1], device=device))
    y, found = marks(*stages, x=np.ones(1000, F), tags=[tag(999)])
    assert (y, found) == ([1] * 15, [(14, "mark")])
