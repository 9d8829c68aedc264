"""What `clradio bench` and `clradio tune` report and keep. No test here depends on a speed."""

import hashlib
import json

import pytest
from support import OPENCL, command

SMALL = {"CLRADIO_MEMORY_MIB": "256"}


def run(*arguments, env=None):
    result = command(*arguments, "--json", env={**SMALL, **(env or {})})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_bench_reports_each_workload_and_its_share_of_the_memory(tmp_path):
    report = run("bench", "math", "fft100", "--device", "native", "--report", tmp_path / "r.json")
    assert report == json.loads((tmp_path / "r.json").read_text())
    assert [row["workload"] for row in report["workloads"]] == ["math", "fft100"]
    for row, size in zip(report["workloads"], (8 + 4, 8 + 8)):
        share = size * row["on_device"]["median"] / (16 * report["copy"]["median"])
        assert row["share"] == pytest.approx(share)
    assert {"version", "system", "processor", "cores", "device", "driver", "tuning"} < set(report)


@pytest.mark.parametrize(
    ("kind", "settings", "size"),
    [
        ("add", [], 3 * 8),
        ("fir_filter", ["taps=[1, 2, 1]", "decimation=4", "type=real"], 4 + 1),
        ("real_and_imaginary", [], 8 + 2 * 4),
        ("signal_source", ["frequency=1k"], 8),
    ],
)
def test_bench_times_any_block(kind, settings, size):
    options = [word for setting in settings for word in ("--set", setting)]
    (row,) = run("bench", "--block", kind, *options, "--device", "native")["workloads"]
    assert row["native"]["bytes_per_second"] / row["native"]["median"] == pytest.approx(size)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spectum"], 'the nearest is "spectrum"'),
        (["--block", "fir_fliter"], "fir_filter"),
        (["--block", "fir_filter"], "taps"),
        (["--block", "delay", "--set", "delay=x"], "delay must be"),
        (["--set", "k=1"], "--block"),
    ],
)
def test_bench_names_what_is_wrong(arguments, cause):
    result = command("bench", *arguments)
    assert result.returncode != 0 and cause in result.stderr


def test_a_tuning_is_kept_and_a_damaged_one_ignored(tmp_path):
    env, tune = {"CLRADIO_CACHE_DIR": str(tmp_path)}, ["tune", "--device", OPENCL]

    def in_use():
        return run("bench", "multiply", "--device", OPENCL, env=env)["tuning"]

    assert in_use() == {}
    others = set(tmp_path.iterdir())
    run(*tune, "--reset", env=env)
    (file,) = set(tmp_path.iterdir()) - others
    found = run(*tune, "--seconds", "2", env=env)
    assert in_use() == found["tuning"] and not found["faults"] and found["untried"] > 0

    text = b"fft_radix 8\nformula_run 16\nformula_group 77\nfrom_another_release 1\n"
    file.write_bytes(hashlib.sha256(text).digest() + text)
    assert in_use() == {"fft_radix": 8, "formula_run": 16}
    file.write_bytes(file.read_bytes()[:-1])
    assert in_use() == {}


def test_tune_says_when_it_cannot_keep_its_result(tmp_path):
    (tmp_path / "file").touch()
    env = {"CLRADIO_CACHE_DIR": str(tmp_path / "file")}
    result = command("tune", "--reset", "--device", OPENCL, env=env)
    assert result.returncode == 1 and "CLRADIO_CACHE_DIR" in result.stderr
    assert "needs no tuning" in command("tune", "--device", "native", env=env).stdout
