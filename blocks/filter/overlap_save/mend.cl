// Mends the outputs of an overlap-save FIR whose windows are all zeros, or not all finite.
//
// Every `length`-th sample of a channel is a probe, so each window holds exactly one. A group looks at
// `share` of them, and on an ordinary signal that is all. Around a probe that is zero, or any after an
// alarm, it finds how far the zeros and the finite samples reach, counting from the first window that
// holds the probe. Each output stands for `columns` samples, from `column` on, in a row of `pitch`.

#if COMPLEX_INPUT
#define IS_ZERO(sample) (sample.x == 0.0f && sample.y == 0.0f)
#define IS_FINITE(sample) (isfinite(sample.x) && isfinite(sample.y))
#else
#define IS_ZERO(sample) (sample == 0.0f)
#define IS_FINITE(sample) isfinite(sample)
#endif

// Sample `n` from the start of a probe's first window.
#define AROUND(probe, n) (((probe) / VLEN * length + (n)) * VLEN + (probe) % VLEN)

KERNEL run(PLACE, WINDOW, OUTPUT(alarm), uint stamp, OUTPUT(y), uint count, uint length, uint probes, uint share,
           uint column, uint columns, uint pitch) {
    __local uint suspects[GROUP], found[1];
    // For each suspect: where its zeros start and end, and where its finite samples do.
    __local uint reaches[GROUP][4];
    const uint id = get_local_id(0), own = GROUP_ID * share + id, width = 2 * length - 1;
    if (id == 0) found[0] = 0;
    reaches[id][0] = reaches[id][2] = 0;
    reaches[id][1] = reaches[id][3] = width;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < share && own < probes) {
        const Sample probe = SAMPLE(AROUND(own, length - 1));
        if (IS_ZERO(probe) || *WRITE(uint, alarm) == stamp) suspects[atomic_inc(found)] = own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint s = 0; s < found[0]; s++) {
        uint2 starts = 0, ends = width;
        for (uint n = id; n < width && AROUND(suspects[s], n) < samples; n += GROUP) {
            const Sample sample = SAMPLE(AROUND(suspects[s], n));
            if (!IS_ZERO(sample) && n < length) starts.x = n + 1;
            if (!IS_ZERO(sample) && n >= length) ends.x = min(ends.x, n);
            if (!IS_FINITE(sample) && n < length) starts.y = n + 1;
            if (!IS_FINITE(sample) && n >= length) ends.y = min(ends.y, n);
        }
        if (starts.x > 0) atomic_max(&reaches[s][0], starts.x);
        if (ends.x < width) atomic_min(&reaches[s][1], ends.x);
        if (starts.y > 0) atomic_max(&reaches[s][2], starts.y);
        if (ends.y < width) atomic_min(&reaches[s][3], ends.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint s = 0; s < found[0]; s++) {
        const uint first = suspects[s] / VLEN * length;
        const uint end = min(count, (first + length + DECIMATION - 1) / DECIMATION);
        for (uint i = (first + DECIMATION - 1) / DECIMATION * columns + id; i < end * columns; i += GROUP) {
            const uint m = i / columns, n = m * DECIMATION - first;
            __global Output *output = WRITE(Output, y) + (m * VLEN + suspects[s] % VLEN) * pitch + column + i % columns;
            if (n >= reaches[s][0] && n + length <= reaches[s][1]) *output = 0.0f;
            if (n < reaches[s][2] || n + length > reaches[s][3]) *output = NAN;
        }
    }
}
