"""What `clradio accelerate` replaces, what it leaves, and what it says."""

import os
import sys
import textwrap

import numpy as np
import pytest
from support import AWKWARD, assert_close, command, python

CHAIN = """
from gnuradio import analog, blocks, filter, gr
def chain(*stages):
    top, end = gr.top_block(), blocks.vector_sink_f()
    top.connect(blocks.vector_source_f([1, 2, 3, 4] * 250), *stages, end)
    top.run()
    return end.data()
"""


@pytest.fixture
def accelerated(tmp_path):
    def run(code, *options, arguments=(), status=0):
        path = tmp_path / "my program.py"
        path.write_text(CHAIN + textwrap.dedent(code))
        result = command("accelerate", "--device", "native", *options, path, *arguments)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_it_says_what_moved_what_stayed_and_why(accelerated):
    result = accelerated(
        """
        stages = [blocks.multiply_const_ff(2), blocks.multiply_const_ff(3), blocks.max_ff(1)]
        stages += [blocks.add_const_ff(1), blocks.threshold_ff(-float("inf"), 12.5)]
        print(chain(*stages)[:4], [type(stage).__module__.split(".")[0] for stage in stages])
    """,
        "--except",
        "blocks.Add_Const*",
    )
    origins = ["clradio"] * 2 + ["gnuradio"] * 3
    assert result.stdout == f"[0.0, 1.0, 1.0, 1.0] {origins}\n"
    for part in [
        "2 blocks moved: 2 x multiply_const_ff",
        "add_const_ff (it was excepted)",
        "max_blk (clradio has no such block)",
        "threshold_ff (threshold: low must be",
    ]:
        assert part in result.stderr


def test_the_program_runs_as_python_would_run_it(accelerated, tmp_path):
    (tmp_path / "beside.py").write_text("from gnuradio.blocks import abs_ff")
    arguments = ["--device", "x", "--", AWKWARD, "-h"]
    code = "import beside, sys; beside.abs_ff(); print(__name__, sys.argv[1:]); sys.exit(7)"
    result = accelerated(code, arguments=arguments, status=7)
    assert result.stdout == f"__main__ {arguments}\n" and "moved: abs_ff" in result.stderr


WHERE = """
import sys
from gnuradio import blocks
print(type(blocks.abs_ff()).__module__, file=sys.stderr)
print(__name__, __file__, __package__, __spec__ and __spec__.name, sys.argv, sys.path[0])
"""


@pytest.mark.parametrize("program", ["-m pack.tool", "-m pack", "pack", "pack/tool.py", "on_path"])
def test_modules_folders_and_commands_run_as_python_would_run_them(tmp_path, program):
    for name in "pack/tool.py", "pack/__main__.py", "pack/__init__.py", "bin/on_path":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#!/usr/bin/env python3\n{WHERE}")
        (tmp_path / name).chmod(0o755)
    place = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}}
    arguments = "--", "-m", "--compare", program
    stock = python(*program.replace("on_", f"{tmp_path}/bin/on_").split(), *arguments, **place)
    ours = command("accelerate", "--device", "native", *program.split(), *arguments, **place)
    assert ours.stdout == stock.stdout and "__main__" in ours.stdout, ours.stderr
    assert "clradio.gr" in ours.stderr and "gnuradio.blocks" not in ours.stderr


def test_a_shell_script_is_refused(accelerated, tmp_path):
    for text, cause in ("#!/bin/sh\necho", "a script for /bin/sh"), ("echo hi", "not valid Python"):
        (tmp_path / "start").write_text(text)
        result = accelerated("", tmp_path / "start", status=1)
        assert cause in result.stderr and "Traceback" not in result.stderr


PARTS = """
import numpy as np
from flow import run
from support import low_pass, noise
taps, results = low_pass(32, 0.1).tolist(), []
def keep(block, dtype="F", outputs=1):
    assert isinstance(block, gr.hier_block2) and block.to_hier_block2()
    ends = run(block, [noise(4000, dtype)], [dtype] * outputs)
    results.extend(np.array(end.data()[:300], "F") for end in ends)
def tuner():
    return filter.freq_xlating_fft_filter_ccc(2, taps, 10, 100)

block = tuner()
block.set_nthreads(1), block.set_center_freq(-20), block.set_taps(low_pass(32, 0.2))
assert (block.decim, block.center_freq, block.samp_rate, len(block.taps)) == (2, -20, 100, 32)
keep(block)
block = tuner()
block._rotator.set_phase_inc(0.3), block._filter.set_taps(taps[::-1])
assert len(block._filter.taps()) == 32
keep(block)
block = tuner()
block.disconnect(block._filter, block._rotator)
block.connect(block._filter, blocks.conjugate_cc(), block._rotator)
block.set_center_freq(5)
keep(block)

block = filter.pfb.channelizer_ccf(4, taps)
block.pfb.set_channel_map([3, 2, 1, 0])
assert block.pfb.channel_map() == [3, 2, 1, 0] and block._nchans == 4 and block._taps == taps
keep(block, outputs=4)
block = filter.pfb.channelizer_ccf(4)
block.disconnect((block.pfb, 1), (block, 1))
block.connect((block.pfb, 1), blocks.multiply_const_cc(2), (block, 1))
keep(block, outputs=4)
keep(analog.fm_deemph(48e3), "f"), keep(analog.fm_preemph(48e3), "f")
np.save(__import__("sys").argv[1], results)
"""


def test_a_program_can_reach_for_the_parts_of_a_hierarchy(accelerated, tmp_path):
    result = accelerated(PARTS, arguments=[tmp_path / "ours"])
    assert "3 x freq_xlating_fft_filter_ccc, 2 x pfb.channelizer_ccf" in result.stderr
    assert python(tmp_path / "my program.py", tmp_path / "stock").returncode == 0
    ours, stock = (np.load(tmp_path / f"{name}.npy") for name in ("ours", "stock"))
    assert ours.shape == (13, 300)
    for got, expected in zip(ours, stock):
        assert_close(got, expected, 1e-4)


@pytest.mark.regions
def test_such_a_hierarchy_still_runs_as_one_block(accelerated):
    code = """
        tuner = filter.freq_xlating_fft_filter_ccc(2, [1, 2], 10, 100)
        tuner.set_center_freq(20)
        chain(blocks.float_to_complex(), tuner, blocks.complex_to_mag(), analog.fm_deemph(48e3))
    """
    assert (
        "translating_fir_filter, magnitude, fm_deemphasis" in accelerated(code, "--report").stderr
    )


def test_an_error_that_stock_has_too_is_the_stock_one(accelerated):
    result = accelerated("blocks.multiply_const_ff('two')", status=1)
    assert "incompatible constructor arguments" in result.stderr.split("Traceback")[-1]


def test_hierarchical_blocks_and_their_default_taps(accelerated):
    result = accelerated("""
        receiver = analog.wfm_rcv(240e3, 5)
        receiver.fm_demod.set_gain(2)
        print(round(sum(chain(filter.pfb.arb_resampler_fff(1.5))[500:1100]) / 600, 1))
    """)
    assert result.stdout == "2.5\n" and "stayed" not in result.stderr
    assert all(name in result.stderr for name in ["quadrature_demod_cf", "pfb_arb_resampler_fff"])


def test_an_exception_holds_for_a_blocks_other_names_and_its_parts(accelerated):
    code = "blocks.add_vcc(), analog.wfm_rcv(240e3, 5), filter.pfb.arb_resampler_fff(1.5).pfb"
    result = accelerated(code, "--except", "add_vcc,wfm_rcv", "--except", "pfb.arb_resampler_fff")
    assert "no block moved" in result.stderr and "quadrature_demod_cf" in result.stderr


def test_a_thread_that_outlives_the_program_finds_its_classes(accelerated):
    result = accelerated("""
        import pickle, threading
        class Own: pass
        def later():
            threading.main_thread().join()
            print(type(pickle.loads(pickle.dumps(Own()))).__name__)
        threading.Thread(target=later).start()
    """)
    assert result.stdout == "Own\n"


def test_a_class_stays_a_class(accelerated):
    result = accelerated("""
        class Louder(blocks.multiply_const_ff):
            def __init__(self):
                super().__init__(10)
        ours, own = blocks.multiply_const_ff(2), Louder()
        print(isinstance(ours, blocks.multiply_const_ff), isinstance(own, blocks.multiply_const_ff))
        print(isinstance(ours, Louder), isinstance(ours, blocks.add_ff), chain(ours, own)[0])
    """)
    assert result.stdout == "True True\nFalse False 20.0\n"
    assert "(Louder is derived from it)" in result.stderr


@pytest.mark.regions
def test_the_report_has_the_regions(accelerated):
    result = accelerated("chain(blocks.abs_ff(), blocks.add_const_ff(1))", "--report")
    assert "Region 1 on native: absolute, add_const" in result.stderr


def test_the_function_reaches_names_that_were_imported_before():
    code = """if True:
        from gnuradio.blocks import abs_ff, conjugate_cc
        import clradio
        clradio.accelerate("native", exclude="conjugate_cc")
        print(abs_ff().device().name, hasattr(conjugate_cc(), "device"))
    """
    result = python("-c", code)
    assert result.stdout == "native False\n" and "moved: abs_ff" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--except", "fft_vc"], "no constructor 'fft_vc'; the nearest is 'fft_v"),
        (["--device", "no such card"], "no such card"),
        (["missing.py"], "missing.py"),
        (["-m", "no_such.module"], "no_such"),
        (["-m", "email"], "no module email.__main__"),
        ([sys.executable], "does not link GNU Radio"),
        (["drawing.grc"], "run grcc first"),
    ],
)
def test_a_wrong_call_runs_nothing(accelerated, options, cause):
    result = accelerated("print('ran')", *options, status=1)
    assert not result.stdout and cause in result.stderr and "Traceback" not in result.stderr
