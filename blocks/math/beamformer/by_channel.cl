// Beams with a matrix for each channel, whose weights lie by beam, antenna and channel. A work item takes
// one channel of one beam through RUN items.

KERNEL run(PLACE, INPUT(x), INPUT(weights), OUTPUT(y), uint items) {
    const uint own = GLOBAL_ID % (BEAMS * CHANNELS), first = GLOBAL_ID / (BEAMS * CHANNELS) * RUN;
    const uint channel = own % CHANNELS;
    if (first >= items) return;
    float2 sums[RUN];
    UNROLL for (uint r = 0; r < RUN; r++) sums[r] = 0.0f;
    for (uint a = 0; a < ANTENNAS; a++) {
        const float2 weight = READ(float2, weights)[(own - channel) * ANTENNAS + a * CHANNELS + channel];
        UNROLL for (uint r = 0; r < RUN; r++) {
            const uint item = min(first + r, items - 1);
            sums[r] += complex_product(weight, READ(float2, x)[(item * ANTENNAS + a) * CHANNELS + channel]);
        }
    }
    UNROLL for (uint r = 0; r < RUN; r++) {
        if (first + r < items) WRITE(float2, y)[(first + r) * (BEAMS * CHANNELS) + own] = sums[r];
    }
}
