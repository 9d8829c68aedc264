// y[n] = gains.x * x[n] + gains.y * x[n - 1] + pole * y[n - 1], for scan.cl. x starts with one row
// of history.
//
// The state and the pole are each a float and its rounding error. With one float, a slow filter
// would stall short of its input.

#pragma OPENCL FP_CONTRACT OFF

typedef float2 State;
typedef float Result;

INLINE State term(__global const float *x, uint i, uint width, float2 gains) {
    return (float2)(gains.x * x[i + width] + (gains.y == 0.0f ? 0.0f : gains.y * x[i]), 0.0f);
}

INLINE State advance(State state, State term, float2 pole) {
    const float kept = state.x * pole.x, sum = kept + term.x, part = sum - kept;
    const float error = fma(state.x, pole.x, -kept) + (state.x * pole.y + state.y * pole.x) +
                        ((kept - (sum - part)) + (term.x - part)) + term.y;
    const float value = sum + error;
    return (float2)(value, error - (value - sum));
}

INLINE Result emit(State state) { return state.x; }
