"""Flowgraphs for `clradio accelerate --compare`, which test_compare.py runs by name.

A fault is planted by putting a wrong subclass in the place of one of our classes.
"""

import resource
import sys
import threading

import flow
import numpy as np
import pmt
from clradio._accelerate.compare import trial, watch
from clradio._accelerate.stand_ins import stock_constructors
from clradio.gr._classes import all_classes
from flow import Feed, attach_sinks, chain, post, sink, source, tag
from gnuradio import analog, blocks, digital, filter, gr
from support import low_pass, noise, wait_until

TAGS = [tag(offset) for offset in range(100, 20_000, 1000)]


def plant(name, arguments=lambda *given: given, after=lambda block: None, **methods):
    right = all_classes()[name]

    def __init__(self, *given, **more):
        right.__init__(self, *arguments(*given), **more)
        after(self)

    all_classes()[name] = type(name, (right,), {"__init__": __init__, **methods})
    return right


def run(x, *stages, tags=(), dtype=np.complex64):
    top, end = gr.top_block(), sink(dtype)
    top.connect(source(x, tags=tags), *stages, end)
    top.run()
    return np.array(end.data())


def symbols(count, seed=0):
    return np.sign(noise(count, float, seed))


def bursts(sps=4):
    """BPSK with long stretches of noise before, between and after."""
    parts = [np.r_[np.zeros(20_000), symbols(4000, seed)] for seed in range(3)]
    x = np.convolve(np.r_[(*parts, np.zeros(9000))].repeat(sps), np.ones(sps) / sps, "same")
    return (x + np.where(x == 0, 0.7, 0.05) * noise(len(x))).astype("F")


def planted_faults():
    x = noise(20_000)
    plant("multiply_const_cc", lambda k: [k * 1.001])
    run(np.r_[np.zeros(12_345), np.ones(50)].astype("F"), blocks.multiply_const_cc(2))
    plant("skiphead", lambda size, count: [size, count + 1])
    run(np.ones(5000, "F"), blocks.skiphead(8, 10))
    plant("conjugate_cc", after=lambda b: b.gateway.set_tag_propagation_policy(gr.TPP_DONT))
    run(x, blocks.conjugate_cc(), blocks.add_const_cc(1), tags=TAGS)
    plant("fir_filter_ccf", after=lambda block: block.gateway.declare_sample_delay(3))
    run(x, filter.fir_filter_ccf(1, [1, 2]), tags=TAGS)
    plant("quadrature_demod_cf", lambda gain: [-gain])
    run(x, analog.wfm_rcv(240e3, 5), dtype="f")
    plant("rotator_cc", lambda step: [step + 1e-4])
    run(x, blocks.rotator_cc(0.1))
    plant("sig_source_f", lambda rate, wave, frequency, *rest: [rate, wave, frequency + 1, *rest])
    top = gr.top_block()
    top.connect(
        analog.sig_source_f(48e3, analog.GR_SIN_WAVE, 1e3, 1), blocks.head(4, 9000), sink("f")
    )
    top.run()
    plant("agc_cc", lambda rate, reference: [rate, 1.2 * reference])
    run(x, analog.agc_cc(0.01, 1))
    clean = symbols(9000).repeat(4).astype("F")
    plant("symbol_sync_cc", lambda kind, sps, *rest: [kind, sps + 1, *rest])
    run(clean, digital.symbol_sync_cc(digital.TED_GARDNER, 4, 0.02, 1, 1, 0.1))
    plant("costas_loop_cc", lambda width, order: [1e-6, order])
    run(clean * np.exp(0.01j * np.arange(len(clean))).astype("F"), digital.costas_loop_cc(0.06, 2))


def fed(block, steps, size=30_000):
    """Feeds noise before and after each step, and lets each part be compared before the next."""
    top, feed, end = gr.top_block(), Feed(), sink()
    top.connect(feed, block, end)
    top.start()
    for number, step in enumerate([*steps, None]):
        before = len(end.data())
        feed.put(noise(size, seed=number), last=not step)
        wait_until(lambda before=before: len(end.data()) > before + size // 8)
        if step:
            step(top, feed, end)
    top.wait()


def planted_setters():
    right = plant("add_const_cc", set_k=lambda self, k: right.set_k(self, -k))
    adder = blocks.add_const_cc(1)
    fed(adder, [lambda *_: adder.set_k(5)], 200_000)
    watch.handler_of = lambda *_: lambda _: None
    rotator = blocks.rotator_cc(0.1)
    # The replica's handler is the C++ one, which must be deaf too.
    all_classes()["rotator_cc"].to_basic_block = deaf(all_classes()["rotator_cc"].to_basic_block)
    fed(rotator, [lambda *_: post(rotator, "cmd", pmt.to_pmt({"inc": 0.5}))], 200_000)


def deaf(to_basic_block):
    def method(self):
        if "_watch" not in vars(self):
            self.gateway.set_msg_handler(pmt.intern("cmd"), lambda _: None)
        return to_basic_block(self)

    return method


def every_constructor(seed=2, is_steered=False):
    """With the seed 0 the input is so loud that some stock loops would crash."""
    from loop_cases import CASES
    from stock_cases import draw, samples, vlen_at

    for name in sorted(CASES.keys() & stock_constructors().keys()):
        case = draw(name, int(seed))[0]
        block, top = flow.stock(name)(**case.arguments), gr.top_block()
        for setter, values in case.setters.items() if is_steered else ():
            if hasattr(stock_constructors()[name], setter):
                getattr(block, setter)(*values)
        for port, message in case.messages.items() if is_steered else ():
            if block.has_msg_port(pmt.intern(port)):
                post(block, port, message)
        for port, dtype in enumerate(case.inputs):
            tags = [tag(offset) for offset in range(port, case.items, 313)]
            # Through a gate, stock's tags leave their items. That is a difference, and is named.
            tags = [] if "squelch" in name else tags
            # Packets need their lengths.
            tags += case.commands if "prefixer" in name else []
            start = source(samples(case, block, port), vlen_at(block, port, dtype), tags)
            top.connect(start, (block, port))
        attach_sinks(top, block, case.outputs, None if case.inputs else case.items)
        top.run()


def drift_and_tails():
    x = noise(700_001)
    run(
        x,
        blocks.rotator_cc(3.0001),
        filter.freq_xlating_fir_filter_ccf(7, low_pass(99, 0.05), 0.31, 1),
    )
    run(x, filter.fft_filter_ccf(3, low_pass(999, 0.001)), filter.rational_resampler_ccf(7, 3))
    run(x, filter.pfb_arb_resampler_ccf(0.731, 32 * low_pass(321, 0.01)))
    for wave in analog.GR_COS_WAVE, analog.GR_SAW_WAVE, analog.GR_SQR_WAVE:
        top, tone = gr.top_block(), analog.sig_source_f(48e3, wave, 7001.7, 2)
        top.connect(tone, blocks.head(4, 1_000_000), blocks.null_sink(4))
        top.run()


def loops_on_bursts():
    x = bursts()
    turning = x * np.exp(0.003j * np.arange(len(x))).astype("F")
    run(x, digital.symbol_sync_cc(digital.TED_GARDNER, 4, 0.045, 1, 1, 0.1))
    run(x.real.copy(), digital.clock_recovery_mm_ff(4, 0.002, 0.5, 0.175, 0.005), dtype="f")
    run(turning, digital.costas_loop_cc(0.1, 2))
    for make, dtype in (analog.pll_refout_cc, "F"), (analog.pll_freqdet_cf, "f"):
        run(turning**2, make(0.05, 0.1, -0.1), dtype=dtype)
    run(x, analog.pwr_squelch_cc(-0.5, 0.01, 0, True), analog.agc2_cc(0.1, 0.01))


def changes_while_running():
    tuner = filter.freq_xlating_fir_filter_ccf(3, low_pass(31, 0.1), 0.1, 1)

    def locked(top, feed, end):
        top.lock()
        top.unlock()

    def rewired(top, feed, end):
        top.lock()
        top.disconnect(tuner, end)
        top.connect(tuner, blocks.conjugate_cc(), end)
        top.unlock()

    steps = [
        lambda *_: tuner.set_center_freq(0.23),
        lambda *_: tuner.set_taps(low_pass(77, 0.05)),
        lambda *_: post(tuner, "freq", pmt.cons(pmt.intern("freq"), pmt.from_double(-0.3))),
        locked,
        rewired,
    ]
    fed(tuner, steps, 100_000)


def early_and_unequal_ends():
    for count in 1, 5000, 70_000:
        top, start = gr.top_block(), source(noise(100_000))
        doubled, short = blocks.multiply_const_cc(2), blocks.head(8, count)
        top.connect(start, doubled, filter.interp_fir_filter_ccf(3, [1, 2, 3]), short, sink())
        top.connect(doubled, blocks.conjugate_cc(), sink())
        top.connect(start, blocks.add_const_cc(1), sink())
        top.run()
    top, mixer = gr.top_block(), blocks.multiply_cc()
    top.connect(source(noise(50_000)), mixer, sink())
    top.connect(analog.sig_source_c(1, analog.GR_COS_WAVE, 0.1, 1), (mixer, 1))
    top.run()
    chain(noise(0), blocks.conjugate_cc())
    again, start = gr.top_block(), source(noise(1001))
    again.connect(start, filter.fft_filter_ccf(2, [1, 2]), sink())
    for _ in range(2):
        start.rewind()
        again.run()
    # This one is still running at exit.
    global endless
    endless, end = gr.top_block(), blocks.null_sink(8)
    endless.connect(blocks.null_source(8), blocks.add_const_cc(1), end)
    endless.start()
    wait_until(lambda: end.nitems_read(0) > 100_000)


def with_the_interpreter_locked():
    """Both calls wait for a flowgraph's threads in C++, and keep the interpreter's lock."""
    assert len(digital.modulate_vector_bc(digital.gmsk_mod(2).to_basic_block(), [1, 2], [1])) > 8
    inner = gr.hier_block2("inner", gr.io_signature(1, 1, 8), gr.io_signature(1, 1, 8))
    first, top, end = blocks.conjugate_cc(), gr.top_block(), blocks.null_sink(8)
    inner.connect(inner, first, inner)
    top.connect(source(noise(1000), repeat=True), inner, end)
    top.start()
    wait_until(lambda: end.nitems_read(0) > 100_000)
    inner.lock()
    inner.disconnect(first, inner)
    inner.connect(first, blocks.add_const_cc(1), inner)
    inner.unlock()
    wait_until(lambda: end.nitems_read(0) > 100_000)
    top.stop()
    top.wait()


def long_run():
    def peak_after(items):
        top, gain = gr.top_block(), blocks.multiply_const_cc(2)
        start = source(noise(10_000), tags=[tag(5)], repeat=True)
        top.connect(start, blocks.head(8, items), gain, blocks.repeat(8, 2), blocks.null_sink(8))
        top.run()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

    short = peak_after(1_000_000)
    print(peak_after(6_000_000) - short)


def stall_a_twin():
    class Stuck(gr.sync_block):
        def __init__(self):
            super().__init__("stuck", ["F"], ["F"])

        def work(self, *_):
            threading.Event().wait()

    block = blocks.conjugate_cc()
    block._watch._recipe._stock = Stuck
    return block


def stalled_twin():
    trial.PATIENCE = watch.PATIENCE = 0.3
    print(len(run(noise(600_000), stall_a_twin())))


def live_source():
    """The program must end although the twin is stuck, and no patience runs out."""
    radio = type("source", (gr.hier_block2,), {"__module__": "osmosdr"})
    start = radio("radio", gr.io_signature(0, 0, 0), gr.io_signature(1, 1, 8))
    start.connect(source(noise(600_000)), start)
    trial.PATIENCE = watch.PATIENCE = 1e9
    top, end = gr.top_block(), sink()
    top.connect(start, stall_a_twin(), end)
    top.run()
    print(len(end.data()))
    trial.PATIENCE = watch.PATIENCE = 0.3


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
