"""What GNU Radio Companion needs beyond a block's declaration.

A family is named by its constructors' common stem. One with the usual arguments needs no entry.
"""

from __future__ import annotations

from typing import NamedTuple

# Starting values for the arguments that have no default, by name or by `family.name`.
STARTING = {
    "A": "[[1, 0], [0, 1]]",
    "D": "32",
    "alpha": "0.1",
    "ampl": "1",
    "antennas": "2",
    "center_freq": "0",
    "channels": "256",
    "decim": "10",
    "decimation": "1",
    "delay": "0",
    "fft_size": "1024",
    "forward": "True",
    "fs": "samp_rate",
    "gain": "1",
    "integration": "1000",
    "interpolation": "1",
    "k": "1",
    "length": "1000",
    "loop_bw": "0.0628",
    "max_lag": "100",
    "n": "10",
    "nitems_per_block": "1024",
    "nstreams": "2",
    "ntaps": "65",
    "numchans": "4",
    "order": "2",
    "rate": "1",
    "sampling_freq": "samp_rate",
    "scale": "0.001",
    "sensitivity": "1",
    "size": "1024",
    "taps": "[1]",
    "wave_freq": "1000",
    "waveform": "analog.GR_COS_WAVE",
    "add_const_v.k": "[1, 2]",
    "multiply_const_v.k": "[1, 2]",
    "fft_v.window": "window.blackmanharris(1024)",
    "custom_kernel.source": "__kernel void run(__global const float2 *x, __global float2 *y) "
    "{ y[get_global_id(0)] = x[get_global_id(0)]; }",
}

# The arguments that take one of GNU Radio's constants.
CONSTANTS = {
    "sig_source.waveform": [
        f"analog.GR_{name}_WAVE" for name in ("CONST", "SIN", "COS", "SQR", "TRI", "SAW")
    ],
    "hilbert.window": [
        f"window.WIN_{name}" for name in ("HAMMING", "HANN", "BLACKMAN", "RECTANGULAR", "KAISER")
    ],
    "multiply_matrix.tag_propagation_policy": [
        f"gr.TPP_{name}" for name in ("ALL_TO_ALL", "ONE_TO_ONE", "CUSTOM", "DONT")
    ],
}

# The setters that are not named for their argument.
CALLBACKS = {
    "costas_loop": ["set_loop_bandwidth(${loop_bw})"],
    "custom_kernel": ["set_source(${source})"],
    "delay": ["set_dly(${delay})"],
    "multiply_matrix": ["set_A(${A})"],
    "single_pole_iir_filter": ["set_taps(${alpha})"],
}


class Port(NamedTuple):
    """Expressions for some like ports."""

    vlen: str = "1"
    number: str = "1"
    # By default, the type that the block has with its starting values.
    dtype: str = ""
    optional: bool = False


_VECTOR = [Port("vlen")]
_CHANNELS = "(len(channel_map) or numchans)"
_GRC_TYPES = "dict(real='float', cu8='sc8', cs8='sc8', cs16='sc16')"


def _custom(types: str) -> list[Port]:
    """The first of the types counts for all ports on its side."""
    first = f"{types}.split(',')[0].replace(' ', '').split('*')"
    return [
        Port(
            f"int(({first} + [1])[1])",
            f"len({types}.split(','))",
            f"${{ {_GRC_TYPES}.get({first}[0], {first}[0]) }}",
        )
    ]


# Inputs and outputs, where they are not one for each of the block's, of `vlen` samples.
PORTS = {
    "add_const_v": ([Port("len(k)")], [Port("len(k)")]),
    "multiply_const_v": ([Port("len(k)")], [Port("len(k)")]),
    "multiply_matrix": ([Port(number="len(A[0])")], [Port(number="len(A)")]),
    "interleaved_char_to_complex": ([Port("2 if vector_input else 1", dtype="byte")], [Port()]),
    "interleaved_short_to_complex": ([Port("2 if vector_input else 1", dtype="short")], [Port()]),
    "complex_to_interleaved_char": ([Port()], [Port("2 if vector else 1", dtype="byte")]),
    "complex_to_interleaved_short": ([Port()], [Port("2 if vector else 1", dtype="short")]),
    "float_to_complex": ([Port("vlen"), Port("vlen", optional=True)], _VECTOR),
    "stream_to_vector": (_VECTOR, [Port("vlen * nitems_per_block")]),
    "vector_to_stream": ([Port("vlen * nitems_per_block")], _VECTOR),
    "streams_to_vector": ([Port("vlen", "nstreams")], [Port("vlen * nstreams")]),
    "vector_to_streams": ([Port("vlen * nstreams")], [Port("vlen", "nstreams")]),
    "delay": ([Port("vlen", "num_inputs")], [Port("vlen", "num_inputs")]),
    "fft_v": ([Port("fft_size")], [Port("fft_size")]),
    "pfb_channelizer": (
        [Port()],
        [Port(f"{_CHANNELS} if vector_output else 1", f"1 if vector_output else {_CHANNELS}")],
    ),
    "power_spectrum": ([Port()], [Port("size")]),
    "correlator": ([Port(number="2")], [Port(), Port(optional=True), Port("size", optional=True)]),
    "spectral_correlator_v": ([Port("size", "inputs")], [Port("size", "inputs - 1")]),
    "x_engine": (
        [
            Port(
                "channels",
                "antennas * (1 if format == 'packed' else polarizations)",
                "${ 'complex' if format == 'complex' else 'sc8' }",
            )
        ],
        [Port("channels * antennas * (antennas + 1) // 2 * polarizations ** 2")],
    ),
    "custom_kernel": (_custom("input_types"), _custom("output_types")),
}
