"""A process beside the program, which compares its blocks and gives the closing summary.

The program keeps its own process, signals and exit status, and the summary comes however it ends.
"""

from __future__ import annotations

import os
import socket
import sys
import traceback
from collections.abc import Callable


def start(tell: Callable[[], str], keep: list[int]) -> None:
    """Calls `tell` in a process that is not this one's child, and prints the result.

    That process has only standard error and the files in `keep`.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        # In a session of its own, it is not ended by the Ctrl-C that ends the program.
        os.setsid()
        if not os.fork():
            _close_all_but([2, *keep])
            os.write(2, tell().encode(errors="replace"))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def comparison(connection: socket.socket, device: str, remark: str = "") -> list[str]:
    """Compares until the program ends. With a `remark` on the blocks, it is silent about none."""
    from ..compare.remote import Remote

    remote = Remote(device)
    remote.serve(connection)
    lines = remote.finish(remark)
    return [f"clradio: {line}\n" for line in lines if remote.has_seen_blocks or not remark]


def _close_all_but(kept: list[int]) -> None:
    """Each number stays taken, since Python may still own it."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/proc/self/fd")):
        if number not in (nothing, *kept):
            os.dup2(nothing, number)


def _for_python_program(number: int, device: str) -> None:
    connection = socket.socket(fileno=number)
    start(lambda: "".join(comparison(connection, device, " made in C++")), [number])


if __name__ == "__main__":
    _for_python_program(int(sys.argv[1]), sys.argv[2])
