// Sums rows of `width` floats, `decimation` rows to a segment.
//
// A group is laid out as (slot, team, lane), lane fastest. A slot sums `lanes` neighbouring columns
// of one segment, and its `team` shares the rows. The first segment has `begun` rows behind it, and
// if it `continues`, their sums in `carry`. One after the first `outputs` leaves its sums in `next_carry`.
//
// A sum is a pair: its value, and the rounding error so far. That keeps it accurate however long
// the segment is, and however the stream is cut. With MAXIMUM, the largest value, or 0, stands in for the sum.

#pragma OPENCL FP_CONTRACT OFF

#define LOADS 8

INLINE float2 accumulate(float2 sum, float2 term) {
    if (MAXIMUM) return (float2)(fmax(sum.x, term.x), 0.0f);
    const float value = sum.x + term.x;
    const float part = value - sum.x;
    const float error = (sum.x - (value - part)) + (term.x - part) + (sum.y + term.y);
    return (float2)(value, error);
}

KERNEL run(PLACE, INPUT(x), OUTPUT(y), INPUT(carry), OUTPUT(next_carry), uint rows, uint begun,
           uint decimation, uint width, uint lanes, uint team, uint continues, uint outputs) {
    __local float2 sums[GROUP];
    const uint id = get_local_id(0), member = id / lanes % team;
    const uint slot = GLOBAL_ID / (lanes * team), slots_across = (width + lanes - 1) / lanes;
    const uint segment = slot / slots_across, column = slot % slots_across * lanes + id % lanes;
    const bool live = column < width && segment <= (begun + rows - 1) / decimation;
    const uint end = (segment + 1) * decimation - begun;

    float2 sum = 0.0f;
    if (live) {
        if (segment == 0 && member == 0 && continues) sum = READ(float2, carry)[column];
        uint row = (segment == 0 ? 0 : end - decimation) + member;
        // Several loads are in flight at once.
        for (; row + (LOADS - 1) * team < min(end, rows); row += LOADS * team) {
            float terms[LOADS];
            UNROLL for (uint r = 0; r < LOADS; r++) terms[r] = READ(float, x)[(row + r * team) * width + column];
            UNROLL for (uint r = 0; r < LOADS; r++) sum = accumulate(sum, (float2)(terms[r], 0.0f));
        }
        for (; row < min(end, rows); row += team)
            sum = accumulate(sum, (float2)(READ(float, x)[row * width + column], 0.0f));
    }
    sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = GROUP / 2; step > 0; step /= 2) {
        if (step < team && member < step) sums[id] = accumulate(sums[id], sums[id + step * lanes]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (live && member == 0) {
        sum = sums[id];
        // The error term of an infinite sum is NaN.
        sum = isfinite(sum.x) ? accumulate((float2)(sum.x, 0.0f), (float2)(sum.y, 0.0f)) : (float2)(sum.x, 0.0f);
        if (segment < outputs) WRITE(float, y)[segment * width + column] = sum.x;
        else WRITE(float2, next_carry)[column] = sum;
    }
}
