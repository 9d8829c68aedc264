// The rows of slices.rs, with a work item for each point. `x` starts with `width` - 1 samples of history.

KERNEL run(PLACE, INPUT(x), INPUT(steps), OUTPUT(y), uint count, uint rows, uint size, uint width, uint early,
           uint interval, uint parts, uint first_part, ulong lead) {
    const uint i = GLOBAL_ID, row = i / size, item = row / rows;
    if (i >= count) return;
    __global const float2 *window = READ(float2, x) + (lead + (ulong)item * interval) / parts;
    const ulong step = READ(ulong, steps)[row % rows], ticks = (ulong)((first_part + item) % parts) * interval + parts - 1;
    const uint skipped = early ? 0 : width - (uint)((ticks + interval) / parts - ticks / parts);
    float2 sum = 0.0f;
    for (uint n = (i % size + early) % size; n < width; n += size) {
        if (n >= skipped) sum += complex_product(window[n], phasor(n * step));
    }
    WRITE(float2, y)[i] = sum;
}
