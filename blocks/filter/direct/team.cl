// Direct-form FIR for large decimations: y[m] = sum of h[k] * x[m * DECIMATION + k], with h reversed.
//
// Neighbouring outputs share few samples, so nothing is tiled. TEAM work items share the `length`
// taps of one output, reading side by side, and add up their sums in local memory.

KERNEL run(PLACE, WINDOW, OUTPUT(y), INPUT(taps), INPUT(unused), uint count, uint length, ulong phase, ulong step) {
    __local Sum cells[TEAM_CELLS];
    const uint m = TEAM_ID;

    Sum sum = 0.0f;
    if (m < count) {
        _Pragma("unroll 4") for (uint k = MEMBER; k < length; k += TEAM)
            sum = multiply_add(READ(Tap, taps)[k], SAMPLE(m * DECIMATION + k), sum);
    }
    TEAM_SUM(sum, cells)
    if (MEMBER == 0 && m < count) WRITE(Output, y)[m] = finish(AS_COMPLEX(sum), m, phase, step);
}
