"""Blocks that users write, in GNU Radio."""

import textwrap

import clradio
import clradio.gr
import numpy as np
import pytest
from flow import chain, sink, source, tag, tags_in
from gnuradio import analog, digital, gr
from gnuradio.grc.core.utils import epy_block_io
from support import assert_close, fir, low_pass, noise, python
from test_own_blocks import REWRITES, limited, qpsk, received, receiver, soft_limit, windows


def test_the_rewritten_loops_give_what_stock_gives(device):
    x = qpsk(5000)
    for name, stock in (
        ("agc2", analog.agc2_cc(0.1, 0.01)),
        ("costas", digital.costas_loop_cc(0.02, 4)),
    ):
        assert_close(chain(x, clradio.gr.block(REWRITES[name])(device=device)), chain(x, stock))


def test_a_function_joins_a_region_passes_tags_and_follows_them(device):
    x, top, end = noise(4000), gr.top_block(), sink(np.float32)
    limiter = clradio.gr.block(soft_limit)(level=2, device=device)
    limiter.level = 0.5
    limiter.set_from_tags("level")
    median = clradio.gr.block(window=5, decimation=2)(lambda w: np.median(w))(device=device)
    magnitude = clradio.gr.complex_to_mag(device=device)
    top.connect(source(x, tags=[tag(1000, "level", 0.25)]), limiter, magnitude, median, end)
    top.run()
    y = abs(limited(x, np.where(np.arange(4000) < 1000, 0.5, 0.25)))
    assert_close(end.data(), np.median(windows(y, 5, 2), 1))
    assert [it[:2] for it in tags_in(end)] == [(500, "level")]
    assert limiter.level == 0.25
    assert clradio.gr.report(top).lower().count("region") == 1


def test_types_follow_annotations_or_the_argument():
    @clradio.gr.block
    def low_bits(x: np.int16, bits=4):
        return (x & ((1 << bits) - 1)).astype(np.uint8)

    x = noise(100, np.int16)
    np.testing.assert_array_equal(chain(x, low_bits(3), dtype=np.uint8), x & 7)
    x = noise(100, np.float32)
    assert_close(chain(x, clradio.gr.block(soft_limit)(type="real"), dtype=np.float32), limited(x))


def test_a_composed_block_is_one_region(device):
    x, top, ends = noise(4000), gr.top_block(), [sink(), sink(np.float32)]
    block = clradio.gr.block(receiver)(device=device)
    block.set_cutoff(0.2)
    top.connect(source(x), block)
    for port, end in enumerate(ends):
        top.connect((block, port), end)
    del block
    top.run()
    for end, expected in zip(ends, received(x, 0.2, 1)):
        assert_close(end.data(), expected)
    assert clradio.gr.report(top).lower().count("region") == 1


def test_a_composed_block_groups_samples_for_an_fft():
    @clradio.gr.block(composed=True)
    def spectrum(x):
        return clradio.Fft(8)(clradio.FirFilter(low_pass(5, 0.2))(x))

    x = noise(80)
    expected = np.fft.fft(fir(x, low_pass(5, 0.2)).reshape(-1, 8))
    assert_close(chain(x, spectrum(), vlen=8), expected.ravel())


@pytest.mark.parametrize(
    ("options", "result"), [("", "abs(x) * gain"), ("(composed=True)", "clradio.Magnitude()(x)")]
)
def test_companion_reads_an_embedded_block(options, result):
    function = f'def level(x, gain=2.0):\n "Its doc."\n return {result}'
    read = epy_block_io.extract(f"import clradio\n@clradio.gr.block{options}\n{function}")
    assert (read.cls, read.doc, read.params) == ("level", "Its doc.", [("gain", "2.0")])
    assert (read.sinks[0], read.sources[0]) == (("0", "complex", 1), ("0", "float", 1))
    assert read.callbacks == ["gain"]


def test_companion_gets_annotated_ports_and_only_the_setters_that_work():
    read = epy_block_io.extract(
        "import clradio, numpy as np\n@clradio.gr.block(composed=True)\n"
        "def f(x: float): return clradio.Delay(1)(x)"
    )
    assert read.sinks[0] == ("0", "float", 1)
    read = epy_block_io.extract(
        "import clradio, numpy as np\n@clradio.gr.block(window=2)\n"
        "def f(w: bool, h=np.ones(2), mode='a'): return w @ h"
    )
    assert (read.sinks[0], read.params[0]) == (("0", "byte", 1), ("h", "[1.0, 1.0]"))
    assert read.callbacks == ["h"]


def test_a_step_is_interpreted_where_the_system_refuses_new_code():
    code = """
        import ctypes, sys, clradio.gr
        from test_own_blocks import REWRITES, clradio, qpsk, assert_close
        # PR_SET_MDWE, as systemd's MemoryDenyWriteExecute sets it.
        if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):
            sys.exit(print("no such setting"))
        x, graph = qpsk(500), clradio.Graph("native")
        graph.output(*(REWRITES["costas"]()(graph.input()) for _ in range(9)))
        for y in graph(*[x] * 9):
            assert_close(y, clradio.Chain([clradio.CostasLoop(0.02, 4)], "native")(x))
    """
    result = python("-c", textwrap.dedent(code))
    assert result.returncode == 0, result.stderr
    if "no such setting" in result.stdout:
        pytest.skip("Linux refuses new code since version 6.3")
    assert "costas is interpreted" in result.stderr
