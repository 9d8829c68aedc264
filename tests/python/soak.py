"""256 blocks on one device, in GNU Radio flowgraphs that start, stop, retune and rewire at random.

It fails on a wrong sample, an error or growing memory. One stream goes on past 2^32 samples.
"""

import argparse
import gc
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import clradio
import clradio.gr as cl
import numpy as np
from gnuradio import blocks, gr
from support import noise, wait_until

PERIOD, GAINS, FLOWGRAPHS = 4096, [1, 2, 3, 4], 63


class Checker(gr.sync_block):
    """Holds each `every`th sample to a periodic signal, times one of some gains."""

    def __init__(self, period, gains, every=1, decimation=1):
        super().__init__("checker", [np.complex64], None)
        self.period, self.gains, self.every, self.decimation = period, gains, every, decimation
        self.count, self.wrong, self.is_lost = 0, 0, False
        # The filters are full after one period.
        self.first, self.shift = PERIOD, 0

    def errors(self, x, places, shift):
        expected = self.period[(self.decimation * places + shift) % len(self.period)]
        return np.min([abs(x - gain * expected) for gain in self.gains], axis=0)

    def work(self, inputs, _):
        # A pause drops what the rings hold, on stock blocks too.
        if self.is_lost:
            self.first, self.shift, self.is_lost = self.count + 3 * PERIOD, None, False
        x = inputs[0][:: self.every]
        places = self.count + self.every * np.arange(len(x))
        x, places = x[places >= self.first], places[places >= self.first]
        if self.shift is None and len(x) >= 4:
            shifts = np.c_[: len(self.period)]
            self.shift = self.errors(x[:4], places[:4], shifts).sum(1).argmin()
        if self.shift is not None:
            self.wrong += np.count_nonzero(~(self.errors(x, places, self.shift) < 1e-4))
        self.count += len(inputs[0])
        return len(inputs[0])


def come_and_go(device, seed, stop):
    """Runs four blocks, again and again, and returns the runs and the samples checked."""
    rng, runs, samples = random.Random(seed), 0, 0
    while not stop.is_set():
        x, decimation = noise(PERIOD, seed=seed), rng.choice([1, 2, 8])
        taps = noise(length := rng.choice([9, 33, 700]), np.float32, seed) / length**0.5
        filtered = np.fft.ifft(np.fft.fft(x.conj().astype(complex)) * np.fft.fft(taps, PERIOD))
        top, end = gr.top_block(), Checker(filtered * 1j, GAINS, decimation=decimation)
        stages = [
            cl.conjugate_cc(device=device),
            cl.fir_filter_ccf(decimation, taps, device=device),
            cl.multiply_const_cc(1j, device=device),
            cl.multiply_const_cc(1, device=device),
        ]
        source = blocks.vector_source_c(x.tolist(), True)
        top.connect(source, blocks.throttle(8, 5e4), *stages, end)
        top.start()
        for _ in range(rng.randrange(20)):
            stop.wait(rng.random())
            stages[3].set_k(rng.choice(GAINS))
            stages[1].set_taps(taps)
            if rng.random() < 0.1:
                top.lock()
                top.disconnect(*stages[1:])
                stages[2] = cl.multiply_const_cc(1j, device=device)
                top.connect(*stages[1:])
                end.is_lost = True
                top.unlock()
        top.stop()
        top.wait()
        assert not cl.failures(top) and not end.wrong, (cl.failures(top), end.wrong)
        runs, samples = runs + 1, samples + end.count
    return runs, samples


def endless(device):
    """Four blocks that turn a constant by 3/8 of a cycle for each sample."""
    top, end = gr.top_block(), Checker(np.exp(2j * np.pi * 3 / 8 * np.arange(8)), [1], every=101)
    stages = [
        cl.add_const_cc(1, device=device),
        cl.freq_xlating_fir_filter_ccf(1, [1], 3, 8, device=device),
        cl.conjugate_cc(device=device),
        cl.delay(8, 8, device=device),
    ]
    top.connect(blocks.null_source(8), *stages, end)
    return top, end


def resident_mib():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) / 256


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    gr.logging().set_default_level(gr.log_levels.error)
    device, stop, memory = clradio.Device(options.device), threading.Event(), []
    top, end = endless(device)
    top.start()
    with ThreadPoolExecutor(FLOWGRAPHS) as threads:
        jobs = [threads.submit(come_and_go, device, seed, stop) for seed in range(FLOWGRAPHS)]
        while len(memory) < 60 and not any(job.done() for job in jobs):
            time.sleep(options.minutes)
            gc.collect()
            memory.append((resident_mib(), device.statistics()["reserved_bytes"] / 2**20))
        stop.set()
    wait_until(lambda: end.count > 2**32 or cl.failures(top), seconds=600)
    top.stop()
    top.wait()
    runs, samples = np.sum([job.result() for job in jobs], axis=0)
    middle, last = np.median(memory[20:40], axis=0), np.median(memory[40:], axis=0)
    print(f"{device.name}: {runs} runs with {samples} samples, and a stream of {end.count}")
    for name, before, after in zip(["process", "pool"], middle, last):
        print(f"{name}: {before:.0f} MiB in the middle third, {after:.0f} in the last")
    assert not cl.failures(top) and not end.wrong, (cl.failures(top), end.wrong)
    assert (last < 1.1 * middle).all()


if __name__ == "__main__":
    main()
