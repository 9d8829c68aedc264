"""Where `auto` runs the blocks in each front end, on imitations of a slow and of an instant GPU."""

import json

import numpy as np
import pytest
from support import ROOT, command, script

LAYER = ROOT / "target" / "debug" / "deps" / "libstrict.so"
INSTANT = "Imitated instant GPU"
pytestmark = pytest.mark.skipif(not LAYER.exists(), reason="the Rust tests build the imitations")


@pytest.fixture
def on(tmp_path):
    return lambda device: {
        "OPENCL_LAYERS": str(LAYER),
        "STRICT_DEVICE": device,
        "CLRADIO_DEVICE": "",
        "CLRADIO_CACHE_DIR": str(tmp_path / "cache"),
    }


@pytest.mark.regions
def test_a_region_leaves_a_slow_gpu_and_says_why_unless_the_gpu_is_named(on):
    code = """
        import clradio.gr as cl, flow, numpy as np
        from gnuradio import blocks, gr
        for device in "auto", "gpu":
            top, end = gr.top_block(), flow.sink()
            stage = cl.fir_filter_ccf(1, [0.1] * 20, device=device)
            few = cl.keep_one_in_n(8, 1000, device=device)
            last = cl.conjugate_cc(device=device)
            top.connect(flow.source(np.ones(9999, "F")), stage, few, blocks.copy(8), last, end)
            top.run()
            said = [words in cl.report(top) for words in ("items/s on native", "don't pay")]
            print(stage.device().name, last.device().name, *said, round(end.data()[-1].real, 3))
    """
    lines = script(code, env=on("middling")).splitlines()
    assert lines[:2] == [
        "native native True True 2.0",
        "Imitated middling GPU Imitated middling GPU False False 2.0",
    ]


@pytest.mark.regions
def test_a_heavy_region_stays_on_a_fast_gpu(on):
    code = """
        import clradio.gr as cl, flow, numpy as np
        from gnuradio import gr
        top, stage = gr.top_block(), cl.pfb_arb_resampler_ccf(0.9, [1e-3] * 64000, 32)
        top.connect(flow.source(np.ones(999, "F")), stage, flow.sink())
        top.run()
        print(stage.device().name)
    """
    assert script(code, env=on("instant")).splitlines()[0] == INSTANT


@pytest.mark.regions
def test_a_trial_feeds_joined_streams_at_their_own_rates(on):
    code = """
        import clradio, clradio.gr as cl, flow, numpy as np
        from gnuradio import analog, gr
        top, add, device = gr.top_block(), cl.add_cc(), clradio.Device("auto")
        device.memory_budget = 512 << 20
        mixer, wave = cl.multiply_cc(), cl.sig_source_c(1, analog.GR_COS_WAVE, 0.1, 1)
        top.connect(flow.source(np.ones(99, "F")), cl.interp_fir_filter_ccf(300, [1] * 900), add)
        top.connect(flow.source(np.ones(9999, "F")), (add, 1))
        top.connect(add, cl.keep_one_in_n(8, 50), mixer, flow.sink())
        top.connect(wave, (mixer, 1))
        top.run()
        print(cl.report(top))
    """
    text = script(code, env=on("instant"))
    assert f"items/s on {INSTANT}" in text and "failure" not in text


def test_a_chain_chooses_by_the_size_of_its_first_call(on):
    code = """
        import clradio, numpy as np
        device = clradio.Device("auto")
        chain = clradio.Chain([clradio.Resampler(9, 10, np.ones(36_000))], device)
        for count in 10, 50_000:
            chain.reset()
            chain(np.ones(count, "F"))
            before = device.statistics()["uploaded_bytes"]
            chain(np.ones(9, "F"))
            print(device.statistics()["uploaded_bytes"] - before)
    """
    assert script(code, env=on("instant")).split()[:2] == ["0", "72"]


def test_a_chain_that_has_left_the_gpu_still_takes_and_gives_its_arrays(on):
    code = """
        import clradio, clradio.signal, numpy as np
        x, taps = np.random.default_rng(0).standard_normal(90_000).astype("F"), [0.1] * 30
        device, expected = clradio.Device("auto"), np.convolve(x, taps)[: len(x)]
        chain = clradio.Chain([clradio.FirFilter(taps)])
        after = clradio.Chain([clradio.Conjugate()])
        pinned = clradio.empty(1000)
        pinned[:] = x[-1000:]
        parts = chain(x[:60_000]), after(chain(clradio.to_device(x[60_000:-1000]))), chain(pinned)
        print(np.allclose(np.concatenate(parts), expected, atol=1e-5))
        for samples in x, clradio.to_device(x), x, x[:99]:
            y = np.asarray(clradio.signal.lfilter(taps, 1, samples))
            print(np.allclose(y, expected[: len(y)], atol=1e-5))
    """
    assert script(code, env=on("middling")).split()[:5] == ["True"] * 5


@pytest.mark.parametrize(
    "words", [["run", "spectrum", "x.cu8"], ["scan", "x.cu8", "--channels", "146.1M", "-o", "out"]]
)
def test_the_command_leaves_a_slow_gpu(tmp_path, on, words):
    np.random.default_rng(0).integers(100, 156, 1 << 20, np.uint8).tofile(tmp_path / "x.cu8")
    facts = ["--rate", "1M", "--frequency", "146M", "--json"]
    result = command(*words, *facts, cwd=tmp_path, env=on("middling"))
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["device"] == "native"
