"""Random arguments for the stock constructors that `clradio.gr` offers, but for the loops."""

import operator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from gnuradio import analog, digital, fft, gr
from support import TOLERANCE, low_pass

C, F = np.complex64, np.float32
TYPES = {"c": C, "f": F, "b": np.uint8, "d": np.float64}
CASES = {}


@dataclass
class Case:
    arguments: dict
    inputs: list
    outputs: list
    # Each is a setter's name and its arguments.
    setters: dict = field(default_factory=dict)
    getters: tuple = ()
    # Whether the stock block takes all that it is given, so that a setter's place is known.
    drains: bool = True
    # The most output items that the stock block loses at the end.
    lost: int = 0
    # Above the usual only where the stock block approximates or drifts.
    tolerance: float = TOLERANCE
    items: int = 3000
    signal: object = None
    # Takes our tags and the stock block's.
    tags_agree: object = operator.eq


def cases(names):
    """The function gets a generator, and the types that the name's last letters stand for."""

    def register(function):
        for name in names.split():
            letters = name.rpartition("_")[2].lstrip("v")
            types = [TYPES[letter] for letter in letters] if set(letters) <= set(TYPES) else []
            CASES[name] = lambda rng, types=types: function(rng, *types)

    return register


def numbers(rng, dtype, count=None):
    values = rng.uniform(-1, 1, count) + (1j * rng.uniform(-1, 1, count) if dtype is C else 0)
    return np.asarray(values, dtype).tolist()


def whole(rng, low, high):
    return int(rng.integers(low, high, endpoint=True))


def vlen(rng):
    return {"vlen": int(rng.choice([1, 2, 7]))}


def are_all_there(ours, _):
    return len(ours) == len(range(0, Case.items // 2, 13))


def none_is_dropped(ours, stock):
    """The stock block now and then drops tags."""
    return are_all_there(ours, stock) and set(ours) >= set(stock)


def coin(rng):
    return bool(rng.integers(2))


@cases(
    "add_cc add_ff add_vcc add_vff sub_cc sub_ff multiply_cc multiply_ff multiply_vcc multiply_vff"
)
def _(rng, x, y):
    return Case(vlen(rng), [x] * whole(rng, 1, 4), [y])


@cases("divide_cc divide_ff")
def _(rng, x, y):
    return Case(vlen(rng), [x] * whole(rng, 2, 3), [y])


def constant(rng, x, count=None, **more):
    return Case(
        {"k": numbers(rng, x, count), **more}, [x], [x], {"set_k": [numbers(rng, x, count)]}, ("k",)
    )


cases("add_const_cc add_const_ff")(lambda rng, x, _: constant(rng, x))
cases("multiply_const_cc multiply_const_ff")(lambda rng, x, _: constant(rng, x, **vlen(rng)))
cases("add_const_vcc add_const_vff multiply_const_vcc multiply_const_vff")(
    lambda rng, x, _: constant(rng, x, whole(rng, 1, 9))
)
cases("multiply_conjugate_cc")(lambda rng, *_: Case(vlen(rng), [C, C], [C]))
cases("conjugate_cc")(lambda rng, *_: Case({}, [C], [C]))
cases("abs_ff")(lambda rng, *_: Case(vlen(rng), [F], [F]))
cases("complex_to_mag complex_to_mag_squared complex_to_arg complex_to_real complex_to_imag")(
    lambda rng: Case(vlen(rng), [C], [F])
)
cases("complex_to_magphase")(lambda rng: Case(vlen(rng), [C], [F, F]))
cases("magphase_to_complex")(lambda rng: Case(vlen(rng), [F, F], [C]))
cases("complex_to_float")(lambda rng: Case(vlen(rng), [C], [F] * whole(rng, 1, 2)))
cases("float_to_complex")(lambda rng: Case(vlen(rng), [F] * whole(rng, 1, 2), [C]))


@cases("nlog10_ff")
def _(rng, *_):
    return Case({"n": rng.uniform(5, 20), **vlen(rng), "k": numbers(rng, F)}, [F], [F], signal=abs)


@cases("multiply_matrix_cc multiply_matrix_ff")
def _(rng, x, y):
    shape = whole(rng, 1, 3), whole(rng, 1, 3)
    policies = [gr.TPP_ALL_TO_ALL, gr.TPP_DONT] + [gr.TPP_ONE_TO_ONE] * (shape[0] == shape[1])
    arguments = {
        "A": numbers(rng, x, shape),
        "tag_propagation_policy": policies[rng.integers(len(policies))],
    }
    return Case(
        arguments, [x] * shape[1], [y] * shape[0], {"set_A": [numbers(rng, x, shape)]}, ("get_A",)
    )


@cases("interleaved_char_to_complex")
def _(rng):
    return Case(
        {"vector_input": coin(rng), "scale_factor": rng.uniform(1, 99)},
        [np.int8],
        [C],
        {"set_scale_factor": [3.0]},
    )


@cases("interleaved_short_to_complex")
def _(rng):
    arguments = {"vector_input": coin(rng), "swap": coin(rng), "scale_factor": rng.uniform(1, 99)}
    return Case(arguments, [np.int16], [C], {"set_scale_factor": [3.0], "set_swap": [coin(rng)]})


def to_integers(rng, dtype, scale):
    return Case(
        {"vector": coin(rng), "scale_factor": scale * rng.uniform(1, 2)},
        [C],
        [dtype],
        {"set_scale_factor": [scale]},
    )


cases("complex_to_interleaved_char")(lambda rng: to_integers(rng, np.int8, 50))
cases("complex_to_interleaved_short")(lambda rng: to_integers(rng, np.int16, 12_000))


def of_bytes(rng, inputs=1, outputs=1, setters=(), getters=(), **arguments):
    return Case(
        {"itemsize": whole(rng, 1, 12), **arguments},
        [np.uint8] * inputs,
        [np.uint8] * outputs,
        dict(setters),
        getters,
    )


cases("stream_to_vector vector_to_stream")(
    lambda rng: of_bytes(rng, nitems_per_block=int(rng.choice([1, 3, 20])))
)
cases("streams_to_vector")(lambda rng: of_bytes(rng, inputs=3, nstreams=3))
cases("vector_to_streams")(lambda rng: of_bytes(rng, outputs=3, nstreams=3))
cases("keep_one_in_n")(
    lambda rng: of_bytes(rng, n=int(rng.choice([1, 4, 15])), setters={"set_n": [whole(rng, 1, 30)]})
)


cases("skiphead")(lambda rng: of_bytes(rng, nitems_to_skip=whole(rng, 0, 500)))
cases("interleave")(lambda rng: of_bytes(rng, inputs=3, blocksize=int(rng.choice([1, 4, 15]))))


@cases("deinterleave")
def _(rng):
    case = of_bytes(rng, outputs=4, blocksize=int(rng.choice([1, 5])))
    case.tags_agree = none_is_dropped
    return case


@cases("repeat")
def _(rng):
    case = of_bytes(
        rng, 1, 1, {"set_interpolation": [3]}, ("interpolation",), repeat=whole(rng, 1, 9)
    )
    # Later versions drop a tag's source.
    case.tags_agree = lambda ours, stock: [tag[:3] for tag in ours] == [tag[:3] for tag in stock]
    return case


@cases("copy")
def _(rng):
    ports = whole(rng, 1, 2)
    return of_bytes(rng, ports, ports, {"set_enabled": [False]}, ("enabled",))


@cases("keep_m_in_n")
def _(rng):
    n = int(rng.choice([3, 10, 50]))
    m = whole(rng, 1, n - 1)
    setters = {"set_m": [n + 1], "set_n": [2 * n], "set_offset": [whole(rng, 0, n - 1)]}
    return of_bytes(rng, setters=setters, m=m, n=n, offset=whole(rng, 0, n - m))


def scaled(rng, x, y, scale, getters=("scale",)):
    arguments = {**vlen(rng), "scale": scale * rng.uniform(1, 2)}
    return Case(arguments, [x], [y], {"set_scale": [scale]}, getters)


cases("float_to_char")(lambda rng: scaled(rng, F, np.int8, 50.0))
cases("float_to_short")(lambda rng: scaled(rng, F, np.int16, 12_000.0))
cases("float_to_int")(lambda rng: scaled(rng, F, np.int32, 1e6))
cases("char_to_float")(lambda rng: scaled(rng, np.int8, F, 50.0))
cases("short_to_float")(lambda rng: scaled(rng, np.int16, F, 50.0))
cases("int_to_float")(lambda rng: scaled(rng, np.int32, F, 50.0))
cases("uchar_to_float")(lambda rng: Case({}, [np.uint8], [F]))
cases("binary_slicer_fb")(lambda rng, x, y: Case({}, [x], [y]))
cases("diff_phasor_cc")(lambda rng, x, y: Case({}, [x], [y]))


@cases("rail_ff")
def _(rng, x, y):
    arguments = {"lo": -rng.uniform(), "hi": rng.uniform()}
    return Case(arguments, [x], [y], {"set_lo": [-0.1], "set_hi": [1.5]}, ("lo", "hi"))


@cases("chunks_to_symbols_bc chunks_to_symbols_bf")
def _(rng, x, y):
    size, ports = whole(rng, 1, 3), whole(rng, 1, 2)
    arguments = {"symbol_table": numbers(rng, y, 8 * size), "D": size}
    setters, getters = {"set_symbol_table": [numbers(rng, y, 8 * size)]}, ("symbol_table", "D")
    return Case(arguments, [x] * ports, [y] * ports, setters, getters, signal=lambda x: x % 8)


@cases("constellation_decoder_cb")
def _(rng, x, y):
    kind = rng.choice(["bpsk", "qpsk", "dqpsk", "8psk", "8psk_natural", "16qam"])
    return Case({"constellation": getattr(digital, f"constellation_{kind}")().base()}, [x], [y])


@cases("feedforward_agc_cc")
def _(rng, x, y):
    return Case({"nsamples": whole(rng, 1, 200), "reference": rng.uniform(0.5, 2)}, [x], [y])


@cases("delay")
def _(rng):
    ports = whole(rng, 1, 3)
    return of_bytes(rng, ports, ports, getters=("dly",), delay=whole(rng, 0, 200))


@cases("integrate_cc integrate_ff")
def _(rng, x, y):
    return Case({"decim": whole(rng, 1, 40), **vlen(rng)}, [x], [y])


@cases("moving_average_cc moving_average_ff")
def _(rng, x, y):
    arguments = {
        "length": whole(rng, 1, 200),
        "scale": numbers(rng, x),
        "max_iter": 100,
        **vlen(rng),
    }
    return Case(arguments, [x], [y], {"set_scale": [numbers(rng, x)]}, ("length", "scale"))


@cases("single_pole_iir_filter_cc single_pole_iir_filter_ff")
def _(rng, x, y):
    return Case(
        {"alpha": 10 ** rng.uniform(-3, 0), **vlen(rng)}, [x], [y], {"set_taps": [rng.uniform()]}
    )


@cases("fft_vcc fft_vfc")
def _(rng, x, y):
    # With a real input, the stock block's inverse is a forward transform.
    size, forward = int(rng.choice([8, 30, 45, 128])), x is F or coin(rng)
    arguments = {
        "fft_size": size,
        "forward": forward,
        "window": numbers(rng, F, size * coin(rng)),
        "shift": coin(rng),
        "nthreads": 1,
    }
    return Case(
        arguments, [x], [y], {"set_window": [numbers(rng, F, size)]}, ("nthreads",), items=200
    )


def with_taps(rng, x, y, h, **arguments):
    length = whole(rng, 1, 300)
    return Case(
        {**arguments, "taps": numbers(rng, h, length)},
        [x],
        [y],
        {"set_taps": [numbers(rng, h, length)]},
        ("taps",),
    )


@cases("fir_filter_ccc fir_filter_ccf fir_filter_fcc fir_filter_fff")
def _(rng, *types):
    return with_taps(rng, *types, decimation=int(rng.choice([1, 2, 5, 12])))


@cases("fft_filter_ccc fft_filter_ccf fft_filter_fff")
def _(rng, *types):
    case = with_taps(rng, *types, decimation=int(rng.choice([1, 2, 5])))
    case.drains, case.lost, case.items = False, 1024, 9000
    return case


@cases("interp_fir_filter_ccc interp_fir_filter_ccf interp_fir_filter_fff")
def _(rng, *types):
    return with_taps(rng, *types, interpolation=whole(rng, 1, 9))


@cases(
    "freq_xlating_fir_filter_ccc freq_xlating_fir_filter_ccf "
    "freq_xlating_fir_filter_fcc freq_xlating_fir_filter_fcf"
)
def _(rng, *types):
    case = with_taps(rng, *types, decimation=int(rng.choice([1, 2, 5])))
    case.arguments |= {"center_freq": rng.uniform(-4e4, 4e4), "sampling_freq": 1e6}
    # The stock oscillator drifts, and jumps when it is retuned.
    case.getters, case.drains, case.items = ("taps", "center_freq"), False, 300
    return case


@cases("freq_xlating_fft_filter_ccc")
def _(rng, *types):
    arguments = {"decim": int(rng.choice([1, 2, 5])), "taps": numbers(rng, C, whole(rng, 1, 30))}
    arguments |= {"center_freq": rng.uniform(-4e4, 4e4), "samp_rate": 1e6}
    setters = {"set_taps": [numbers(rng, C, 20)], "set_center_freq": [1234.5]}
    return Case(arguments, [C], [C], setters, drains=False, lost=64, items=300)


@cases("rational_resampler_ccc rational_resampler_ccf rational_resampler_fff")
def _(rng, *types):
    case = with_taps(rng, *types, interpolation=whole(rng, 1, 12), decimation=whole(rng, 1, 12))
    if coin(rng):
        case.arguments |= {"taps": [], "fractional_bw": float(rng.choice([0, 0.3, 0.45]))}
        case.setters = {}
    case.drains, case.lost = False, 24
    case.tags_agree = none_is_dropped
    return case


@cases("hilbert_fc")
def _(rng, *_):
    window = fft.window.win_type(int(rng.choice([0, 1, 2, 3, 4, 5, 8])))
    return Case(
        {"ntaps": whole(rng, 5, 200), "window": window, "param": rng.uniform(2, 8)}, [F], [C]
    )


@cases("dc_blocker_cc dc_blocker_ff")
def _(rng, x, y):
    return Case(
        {"D": whole(rng, 2, 64), "long_form": coin(rng)}, [x], [y], getters=("group_delay",)
    )


def nearly_the_same(reach, ours, stock):
    """When it oversamples, the stock channelizer puts tags on a coarser grid."""
    ours, stock = (sorted(tags, key=lambda tag: tag[1:]) for tags in (ours, stock))
    return len(ours) == len(stock) and all(
        a[1:] == b[1:] and abs(a[0] - b[0]) <= reach for a, b in zip(ours, stock)
    )


@cases("pfb.channelizer_ccf")
def _(rng, *_):
    channels, oversampling = [(4, 1), (5, 1), (8, 2), (6, 3), (6, 1.5), (8, 8 / 5)][rng.integers(6)]
    taps = numbers(rng, F, whole(rng, 1, 90)) if rng.integers(4) else None
    arguments = {"numchans": channels, "taps": taps, "oversample_rate": oversampling}
    setters = {"set_channel_map": [rng.integers(channels, size=channels).tolist()]}
    return Case(
        arguments,
        [C],
        [C] * channels,
        setters,
        ("taps",),
        drains=False,
        lost=24,
        tags_agree=partial(nearly_the_same, 0 if oversampling == 1 else oversampling),
    )


def exact_rate(rng):
    """One whose step is exact in float32, where the stock block doesn't drift."""
    steps = np.arange(40, 800) / 8
    return 32 / rng.choice(steps[F(32) / (32 / steps).astype(F) == steps])


@cases("pfb.arb_resampler_ccf pfb.arb_resampler_fff pfb.arb_resampler_ccc")
def _(rng, x, y, _):
    taps = (32 * low_pass(whole(rng, 100, 500), 0.01)).tolist() if coin(rng) else None
    arguments = {"rate": exact_rate(rng), "taps": taps, "flt_size": 32}
    return Case(arguments, [x], [y], drains=False, lost=200)


@cases("pfb_arb_resampler_ccf pfb_arb_resampler_fff pfb_arb_resampler_ccc")
def _(rng, x, y, h):
    taps = (32 * low_pass(whole(rng, 100, 500), 0.01) * numbers(rng, h)).tolist()
    getters = "interpolation_rate decimation_rate fractional_rate taps_per_filter group_delay phase"
    arguments, setters = (
        {"rate": exact_rate(rng), "taps": taps, "filter_size": 32},
        {"set_phase": [1.0]},
    )
    return Case(arguments, [x], [y], setters, ("taps", *getters.split()), drains=False, lost=200)


@cases("mmse_resampler_cc mmse_resampler_ff")
def _(rng, x, y):
    # The stock block rounds each time to one of its 128 filters.
    arguments = {"phase_shift": whole(rng, 0, 127) / 128, "resamp_ratio": whole(rng, 30, 500) / 128}
    case = Case(
        arguments, [x], [y], {"set_mu": [0.5]}, ("mu", "resamp_ratio"), False, 40, signal=slow
    )
    if coin(rng):
        # It also goes on placing tags by its first ratio.
        case.setters["set_resamp_ratio"], case.tags_agree = [1.25], are_all_there
    return case


def slow(x):
    """Within a quarter of the rate."""
    return np.convolve(x, low_pass(61, 0.2), "same").astype(x.dtype)


@cases("pfb_synthesizer_ccf")
def _(rng, *_):
    channels, twofold = int(rng.choice([2, 4, 6])), coin(rng)
    taps = numbers(rng, F, 2 * channels * whole(rng, 2, 9))
    setters = {"set_channel_map": [rng.permutation(channels).tolist()]}
    arguments, inputs = (
        {"numchans": channels, "taps": taps, "twox": twofold},
        [C] * whole(rng, 1, channels),
    )
    return Case(arguments, inputs, [C], setters, ("channel_map",), drains=False, lost=20 * channels)


@cases("sig_source_c sig_source_f")
def _(rng, y):
    def waveform():
        return type(analog.GR_SIN_WAVE)(whole(rng, 100, 105))

    def frequency():
        """The stock block rounds its step to float32 and to 32 bits, and so drifts."""
        return rng.uniform(-9e3, 9e3)

    arguments = {
        "sampling_freq": 1e6,
        "waveform": waveform(),
        "wave_freq": frequency(),
        "ampl": 2.5,
    }
    arguments |= {"offset": numbers(rng, y), "phase": rng.uniform(-3, 3)}
    setters = {
        "set_waveform": [waveform()],
        "set_frequency": [frequency()],
        "set_amplitude": [0.7],
        "set_sampling_freq": [2e6],
    }
    setters |= {"set_offset": [numbers(rng, y)], "set_phase": [rng.uniform(-3, 3)]}
    getters = ("amplitude", "frequency", "offset", "phase", "sampling_freq", "waveform")
    return Case(arguments, [], [y], setters, getters, drains=False, items=1000)


@cases("rotator_cc")
def _(rng, *_):
    return Case(
        {"phase_inc": rng.uniform(-3, 3)},
        [C],
        [C],
        {"set_phase_inc": [rng.uniform(-3, 3)]},
        items=120,
    )


@cases("quadrature_demod_cf")
def _(rng, *_):
    return Case({"gain": rng.uniform(1, 5)}, [C], [F], {"set_gain": [0.5]}, ("gain",))


@cases("frequency_modulator_fc")
def _(rng, *_):
    return Case(
        {"sensitivity": rng.uniform(0.1, 1)},
        [F],
        [C],
        {"set_sensitivity": [0.3]},
        ("sensitivity",),
        items=120,
    )


@cases("fm_deemph")
def _(rng):
    return Case({"fs": rng.uniform(3e4, 3e5), "tau": float(rng.choice([50e-6, 75e-6]))}, [F], [F])


@cases("fm_preemph")
def _(rng):
    arguments = {"fs": rng.uniform(3e4, 3e5), "tau": 50e-6, "fh": float(rng.choice([-1, 12e3]))}
    return Case(arguments, [F], [F])


@cases("vco_c vco_f")
def _(rng, y):
    arguments = {"sampling_rate": 8e3, "sensitivity": rng.uniform(1e3, 8e3), "amplitude": 2.5}
    return Case(arguments, [F], [y], items=120)


def in_fm(x):
    return np.exp(0.1j * np.cumsum(x.real)).astype(C)


@cases("wfm_rcv")
def _(rng):
    arguments = {"quad_rate": 240e3, "audio_decimation": whole(rng, 1, 5)}
    return Case(arguments, [C], [F], signal=in_fm)


@cases("nbfm_rx")
def _(rng):
    arguments = {
        "audio_rate": 16_000,
        "quad_rate": 16_000 * whole(rng, 1, 4),
        "tau": 50e-6,
        "max_dev": 3e3,
    }
    return Case(arguments, [C], [F], {"set_max_deviation": [5e3]}, drains=False, signal=in_fm)


@cases("wfm_tx nbfm_tx")
def _(rng):
    arguments = {
        "audio_rate": 48_000,
        "quad_rate": 48_000 * whole(rng, 1, 3),
        "tau": 50e-6,
        "max_dev": 1e3,
    }
    return Case(arguments, [F], [C], items=120)


@cases("am_demod_cf")
def _(rng, *_):
    arguments = {
        "channel_rate": 48e3,
        "audio_decim": whole(rng, 1, 3),
        "audio_pass": 5e3,
        "audio_stop": 6e3,
    }
    return Case(arguments, [C], [F])
