// Direct-form FIR for small decimations: y[m] = sum of h[k] * x[m * DECIMATION + k], with h reversed.
//
// A group copies its stretch of x to local memory, split into the DECIMATION phases, so that each
// phase is a plain FIR of `depth` taps. A work item computes RUN consecutive outputs from a window
// that slides through its registers: one local load for every RUN multiply-adds. RUN is odd, which
// spreads the items over the memory banks. Each phase's taps are padded to a multiple of RUN, but
// the padding is not applied, or a NaN beyond the window would spoil the output.
//
// With PREMIXES, samples are mixed as they are copied, counting from the tile's start. `mixer` has a
// phasor for each item, and then one for each round of the copy.

#define ROWS ((GROUP * RUN + MAX_DEPTH) | 1)
#define SAMPLES ((GROUP * RUN + MAX_DEPTH) * DECIMATION)
#define ROUNDS ((SAMPLES + GROUP - 1) / GROUP)
// So many are in flight at once.
#define LOADS 16

// Applies the tap `t` of a run that starts at `k`.
#define APPLY(k, t)                                                                               \
    {                                                                                             \
        const Tap tap = h[k + t];                                                                 \
        UNROLL for (uint r = 0; r < RUN; r++) sums[r] = multiply_add(tap, window[(t + r) % RUN], sums[r]); \
        window[t] = row[k + t + RUN];                                                             \
    }

KERNEL run(PLACE, WINDOW, OUTPUT(y), INPUT(taps), INPUT(mixer), uint count, uint length, ulong phase, ulong step) {
    __local Sample tile[DECIMATION * ROWS];
    const uint id = get_local_id(0), first = GROUP_ID * GROUP * RUN;

    for (uint round = 0; round < ROUNDS; round += LOADS) {
        Sample fresh[LOADS];
        UNROLL for (uint r = 0; r < LOADS; r++) {
            const uint i = (round + r) * GROUP + id, n = first * DECIMATION + i;
            fresh[r] = i < SAMPLES && n < samples ? SAMPLE(n) : (Sample)(0.0f);
        }
        UNROLL for (uint r = 0; r < LOADS; r++) {
            const uint i = (round + r) * GROUP + id;
#if PREMIXES
            __global const float2 *mixer = READ(float2, mixer);
            fresh[r] = complex_product(fresh[r], complex_product(mixer[id], mixer[GROUP + min(round + r, ROUNDS - 1)]));
#endif
            if (i < SAMPLES) tile[i % DECIMATION * ROWS + i / DECIMATION] = fresh[r];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint depth = ((length + DECIMATION - 1) / DECIMATION + RUN - 1) / RUN * RUN;
    Sum sums[RUN];
    UNROLL for (uint r = 0; r < RUN; r++) sums[r] = 0.0f;
    for (uint p = 0; p < DECIMATION; p++) {
        __local const Sample *row = tile + p * ROWS + id * RUN;
        __global const Tap *h = READ(Tap, taps) + p * depth;
        Sample window[RUN];
        UNROLL for (uint r = 0; r < RUN; r++) window[r] = row[r];
        const uint taps = (length + DECIMATION - 1 - p) / DECIMATION;
        uint k = 0;
        for (; k + RUN <= taps; k += RUN) UNROLL for (uint t = 0; t < RUN; t++) APPLY(k, t)
        UNROLL for (uint t = 0; t < RUN - 1; t++) if (k + t < taps) APPLY(k, t)
    }

    UNROLL for (uint r = 0; r < RUN; r++) {
        const uint m = first + id * RUN + r;
#if PREMIXES
        sums[r] = complex_product(sums[r], phasor(phase + first * step));
#endif
        if (m < count) WRITE(Output, y)[m] = finish(AS_COMPLEX(sums[r]), m, phase, step);
    }
}
