"""GNU Radio's own tests of the blocks that we replace, under `clradio accelerate`.

They are not installed. `CLRADIO_TEST_GNURADIO_SOURCE` names an unpacked source tree of the
installed version.
"""

import os
import re
from pathlib import Path

import clradio.gr
import pytest
from support import command, python

SOURCE = os.environ.get("CLRADIO_TEST_GNURADIO_SOURCE")
MODULES = ["analog", "blocks", "channels", "digital", "fft", "filter"]
NAMES = {*clradio.gr.__all__, *clradio.gr.pfb.__all__} - {"pfb"}
NETWORKING = re.compile("socket|zeromq|zmq|udp|tcp|ctrlport|controlport|xmlrpc", re.IGNORECASE)

# They pin the count at the end of a stream. There the stock block drops outputs that its input
# determines, or makes some from memory past its input.
KNOWN = {
    "qa_rational_resampler": {"test_000_1_to_1", "test_001_interp"},
    "qa_clock_recovery_mm": {"test03", "test04"},
    "qa_pfb_clock_sync": {"test02"},
}
# Only a test that it has switched off makes one of our blocks.
IDLE = {"qa_fmdet"}


def files():
    """Those that make one of our blocks by its name, and open no socket."""
    for module in MODULES:
        for path in sorted(Path(SOURCE, f"gr-{module}", "python", module).glob("qa_*.py")):
            text = path.read_text()
            made = re.findall(rf"\b(?:{'|'.join(MODULES)}|pfb)\.(\w+)\(", text)
            if NAMES & set(made) and path.stem not in IDLE and not NETWORKING.search(text):
                yield pytest.param(path, id=path.stem)


def failures(result):
    assert re.search(r"^Ran [1-9]\d* test", result.stderr, re.MULTILINE), result.stderr[-3000:]
    return set(re.findall(r"^(?:FAIL|ERROR): (\w+)", result.stderr, re.MULTILINE))


@pytest.mark.skipif(not SOURCE, reason="set CLRADIO_TEST_GNURADIO_SOURCE to GNU Radio's source")
@pytest.mark.parametrize("path", list(files()) if SOURCE else [None])
def test_what_passes_on_stock_passes_under_accelerate(path, tmp_path):
    options = {"cwd": tmp_path, "env": {"srcdir": str(path.parent)}}
    result = command("accelerate", "--device", "native", path, **options)
    assert re.search(r"clradio: \d+ blocks moved", result.stderr), result.stderr[-3000:]
    if failed := failures(result) - KNOWN.get(path.stem, set()):
        assert failed <= failures(python(path, **options)), result.stderr[-6000:]


@pytest.mark.skipif(not SOURCE, reason="set CLRADIO_TEST_GNURADIO_SOURCE to GNU Radio's source")
def test_the_source_has_the_files():
    assert len(list(files())) > 50
