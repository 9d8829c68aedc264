// A receiver, as plan.rs has it, among the FRAME bins of a spectrum.

typedef struct {
    ulong phase, step, step_in_frame, turn;
    uint first_bin;
    float fraction;
    uint response, folds;
} Row;

// A launch takes `receivers` of the rows, from `first_row` on. `turn` adds to each row's.
#define ROW_PARAMETERS INPUT(rows), INPUT(responses), uint first_row, uint receivers, ulong turn

// Where a receiver's bin `t` is in a spectrum.
INLINE uint bin_of(__global const Row *row, uint t) {
    const uint bin = row->first_bin + t;
    return bin < FRAME ? bin : bin - FRAME;
}

// The response of its filter and its delay there.
INLINE float2 response_at(__global const Row *row, __global const float2 *responses, uint t, ulong turn) {
    __global const float2 *terms = responses + row->response + t;
    float2 sum = 0.0f;
    UNROLL for (int power = TERMS - 1; power >= 0; power--) sum = sum * row->fraction + terms[power * row->folds * BINS];
#if DELAYS
    turn += row->turn;
    if (turn != 0) sum = complex_product(sum, phasor(turn * bin_of(row, t)));
#endif
    return sum;
}
