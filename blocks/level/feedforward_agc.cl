// y[n] = x[n] * reference / (the largest envelope of x[n] to x[n + length - 1]), for each of `vlen`
// channels. x starts with the history. A NaN counts for nothing.

KERNEL run(PLACE, INPUT(x), OUTPUT(y), uint count, uint vlen, uint length, float reference) {
    if (GLOBAL_ID >= count) return;
    __global const float2 *window = READ(float2, x) + GLOBAL_ID;
    float largest = FLOOR;
    for (uint k = 0; k < length; k++) {
        const float2 parts = fabs(window[k * vlen]);
        largest = fmax(largest, parts.x > parts.y ? parts.x + WEIGHT * parts.y : parts.y + WEIGHT * parts.x);
    }
    WRITE(float2, y)[GLOBAL_ID] = window[0] * (reference / largest);
}
