// Mends the outputs of an overlap-save FIR whose windows are all zeros, faint, or not all finite.
//
// Every `length`-th sample of a channel is a probe, so each window holds exactly one. A group looks at
// `share` of them, and on an ordinary signal that is all. A probe is suspect if it is zero, after an
// alarm, or if levels.cl has marked a frame of its outputs. The group then finds how far the zeros and
// the finite samples reach around it, counting from the first window that holds the probe. Faint outputs
// are summed directly, which takes long, so `parts` groups share the outputs of the same probes.
//
// Each output stands for `columns` samples, from `column` on, in a row of `pitch`. `filters` has tables
// as `Profile::table` makes them. In a BANK each column has its own filter and mixer, and `phase` is
// the number of earlier outputs.

typedef struct {
    ulong phase, step, turn, filter;
} Column;

#if COMPLEX_INPUT
#define IS_ZERO(sample) (sample.x == 0.0f && sample.y == 0.0f)
#define IS_FINITE(sample) (isfinite(sample.x) && isfinite(sample.y))
#define SAMPLE_AS_COMPLEX(sample) (sample)
#else
#define IS_ZERO(sample) (sample == 0.0f)
#define IS_FINITE(sample) isfinite(sample)
#define SAMPLE_AS_COMPLEX(sample) (float2)(sample, 0.0f)
#endif
#if COMPLEX_OUTPUT
#define OUTPUT_AS_COMPLEX(output) (output)
#else
#define OUTPUT_AS_COMPLEX(output) (float2)(output, 0.0f)
#endif

// Sample `n` from the start of a probe's first window.
#define AROUND(probe, n) (((probe) / VLEN * length + (n)) * VLEN + (probe) % VLEN)

// The limit below which a sample is faint, in the frame of output `m`.
#define LIMIT(probe, m) (shares > 0 ? WRITE(float, alarm)[ENERGIES + ((m) / each * VLEN + (probe) % VLEN) * shares] : 0.0f)
#define FIRST_OUTPUT(probe) (((probe) / VLEN * length + DECIMATION - 1) / DECIMATION)
// So many taps are summed apart, and have their phasors from one recurrence.
#define RUN 32u

KERNEL run(PLACE, WINDOW, OUTPUT(alarm), uint stamp, OUTPUT(y), INPUT(filters), INPUT(mixers), uint count,
           uint length, uint probes, uint share, uint parts, uint column, uint columns, uint pitch, uint shares,
           uint each, ulong phase, ulong step) {
    __local uint suspects[GROUP], found[1];
    // For each suspect: where its zeros start and end, where its finite samples do, and where all the
    // samples do that are not zero.
    __local uint reaches[GROUP][6];
    const uint id = get_local_id(0), own = GROUP_ID / parts * share + id, width = 2 * length - 1;
    if (id == 0) found[0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < share && own < probes) {
        const Sample probe = SAMPLE(AROUND(own, length - 1));
        const uint first = min(count - 1, FIRST_OUTPUT(own)), last = min(count, FIRST_OUTPUT(own + VLEN)) - 1;
        if (IS_ZERO(probe) || *WRITE(uint, alarm) == stamp || LIMIT(own, first) > 0.0f || LIMIT(own, last) > 0.0f) {
            const uint s = atomic_inc(found);
            suspects[s] = own;
            reaches[s][0] = reaches[s][2] = reaches[s][5] = 0;
            reaches[s][1] = reaches[s][3] = reaches[s][4] = width;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint s = 0; s < found[0]; s++) {
        uint2 starts = 0, ends = width, present = (uint2)(width, 0u);
        for (uint n = id; n < width && AROUND(suspects[s], n) < samples; n += GROUP) {
            const Sample sample = SAMPLE(AROUND(suspects[s], n));
            if (!IS_ZERO(sample)) present = (uint2)(min(present.x, n), n + 1);
            if (!IS_ZERO(sample) && n < length) starts.x = n + 1;
            if (!IS_ZERO(sample) && n >= length) ends.x = min(ends.x, n);
            if (!IS_FINITE(sample) && n < length) starts.y = n + 1;
            if (!IS_FINITE(sample) && n >= length) ends.y = min(ends.y, n);
        }
        if (starts.x > 0) atomic_max(&reaches[s][0], starts.x);
        if (ends.x < width) atomic_min(&reaches[s][1], ends.x);
        if (starts.y > 0) atomic_max(&reaches[s][2], starts.y);
        if (ends.y < width) atomic_min(&reaches[s][3], ends.y);
        if (present.y > 0) atomic_min(&reaches[s][4], present.x);
        if (present.y > 0) atomic_max(&reaches[s][5], present.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint s = 0; s < found[0]; s++) {
        const uint probe = suspects[s], end = min(count, FIRST_OUTPUT(probe + VLEN)) * columns;
        for (uint i = FIRST_OUTPUT(probe) * columns + GROUP_ID % parts * GROUP + id; i < end; i += parts * GROUP) {
            const uint m = i / columns, n = m * DECIMATION - probe / VLEN * length;
            __global Output *output = WRITE(Output, y) + (m * VLEN + probe % VLEN) * pitch + column + i % columns;
            const float limit = LIMIT(probe, m);
            if (n < reaches[s][2] || n + length > reaches[s][3]) {
                *output = NAN;
            } else if (n >= reaches[s][0] && n + length <= reaches[s][1]) {
                *output = 0.0f;
            } else if (limit > 0.0f) {
#if BANK
                const Column mixer = READ(Column, mixers)[column + i % columns];
                __global const float2 *filter = READ(float2, filters) + (uint)mixer.filter;
#else
                __global const float2 *filter = READ(float2, filters);
#endif
                const float2 value = OUTPUT_AS_COMPLEX(*output);
                if (!(fmax(fabs(value.x), fabs(value.y)) < filter[1].x * limit)) continue;

                const uint centre = (uint)filter[0].x, stride = (uint)filter[0].y;
                const uint back = min(stride, centre + 1), ahead = min(stride, length - centre);
                uint older = 0, newer = 0;
                while (older < back && magnitude(SAMPLE(AROUND(probe, n + centre - older))) < limit) older++;
                while (newer < ahead && magnitude(SAMPLE(AROUND(probe, n + centre + newer))) < limit) newer++;
                if (older < back && newer < ahead) continue;

                // Tap k meets the sample `newest - k`.
                const uint newest = n + length - 1, taps = n + length - max(n, reaches[s][4]);
                float2 total = 0.0f;
                for (uint first = n + length - min(n + length, reaches[s][5]); first < taps; first += RUN) {
                    float2 sum = 0.0f;
#if BANK
                    const float2 turn = phasor(mixer.turn);
                    float2 turned = phasor(mixer.turn * first);
#endif
                    for (uint k = first; k < min(taps, first + RUN); k++) {
                        float2 tap = filter[2 + k];
#if BANK
                        tap = complex_product(tap, turned);
                        turned = complex_product(turned, turn);
#endif
                        sum = complex_multiply_add(tap, SAMPLE_AS_COMPLEX(SAMPLE(AROUND(probe, newest - k))), sum);
                    }
                    total += sum;
                }
#if BANK
                *output = complex_product(total, phasor(mixer.phase + (phase + m) * mixer.step));
#else
                *output = finish(total, m, phase, step);
#endif
            }
        }
    }
}
