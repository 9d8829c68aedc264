"""Random arguments for the stock constructors of feedback loops."""

from functools import partial

import numpy as np
from gnuradio import digital, gr
from gnuradio.filter import firdes
from scipy import signal
from stock_cases import (
    CASES,
    C,
    Case,
    F,
    are_all_there,
    cases,
    coin,
    nearly_the_same,
    numbers,
    whole,
)
from support import TOLERANCE

__all__ = ["CASES"]


def squelch_tags_aside(ours, stock):
    """The stock squelch's own tags are late, and its gate leaves others where they were."""
    count = [sum(key == "squelch_sob" for _, key, *_ in tags) for tags in (ours, stock)]
    return count[0] > 0 and abs(count[0] - count[1]) <= 1


@cases("pwr_squelch_cc pwr_squelch_ff")
def _(rng, x, y):
    # Around the noise's power, so that it opens and closes often.
    level, ramp = 3 * (x is C), int(rng.choice([0, 1, 9]))
    arguments = {"db": level, "alpha": rng.uniform(0.02, 0.2), "ramp": ramp, "gate": coin(rng)}
    setters = {"set_threshold": [level + 0.5], "set_alpha": [0.1], "set_gate": [coin(rng)]}
    getters = ("threshold", "ramp", "gate", "unmuted", "squelch_range")
    return Case(arguments, [x], [y], setters, getters, tags_agree=squelch_tags_aside)


@cases("simple_squelch_cc")
def _(rng, x, y):
    arguments = {"threshold_db": 3, "alpha": rng.uniform(0.02, 0.2)}
    setters = {"set_threshold": [3.5], "set_alpha": [0.1]}
    return Case(arguments, [x], [y], setters, ("threshold", "unmuted", "squelch_range"))


@cases("ctcss_squelch_ff")
def _(rng, x, y):
    tone = float(rng.choice([67.0, 100.0, 160.5]))

    def keyed(x):
        n = np.arange(len(x))
        return (0.1 * x + np.cos(2 * np.pi * tone / 2000 * n) * (n // 700 % 2)).astype(F)

    arguments = {"rate": 2000, "freq": tone, "level": 0.2, "len": int(rng.choice([0, 170]))}
    arguments |= {"ramp": int(rng.choice([0, 9])), "gate": coin(rng)}
    getters = ("level", "len", "frequency", "ramp", "gate", "unmuted", "squelch_range")
    return Case(
        arguments,
        [x],
        [y],
        {"set_level": [0.3]},
        getters,
        signal=keyed,
        tags_agree=squelch_tags_aside,
    )


def gain_control(rng, x, rates, signal=None, **more):
    arguments = {name: 10 ** rng.uniform(-3, -1.3) for name in rates}
    arguments |= {"reference": rng.uniform(0.5, 2), "gain": rng.uniform(0.5, 2), **more}
    setters = {f"set_{name}": [0.01] for name in rates}
    setters |= {"set_reference": [0.7], "set_gain": [1.5], "set_max_gain": [1.6]}
    return Case(arguments, [x], [x], setters, (*rates, "reference", "gain"), signal=signal)


RATES = ("attack_rate", "decay_rate")
cases("agc_cc agc_ff")(lambda rng, x, _: gain_control(rng, x, ["rate"]))
cases("agc2_cc agc2_ff")(lambda rng, x, _: gain_control(rng, x, RATES))


@cases("agc3_cc")
def _(rng, x, _):
    interval = whole(rng, 1, 5)

    def even_at_first(x):
        """The stock block's first estimate looks ahead, which no live stream allows."""
        x[: 4 * interval] /= abs(x[: 4 * interval])
        return x

    case = gain_control(rng, x, RATES, even_at_first, iir_update_decim=interval)
    # Later versions keep back an incomplete group.
    case.drains, case.lost = False, 0 if gr.minor_version() == "5" else 64
    return case


@cases("rms_cf rms_ff")
def _(rng, x, y):
    return Case({"alpha": 10 ** rng.uniform(-3, 0)}, [x], [y])


@cases("threshold_ff")
def _(rng, x, y):
    arguments = {"lo": -rng.uniform(), "hi": rng.uniform(), "initial_state": 0.5}
    setters = {"set_lo": [-2.0], "set_hi": [2.0], "set_last_state": [0.25]}
    return Case(arguments, [x], [y], setters, ("lo", "hi", "last_state"))


@cases("iir_filter_ffd iir_filter_ccf iir_filter_ccd")
def _(rng, x, y, _):
    old = coin(rng)
    b, a = signal.butter(whole(rng, 1, 4), rng.uniform(0.2, 0.8))
    arguments = {"fftaps": b.tolist(), "fbtaps": (-a if old else a).tolist(), "oldstyle": old}
    setters = {"set_taps": [numbers(rng, F, 4), [1, 0.5]]}
    return Case(arguments, [x], [y], setters, drains=False)


CARRIER_SETTERS = {
    "set_damping_factor": [0.9],
    "set_loop_bandwidth": [0.03],
    "set_alpha": [0.1],
    "set_max_freq": [0.5],
    "set_frequency": [0.002],
}
CARRIER_GETTERS = [
    f"get_{name}"
    for name in [
        "alpha",
        "beta",
        "damping_factor",
        "frequency",
        "loop_bandwidth",
        "max_freq",
        "min_freq",
        "phase",
    ]
]


@cases("costas_loop_cc")
def _(rng, *_):
    order, soft = int(rng.choice([2, 4, 8])), rng.integers(3) == 0

    def symbols(x):
        turns = (np.random.default_rng(0).integers(order, size=len(x)) + (order > 2) / 2) / order
        phases = 2 * np.pi * turns + 0.1 + 0.001 * np.arange(len(x))
        return (np.exp(1j * phases) + 0.05 * x).astype(C)

    arguments = {"loop_bw": rng.uniform(0.01, 0.05), "order": order, "use_snr": bool(soft)}
    outputs = [C, F, F, F][: whole(rng, 1, 4)]
    # For soft decisions, the stock block takes tanh from a table of 256 values.
    tolerance = 0.05 if soft else TOLERANCE
    return Case(
        arguments,
        [C],
        outputs,
        CARRIER_SETTERS,
        CARRIER_GETTERS,
        signal=symbols,
        tolerance=tolerance,
    )


@cases("pll_refout_cc pll_freqdet_cf pll_carriertracking_cc")
def _(rng, x, y):
    def carrier(x):
        return (np.exp(0.15j * np.arange(len(x))) + 0.1 * x).astype(C)

    arguments = {"loop_bw": rng.uniform(0.03, 0.1), "max_freq": 0.6, "min_freq": -0.3}
    return Case(arguments, [x], [y], CARRIER_SETTERS, CARRIER_GETTERS, signal=carrier)


def pulses(x, sps, matched=True, turn=0.0):
    """QPSK, or its real part, on a clock that is a little fast, with a little of the noise."""
    fine, rng = round(sps * 1000) - 1, np.random.default_rng(0)
    symbols = rng.choice([-1, 1], (len(x) // int(sps) + 40, 2)) @ [1, 1j] / 2**0.5
    pulse = np.array(firdes.root_raised_cosine(fine, fine, 1, 0.5, 12 * fine))
    pulse = signal.fftconvolve(pulse, pulse / fine) if matched else pulse
    y = signal.upfirdn(pulse, symbols, fine, 1000)[int(12.3 * sps) :][: len(x)]
    y = y * np.exp(1j * turn * np.arange(len(x)))
    return ((y if x.dtype == C else y.real) + 0.02 * x).astype(x.dtype)


@cases("fll_band_edge_cc")
def _(rng, *_):
    arguments = {
        "samps_per_sym": 4,
        "rolloff": 0.5,
        "filter_size": whole(rng, 20, 50),
        "bandwidth": 0.02,
    }
    setters, getters = {"set_rolloff": [0.4]}, ("samples_per_symbol", "rolloff", "filter_size")
    return Case(
        arguments,
        [C],
        [C, F, F, F][: 1 + 3 * coin(rng)],
        setters,
        (*getters, *CARRIER_GETTERS),
        drains=False,
        items=300,
        signal=lambda x: pulses(x, 4, False, 0.05),
    )


def of_clock(arguments, x, setters, getters, sps, filters=128):
    """The stock blocks round each time to one of their filters, where ours interpolate. The
    tolerance is what one filter's step does at the signal's band edge.
    """
    return Case(
        arguments,
        [x],
        [x],
        setters,
        getters,
        drains=False,
        lost=40,
        tolerance=2 * np.pi * 0.75 / sps / filters,
        signal=lambda x: pulses(x, sps, filters == 128),
        tags_agree=are_all_there,
    )


@cases("clock_recovery_mm_cc clock_recovery_mm_ff")
def _(rng, x, _):
    sps = float(rng.choice([2, 4, 5.3]))
    arguments = {"omega": sps, "gain_omega": 0.001, "mu": rng.uniform(), "gain_mu": 0.1}
    arguments |= {"omega_relative_limit": 0.005}
    setters = {
        "set_gain_mu": [0.15],
        "set_gain_omega": [0.002],
        "set_mu": [0.5],
        "set_omega": [sps],
    }
    return of_clock(arguments, x, setters, ("mu", "omega", "gain_mu", "gain_omega"), sps)


def matched_filter(sps):
    return firdes.root_raised_cosine(32, 32 * sps, 1, 0.5, int(32 * 11 * sps))


@cases("pfb_clock_sync_ccf pfb_clock_sync_fff")
def _(rng, x, *_):
    sps = whole(rng, 2, 4)
    arguments = {"sps": sps, "loop_bw" if x is C else "gain": 0.03, "taps": matched_filter(sps)}
    arguments |= {
        "filter_size": 32,
        "init_phase": 16,
        "max_rate_deviation": 1.5,
        "osps": whole(rng, 1, 2),
    }
    getters = (
        "alpha",
        "beta",
        "damping_factor",
        "loop_bandwidth",
        "clock_rate",
        "taps",
        "diff_taps",
    )
    return of_clock(arguments, x, {"set_loop_bandwidth": [0.04]}, getters, sps, 32)


@cases("symbol_sync_cc symbol_sync_ff")
def _(rng, x, _):
    sps, kind = float(rng.choice([2, 4, 5.3])), whole(rng, 0, 2)
    detector = digital.ted_type(int(rng.choice([0, 1, 2, 4, 5, 7, 8])))
    points = (digital.constellation_qpsk if x is C else digital.constellation_bpsk)().base()
    arguments = {"detector_type": detector, "sps": sps, "loop_bw": 0.03, "damping_factor": 1.0}
    arguments |= {"ted_gain": 1.0, "max_deviation": 0.1, "osps": whole(rng, 1, 2), "slicer": points}
    arguments |= {"interp_type": digital.ir_type(kind), "n_filters": 32 if kind == 2 else 128}
    arguments |= {"taps": matched_filter(sps) if kind == 2 else []}
    setters = {"set_loop_bandwidth": [0.04], "set_damping_factor": [1.2], "set_ted_gain": [0.8]}
    # Of β, float32 leaves the stock block four digits.
    getters = ("alpha", "damping_factor", "loop_bandwidth", "ted_gain")
    case = of_clock(arguments, x, setters, getters, sps, arguments["n_filters"])
    case.tags_agree = partial(nearly_the_same, arguments["osps"])
    return case
