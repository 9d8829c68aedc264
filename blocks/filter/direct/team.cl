// Direct-form FIR for large decimations: y[m] = sum of h[k] * x[m * DECIMATION + k], with h reversed.
//
// Neighbouring outputs share few samples, so nothing is tiled. TEAM work items share the `depth`
// taps of one output, reading side by side, and add up their sums in local memory.

KERNEL run(WINDOW, OUTPUT(y), INPUT(taps), INPUT(unused), uint count, uint depth, ulong phase, ulong step) {
    __local Sum sums[GROUP];
    const uint id = get_local_id(0), member = id % TEAM, m = get_global_id(0) / TEAM;

    Sum sum = 0.0f;
    if (m < count) {
        _Pragma("unroll 4") for (uint k = member; k < depth; k += TEAM)
            sum = multiply_add(READ(Tap, taps)[k], SAMPLE(m * DECIMATION + k), sum);
    }
    sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = TEAM / 2; reach > 0; reach /= 2) {
        if (member < reach) sums[id] += sums[id + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (member == 0 && m < count) WRITE(Output, y)[m] = finish(AS_COMPLEX(sums[id]), m, phase, step);
}
