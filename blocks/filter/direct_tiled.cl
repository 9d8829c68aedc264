// Direct-form FIR for small decimations: y[m] = sum of h[k] * x[m * DECIMATION + k], with h reversed.
//
// A group copies its stretch of x to local memory, split into the DECIMATION phases, so that each
// phase is a plain FIR of `depth` taps. A work item computes RUN consecutive outputs from a window
// that slides through its registers: one local load for every RUN multiply-adds. RUN is odd, which
// spreads the items over the memory banks. Each phase's taps are padded to a multiple of RUN.

#define ROWS ((GROUP * RUN + MAX_DEPTH) | 1)

KERNEL run(INPUT(x), OUTPUT(y), INPUT(taps), uint samples, uint count, uint depth, ulong phase, ulong step) {
    __local Sample tile[DECIMATION * ROWS];
    const uint id = get_local_id(0), first = get_group_id(0) * GROUP * RUN;

    for (uint i = id; i < (GROUP * RUN + depth) * DECIMATION; i += GROUP) {
        const uint n = first * DECIMATION + i;
        tile[i % DECIMATION * ROWS + i / DECIMATION] = n < samples ? READ(Sample, x)[n] : (Sample)(0.0f);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    Sum sums[RUN];
    UNROLL for (uint r = 0; r < RUN; r++) sums[r] = 0.0f;
    for (uint p = 0; p < DECIMATION; p++) {
        __local const Sample *row = tile + p * ROWS + id * RUN;
        __global const Tap *h = READ(Tap, taps) + p * depth;
        Sample window[RUN];
        UNROLL for (uint r = 0; r < RUN; r++) window[r] = row[r];
        for (uint k = 0; k < depth; k += RUN) {
            UNROLL for (uint t = 0; t < RUN; t++) {
                const Tap tap = h[k + t];
                UNROLL for (uint r = 0; r < RUN; r++) sums[r] = multiply_add(tap, window[(t + r) % RUN], sums[r]);
                window[t] = row[k + t + RUN];
            }
        }
    }

    UNROLL for (uint r = 0; r < RUN; r++) {
        const uint m = first + id * RUN + r;
        if (m < count) WRITE(Output, y)[m] = finish(AS_COMPLEX(sums[r]), m, phase, step);
    }
}
