"""`clradio install-gr`, and life without it."""

import shutil

import clradio.gr as cl
import pytest
from clradio import _locations
from gnuradio import gr
from support import ALL_CASES, ROOT, command, python

EXAMPLE = """
import clradio.gr as cl, flow, numpy as np
from gnuradio import gr
top, end = gr.top_block(), flow.sink()
stages = [cl.multiply_const_cc(2, device="native") for _ in range(2)]
top.connect(flow.source(np.ones(3, "F")), *stages, end)
top.run()
print(end.data() == [4] * 3, cl.report(top))
"""


def test_the_other_tests_run_on_the_cpp_block():
    assert not isinstance(cl.conjugate_cc(device="native").to_basic_block(), gr.block_gateway)


def test_without_it_the_blocks_work_and_say_once_how_to_get_it(tmp_path):
    result = python("-c", EXAMPLE, env={"CLRADIO_GR_DIR": tmp_path})
    assert result.stdout.startswith("True In no region: clradio_multiply_const_cc0 on native, ")
    assert result.stderr.count("clradio install-gr") == 1 and not list(tmp_path.iterdir())


def test_the_python_block_passes_the_tests_that_need_no_region(tmp_path):
    files = ["gr_controls", "gr_counts", "gr_exit", "gr_flowgraphs", "gr_subclasses"]
    if ALL_CASES:
        files += ["gr_stock", "clenabled", "gr_arguments", "gr_neighbours", "receivers"]
    result = python(
        "-m",
        "pytest",
        "-q",
        *(ROOT / "tests" / "python" / f"test_{name}.py" for name in files),
        *("-m", "not regions", "-k", "not opencl"),
        env={"CLRADIO_GR_DIR": tmp_path, "CLRADIO_TEST_SEEDS": "2"},
    )
    assert result.returncode == 0, result.stdout[-4000:]


def test_a_missing_tool_is_named_with_its_package(tmp_path):
    env = {"CLRADIO_GR_DIR": tmp_path / "gr", "CXX": "no-such-compiler"}
    result = command("install-gr", "--into", tmp_path / "grc", env=env)
    assert result.returncode == 1 and "needs a C++ compiler" in result.stderr
    assert "apt install g++\n" in result.stderr and "cxx-compiler" in result.stderr
    assert (tmp_path / "grc" / "clradio_pwr_squelch.block.yml").exists()


def test_a_damaged_module_is_not_used_and_is_built_again(tmp_path):
    env = {"CLRADIO_GR_DIR": tmp_path}
    where = "from clradio._locations import block as l; l().parent.mkdir(); print(l(), end='')"
    with open(python("-c", where, env=env).stdout, "wb") as file:
        file.write(b"not a library")
    library = _locations.preloaded_library().parent
    shutil.copytree(library, tmp_path / library.name)
    result = python("-c", EXAMPLE, env=env)
    assert result.stdout.startswith("True In no region") and "install-gr" in result.stderr
    result = command("install-gr", "--into", tmp_path / "grc", env=env)
    assert result.returncode == 0, result.stderr
    result = python("-c", EXAMPLE, env=env)
    assert (result.stdout[:13], result.stderr) == ("True Region 1", "")


@pytest.mark.parametrize("version", ["3.8.5.0", "3.9.8.0", "4.0.0", None])
def test_another_gnu_radio_is_named(tmp_path, version):
    (tmp_path / "gnuradio").mkdir()
    (tmp_path / "gnuradio" / "__init__.py").touch()
    if version:
        major, api = version.split(".")[:2]
        facts = {"version": version, "major_version": major, "api_version": api}
        lines = (f"def {name}(): return {value!r}\n" for name, value in facts.items())
        (tmp_path / "gnuradio" / "gr.py").write_text("".join(lines))
    uses = [("-c", f"import clradio.{module}") for module in ("gr", "clenabled")]
    uses += [("-m", "clradio", word, "--into", tmp_path) for word in ("install-gr", "install-grc")]
    for use in uses:
        result = python(*use, env={"PYTHONPATH": tmp_path})
        last = result.stderr.splitlines()[-1]
        assert result.returncode == 1 and "GNU Radio 3.10" in last and (version or "has no") in last
