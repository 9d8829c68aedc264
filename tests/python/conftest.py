import os
import re
import signal
from pathlib import Path

import clradio
import pytest
from support import OPENCL, ROOT

# SoapySDR is kept from the system's modules, since some search the network for radios.
os.environ["SOAPY_SDR_ROOT"] = str(ROOT / "tests" / "python" / "soapy")
os.environ.pop("SOAPY_SDR_PLUGIN_PATH", None)
# A shell's background job ignores Ctrl-C, and so would the programs to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--block", help="run only the tests of this block and of its constructors")


def pytest_collection_modifyitems(config, items):
    if block := config.getoption("block"):
        specs = {spec.name: spec for spec in clradio._core.catalogue()}
        if block not in specs:
            raise pytest.UsageError(f"there is no block {block!r}")
        names = {block, *(constructor.name for constructor in specs[block].constructors)}
        items[:] = [item for item in items if names & set(re.split(r"[-\[\]]", item.name))]


def pytest_sessionfinish(session, exitstatus):
    # A block that GNU Radio lacks has no stock case.
    if session.config.getoption("block") and exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = pytest.ExitCode.OK


@pytest.fixture(scope="session")
def opencl():
    """Held for all tests, so that each program is built once. A missing driver is a failure."""
    return clradio.Device(OPENCL)


@pytest.fixture(params=["native", "opencl"])
def device(request):
    return (
        clradio.Device("native") if request.param == "native" else request.getfixturevalue("opencl")
    )


@pytest.fixture
def recordings():
    folder = Path(os.environ.get("CLRADIO_TEST_RECORDINGS", ROOT.parent / "shared" / "recordings"))
    if not folder.is_dir():
        pytest.skip(f"there are no recordings in {folder}: set CLRADIO_TEST_RECORDINGS")
    return folder
