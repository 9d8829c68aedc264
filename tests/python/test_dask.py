"""A real cluster of two processes on this machine."""

import os

import clradio.dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import OPENCL, assert_close, low_pass, noise


@clradio.block(window=7, decimation=3)
def peak(w, gain=2.0):
    return gain * np.max(abs(w))


@clradio.block(composed=True)
def peaks(x, gain=2.0):
    return peak(gain)(clradio.Rotator(0.3)(x))


CHAINS = {
    "own": [peaks(3.0), clradio.block(lambda x, k=1.0: np.log(x + k))(0.5)],
    "tuner": [
        clradio.TranslatingFirFilter(low_pass(257, 0.05), 0.123, 1, 8),
        clradio.Rotator(0.3),
        clradio.Resampler(3, 7),
    ],
    "spectrum": [clradio.Delay(77), clradio.PowerSpectrum(100, overlap=0.5, averages=7)],
    "vectors": [
        clradio.Channelizer(6, oversample_rate=1.5),
        clradio.MultiplyConst(range(6)),
        clradio.Integrate(11),
        clradio.MovingAverage(30, 1),
    ],
    "arbitrary": [clradio.ArbitraryResampler(0.7312), clradio.KeepOneInN(3), clradio.Fft(50)],
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def path(tmp_path):
    noise(2 * 100_003, np.int16).tofile(tmp_path / "long.cs16")
    return tmp_path / "long.cs16"


@pytest.mark.parametrize("name", CHAINS)
def test_the_result_is_that_of_one_run(client, path, name):
    chain = clradio.Chain(CHAINS[name], "native")
    result = clradio.dask.process(chain, path, OPENCL if name == "tuner" else "native", 9973)
    expected = chain(clradio.read(path).samples)
    assert result.shape == expected.shape
    assert_close(result.compute(), expected)


def test_a_worker_dies_midway(client, path):
    def die_once(part, block_id=None):
        if str(block_id) == "(5,)" and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    marker, result = (
        path.with_name("died"),
        clradio.dask.process(CHAINS["tuner"], path, "native", 9973),
    )
    computed = result.map_blocks(die_once, dtype=result.dtype).compute()
    assert marker.exists()
    assert_close(computed, clradio.Chain(CHAINS["tuner"], "native")(clradio.read(path).samples))


def test_feedback_is_refused_by_name(path):
    with pytest.raises(ValueError, match="one_pole has feedback"):
        clradio.dask.process([clradio.Magnitude(), clradio.OnePole(0.1)], path)
