"""Runs a compiled program as it is, or under `clradio accelerate`, and counts its CPU time."""

from __future__ import annotations

import ctypes
import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

DEVICE = os.environ.get("CLRADIO_TEST_DEVICE", "auto")
RUNS = 3
# The options of `clradio accelerate`, or None for stock.
Options = Sequence[str] | None
SIDES: tuple[Options, Options] = (None, [])
_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Run:
    process: subprocess.Popen[bytes]
    # These are known after the end.
    output: str = ""
    cpu_seconds: float = 0.0


@contextmanager
def running(
    command: list[str], options: Options, folder: Path, env: Mapping[str, str] | None = None
) -> Iterator[Run]:
    """The program must end by itself, with the status 0."""
    if options is not None:
        accelerate = [sys.executable, "-m", "clradio", "accelerate", "--device", DEVICE]
        command = [*accelerate, *options, *command]
    # The process that gives the summary then becomes a child of this one, and its time counts.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    before, log = _children_seconds(), folder / "log"
    with log.open("wb") as file:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    run = Run(process)
    try:
        yield run
        assert process.wait(600) == 0
    finally:
        process.kill()
        process.wait()
        if options is not None:
            os.wait()
        run.output, run.cpu_seconds = log.read_text(errors="replace"), _children_seconds() - before
        print(*(line for line in run.output.splitlines() if "clradio" in line), sep="\n")
        if process.returncode:
            print(run.output[-4000:])
    assert options is None or "blocks moved" in run.output


def assert_no_more_cpu(title: str, measure: Callable[[Options], float]) -> None:
    """Stock and clradio take turns, so that other load affects both."""
    turns = [[measure(options) for options in SIDES] for _ in range(RUNS)]
    stock, ours = map(statistics.median, zip(*turns))
    print(f"{title}: {ours:.2f} CPU seconds, and {stock:.2f} on stock")
    assert ours <= stock


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
