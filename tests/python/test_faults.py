"""A fault at every OpenCL call of a run, through the strict layer that `cargo test` builds."""

import ctypes
import gc
import itertools
import logging
import os
import sys
from pathlib import Path

import clradio
import numpy as np
import pytest
from support import ROOT, assert_close, fir, noise, python

LAYER = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug/deps/libstrict.so")
FAULTS = ["status -5", "status -60", "error -9999", "endless"]
X, TAPS = noise(3000), [0.25] * 9
EXPECTED = abs(fir(2 * X, TAPS, 2))


def through_numpy(device):
    stages = [clradio.MultiplyConst(2), clradio.FirFilter(TAPS, decimation=2), clradio.Magnitude()]
    chain, pooled = clradio.Chain(stages, device=device), clradio.empty(2000, device=device)
    pooled[:] = X[1000:]
    return np.concatenate([chain(X[:1000]), chain(pooled)])


def through_gnuradio(device):
    import flow
    from gnuradio import gr

    top, end = gr.top_block(), flow.sink(np.float32)
    stages = [
        clradio.gr.multiply_const_cc(2, device=device),
        clradio.gr.fir_filter_ccf(2, TAPS, device=device),
        clradio.gr.complex_to_mag(device=device),
    ]
    for stage in stages:
        stage.set_max_output_buffer(8192)
    top.connect(flow.source(X), *stages, end)
    try:
        top.run()
    finally:
        assert_close(end.data(), EXPECTED[: len(end.data())])
    return end.data()


def sweep(run, fault):
    def empty_the_pool():
        device.memory_budget = 0
        device.memory_budget = budget

    layer, device, errors = ctypes.CDLL(str(LAYER)), clradio.Device("cpu"), 0
    layer.strict_fired.restype = ctypes.c_bool
    budget, bystander = device.memory_budget, clradio.Chain([clradio.Conjugate()], device=device)
    run(device)
    gc.freeze()
    for n in itertools.count():
        gc.collect()
        assert device.statistics()["leased_bytes"] == 0
        empty_the_pool()
        device.set_deadline(100)
        assert_close(bystander(X), X.conj())
        empty_the_pool()
        device.set_deadline(0.04 if fault == "endless" else 100)
        layer.strict_arm(f"{fault} after {n}".encode())
        try:
            assert_close(run(device), EXPECTED)
        except clradio.DeviceError as error:
            assert device.name in str(error)
            assert fault.split()[-1].replace("endless", "deadline") in str(error)
            errors += 1
        fired = layer.strict_fired()
        layer.strict_arm(b"")
        if not fired:
            return errors


@pytest.mark.parametrize(("fault", "transfer"), list(zip(FAULTS, ["staged", "mapped"] * 2)))
@pytest.mark.parametrize("run", ["through_numpy", "through_gnuradio"])
def test_each_fault_gives_the_right_output_or_a_clear_error(run, fault, transfer, tmp_path):
    env = {"OPENCL_LAYERS": LAYER, "CLRADIO_TRANSFER": transfer, "CLRADIO_CACHE_DIR": tmp_path}
    result = python(__file__, run, fault, env=env)
    assert result.returncode == 0, result.stderr
    assert "strict: no rule was broken" in result.stderr
    # At the least, a run is an upload, three kernels and a download.
    assert int(result.stdout.split()[-1]) >= 5


if __name__ == "__main__":
    logging.disable()
    print(sweep(globals()[sys.argv[1]], sys.argv[2]))
    gc.unfreeze()
