// A polyphase filter bank, with a work item for each of the VLEN channels of each output.
//
// Output m has the time lead + m * step, in ticks: PHASES << FRACTION_BITS of them to an input. The
// taps lie with the phase varying fastest, so that neighbouring items read nearby ones.

// Taps that are summed before joining the total, which keeps long filters accurate.
#define BLOCK 256

KERNEL run(INPUT(x), OUTPUT(y), INPUT(taps), uint count, uint depth, ulong lead, ulong step) {
    const uint i = get_global_id(0);
    if (i >= count * VLEN) return;
    const ulong time = lead + i / VLEN * step, place = time >> FRACTION_BITS;
    const float fraction = (float)(time - (place << FRACTION_BITS)) / (float)((ulong)1 << FRACTION_BITS);
    __global const Sample *window = READ(Sample, x) + (uint)(place / PHASES) * VLEN + i % VLEN;
    __global const Tap *h = READ(Tap, taps) + (uint)(place % PHASES), *slopes = h + depth * PHASES;

    Sum total = 0.0f;
    for (uint first = 0; first < depth; first += BLOCK) {
        Sum sum = 0.0f;
        for (uint k = first; k < min(depth, first + BLOCK); k++) {
            const Tap tap = FRACTION_BITS ? h[k * PHASES] + fraction * slopes[k * PHASES] : h[k * PHASES];
            sum = multiply_add(tap, window[k * VLEN], sum);
        }
        total += sum;
    }
    WRITE(Output, y)[i] = finish(AS_COMPLEX(total), 0, 0, 0);
}
