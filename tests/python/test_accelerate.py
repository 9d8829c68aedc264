"""What `clradio accelerate` replaces, what it leaves, and what it says."""

import textwrap

import pytest
from support import AWKWARD, command, python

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
        (["drawing.grc"], "run grcc first"),
    ],
)
def test_a_wrong_call_runs_nothing(accelerated, options, cause):
    result = accelerated("print('ran')", *options, status=1)
    assert not result.stdout and cause in result.stderr and "Traceback" not in result.stderr
