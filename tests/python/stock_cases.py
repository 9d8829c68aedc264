"""Random arguments for the stock constructors that `clradio.gr` offers, but for the loops."""

import operator
import zlib
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pmt
from flow import tag
from gnuradio import analog, digital, fft, gr
from scipy import signal
from support import TOLERANCE, low_pass, noise

C, F = np.complex64, np.float32
TYPES = {"c": C, "f": F, "b": np.uint8, "d": np.float64, "s": np.int16, "i": np.int32}
CASES = {}
FAINTEST, LOUDEST = 1e-4, 3e4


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
    # The most that it makes from memory past the end of its input.
    invented: int = 0
    # Above the usual only where the stock block approximates or drifts.
    tolerance: float = TOLERANCE
    items: int = 3000
    signal: object = None
    # Takes our tags and the stock block's.
    tags_agree: object = operator.eq
    # Each is a message port's name and a message.
    messages: dict = field(default_factory=dict)
    # Tags for the first input that the block acts on.
    commands: list = field(default_factory=list)
    # Setters and ports that change the rate, after which the stock block misplaces every tag.
    retimes: tuple = ()
    # Those whose effect on the stock block is defined only while it runs, or only before.
    only_midway: tuple = ()
    only_before: tuple = ()
    # Those that need more than one change of one stream, and have tests of their own.
    tested_apart: tuple = ()
    # Whether a second run can agree, which it can't if stock's state depends on a lost tail.
    restarts: bool = True
    level: float = 1


class Draw(np.random.Generator):
    """A generator that also has its seed and the input's level. Seeds 0 and 1 have the extremes."""

    def __init__(self, name, seed):
        super().__init__(np.random.PCG64([zlib.crc32(name.encode()), seed]))
        self.seed = seed
        between = FAINTEST * (LOUDEST / FAINTEST) ** self.uniform()
        self.level = (LOUDEST, FAINTEST, between)[min(seed, 2)]


def draw(name, seed, level=None):
    rng = Draw(name, seed)
    rng.level = level or rng.level
    case = CASES[name](rng)
    case.level = rng.level
    return case, rng


def vlen_at(block, port, dtype):
    return block.input_signature().sizeof_stream_item(port) // np.dtype(dtype).itemsize


def samples(case, block, port):
    x = noise(case.items * vlen_at(block, port, case.inputs[port]), case.inputs[port], seed=port)
    if x.dtype.kind in "fc":
        x *= F(case.level)
    return case.signal(x) if case.signal else x


def pair(key, value):
    return pmt.cons(pmt.intern(key), pmt.to_pmt(value))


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


def constant(rng, x, count=None, size=1, **more):
    first, second = (np.multiply(numbers(rng, x, count), size).tolist() for _ in range(2))
    return Case({"k": first, **more}, [x], [x], {"set_k": [second]}, ("k",))


cases("add_const_cc add_const_ff")(lambda rng, x, _: constant(rng, x, size=rng.level))
cases("multiply_const_cc multiply_const_ff")(lambda rng, x, _: constant(rng, x, **vlen(rng)))
cases("add_const_vcc add_const_vff multiply_const_vcc multiply_const_vff")(
    lambda rng, x, _: constant(rng, x, whole(rng, 1, 9), rng.level)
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
    setters = {"set_A": [numbers(rng, x, shape)]}
    case = Case(arguments, [x] * shape[1], [y] * shape[0], setters, ("get_A",))
    row = pmt.init_c32vector if x is C else pmt.init_f32vector
    rows = [row(shape[1], values) for values in numbers(rng, x, shape)]
    case.messages = {"set_A": pmt.make_tuple(*rows)}
    return case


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


cases("complex_to_interleaved_char")(lambda rng: to_integers(rng, np.int8, 50 / rng.level))
cases("complex_to_interleaved_short")(lambda rng: to_integers(rng, np.int16, 12_000 / rng.level))


def of_bytes(rng, inputs=1, outputs=1, setters=(), getters=(), retimes=(), **arguments):
    return Case(
        {"itemsize": whole(rng, 1, 12), **arguments},
        [np.uint8] * inputs,
        [np.uint8] * outputs,
        dict(setters),
        getters,
        retimes=retimes,
    )


cases("stream_to_vector vector_to_stream")(
    lambda rng: of_bytes(rng, nitems_per_block=int(rng.choice([1, 3, 20])))
)
cases("streams_to_vector")(lambda rng: of_bytes(rng, inputs=3, nstreams=3))
cases("vector_to_streams")(lambda rng: of_bytes(rng, outputs=3, nstreams=3))


@cases("keep_one_in_n")
def _(rng):
    # From 41 on, stock's float32 product puts some tags on the output before their item.
    setters = {"set_n": [whole(rng, 1, 40)]}
    return of_bytes(rng, n=whole(rng, 1, 40), setters=setters, retimes=("set_n",))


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
    case.messages = {"interpolation": pair("interpolation", whole(rng, 1, 9))}
    case.retimes = ("set_interpolation",)
    # Later versions drop a tag's source.
    case.tags_agree = lambda ours, stock: [tag[:3] for tag in ours] == [tag[:3] for tag in stock]
    return case


@cases("copy")
def _(rng):
    ports = whole(rng, 1, 2)
    case = of_bytes(rng, ports, ports, {"set_enabled": [False]}, ("enabled",), ("set_enabled",))
    case.messages, case.only_midway = {"en": pmt.PMT_F}, ("set_enabled", "en")
    case.retimes += ("en",)
    return case


@cases("selector")
def _(rng):
    """test_gr_selector.py switches between ports."""
    setters = {"set_enabled": [False], "set_input_index": [0], "set_output_index": [0]}
    getters, inputs = ("enabled", "input_index", "output_index"), 1 + 2 * (rng.seed % 2)
    case = of_bytes(rng, inputs, 1, setters, getters, input_index=inputs // 2, output_index=0)
    case.messages = {"en": pmt.PMT_F, "iindex": pair("index", 0), "oindex": pair("index", 0)}
    case.tested_apart = (*setters, *case.messages)
    return case


@cases("keep_m_in_n")
def _(rng):
    n = int(rng.choice([3, 10, 50]))
    m = whole(rng, 1, n - 1)
    setters = {"set_m": [m + 1], "set_n": [2 * n], "set_offset": [whole(rng, 0, n - 1)]}
    arguments = {"m": m, "n": n, "offset": whole(rng, 0, n - 1)}
    return of_bytes(rng, setters=setters, retimes=("set_m", "set_n"), **arguments)


def scaled(rng, x, y, scale, getters=("scale",)):
    arguments = {**vlen(rng), "scale": scale * rng.uniform(1, 2)}
    return Case(arguments, [x], [y], {"set_scale": [scale]}, getters)


cases("float_to_char")(lambda rng: scaled(rng, F, np.int8, 50 / rng.level))
cases("float_to_short")(lambda rng: scaled(rng, F, np.int16, 12_000 / rng.level))
cases("float_to_int")(lambda rng: scaled(rng, F, np.int32, 1e6 / rng.level))
cases("char_to_float")(lambda rng: scaled(rng, np.int8, F, 50.0))
cases("short_to_float")(lambda rng: scaled(rng, np.int16, F, 50.0))
cases("int_to_float")(lambda rng: scaled(rng, np.int32, F, 50.0))
cases("uchar_to_float")(lambda rng: Case({}, [np.uint8], [F]))
cases("char_to_short")(lambda rng: Case(vlen(rng), [np.int8], [np.int16]))
cases("short_to_char")(lambda rng: Case(vlen(rng), [np.int16], [np.int8]))
cases("endian_swap")(
    lambda rng: Case({"item_size_bytes": 8 >> rng.seed % 4}, [np.uint8], [np.uint8])
)
cases("binary_slicer_fb")(lambda rng, x, y: Case({}, [x], [y]))
cases("diff_phasor_cc")(lambda rng, x, y: Case({}, [x], [y]))


@cases("multiply_const_ii multiply_const_ss")
def _(rng, x, y):
    first, second = (whole(rng, np.iinfo(x).min, np.iinfo(x).max) for _ in range(2))
    return Case({"k": first, **vlen(rng)}, [x], [y], {"set_k": [second]}, ("k",))


@cases("mute_cc mute_ff mute_ii mute_ss")
def _(rng, x, y):
    mute = rng.seed % 2 == 1
    case = Case({"mute": mute}, [x], [y], {"set_mute": [not mute]}, ("mute",))
    case.messages = {"set_mute": pmt.from_bool(not mute)}
    return case


def differential(rng, keyword):
    modulus, nrzi = [(3, 0), (2, 1), (2, 0), (4, 0), (whole(rng, 1, 256), 0)][rng.seed % 5]
    return Case(
        {"modulus": modulus, keyword: digital.diff_coding_type(nrzi)}, [np.uint8], [np.uint8]
    )


cases("diff_decoder_bb")(lambda rng, *_: differential(rng, "nrzi"))
cases("diff_encoder_bb")(lambda rng, *_: differential(rng, "coding"))


@cases("rail_ff")
def _(rng, x, y):
    arguments = {"lo": -rng.uniform() * rng.level, "hi": rng.uniform() * rng.level}
    setters = {"set_lo": [-0.1 * rng.level], "set_hi": [1.5 * rng.level]}
    return Case(arguments, [x], [y], setters, ("lo", "hi"))


@cases("chunks_to_symbols_bc chunks_to_symbols_bf")
def _(rng, x, y):
    size, ports = whole(rng, 1, 3), whole(rng, 1, 2)
    arguments = {"symbol_table": numbers(rng, y, 8 * size), "D": size}
    setters, getters = {"set_symbol_table": [numbers(rng, y, 8 * size)]}, ("symbol_table", "D")
    case = Case(arguments, [x] * ports, [y] * ports, setters, getters, signal=lambda x: x % 8)
    vector = pmt.init_c32vector if y is C else pmt.init_f32vector
    tables = [vector(8 * size, numbers(rng, y, 8 * size)) for _ in range(2)]
    case.messages = {"set_symbol_table": tables[0]}
    # With more inputs, the place of the change in the others depends on stock's calls.
    if ports == 1:
        case.commands = [tag(whole(rng, 0, 1000), "set_symbol_table")]
        case.commands[0].value = tables[1]
    return case


def constellations(rng):
    """What makes one of each kind, by name."""
    simple = ["bpsk", "qpsk", "dqpsk", "8psk", "8psk_natural", "16qam"]
    points, sectors = numbers(rng, C, 8), [whole(rng, 1, 5), whole(rng, 2, 5)]
    grid = [*sectors, *rng.uniform(0.3, 0.6, 2)]
    symbols = rng.integers(8, size=np.prod(sectors)).tolist()
    return {
        **{kind: getattr(digital, f"constellation_{kind}") for kind in simple},
        "qam": lambda: digital.qam_constellation(64),
        "qam_with_corners": lambda: digital.qam_constellation(16, large_ampls_to_corners=True),
        "psk": lambda: digital.psk_constellation(16),
        "nearest": lambda: digital.constellation_calcdist(points, [], 1, 1),
        "rectangles": lambda: digital.constellation_rect(points, [], 1, *grid),
        "listed_rectangles": lambda: digital.constellation_expl_rect(points, [], 1, *grid, symbols),
        "angles": lambda: digital.constellation_psk(points, [], sum(sectors)),
        "two_dimensions": lambda: digital.constellation_calcdist(points, [], 1, 2),
    }


@cases("constellation_decoder_cb")
def _(rng, x, y):
    kinds = [make for kind, make in constellations(rng).items() if kind != "two_dimensions"]
    first, second = (kinds[n]().base() for n in rng.integers(len(kinds), size=2))
    return Case({"constellation": first}, [x], [y], {"set_constellation": [second]})


@cases("ofdm_cyclic_prefixer")
def _(rng):
    size, in_packets = whole(rng, 12, 70), rng.seed % 2 == 0
    prefixes = rng.integers(6, size, 3, endpoint=True).tolist()
    arguments = {
        "input_size": size,
        "output_size": [size + prefixes[0], prefixes[:1], prefixes, prefixes][rng.seed % 4],
        "rolloff_len": [5, 0, 6, 3, 0][rng.seed % 5],
        "len_tag_key": "length" * in_packets,
    }
    case = Case(arguments, [C], [C], items=120)
    if in_packets:
        starts = [0, *np.unique(rng.integers(1, case.items, 20)).tolist(), case.items]
        case.commands = [tag(a, "length", b - a) for a, b in zip(starts, starts[1:])]
    # With several prefixes, stock puts a tag as if all were as long as one of them.
    slack = case.items * int(np.ptp(prefixes)) * (rng.seed % 4 > 1)
    case.tags_agree = partial(prefixed_tags_agree, slack)
    return case


def prefixed_tags_agree(slack, ours, stock):
    """Stock drops each tag's source, and outside packets it gives the tag a second time."""
    lengths = [[each for each in tags if each[1] == "length"] for tags in (ours, stock)]
    once = [(*each[:3], each[1] != "length") for each in stock if not each[3]]
    return lengths[0] == lengths[1] and nearly_the_same(slack, ours, once)


@cases("channel_model")
def _(rng):
    arguments = {
        "noise_voltage": rng.uniform() * rng.level,
        # The stock oscillator drifts.
        "frequency_offset": rng.uniform(-9e-3, 9e-3),
        "epsilon": [1.0, rng.uniform(0.9, 1.1)][coin(rng)],
        "taps": numbers(rng, C, whole(rng, 1, 5)),
        "noise_seed": [0, 42, -7][rng.seed % 3],
        "block_tags": rng.seed % 4 == 3,
    }
    setters = {
        "set_noise_voltage": [0.5 * rng.level],
        "set_frequency_offset": [rng.uniform(-9e-3, 9e-3)],
        "set_taps": [numbers(rng, C, len(arguments["taps"]))],
        "set_timing_offset": [1.25],
    }
    getters = ("noise_voltage", "frequency_offset", "taps", "timing_offset")
    case = Case(arguments, [C], [C], setters, getters, False, 40, items=1000, restarts=False)
    # Stock's noise and oscillator run ahead of the signal, so a setter's place is not defined.
    case.only_before, case.retimes = tuple(setters), ("set_timing_offset",)
    return case


@cases("feedforward_agc_cc")
def _(rng, x, y):
    return Case({"nsamples": whole(rng, 1, 200), "reference": rng.uniform(0.5, 2)}, [x], [y])


@cases("delay")
def _(rng):
    ports = whole(rng, 1, 3)
    delay = whole(rng, 1, 200)
    # The stock block makes a delay longer with what its ring happens to hold.
    setters, changes = {"set_dly": [whole(rng, -20, delay - 1)]}, ("set_dly", "dly")
    case = of_bytes(rng, ports, ports, setters, ("dly",), changes, delay=delay)
    case.messages, case.only_midway = {"dly": pair("dly", whole(rng, 0, delay - 1))}, changes
    return case


@cases("integrate_cc integrate_ff")
def _(rng, x, y):
    return Case({"decim": whole(rng, 1, 40), **vlen(rng)}, [x], [y])


@cases("moving_average_cc moving_average_ff")
def _(rng, x, y):
    arguments = {
        # On vectors, the stock block sums a length of 1 wrongly.
        "length": whole(rng, 2, 200),
        "scale": numbers(rng, x),
        "max_iter": 100,
        **vlen(rng),
    }
    setters = {"set_scale": [numbers(rng, x)], "set_length": [arguments["length"]]}
    setters["set_length_and_scale"] = [arguments["length"], numbers(rng, x)]
    return Case(arguments, [x], [y], setters, ("length", "scale"))


@cases("single_pole_iir_filter_cc single_pole_iir_filter_ff")
def _(rng, x, y):
    return Case(
        {"alpha": 10 ** rng.uniform(-3, 0), **vlen(rng)}, [x], [y], {"set_taps": [rng.uniform()]}
    )


@cases("iir_filter_ffd iir_filter_ccf iir_filter_ccd")
def _(rng, x, y, _):
    def taps(order):
        b, a = signal.butter(order, rng.uniform(0.2, 0.8))
        return {"fftaps": b.tolist(), "fbtaps": (-a if old else a).tolist()}

    old, order = coin(rng), whole(rng, 1, 4)
    setters = {"set_taps": list(taps(order if coin(rng) else whole(rng, 1, 4)).values())}
    return Case({**taps(order), "oldstyle": old}, [x], [y], setters)


@cases("fft_vcc fft_vfc")
def _(rng, x, y):
    size, forward = int(rng.choice([8, 30, 45, 128])), coin(rng)
    # The stock block leaves out a real input's last sample if it shifts an odd number.
    may_shift = x is C or forward or size % 2 == 0
    arguments = {
        "fft_size": size,
        "forward": forward,
        "window": numbers(rng, F, size * coin(rng)),
        "shift": coin(rng) and may_shift,
        "nthreads": 1,
    }
    setters = {"set_window": [numbers(rng, F, size)], "set_nthreads": [2]}
    return Case(arguments, [x], [y], setters, ("nthreads",), items=60)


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
    case.setters["set_nthreads"], case.drains = [2], False
    return in_frames(rng, case, case.arguments["decimation"], 9000)


def in_frames(rng, case, decimation, items):
    """Half of the streams are whole frames of the stock filter, so that it loses no tail."""
    taps = len(case.arguments["taps"])
    frame = (2 << (taps - 1).bit_length()) - taps + 1
    case.restarts = coin(rng)
    case.lost = 0 if case.restarts else frame + 1
    case.items = -(-items // (2 * frame * decimation)) * 2 * frame * decimation
    case.items += 0 if case.restarts else 2 * whole(rng, 1, frame)
    return case


@cases("interp_fir_filter_ccc interp_fir_filter_ccf interp_fir_filter_fff")
def _(rng, *types):
    return with_taps(rng, *types, interpolation=whole(rng, 1, 9))


@cases(
    "freq_xlating_fir_filter_ccc freq_xlating_fir_filter_ccf "
    "freq_xlating_fir_filter_fcc freq_xlating_fir_filter_fcf "
    "freq_xlating_fir_filter_scc freq_xlating_fir_filter_scf"
)
def _(rng, *types):
    case = with_taps(rng, *types, decimation=int(rng.choice([1, 2, 5])))
    # The stock oscillator drifts, and its first phase is a float32 of up to many turns.
    case.arguments |= {"center_freq": rng.uniform(-2e4, 2e4), "sampling_freq": 1e6}
    case.setters["set_center_freq"] = [rng.uniform(-2e4, 2e4)]
    case.messages = {"freq": pair("freq", rng.uniform(-2e4, 2e4))}
    case.getters, case.items = ("taps", "center_freq"), 300
    return case


@cases("freq_xlating_fft_filter_ccc")
def _(rng, *types):
    arguments = {"decim": int(rng.choice([1, 2, 5])), "taps": numbers(rng, C, whole(rng, 1, 30))}
    arguments |= {"center_freq": rng.uniform(-4e4, 4e4), "samp_rate": 1e6}
    setters = {"set_taps": [numbers(rng, C, len(arguments["taps"]))], "set_center_freq": [1234.5]}
    setters["set_nthreads"] = [2]
    case = Case(arguments, [C], [C], setters, drains=False, only_before=("set_center_freq",))
    return in_frames(rng, case, arguments["decim"], 300)


@cases("rational_resampler_ccc rational_resampler_ccf rational_resampler_fff")
def _(rng, *types):
    case = with_taps(rng, *types, interpolation=whole(rng, 1, 12), decimation=whole(rng, 1, 12))
    if rng.seed and coin(rng):
        case.arguments |= {"taps": [], "fractional_bw": float(rng.choice([0, 0.3, 0.45]))}
        case.setters = {}
    case.drains, case.lost, case.invented, case.restarts = False, 24, 24, False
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
    ours, stock = (sorted(tags, key=lambda tag: tag[1:]) for tags in (ours, stock))
    return len(ours) == len(stock) and all(
        a[1:] == b[1:] and abs(a[0] - b[0]) <= reach for a, b in zip(ours, stock)
    )


@cases("pfb.channelizer_ccf")
def _(rng, *_):
    channels, oversampling = [(4, 1), (5, 1), (8, 2), (6, 3), (6, 1.5), (8, 8 / 5)][rng.integers(6)]
    taps = numbers(rng, F, whole(rng, 1, 90)) if rng.seed % 4 != 3 else None
    arguments = {"numchans": channels, "taps": taps, "oversample_rate": oversampling}
    # The map may be shorter than the outputs.
    setters = {"set_channel_map": [rng.integers(channels, size=whole(rng, 1, channels)).tolist()]}
    if taps:
        setters["set_taps"] = [numbers(rng, F, len(taps))]
    outputs = [C] * channels
    return Case(arguments, [C], outputs, setters, ("taps",), drains=False, lost=24, restarts=False)


def any_rate(rng):
    """Half are round numbers, at which many tags fall between two outputs."""
    return whole(rng, 5, 60) / 10 if coin(rng) else rng.uniform(0.5, 6)


def resampling(rng, arguments, x, y, getters=()):
    arguments["rate"] /= int(rng.choice([1, 1, 8]))
    setters = {"set_rate": [any_rate(rng)]}
    if arguments["taps"]:
        setters["set_taps"] = [(np.array(arguments["taps"]) * numbers(rng, F)).tolist()]
    case = Case(arguments, [x], [y], setters, getters, drains=False, lost=200, restarts=False)
    case.only_before = ("set_rate", "set_phase")
    return case


@cases("pfb.arb_resampler_ccf pfb.arb_resampler_fff pfb.arb_resampler_ccc")
def _(rng, x, y, _):
    taps = (32 * low_pass(whole(rng, 100, 500), 0.01)).tolist() if rng.seed % 2 == 0 else None
    return resampling(rng, {"rate": any_rate(rng), "taps": taps, "flt_size": 32}, x, y)


@cases("pfb_arb_resampler_ccf pfb_arb_resampler_fff pfb_arb_resampler_ccc")
def _(rng, x, y, h):
    taps = (32 * low_pass(whole(rng, 100, 500), 0.01) * numbers(rng, h)).tolist()
    getters = "interpolation_rate decimation_rate fractional_rate taps_per_filter group_delay phase"
    arguments = {"rate": any_rate(rng), "taps": taps, "filter_size": 32}
    case = resampling(rng, arguments, x, y, ("taps", *getters.split()))
    case.setters["set_phase"] = [rng.uniform(0, 6)]
    return case


@cases("mmse_resampler_cc mmse_resampler_ff")
def _(rng, x, y):
    def phase():
        """The stock block would round a finer one again for each output."""
        return whole(rng, 0, 1 << 20) / (1 << 20)

    # With the second kind of ratio, half of the times lie midway between two filters.
    ratio = [any_rate(rng), whole(rng, 60, 999) / 256][coin(rng)]
    arguments = {"phase_shift": phase() * coin(rng), "resamp_ratio": ratio}
    setters = {"set_mu": [phase()], "set_resamp_ratio": [any_rate(rng)]}
    case = Case(arguments, [x], [y], setters, ("mu", "resamp_ratio"), False, 40, signal=slow)
    case.messages = {"msg_in": pmt.to_pmt({"mu": phase(), "resamp_ratio": any_rate(rng)})}
    # The stock block places tags by its first ratio, even after a setter before the start.
    case.only_before, case.retimes = (*setters, "msg_in"), ("set_resamp_ratio", "msg_in")
    case.restarts = False
    return case


def slow(x):
    """Within a quarter of the rate."""
    return np.convolve(x, low_pass(61, 0.2), "same").astype(x.dtype)


@cases("pfb_synthesizer_ccf")
def _(rng, *_):
    channels, twofold = int(rng.choice([2, 4, 6])), coin(rng)
    taps = numbers(rng, F, 2 * channels * whole(rng, 2, 9))
    setters = {"set_channel_map": [rng.permutation(channels)[: whole(rng, 1, channels)].tolist()]}
    setters["set_taps"] = [numbers(rng, F, len(taps))]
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
        "ampl": rng.level,
    }
    arguments |= {"offset": numbers(rng, y) * rng.level, "phase": rng.uniform(-3, 3)}
    setters = {
        "set_waveform": [waveform()],
        "set_frequency": [frequency()],
        "set_amplitude": [0.7 * rng.level],
        "set_sampling_freq": [2e6],
    }
    setters |= {"set_offset": [numbers(rng, y) * rng.level], "set_phase": [rng.uniform(-3, 3)]}
    getters = ("amplitude", "frequency", "offset", "phase", "sampling_freq", "waveform")
    command = {"freq": frequency(), "ampl": 2 * rng.level, "offset": rng.level, "phase": 1.0}
    case = Case(arguments, [], [y], setters, getters, items=1000, restarts=False)
    case.messages, case.only_before = {"cmd": pmt.to_pmt(command)}, (*setters, "cmd")
    return case


@cases("rotator_cc")
def _(rng, *_):
    arguments = {"phase_inc": rng.uniform(-3, 3), "tag_inc_updates": coin(rng)}
    command = pmt.to_pmt({"inc": rng.uniform(-3, 3)})
    command = pmt.dict_add(command, pmt.intern("offset"), pmt.from_uint64(whole(rng, 0, 50)))
    setters = {"set_phase_inc": [rng.uniform(-3, 3)]}
    return Case(arguments, [C], [C], setters, items=60, messages={"cmd": command})


@cases("quadrature_demod_cf")
def _(rng, *_):
    return Case({"gain": rng.uniform(1, 5)}, [C], [F], {"set_gain": [0.5]}, ("gain",))


@cases("frequency_modulator_fc")
def _(rng, *_):
    return Case(
        {"sensitivity": rng.uniform(0.1, 1) / rng.level},
        [F],
        [C],
        {"set_sensitivity": [0.3 / rng.level]},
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
    sensitivity = rng.uniform(1e3, 8e3) / rng.level
    arguments = {"sampling_rate": 8e3, "sensitivity": sensitivity, "amplitude": 2.5}
    return Case(arguments, [F], [y], items=120)


def in_fm(x):
    level = x.real.std()
    return (level * np.exp(0.1j * np.cumsum(x.real / level))).astype(C)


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
        "max_dev": 1e3 / rng.level,
    }
    case = Case(arguments, [F], [C], drains=False, items=120, only_before=("set_max_deviation",))
    case.setters["set_max_deviation"] = [700 / rng.level]
    return case


@cases("am_demod_cf")
def _(rng, *_):
    arguments = {
        "channel_rate": 48e3,
        "audio_decim": whole(rng, 1, 3),
        "audio_pass": 5e3,
        "audio_stop": 6e3,
    }
    return Case(arguments, [C], [F])
