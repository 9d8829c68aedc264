// With SEARCH, a group finds the largest coefficient of each frame. Without, a team computes the
// coefficient of one lag of one frame.

#if SEARCH
KERNEL run(PLACE, INPUT(coefficients), OUTPUT(peaks), OUTPUT(lags), uint reach) {
    __local float values[GROUP];
    __local uint indices[GROUP];
    const uint frame = GROUP_ID;
    __global const float *row = READ(float, coefficients) + frame * 2 * reach;
    float best = -INFINITY;
    uint place = 0;
    for (uint i = get_local_id(0); i < 2 * reach; i += GROUP) {
        if (row[i] > best) { best = row[i]; place = i; }
    }
    place = index_of_largest(best, place, values, indices);
    if (get_local_id(0) == 0) {
        WRITE(float, peaks)[frame] = row[place];
        WRITE(float, lags)[frame] = (int)place - (int)reach;
    }
}
#else
// Samples that are summed before joining the total, which keeps long frames accurate.
#define BLOCK 128

KERNEL run(PLACE, INPUT(first), INPUT(second), OUTPUT(coefficients), uint frames, uint length, uint reach) {
    __local float4 cells[TEAM_CELLS];
    const uint i = TEAM_ID, frame = min(i / (2 * reach), frames - 1);
    const bool live = i / (2 * reach) < frames;
    const int lag = (int)(i % (2 * reach)) - (int)reach, count = live ? (int)length - (int)abs(lag) : 0;
    __global const float *r = READ(float, first) + frame * length + max(lag, 0);
    __global const float *u = READ(float, second) + frame * length + max(-lag, 0);
    float4 total = 0.0f;
    for (int start = MEMBER * BLOCK; start < count; start += TEAM * BLOCK) {
        float4 sums = 0.0f;
        for (int n = start; n < min(count, start + BLOCK); n++) sums += (float4)(r[n] * u[n], r[n] * r[n], u[n] * u[n], 0.0f);
        total += sums;
    }
    TEAM_SUM(total, cells)
    const float scale = sqrt(total.y) * sqrt(total.z);
    if (live && MEMBER == 0) WRITE(float, coefficients)[i] = scale == 0.0f ? -2.0f : total.x / scale;
}
#endif
