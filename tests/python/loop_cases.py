"""Random arguments for the stock constructors of feedback loops.

A loop whose gains don't suit the level is chaotic, in stock too. So the gains here follow the
level, as in an application, and test_loops.py compares the decisions where they don't.
"""

from functools import partial

import numpy as np
import pmt
from clradio.gr import _compiled
from flow import tag
from gnuradio import digital, gr
from gnuradio.filter import firdes
from scipy import signal
from stock_cases import CASES, C, Case, F, cases, coin, whole

__all__ = ["CASES"]
RELEASE = int(gr.minor_version())


def decibels(rng, x):
    """The noise's power, around which a squelch opens and closes often."""
    return 20 * np.log10(rng.level) + 3 * (x is C)


def but_for_gated_tags(ours, stock):
    """Stock's gate leaves the input's tags at their offsets, ever further from their items."""
    own = [[each for each in tags if each[1].startswith("squelch")] for tags in (ours, stock)]
    return own[0] == own[1] and len(ours) >= len(stock)


def of_squelch(arguments, x, setters, getters, **more):
    setters |= {"set_gate": [not arguments["gate"]], "set_ramp": [arguments["ramp"] * 2]}
    getters = (*getters, "ramp", "gate", "unmuted", "squelch_range")
    # In a fade or while it is open, another ramp makes stock's next fade jump or never end.
    more |= {"only_before": ("set_ramp",), "tags_agree": but_for_gated_tags, "restarts": False}
    return Case(arguments, [x], [x], setters, getters, **more)


@cases("pwr_squelch_cc pwr_squelch_ff")
def _(rng, x, _):
    level, ramp = decibels(rng, x), int(rng.choice([0, 1, 9]))
    arguments = {"db": level, "alpha": rng.uniform(0.02, 0.2), "ramp": ramp, "gate": coin(rng)}
    setters = {"set_threshold": [level + 0.5], "set_alpha": [0.1]}
    return of_squelch(arguments, x, setters, ["threshold"])


@cases("simple_squelch_cc")
def _(rng, x, y):
    arguments = {"threshold_db": decibels(rng, x), "alpha": rng.uniform(0.02, 0.2)}
    setters = {"set_threshold": [decibels(rng, x) + 0.5], "set_alpha": [0.1]}
    return Case(arguments, [x], [y], setters, ("threshold", "unmuted", "squelch_range"))


@cases("ctcss_squelch_ff")
def _(rng, x, _):
    tone = float(rng.choice([67.0, 100.0, 160.5]))

    def keyed(x):
        n = np.arange(len(x))
        keying = rng.level * (n // 700 % 2)
        return (0.1 * x + np.cos(2 * np.pi * tone / 2000 * n) * keying).astype(F)

    arguments = {"rate": 2000, "freq": tone, "level": 0.2 * rng.level}
    arguments |= {"len": int(rng.choice([0, 170])), "ramp": int(rng.choice([0, 9]))}
    setters = {"set_level": [0.3 * rng.level], "set_frequency": [tone + 0.25]}
    getters = ["level", "len", "frequency"]
    return of_squelch(arguments | {"gate": coin(rng)}, x, setters, getters, signal=keyed)


def gain_control(rng, x, rates, scale, **more):
    """`scale` makes the rates suit the level."""
    arguments = {name: 10 ** rng.uniform(-3, -1.3) * scale for name in rates}
    arguments |= {"reference": rng.uniform(0.5, 2), "gain": rng.uniform(0.5, 2) / rng.level, **more}
    setters = {f"set_{name}": [0.01 * scale] for name in rates}
    setters |= {"set_reference": [0.7], "set_gain": [1.5 / rng.level]}
    setters |= {"set_max_gain": [0.6 / rng.level]}
    return Case(arguments, [x], [x], setters, (*rates, "reference", "gain", "max_gain"))


RATES = ("attack_rate", "decay_rate")
cases("agc_cc agc_ff")(lambda rng, x, _: gain_control(rng, x, ["rate"], 1 / rng.level))
cases("agc2_cc agc2_ff")(lambda rng, x, _: gain_control(rng, x, RATES, 1 / rng.level))


@cases("agc3_cc")
def _(rng, x, _):
    # Before 3.10.10, stock starts its count anew in each call, whose length is a multiple of 4.
    interval = whole(rng, 1, 5) if RELEASE >= 10 else 2 ** whole(rng, 0, 2)
    case = gain_control(rng, x, RATES, 1, iir_update_decim=interval)
    case.items = 2880
    return case


@cases("rms_cf rms_ff")
def _(rng, x, y):
    return Case({"alpha": 10 ** rng.uniform(-3, 0)}, [x], [y], {"set_alpha": [0.01]})


@cases("threshold_ff")
def _(rng, x, y):
    low, high = rng.level * rng.uniform([-1, 0], [0, 1])
    setters = {"set_lo": [2 * low], "set_hi": [2 * high], "set_last_state": [0.25]}
    arguments = {"lo": low, "hi": high, "initial_state": 0.5}
    return Case(arguments, [x], [y], setters, ("lo", "hi", "last_state"))


CARRIER_SETTERS = {
    "set_damping_factor": [0.9],
    "set_loop_bandwidth": [0.03],
    "set_alpha": [0.1],
    "set_beta": [0.002],
    "set_max_freq": [0.5],
    "set_min_freq": [0.0015],
    "set_frequency": [0.002],
    "set_phase": [0.2],
}
CARRIER_GETTERS = [setter.replace("set", "get") for setter in CARRIER_SETTERS]


def psk(x, order, level=1.0):
    """With a frequency offset, and a little of the noise."""
    turns = (np.random.default_rng(0).integers(order, size=len(x)) + (order > 2) / 2) / order
    phases = 2 * np.pi * turns + 0.1 + 0.001 * np.arange(len(x))
    return (level * np.exp(1j * phases) + 0.05 * x).astype(C)


@cases("costas_loop_cc")
def _(rng, *_):
    order, soft, level = int(rng.choice([2, 4, 8])), coin(rng), min(rng.level, 2)
    arguments = {"loop_bw": rng.uniform(0.01, 0.05), "order": order, "use_snr": soft}
    return Case(
        arguments,
        [C],
        [C, F, F, F][: whole(rng, 1, 4) if level > 0.1 else 1],
        CARRIER_SETTERS,
        CARRIER_GETTERS,
        signal=lambda x: psk(x * F(level / rng.level), order, level),
        messages={"noise": pmt.from_double(3)},
        commands=[tag(offset, "phase_est", 0.001 * offset) for offset in (300, 777)],
        only_before=("noise",),
    )


@cases("constellation_receiver_cb")
def _(rng, x, y):
    kind = ["bpsk", "qpsk", "8psk", "16qam", "dqpsk"][rng.seed % 5]
    constellation = getattr(digital, f"constellation_{kind}")().base()
    points = np.array(constellation.points())
    # Only the points of PSK are found at any level.
    level = 1 if kind == "16qam" else rng.level
    normalization = digital.constellation.NO_NORMALIZATION
    renumbered = digital.constellation_calcdist(points[::-1], [], 1, 1, normalization).as_pmt()

    def symbols(noise):
        sent = np.random.default_rng(0).choice(points, len(noise))
        turns = np.exp(0.1j + 0.004j * np.arange(len(noise)))
        return (level * (sent * turns + 0.06 * noise / rng.level)).astype(C)

    arguments = {"constellation": constellation, "loop_bw": rng.uniform(0.03, 0.06)}
    case = Case(arguments | {"fmin": -0.2, "fmax": 0.1}, [x], [y, F, F, F, C], signal=symbols)
    # With two to four outputs, the stock block writes only the first.
    case.outputs = case.outputs[: 1 if rng.seed == 4 else 5]
    case.setters, case.getters = CARRIER_SETTERS | {"phase_error_tracking": [0.5]}, CARRIER_GETTERS
    case.messages = {"set_constellation": renumbered, "rotate_phase": pmt.from_double(-np.pi)}
    case.commands = [tag(100, "rotate_phase", np.pi), tag(177, "set_constellation")]
    case.commands[1].value = renumbered
    # Only the C++ block can read a constellation from a message or a tag.
    if not _compiled.module():
        case.commands, case.tested_apart = case.commands[:1], ("set_constellation",)
    # Stock runs its loop up to each waiting tag, even past the end of its call, and later over
    # those items again. It takes a power of two in one call.
    case.items = 512
    return case


@cases("pll_refout_cc pll_freqdet_cf pll_carriertracking_cc")
def _(rng, x, y):
    def carrier(x):
        return (rng.level * np.exp(0.15j * np.arange(len(x))) + 0.1 * x).astype(C)

    arguments = {"loop_bw": rng.uniform(0.03, 0.1), "max_freq": 0.6, "min_freq": -0.3}
    setters = CARRIER_SETTERS | {
        "set_lock_threshold": [float(F(rng.level / 2))],
        "squelch_enable": [True],
    }
    return Case(arguments, [x], [y], setters, CARRIER_GETTERS, signal=carrier)


def pulses(x, sps, matched=True, turn=0.0, level=1.0):
    """QPSK, or its real part, on a clock that is a little fast, with a little of the noise."""
    fine, rng = round(sps * 1000) - 1, np.random.default_rng(0)
    symbols = rng.choice([-1, 1], (len(x) // int(sps) + 40, 2)) @ [1, 1j] / 2**0.5
    pulse = np.array(firdes.root_raised_cosine(fine, fine, 1, 0.5, 12 * fine))
    pulse = signal.fftconvolve(pulse, pulse / fine) if matched else pulse
    y = signal.upfirdn(pulse, symbols, fine, 1000)[int(12.3 * sps) :][: len(x)]
    y = level * y * np.exp(1j * turn * np.arange(len(x)))
    return ((y if x.dtype == C else y.real) + 0.02 * x).astype(x.dtype)


@cases("fll_band_edge_cc")
def _(rng, *_):
    weak = min(1, rng.level**-2)
    arguments = {"samps_per_sym": 4, "rolloff": 0.5, "filter_size": whole(rng, 20, 50)}
    setters = {"set_rolloff": [0.4], "set_samples_per_symbol": [4.5], "set_filter_size": [33]}
    scaled = {"set_loop_bandwidth": [0.03 * weak], "set_alpha": [0.1 * weak]}
    # Nothing corrects its phase, so stock's rounding adds up over a longer signal.
    return Case(
        arguments | {"bandwidth": 0.02 * weak},
        [C],
        [C, F, F, F][: 1 + 3 * coin(rng)],
        setters | CARRIER_SETTERS | scaled | {"set_beta": [0.002 * weak]},
        ("samples_per_symbol", "rolloff", "filter_size", *CARRIER_GETTERS),
        items=300,
        signal=lambda x: pulses(x, 4, False, 0.05, rng.level),
        only_before=("set_filter_size",),
    )


def once(tags):
    """Stock's `symbol_sync` gives a tag again if its call ends just before that tag's item."""
    return sorted({each[1:]: each for each in sorted(tags, reverse=True)}.values())


def as_far_as_stock_gets(slack, ours, stock):
    """The same tags, within so many outputs. Stock ends sooner, and loses those beyond its end."""
    stock = once(stock)
    places = {(key, value): offset for offset, key, value, _ in ours}
    # Where the input pauses, stock's call ends before it has read the tags of its last outputs.
    at_pause = {str(offset) for offset in range(1470, 1500)}
    is_near = [
        abs(places[key, value] - offset) <= slack + (value in at_pause)
        for offset, key, value, _ in stock
    ]
    return all(is_near) and len(places) == len(ours) >= len(stock) > 0.9 * len(ours)


def of_clock(rng, arguments, x, setters, getters, sps, filters=128, slack=0, **more):
    """Rounding may put a time on the next filter. The tolerance is the effect at the band edge."""
    return Case(
        arguments,
        [x],
        [x],
        setters,
        getters,
        drains=False,
        lost=40,
        tolerance=2 * np.pi * 0.75 / sps / filters,
        signal=lambda x: pulses(x, sps, filters == 128, level=rng.level),
        tags_agree=partial(as_far_as_stock_gets, slack),
        restarts=False,
        **more,
    )


@cases("clock_recovery_mm_cc clock_recovery_mm_ff")
def _(rng, x, _):
    # The complex block limits its error to 1, which takes the place of a smaller gain.
    sps, scale = float(rng.choice([2, 4, 5.3])), 1 / rng.level if x is F or rng.level < 1 else 0.02
    arguments = {"omega": sps, "gain_omega": 0.001 * scale, "mu": rng.uniform()}
    arguments |= {"gain_mu": 0.1 * scale, "omega_relative_limit": 0.005}
    setters = {"set_gain_mu": [0.15 * scale], "set_gain_omega": [0.002 * scale]}
    setters |= {"set_mu": [0.5], "set_omega": [sps * 0.999], "set_verbose": [False]}
    # Stock scales each tag's offset by the rate of its last call, which varies from run to run.
    getters = ("mu", "omega", "gain_mu", "gain_omega")
    return of_clock(rng, arguments, x, setters, getters, sps, slack=2, only_before=("set_mu",))


def matched_filter(sps):
    return firdes.root_raised_cosine(32, 32 * sps, 1, 0.5, int(32 * 11 * sps))


@cases("pfb_clock_sync_ccf pfb_clock_sync_fff")
def _(rng, x, *_):
    per_symbol, weak = whole(rng, 1, 2), min(1, rng.level**-2)
    # The real stock block misplaces every tag if the period has a fraction.
    sps = whole(rng, 2, 4) + 0.3 * (per_symbol == 1 and x is C and coin(rng))
    arguments = {"sps": sps, "loop_bw" if x is C else "gain": 0.002 * weak}
    arguments |= {"taps": matched_filter(sps), "filter_size": 32, "init_phase": 32 * rng.uniform()}
    arguments |= {"max_rate_deviation": 1.5, "osps": per_symbol}
    setters = {"set_loop_bandwidth": [0.003 * weak], "set_damping_factor": [0.9]}
    setters |= {"set_alpha": [0.5 * weak], "set_beta": [1e-4 * weak]}
    setters |= {"set_max_rate_deviation": [1.0], "update_taps": [arguments["taps"][::-1]]}
    getters = ("alpha", "beta", "damping_factor", "loop_bandwidth", "clock_rate", "taps")
    estimates = [tag(at, "time_est", rng.uniform(-0.5, 0.5)) for at in (400, 701)] * (x is C)
    more = {"slack": 2 * (x is F), "commands": estimates, "only_before": tuple(setters)[1:]}
    return of_clock(rng, arguments, x, setters, (*getters, "diff_taps"), sps, 32, **more)


# The power of the level with which each detector's error grows.
DETECTORS = {0: 1, 1: 1, 2: 1, 4: 2, 5: 2, 7: 2, 8: 1}


@cases("symbol_sync_cc symbol_sync_ff")
def _(rng, x, _):
    sps, kind = float(rng.choice([2, 4, 5.3])), whole(rng, 0, 2)
    # One detector limits its error, which suits only a level near 1.
    detector = int(rng.choice([each for each in DETECTORS if each != 1 or 0.1 < rng.level < 2]))
    points = (digital.constellation_qpsk if x is C else digital.constellation_bpsk)().base()
    gain = rng.level ** DETECTORS[detector]
    arguments = {"detector_type": digital.ted_type(detector), "sps": sps, "loop_bw": 0.03}
    arguments |= {"damping_factor": 1.0, "ted_gain": gain, "max_deviation": 0.1}
    arguments |= {"osps": whole(rng, 1, 2), "slicer": points, "interp_type": digital.ir_type(kind)}
    arguments |= {"n_filters": (128, 100, 32)[kind], "taps": matched_filter(sps) * (kind == 2)}
    setters = {"set_loop_bandwidth": [0.04], "set_damping_factor": [1.2], "set_sps": [sps * 0.999]}
    setters |= {"set_ted_gain": [0.8 * gain], "set_alpha": [0.1 / gain], "set_beta": [1e-3 / gain]}
    # Stock reads the tag after a `time_est`, so there is one, as behind `corr_est_cc`.
    estimates = [tag(400, "time_est", rng.uniform(-1, 1)), tag(400, "corr_est")]
    estimates += [tag(701, "clock_est", (rng.uniform(-1, 1), sps * 0.999))]
    # Of β, float32 leaves the stock block four digits.
    getters = ("alpha", "damping_factor", "loop_bandwidth", "ted_gain")
    more = {"commands": estimates, "only_before": ("set_sps",)}
    return of_clock(rng, arguments, x, setters, getters, sps, 32 if kind == 2 else 128, **more)
