"""No setter holds up a live stream. These count programs rather than time the stream."""

import clradio.gr as cl
import numpy as np
import pytest
from flow import Feed, sink
from gnuradio import gr
from support import assert_close, low_pass, noise, wait_until

PART = 6000
X = noise(5 * PART)


def taps(*lengths):
    return [low_pass(length, 0.02).tolist() for length in lengths]


# Other tests use none of these decimations and sizes, so their programs are of no help.
CASES = [
    ("fir_filter_ccf", (12, [1]), "set_taps", taps(351, 3000, 1, 61)),
    ("freq_xlating_fir_filter_ccf", (12, [1], 0.1, 1), "set_taps", taps(351, 3000, 1, 61)),
    ("rational_resampler_ccf", (5, 12, [1]), "set_taps", taps(351, 3000, 1, 61)),
    ("tuner_bank_cc", ([1], [0.1], 1, 12), "set_taps", taps(351, 900, 1, 61)),
    ("moving_average_cc", (2, 1), "set_length", [5, 3000, 2, 100]),
    ("fft_vcc", (12, True, []), "set_window", [[0.5] * 12, [], [2] * 12, []]),
]


def with_setters(block, setter, values, programs):
    sizes = [
        side.sizeof_stream_item(0) // 8
        for side in (block.input_signature(), block.output_signature())
    ]
    top, feed, end = gr.top_block(), Feed(vlen=sizes[0]), sink(vlen=sizes[1])
    top.connect(feed, block, end)
    top.start()
    counts = []
    for index, part in enumerate(X.reshape(-1, PART), 1):
        feed.put(part, last=index > len(values))
        if index <= len(values):
            outputs = index * PART // sizes[0] * block.interpolation() // block.decimation()
            wait_until(lambda: end.nitems_read(0) >= outputs - 1)  # noqa: B023
            wait_until(lambda: block.nitems_read(0) * sizes[0] == index * PART)  # noqa: B023
            counts.append(programs())
            getattr(block, setter)(values[index - 1])
            counts.append(programs())
    top.wait()
    return np.array(end.data()), [*counts, programs()]


@pytest.mark.parametrize(
    ("name", "arguments", "setter", "values"), CASES, ids=[c[0] for c in CASES]
)
def test_no_build_stops_a_running_stream(opencl, name, arguments, setter, values):
    """PoCL launches nothing while it builds. With other drivers, only the stream must not build."""

    def programs():
        return sum(opencl.statistics()[key] for key in ("programs_built", "programs_loaded"))

    (y, counts), (expected, _) = (
        with_setters(getattr(cl, name)(*arguments, device=device), setter, values, programs)
        for device in (opencl, "native")
    )
    assert counts[1::2] == counts[2::2]
    assert len(set(counts)) == 1 or not opencl.name.startswith(("pthread-", "cpu-"))
    assert_close(y, expected)
