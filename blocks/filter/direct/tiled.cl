// Direct-form FIR for small decimations: y[m] = sum of h[k] * x[m * DECIMATION + k], with h reversed.
//
// A group copies its stretch of x to local memory, with a row for each of the DECIMATION phases, so
// that each is a plain FIR of `depth` taps. SHARES sets of LANES work items share the phases. An item
// sums for RUN consecutive outputs from a window that slides through its registers: one local load
// for every RUN multiply-adds. RUN is odd, which spreads the items over the memory banks. The sets'
// sums meet in the tile, and are stored side by side.
//
// With PREMIXES, samples are mixed as they are copied, counting from the tile's start. `mixer` has a
// phasor for each item, and then one for each round of the copy.

#define OUTPUTS (LANES * RUN)
// Each round of the copy takes whole columns, so an item stays in its row.
#define COLUMNS (GROUP / DECIMATION)
#define COPIERS (COLUMNS * DECIMATION)
// So many are in flight at once.
#define LOADS 16

// Applies the tap `t` of a run that starts at `h`.
#define APPLY(t)                                                                                  \
    {                                                                                             \
        const Tap tap = h[t];                                                                     \
        window[(t + RUN - 1) % RUN] = row[t + RUN - 1];                                           \
        UNROLL for (uint r = 0; r < RUN; r++) sums[r] = multiply_add(tap, window[(t + r) % RUN], sums[r]); \
    }
#define EACH_LOAD UNROLL for (uint r = 0; r < LOADS; r++) if (round + r < ROUNDS)

KERNEL run(PLACE, WINDOW, OUTPUT(y), INPUT(taps), INPUT(mixer), uint count, uint length, ulong phase, ulong step) {
    __local Sum cells[CELLS];
    __local Sample *tile = (__local Sample *)cells;
    const uint id = get_local_id(0), lane = id % LANES, share = id / LANES, first = GROUP_ID * OUTPUTS;
    const uint start = first * DECIMATION;

    if (id < COPIERS) UNROLL for (uint round = 0; round < ROUNDS; round += LOADS) {
        Sample fresh[LOADS];
        // Nearly all tiles lie whole in `x`, and need no check for each sample.
        if (start >= seam && start + ROUNDS * COPIERS <= samples) {
            __global const Sample *own = READ(Sample, x) + (start - seam + id);
            EACH_LOAD fresh[r] = own[(round + r) * COPIERS];
        } else {
            EACH_LOAD fresh[r] = SAMPLE(min(start + (round + r) * COPIERS + id, samples - 1));
        }
        __local Sample *place = tile + (id % DECIMATION * PITCH + id / DECIMATION);
        EACH_LOAD {
#if PREMIXES
            __global const float2 *mixer = READ(float2, mixer);
            fresh[r] = complex_product(fresh[r], complex_product(mixer[id], mixer[GROUP + round + r]));
#endif
            place[(round + r) * COLUMNS] = fresh[r];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint depth = (length + DECIMATION - 1) / DECIMATION;
    Sum sums[RUN];
    UNROLL for (uint r = 0; r < RUN; r++) sums[r] = 0.0f;
    for (uint p = share; p < DECIMATION; p += SHARES) {
        __local const Sample *row = tile + (p * PITCH + lane * RUN);
        __global const Tap *h = READ(Tap, taps) + p * depth;
        Sample window[RUN];
        UNROLL for (uint r = 0; r < RUN - 1; r++) window[r] = row[r];
        // The padding of a phase is not applied, or a NaN beyond the window would spoil the output.
        uint left = (length + DECIMATION - 1 - p) / DECIMATION;
        for (; left >= RUN; left -= RUN, h += RUN, row += RUN) UNROLL for (uint t = 0; t < RUN; t++) APPLY(t)
        UNROLL for (uint t = 0; t < RUN - 1; t++) if (t < left) APPLY(t)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (uint r = 0; r < RUN; r++) (cells + id * RUN)[r] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint n = id; n < OUTPUTS && first + n < count; n += GROUP) {
        Sum sum = cells[n];
        UNROLL for (uint s = 1; s < SHARES; s++) sum += (cells + n)[s * OUTPUTS];
#if PREMIXES
        sum = complex_product(sum, phasor(phase + first * step));
#endif
        WRITE(Output, y)[first + n] = finish(AS_COMPLEX(sum), first + n, phase, step);
    }
}
