"""What all tests share. `CLRADIO_TEST_DEVICE` names the OpenCL device, by default `cpu`."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
OPENCL = os.environ.get("CLRADIO_TEST_DEVICE", "cpu")
TOLERANCE = 1e-5
# Whether the slowest tests take all of their cases, as in `make test-all`.
ALL_CASES = "CLRADIO_TEST_ALL" in os.environ
# A name that would end a string, a comment or a call in C, JSON or Python.
AWKWARD = 'it\'s "π" \\n *) {0} %s #'


def noise(count, dtype=np.complex64, seed=0):
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)
    values = rng.standard_normal(count)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal(count)
    return values.astype(dtype)


def low_pass(length, cutoff):
    taps = np.sinc(2 * cutoff * (np.arange(length) - (length - 1) / 2)) * np.hamming(length)
    return taps / taps.sum()


def fir(x, taps, decimation=1):
    return np.convolve(np.asarray(x) * np.float64(1), taps)[: len(x) : decimation]


def assert_close(got, expected, tolerance=TOLERANCE):
    got, expected = (np.asarray(x, np.complex128) for x in (got, expected))
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)


def python(*arguments, wrapper=(), env=None, **options):
    """Run Python in a process of its own, in which the tests' modules can be imported."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [*wrapper, sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path, **(env or {})},
        **{"capture_output": True, "text": True, "timeout": 500, **options},
    )


def script(code, **options):
    """Run code that must succeed in a process of its own, and return what it printed."""
    result = python("-c", textwrap.dedent(code), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def command(*arguments, **options):
    return python("-m", "clradio", *arguments, **options)


def build_with_cmake(source, flags="-Wall -Wextra -Werror"):
    """Build against the module that `make module` has installed, and return the build's folder."""
    module = os.environ.get("CLRADIO_TEST_MODULE", ROOT / "target" / "module" / "installed")
    configure = ["-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={module};{sys.prefix}"]
    for step in ([*configure, f"-DCMAKE_CXX_FLAGS={flags}"], ["--build", source / "build"]):
        result = subprocess.run(["cmake", *step], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return source / "build"
