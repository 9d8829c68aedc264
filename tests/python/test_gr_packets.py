"""The cyclic prefixer among stock blocks that work on tagged packets."""

import clradio.gr
import numpy as np
import pytest
from flow import sink, source, tag, tags_in
from gnuradio import blocks, gr
from support import noise


def prefixed(lengths, device):
    """Six symbols, through the prefixer and a stock block that reads its length tags."""
    top, end = gr.top_block(), sink()
    tags = [tag(offset, "length", length) for offset, length in lengths.items()]
    prefixer = clradio.gr.ofdm_cyclic_prefixer(8, 12, 3, "length", device=device)
    reader = blocks.tagged_stream_mux(np.dtype(np.complex64).itemsize, "length")
    top.connect(source(noise(48), 8, tags), prefixer, reader, end)
    top.run()
    return end


def test_a_stock_block_reads_the_new_lengths(device):
    end = prefixed({0: 2, 2: 4}, device)
    assert [each[:3] for each in tags_in(end)] == [(0, "length", "26"), (26, "length", "50")]
    assert len(end.data()) == 76


@pytest.mark.parametrize(
    ("lengths", "cause"),
    [
        ({0: 2, 3: 3}, 'item 2 starts a packet, but has no tag "length"'),
        ({0: 2, 2: -1}, 'the tag "length" must count symbols, unlike -1'),
    ],
)
def test_a_packet_with_no_length_ends_the_flowgraph(lengths, cause, device):
    with pytest.raises(ValueError, match=cause):
        prefixed(lengths, device)
