// A polyphase filter bank, on VLEN channels.
//
// Output m has the time lead + m * step, in ticks: PHASES << FRACTION_BITS of them to an input. The
// taps lie with the phase varying fastest, so that neighbouring items read nearby ones. A work item
// takes one channel of RUN outputs that are PERIOD apart, which have the same taps. Where those are
// very many, a team shares them.

// Taps that are summed before joining the total, which keeps long filters accurate.
#define BLOCK 256
#define EACH_OUTPUT UNROLL for (uint r = 0; r < RUN; r++)

KERNEL run(PLACE, INPUT(x), OUTPUT(y), INPUT(taps), uint count, uint depth, ulong lead, ulong step) {
    __local Sum cells[TEAM_CELLS];
    const uint i = TEAM_ID / VLEN, channel = TEAM_ID % VLEN;
    const uint m = i / PERIOD * (RUN * PERIOD) + i % PERIOD;
    if (TEAM == 1 && m >= count) return;
    const ulong time = lead + m * step, place = time >> FRACTION_BITS;
    const ulong rest = time - (place << FRACTION_BITS), whole = (ulong)1 << FRACTION_BITS;
    const float fraction = ROUNDS ? (float)(2 * rest + (place & 1) > whole) : (float)rest / (float)whole;
    __global const Sample *window = READ(Sample, x) + (uint)(place / PHASES) * VLEN + channel, *windows[RUN];
    __global const Tap *h = READ(Tap, taps) + (uint)(place % PHASES), *slopes = h + depth * PHASES;
    EACH_OUTPUT windows[r] = window + (m + r * PERIOD < count ? r * (PERIOD / PHASES) * (uint)step * VLEN : 0);

    Sum totals[RUN], sums[RUN];
    EACH_OUTPUT totals[r] = 0.0f;
    for (uint first = MEMBER * BLOCK; first < depth && m < count; first += TEAM * BLOCK) {
        EACH_OUTPUT sums[r] = 0.0f;
        _Pragma("unroll 4") for (size_t k = first; k < min(depth, first + BLOCK); k++) {
            const Tap tap = FRACTION_BITS ? h[k * PHASES] + fraction * slopes[k * PHASES] : h[k * PHASES];
            EACH_OUTPUT sums[r] = multiply_add(tap, windows[r][k * VLEN], sums[r]);
        }
        EACH_OUTPUT totals[r] += sums[r];
    }
    EACH_OUTPUT {
        TEAM_SUM(totals[r], cells)
        if (MEMBER == 0 && m + r * PERIOD < count)
            WRITE(Output, y)[(m + r * PERIOD) * VLEN + channel] = finish(AS_COMPLEX(totals[r]), 0, 0, 0);
    }
}
