"""Definitions under gr-clenabled's block and parameter ids."""

from __future__ import annotations

from collections.abc import Sequence

from .parts import Entry, choice, field, message, stream

_IMPORTS = """from clradio import clenabled
from gnuradio.fft import window
from gnuradio.filter import firdes"""
_INDICES = {str(index): str(index) for index in range(4)}
_DEVICE = [
    choice(
        "openCLPlatform",
        {"1": "GPU", "2": "Accelerator", "3": "CPU", "4": "Any"},
        label="Device type",
    ),
    choice("devices", {"1": "Any", "2": "Specific"}, label="Device"),
    choice("platformId", _INDICES, label="Platform index", hide="part"),
    choice("deviceId", _INDICES, label="Device index", hide="part"),
]
_COMPLEX, _FLOAT, _TYPED = stream("complex"), stream("float"), stream("${ type }")
_LOG = [field("n_val", "real", 1), field("k_val", "real", 0)]


def _yes_no(name: str, default: bool) -> Entry:
    return choice(name, {"True": "Yes", "False": "No"}, default)


def _type(*names: str) -> Entry:
    codes = [str(1 + ("complex", "float", "int").index(name)) for name in names]
    return choice(
        "type", {name: name.capitalize() for name in names}, option_attributes={"code": codes}
    )


_TYPE = _type("complex", "float", "int")


def _block(
    name: str,
    label: str,
    call: str,
    inputs: Sequence[Entry] = (_COMPLEX,),
    outputs: Sequence[Entry] = (_COMPLEX,),
    fields: Sequence[Entry] = (),
    callback: str = "",
    debug: tuple[str, ...] = ("0", "1"),
) -> Entry:
    """`DEV` in the call stands for the four device arguments."""
    make = call.replace("DEV", "${openCLPlatform}, ${devices}, ${platformId}, ${deviceId}")
    debugging = (
        [choice("setDebug", dict(zip(debug, ("Off", "On"))), label="Debug", hide="all")]
        if debug
        else []
    )
    return {
        "id": f"clenabled_{name}",
        "label": f"OpenCL {label}",
        "category": "[clradio]/gr-clenabled",
        "parameters": [*fields, *_DEVICE, *debugging],
        "inputs": list(inputs),
        "outputs": list(outputs),
        "templates": {
            "imports": _IMPORTS,
            "make": f"clenabled.{make}",
            "callbacks": [callback] if callback else [],
        },
        "documentation": f"gr-clenabled's {call.partition('(')[0]}, on clradio's blocks.",
    }


def _element_wise() -> list[Entry]:
    def binary(name: str, operator: int) -> Entry:
        return _block(
            f"cl{name}",
            name,
            f"clMathOp(${{type.code}}, DEV, {operator})",
            [_TYPED] * 2,
            [_TYPED],
            [_TYPE],
        )

    def constant(name: str, label: str, operator: int) -> Entry:
        call, fields = (
            f"clMathConst(${{type.code}}, DEV, ${{const}}, {operator})",
            [_TYPE, field("const", "real", 1)],
        )
        return _block(name, label, call, [_TYPED], [_TYPED], fields, "set_k(${const})")

    def kernel(inputs: int) -> Entry:
        name, fields = (
            f"clKernel{inputs}To1",
            [_TYPE, field("file", "file_open"), field("fnname", "string")],
        )
        call = f"{name}(${{type.code}}, DEV, ${{fnname}}, ${{file}})"
        return _block(name, f"Kernel {inputs} to 1", call, [_TYPED] * inputs, [_TYPED], fields)

    return [
        binary("Multiply", 1),
        binary("Add", 2),
        binary("Subtract", 3),
        _block("clMultiplyConjugate", "Multiply Conjugate", "clMathOp(1, DEV, 5)", [_COMPLEX] * 2),
        constant("clMultConst", "Multiply Const", 1),
        constant("clAddConst", "Add Const", 2),
        _block("clComplexConjugate", "Conjugate", "clMathConst(1, DEV, 0, 4)"),
        _block("complextomag", "Complex to Mag", "clComplexToMag(DEV)", outputs=[_FLOAT]),
        _block("complextoarg", "Complex to Arg", "clComplexToArg(DEV)", outputs=[_FLOAT]),
        _block(
            "complextomagphase",
            "Complex to Mag Phase",
            "clComplexToMagPhase(DEV)",
            outputs=[_FLOAT] * 2,
        ),
        _block(
            "magphasetocomplex", "Mag Phase to Complex", "clMagPhaseToComplex(DEV)", [_FLOAT] * 2
        ),
        _block("clLog10", "Log10", "clLog(DEV, ${n_val}, ${k_val})", [_FLOAT], [_FLOAT], _LOG),
        _block("clsnr", "SNR", "clSNR(DEV, ${n_val}, ${k_val})", [_FLOAT] * 2, [_FLOAT], _LOG),
        kernel(1),
        kernel(2),
    ]


def _filters() -> list[Entry]:
    use_time, decimation = _yes_no("use_time", True), field("decimation", "int", 1)
    rate, gain = field("samp_rate", "real", "samp_rate"), field("gain", "real", 1)

    def fir(name: str, label: str, taps: str, *fields: Entry) -> Entry:
        call = f"clFilter(DEV, ${{decimation}}, {taps})"
        return _block(
            name, label, call, fields=[*fields, decimation, rate], callback=f"set_taps2({taps})"
        )

    def designed(label: str, design: str, prefix: str, **cutoffs: int) -> Entry:
        # Any expression is taken. Importing `clenabled` gives `firdes` the windows' old names.
        names = ("HAMMING", "HANN", "BLACKMAN", "RECTANGULAR", "KAISER")
        options = {f"{prefix}.WIN_{name}": name.capitalize() for name in names}
        win = choice("win", options) | {"dtype": "raw"}
        edges = "".join(f"${{{name}}}, " for name in cutoffs)
        taps = f"firdes.{design}(${{gain}}, ${{samp_rate}}, {edges}"
        taps += "${width}, ${win}, ${beta})"
        fields = [
            field(name, "real", value)
            for name, value in {**cutoffs, "width": 1000, "beta": 6.76}.items()
        ]
        return fir(
            f"cl{label.replace(' ', '')}Filter",
            f"{label} Filter",
            taps,
            use_time,
            gain,
            win,
            *fields,
        )

    cosine = "firdes.root_raised_cosine(${gain}, ${samp_rate}, ${sym_rate}, ${alpha}, ${ntaps})"
    shape = [
        field("sym_rate", "real", 1.0),
        field("alpha", "real", 0.35),
        field("ntaps", "int", "11*samp_rate"),
    ]
    return [
        fir("cltapfirfilter", "FIR Filter", "${taps}", field("taps", "real_vector", [1]), use_time),
        fir(
            "clcomplexfilter", "Complex FIR Filter", "${taps}", field("taps", "complex_vector", [1])
        ),
        designed("Low Pass", "low_pass", "window", cutoff_freq=4000),
        designed("High Pass", "high_pass", "firdes", cutoff_freq=4000),
        designed(
            "Band Pass", "complex_band_pass", "firdes", low_cutoff_freq=4000, high_cutoff_freq=8000
        ),
        designed(
            "Band Reject", "band_reject", "firdes", low_cutoff_freq=4000, high_cutoff_freq=8000
        ),
        fir(
            "clRootRaisedCosineFilter", "Root Raised Cosine Filter", cosine, use_time, gain, *shape
        ),
    ]


def _signal() -> list[Entry]:
    wave = [
        _TYPE,
        choice("waveform", {"1": "Cosine", "2": "Sine"}),
        field("samp_rate", "real", "samp_rate"),
        field("freq", "real", 1000),
        field("amplitude", "real", 1.0),
    ]
    fft = [
        _type("complex", "float"),
        choice("fft_dir", {"-1": "Forward", "1": "Reverse"}),
        field("fft_size", "int", 1024),
        field("window", "real_vector", "window.blackmanharris(1024)"),
        _yes_no("shift", True),
        field("num_streams", "int", 1),
    ]
    bank = [
        field("taps", "real_vector", [1]),
        field("buf_items", "int", 4096),
        field("num_channels", "int", 4),
        field("ninputs_per_iter", "int", 4),
        field("chmap", "int_vector", [0, 1, 2, 3]),
    ]
    return [
        _block(
            "clQuadratureDemod",
            "Quadrature Demod",
            "clQuadratureDemod(${gain}, DEV)",
            outputs=[_FLOAT],
            fields=[field("gain", "real", 1.0)],
        ),
        _block(
            "clSignalSource",
            "Signal Source",
            "clSignalSource(${type.code}, DEV, ${samp_rate}, ${waveform}, ${freq}, ${amplitude})",
            [],
            [_TYPED],
            wave,
        ),
        _block(
            "clCostasLoop",
            "Costas Loop",
            "clCostasLoop(DEV, ${loop_bw}, ${order})",
            fields=[field("loop_bw", "real", 0.0628), field("order", "int", 2)],
        ),
        _block(
            "clFFT",
            "FFT",
            "clFFT(${fft_size}, ${fft_dir}, ${window}, ${type.code}, "
            "DEV, 0, ${num_streams}, ${shift})",
            [stream("${ type }", "fft_size", "num_streams")],
            [stream("complex", "fft_size", "num_streams")],
            fft,
        ),
        _block(
            "clPolyphaseChannelizer",
            "Polyphase Channelizer",
            "clPolyphaseChannelizer(DEV, ${taps}, ${buf_items}, ${num_channels}, "
            "${ninputs_per_iter}, ${chmap})",
            fields=bank,
        ),
    ]


def _correlators() -> list[Entry]:
    inputs = field("num_inputs", "int", 2)
    in_time = [
        _type("float", "complex"),
        field("signal_length", "int", 8192),
        field("max_search_offset", "int", 512),
        _yes_no("async", True) | {"hide": "all"},
        field("decim_frames", "int", 4),
        inputs,
    ]
    in_frequency = [
        choice("input_type", {"1": "Spectra", "2": "Time series"}),
        field("vec_len", "int", 1024),
        inputs,
    ]
    return [
        _block(
            "XCorrelate",
            "Time Correlator",
            "clXCorrelate(DEV, 0, ${num_inputs}, ${signal_length}, ${type.code}, 0, "
            "${max_search_offset}, ${decim_frames})",
            [stream("${ type }", count="num_inputs")],
            [message("corr")],
            in_time,
            debug=("False", "True"),
        ),
        _block(
            "clxcorrelate_fft_vcf",
            "Frequency Correlator",
            "clxcorrelate_fft_vcf(${vec_len}, ${num_inputs}, DEV, ${input_type})",
            [stream("complex", "vec_len", "num_inputs")],
            [stream("float", "vec_len", "num_inputs - 1")],
            in_frequency,
            debug=(),
        ),
    ]


def _x_engine() -> Entry:
    forms = {"code": ["1", "5", "6"], "port": ["complex", "byte", "byte"]}
    required = [
        choice(
            "type",
            {name: name for name in ("Complex", "IChar", "Packed XY")},
            option_attributes=forms,
        ),
        choice("polarization", {"1": "1", "2": "2"}) | {"dtype": "int"},
        field("num_inputs", "int", 2),
        field("first_channel", "int", 0),
        field("num_channels", "int", 256),
        field("integration", "int", 10000),
        field("antenna_list", "string"),
    ]
    named = [
        _yes_no("output_file", False),
        field("file_base", "file_save"),
        field("rollover_size_mb", "int", 0),
        _yes_no("internal_synchronizer", False),
        field("sync_timestamp", "int", 0),
        field("object_name", "string"),
        field("starting_chan_center_freq", "real", 0),
        field("channel_width", "real", 0),
        _yes_no("disable_output", False),
        field("pipeline_integration", "int", 0),
    ]
    call = (
        "clXEngine(DEV, 0, ${type.code}, ${polarization}, ${num_inputs}, 1, ${first_channel}, "
        "${num_channels}, "
        "${integration}, ${antenna_list}.replace(' ', '').split(','), "
        + ", ".join(f"${{{entry['id']}}}" for entry in named)
        + ")"
    )
    port = stream(
        "${ type.port }",
        "num_channels * (1 if type == 'Complex' else 2)",
        "num_inputs * (1 if type == 'Packed XY' else polarization)",
    )
    return _block(
        "clXEngine",
        "X-Engine",
        call,
        [port],
        [message("xcorr"), message("sync")],
        required + named,
        debug=("False", "True"),
    )


def definitions() -> list[Entry]:
    return [*_element_wise(), *_filters(), *_signal(), *_correlators(), _x_engine()]
