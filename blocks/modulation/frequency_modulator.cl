// A running phase, for scan.cl. It is a 64-bit fraction of a turn, so its sums are exact.

#pragma OPENCL FP_CONTRACT OFF

typedef ulong State;
typedef float2 Result;

INLINE ulong fixed_point(float turns) {
    return as_ulong(convert_long_sat((turns - rint(turns)) * 0x1p63f)) << 1;
}

// `gain` is turns for each unit of input, as a float and its rounding error.
INLINE State term(__global const float *x, uint i, uint width, float2 gain) {
    const float turns = x[i] * gain.x;
    return fixed_point(turns) + fixed_point(fma(x[i], gain.x, -turns) + x[i] * gain.y);
}

INLINE State advance(State state, State term, float2 pole) { return state + term; }
INLINE Result emit(State state) { return phasor(state); }
