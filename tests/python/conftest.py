import os
from pathlib import Path

import clradio
import pytest
from support import OPENCL, ROOT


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
