"""`clradio accelerate` on a compiled program, and on the C++ modules of a Python program."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from clradio import _locations
from clradio._accelerate.stand_ins import stock_constructors
from gnuradio import gr
from support import OPENCL, ROOT, build_with_cmake, command, python


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """It is built once for all of pytest's workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "stock program"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            build_with_cmake(shutil.copytree(ROOT / "tests" / "stock_program", folder))
    return folder / "build" / "stock_program"


def accelerated(*arguments, status=0, device="native", **options):
    result = command("accelerate", "--device", device, *arguments, **options)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


def test_each_class_behaves_as_stock_and_each_stock_block_has_a_class():
    result = python("-m", "preloaded_cases")
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr
    plain_blocks = {
        name
        for name, stock in stock_constructors().items()
        if isinstance(stock, type) and issubclass(stock, gr.gr_python.block)
        if name == stock.__name__
    }
    assert len(plain_blocks) > 120
    assert plain_blocks <= set(result.stdout.rpartition("passed:")[2].split())


@pytest.mark.parametrize("device", ["native", OPENCL])
def test_it_gives_the_stock_results_and_says_what_moved_and_what_stayed(program, device):
    stock = subprocess.run([program, "receive"], capture_output=True, text=True, check=True)
    options = "--report", "--except", "blocks.multiply_const_f*"
    ours = accelerated(*options, program, "receive", "7", status=7, device=device)
    got, expected = (np.array(each.stdout.split(), float) for each in (ours, stock))
    assert len(got) == 7 and np.allclose(got, expected, rtol=1e-4)
    for part in [
        "2 blocks moved: freq_xlating_fir_filter_ccf, pll_freqdet_cf",
        "multiply_const_ff (it was excepted)",
        "threshold_ff (threshold: low must be",
        "stayed stock: head (clradio has no such block)",
        "stayed stock: negate (stock_program has its own code)",
        ": translating_fir_filter, pll\n",
    ]:
        assert part in ours.stderr
    assert ("Region 1 on native" in ours.stderr) == (device == "native")


@pytest.mark.parametrize("former", [{}, {"LD_PRELOAD": "libm.so.6"}])
def test_children_are_left_alone(program, tmp_path, former):
    folder = tmp_path / "a cache: $LIB"
    library = _locations.preloaded_library()
    (folder / library.parent.name).mkdir(parents=True)
    shutil.copy(library, folder / library.parent.name)
    env = {"CLRADIO_GR_DIR": str(folder), "PATH": f"{program.parent}:/usr/bin", **former}
    # PoCL would set this itself.
    env["HWLOC_PLUGINS_PATH"] = "/dev/null"
    env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    words = [sys.executable, "-m", "clradio", "accelerate", program, "children"]
    ours, stock = (
        subprocess.run(each, env=env, capture_output=True, text=True, timeout=100, check=True)
        for each in (words, words[4:])
    )
    assert ours.stdout == "clradio_abs_ff" + stock.stdout.removeprefix("abs_blk")
    assert stock.stdout.count("abs_blk\n") == 3 and ours.stderr.count("moved: abs_ff\n") == 1


def test_the_summary_comes_after_a_crash_too(program):
    result = accelerated(program, "crash", status=-signal.SIGKILL)
    assert result.stderr == "clradio: 1 blocks moved: abs_ff\n"


def test_compare_follows_setters_and_new_connections(program):
    result = accelerated("--compare", program, "change")
    found = re.search(r"compared 3 blocks with stock, on ([\d,]+) items: none", result.stderr)
    assert found and int(found[1].replace(",", "")) > 300_000, result.stderr


def test_compare_names_the_blocks_that_differ(program):
    result = accelerated("--compare", program, "mislead")
    found = dict(re.findall(r"differs: (\S+) .*\n((?:clradio:     .*\n)+)", result.stderr))
    assert found.keys() == {"multiply_const_ff", "keep_one_in_n"}
    assert "values: output 0: item 1 is 3, and on stock 2" in found["multiply_const_ff"]
    assert "5,000 items, and 10,000 on stock" in found["keep_one_in_n"]
    assert "mark=mark is on item" in found["keep_one_in_n"]
    assert "(clradio_multiply_const_ff0, made in stock_program)" in result.stderr


def test_a_program_that_it_cannot_serve_is_refused(program, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 3; }")
    other, link = "libgnuradio-runtime.so.3.9.8", "-Wl,--no-as-needed,-rpath,$ORIGIN"
    for words in ["-shared", "-o", other, f"-Wl,-soname,{other}"], ["-o", "old", link, other]:
        subprocess.run(["cc", "main.c", *words], cwd=tmp_path, check=True)
    for name, mode in ("privileged", 0o4755), ("data", 0o644):
        shutil.copy(program, tmp_path / name)
        (tmp_path / name).chmod(mode)
    for arguments, cause in [
        (["./old"], f"built for another GNU Radio: 3.9.8 ({tmp_path}/{other})"),
        (["./privileged"], "privileges of its own"),
        (["./data"], "not executable"),
        (["--except", "abs_f", program], "the nearest is 'abs_ff'"),
        (["--device", "no such card", program], "no such card"),
    ]:
        result = accelerated(*arguments, status=1, cwd=tmp_path)
        assert cause in result.stderr and not result.stdout and "moved" not in result.stderr


MODULATOR = """
from gnuradio import analog, blocks, digital, gr
top, end = gr.top_block(), blocks.vector_sink_f()
modulator = digital.cpmmod_bc(analog.cpm.GAUSSIAN, 0.5, 4, 3, 0.3)
symbols = blocks.vector_source_b([1, 255, 255, 1, 1] * 100)
top.connect(symbols, modulator, blocks.complex_to_real(), blocks.add_const_ff(1), end)
top.run()
print(*end.data())
"""


def test_a_python_program_shares_a_region_with_its_cpp_modules(tmp_path):
    (path := tmp_path / "modulator.py").write_text(MODULATOR)
    ours = accelerated("--report", "--compare", "--except", "char_to_float,add_const_ff", path)
    got, expected = (np.array(each.stdout.split(), float) for each in (ours, python(path)))
    assert len(got) == 2000 and np.allclose(got, expected, atol=1e-4)
    for part in [
        "3 blocks moved: complex_to_real, interp_fir_filter_fff, frequency_modulator_fc\n",
        "stayed stock: add_const_ff, char_to_float (it was excepted)\n",
        "Region 1 on native: resampler, frequency_modulator, real\n",
        "compared 1 block with stock, on 2,000 items: none differed",
        "compared 2 blocks made in C++ with stock, on 4,000 items: none differed",
    ]:
        assert part in ours.stderr
