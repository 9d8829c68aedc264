"""Survival on Intel's real GPU driver, in a mode where kernels are queued but do not run."""

import signal

import pytest
from support import ROOT, python, script

ON_INTEL = {
    "wrapper": [ROOT / "scripts" / "with-intel-driver"],
    "env": {"CLRADIO_SKIP_SELF_TEST": "1"},
}
WIRINGS = {
    "one source": "for block in eight: top.connect(head, block, blocks.null_sink(8))",
    "chain": "top.connect(head, *eight, blocks.null_sink(8))",
}


@pytest.mark.parametrize("transfer", ["mapped", "staged"])
@pytest.mark.parametrize("wiring", WIRINGS)
def test_eight_multiply_blocks_survive(wiring, transfer):
    code = f"""
        import os
        os.environ["CLRADIO_TRANSFER"] = {transfer!r}
        from gnuradio import blocks, gr
        import clradio
        device, top, head = clradio.Device("gpu"), gr.top_block(), blocks.head(8, 3_000_000)
        eight = [clradio.gr.multiply_const_cc(k, device=device) for k in range(8)]
        top.connect(blocks.null_source(8), head)
        {WIRINGS[wiring]}
        top.run()
        print(device.name, [block.nitems_written(0) for block in eight] == [3_000_000] * 8)
    """
    printed = script(code, **ON_INTEL)
    assert "Intel" in printed and printed.endswith("True\n")


@pytest.mark.parametrize(("second_start", "status"), [(4096, -signal.SIGABRT), (8192, 0)])
def test_the_driver_does_abort_on_overlapping_host_ranges(second_start, status):
    code = f"""
import ctypes as c, mmap
cl = c.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c.c_void_p
platform, device, GPU, USE_HOST_PTR = c.c_void_p(), c.c_void_p(), c.c_uint64(4), c.c_uint64(8)
assert cl.clGetPlatformIDs(1, c.byref(platform), None) == 0
assert cl.clGetDeviceIDs(platform, GPU, 1, c.byref(device), None) == 0
context = c.c_void_p(cl.clCreateContext(None, 1, c.byref(device), None, None, None))
ring = (c.c_char * 16384).from_buffer(mmap.mmap(-1, 16384))
for start in (0, {second_start}):
    assert cl.clCreateBuffer(context, USE_HOST_PTR, c.c_size_t(8192), c.byref(ring, start), None)
"""
    result = python("-c", code, **ON_INTEL)
    assert result.returncode == status, result.stderr


def test_a_device_that_computes_nothing_is_skipped():
    code = """
        import clradio
        print(clradio.Device().name, clradio.devices()[0]["problem"])
    """
    printed = script(code, wrapper=ON_INTEL["wrapper"])
    assert printed.startswith("native the self-test kernel gave a wrong answer on Intel")
