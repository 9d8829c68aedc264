"""C++ programs, built outside the checkout against the module that `make module` has installed."""

import os
import shutil
import subprocess

import pytest
from support import OPENCL, ROOT, build_with_cmake, command


def built(source, name, folder):
    return build_with_cmake(shutil.copytree(ROOT / source, folder / "source")) / name


def run(*words, **env):
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | env, timeout=200)


@pytest.fixture(scope="module")
def eight_blocks(tmp_path_factory):
    return built("flowgraphs/cpp", "eight_blocks", tmp_path_factory.mktemp("example"))


@pytest.mark.parametrize("name", ["native", OPENCL])
def test_eight_blocks_on_one_ring_are_right(eight_blocks, name):
    result = run(eight_blocks, name)
    assert result.returncode == 0 and result.stdout.endswith("and 8 are right\n"), result
    assert result.stdout.count("Region") == result.stdout.count("From the host") == 1


@pytest.mark.parametrize("transfer", ["mapped", "staged"])
def test_eight_blocks_on_one_ring_survive_intels_driver(eight_blocks, transfer):
    """Its kernels are queued, but don't run."""
    wrapper = ROOT / "scripts" / "with-intel-driver"
    result = run(
        wrapper, eight_blocks, "gpu", CLRADIO_SKIP_SELF_TEST="1", CLRADIO_TRANSFER=transfer
    )
    assert result.returncode == 1 and "8 outputs are complete" in result.stdout, result
    assert "Region 1 on Intel" in result.stdout


def test_it_needs_no_python(eight_blocks):
    libraries = run("ldd", eight_blocks).stdout
    assert "libgnuradio-clradio" in libraries and "libpython" not in libraries


def test_the_classes_beside_stock_ones(tmp_path):
    program = built("tests/cpp", "interface", tmp_path)
    result = run(program, OPENCL)
    assert result.returncode == 0, result
    # Blocks of two cores could not share a region.
    result = command("accelerate", "--device", "native", program, "native", "regions")
    assert result.stdout.startswith("Region 1 on native: fir_filter, absolute\n"), result
