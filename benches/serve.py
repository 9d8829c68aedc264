"""The cores that `clradio serve` takes with many clients, and the delay of a retune.

    python benches/serve.py --device native
    python benches/serve.py --device gpu --rate 100e6 --clients 256

The input is a cs16 file in a loop, at its own pace. All clients are on loopback, in this process.
One more client hops between two tones, and times the first sample of each. It runs only on Linux.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import selectors
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

CENTRE, CLIENT_RATE = 1_000_000_000, 250_000
# The hopping client's frequencies. It hears a tone 20 kHz above the first, and below the second.
HOPS, TONE = (-1_000_000, 1_000_000), 20_000


def write_band(path: Path, rate: float) -> None:
    t = np.arange(round(rate / 10)) / rate
    x = sum(np.exp(2j * np.pi * hertz * t) for hertz in (HOPS[0] + TONE, HOPS[1] - TONE))
    noise = np.random.default_rng(0).standard_normal(2 * len(t))
    (4000 * np.asarray(x).view(float) + 100 * noise).astype(np.int16).tofile(path)


def connect(port: int, offset: float) -> socket.socket:
    client = socket.create_connection(("127.0.0.1", port), timeout=60)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(struct.pack(">BIBI", 1, round(CENTRE + offset), 2, CLIENT_RATE))
    return client


def drain(clients: list[socket.socket], counts: list[int], done: threading.Event) -> None:
    selector, buffer = selectors.DefaultSelector(), bytearray(1 << 20)
    for index, client in enumerate(clients):
        selector.register(client, selectors.EVENT_READ, index)
    while not done.is_set():
        for key, _ in selector.select(0.1):
            counts[key.data] += clients[key.data].recv_into(buffer) // 2


def hop(port: int, seconds: float) -> list[float]:
    """The delays from a command to the new tone's first samples."""
    delays, rng, end = [], np.random.default_rng(0), time.monotonic() + seconds
    with connect(port, HOPS[0]) as client, client.makefile("rb") as stream:
        stream.read(12)

        def side() -> int:
            y = (np.frombuffer(stream.read(1000), np.uint8) - 127.5).view(complex)
            return int(np.vdot(y[:-1], y[1:]).imag < 0)

        while time.monotonic() < end:
            old = [side() for _ in range(50)][-1]
            # Samples come in bursts, and a command may come at any time between two.
            time.sleep(rng.uniform(0, 0.04))
            start = time.monotonic()
            client.sendall(struct.pack(">BI", 1, CENTRE + HOPS[1 - old]))
            while side() == old:
                pass
            delays.append(time.monotonic() - start)
    return delays


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(pid: int, port: int, options: argparse.Namespace) -> dict[str, object]:
    offsets = np.linspace(-0.45, 0.45, options.clients) * options.rate
    clients, counts = [connect(port, offset) for offset in offsets], [0] * options.clients
    done = threading.Event()
    reader = threading.Thread(target=drain, args=(clients, counts, done), daemon=True)
    reader.start()
    time.sleep(3)
    start, spent, before = time.monotonic(), cpu_seconds(pid), np.array(counts)
    delays = 1e3 * np.array(hop(port, options.seconds))
    seconds, spent, got = time.monotonic() - start, cpu_seconds(pid) - spent, counts - before
    done.set()
    reader.join()
    return {
        "cores": round(spent / seconds, 3),
        "slowest_client_share_of_its_rate": round(got.min() / seconds / CLIENT_RATE, 3),
        "retunes": len(delays),
        "retune_ms_median": round(np.median(delays), 1),
        "retune_ms_most": round(delays.max(), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="native")
    parser.add_argument("--rate", type=float, default=10e6)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--command", help="a clradio executable, in place of the package's")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        band, log = Path(folder, "band.cs16"), Path(folder, "log")
        write_band(band, options.rate)
        program = [options.command] if options.command else [sys.executable, "-m", "clradio"]
        facts = ["--rate", options.rate, "--frequency", CENTRE, "--device", options.device]
        limits = ["--max-clients", options.clients + 1, "--total-rate", "1G"]
        arguments = [*program, "serve", band, "--loop", "--listen=127.0.0.1:0", *facts, *limits]
        with log.open("w") as lines:
            server = subprocess.Popen(list(map(str, arguments)), stderr=lines)
        try:
            while not (ready := re.search(r"(.*): serving .*:(\d+)\n", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            figures = measure(server.pid, int(ready[2]), options)
        finally:
            server.kill()
            server.wait()
        slow = log.read_text().count("too slowly")
    shape = {"device": ready[1], "rate": options.rate, "clients": options.clients}
    print(json.dumps({**shape, **figures, "clients_that_lost_samples": slow}))


if __name__ == "__main__":
    main()
