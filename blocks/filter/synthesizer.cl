// y[n] = the sum over q of h[q * CHANNELS + n % CHANNELS] * x[n / CHANNELS - q][(n + shift) % BINS].
// x has a vector of BINS for each CHANNELS outputs, and starts with `depth` - 1 of history.

KERNEL run(PLACE, INPUT(x), INPUT(h), OUTPUT(y), uint count, uint depth, uint shift) {
    const uint n = TEAM_ID;
    __local float2 cells[TEAM_CELLS];
    __global const float2 *oldest = READ(float2, x) + n / CHANNELS * BINS + (n + shift) % BINS;
    float2 sum = 0.0f;
    for (uint q = MEMBER; q < depth && n < count; q += TEAM) {
        sum += oldest[(depth - 1 - q) * BINS] * READ(float, h)[q * CHANNELS + n % CHANNELS];
    }
    TEAM_SUM(sum, cells)
    if (n < count && MEMBER == 0) WRITE(float2, y)[n] = sum;
}
