"""`clradio accelerate --compare` finds the faults that are planted, and no others."""

import re

import numpy as np
import pytest
from support import OPENCL, ROOT, command, noise, python


def compared(scene, device="native"):
    """The standard output, and the text of each difference under its block's constructor."""
    result = command(
        "accelerate", "--device", device, "--compare", "-m", "compare_scenes", *scene.split()
    )
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    print(result.stderr)
    return result, dict(re.findall(r"differs: (\S+) .*\n((?:clradio:     .*\n)+)", result.stderr))


def totals(result):
    blocks, items = re.search(r"compared (\d+) block.* on ([\d,]+) items", result.stderr).groups()
    return int(blocks), int(items.replace(",", ""))


def test_planted_faults_are_named_with_their_places():
    result, found = compared("planted_faults")
    expected = {
        "multiply_const_cc": "values: output 0: item 12,345 is 2.002+0j, and on stock 2+0j",
        "skiphead": "counts: output 0: 4,989 items, and 4,990 on stock",
        "conjugate_cc": "tags: output 0: mark=100 is missing, and on stock on item 100",
        "fir_filter_ccf": "tags: output 0: mark=100 is on item 103, and on stock on item 100",
        "quadrature_demod_cf": "values: output 0: item 1 is -0.248",
        **dict.fromkeys(["rotator_cc", "sig_source_f", "agc_cc"], "values: output 0: item"),
        **dict.fromkeys(["symbol_sync_cc", "costas_loop_cc"], "values: output 0: item"),
    }
    assert found.keys() == expected.keys()
    for name, text in expected.items():
        assert text in found[name]
    assert re.search(r"skiphead \(\w+, made at compare_scenes.py:\d+\)", result.stderr)


@pytest.mark.regions
def test_a_faulty_setter_or_message_is_named():
    found = compared("planted_setters")[1]
    assert "values: output 0 after set_k" in found["add_const_cc"]
    assert "values: output 0 after a message to cmd" in found["rotator_cc"]


@pytest.mark.parametrize(
    ("scene", "blocks", "items"),
    [
        ("every_constructor", 140, 400_000),
        ("every_constructor 0 steered", 130, 300_000),
        ("drift_and_tails", 8, 4_000_000),
        ("loops_on_bursts", 7, 700_000),
        ("changes_while_running", 2, 100_000),
        ("early_and_unequal_ends", 14, 200_000),
        pytest.param("with_the_interpreter_locked", 2, 100_000, marks=pytest.mark.regions),
    ],
)
def test_right_blocks_are_not_named(scene, blocks, items):
    result, found = compared(scene)
    assert not found and "none differed" in result.stderr
    assert totals(result)[0] >= blocks and totals(result)[1] >= items


def test_memory_does_not_grow_with_the_run():
    """The longer run has 240 MB more on its ports."""
    result, _ = compared("long_run")
    assert int(result.stdout) < 30 and totals(result)[1] == 21_000_000


@pytest.mark.parametrize(
    ("scene", "cause"), [("stalled_twin", "stalled"), ("live_source", "not to delay a live source")]
)
def test_a_twin_that_hangs_does_not_hang_the_program(scene, cause):
    result, found = compared(scene)
    assert result.stdout == "600000\n" and not found
    assert re.search(f"not compared .*{cause}: conjugate_cc", result.stderr)


@pytest.mark.parametrize("device", ["native", OPENCL])
def test_the_program_gives_what_it_gives_without(tmp_path, device):
    bits = np.sign(noise(5000, float))[np.arange(50_000) * 96 // 1000]
    np.exp(2j * np.pi * np.cumsum(0.24 + 0.03 * bits)).astype("F").tofile(tmp_path / "in")
    program = ROOT / "flowgraphs" / "stock" / "fsk_receiver.py", tmp_path / "in"
    plain = command("accelerate", "--device", device, *program, tmp_path / "plain")
    both = command("accelerate", "--device", device, "--compare", *program, tmp_path / "both")
    assert plain.returncode == both.returncode == 0 and plain.stdout == both.stdout
    assert "none differed" in both.stderr and totals(both)[0] == 5, both.stderr
    assert plain.stderr.splitlines()[-1] in both.stderr
    first, second = (np.fromfile(tmp_path / name, "u1") for name in ("plain", "both"))
    assert len(first) == len(second) > 4700 and (first == second)[50:].all()


def test_without_the_cpp_block_the_program_stays_stock(tmp_path):
    code = """if True:
        import clradio
        clradio.accelerate("native", compare=True)
        import compare_scenes
        compare_scenes.changes_while_running()
    """
    result = python("-c", code, env={"CLRADIO_GR_DIR": str(tmp_path)})
    assert result.returncode == 0 and "no block moved" in result.stderr
    assert "run clradio install-gr first" in result.stderr
