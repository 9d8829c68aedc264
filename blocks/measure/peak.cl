// The search of peak.rs, with a group for each frame. The items share the bins of each evaluation.

KERNEL run(INPUT(spectra), INPUT(correlations), OUTPUT(lags), OUTPUT(peaks), uint size) {
    __local float values[GROUP];
    __local uint indices[GROUP];
    __local float2 sums[3][GROUP];
    const uint id = get_local_id(0), frame = get_group_id(0);

    float best = -1.0f;
    uint place = 0;
    for (uint i = id; i < size; i += GROUP) {
        const float2 c = READ(float2, correlations)[frame * size + i];
        const float power = c.x * c.x + c.y * c.y;
        if (power > best) { best = power; place = i; }
    }
    place = index_of_largest(best, place, values, indices);
    const uint whole = (place + size - size / 2) % size;

    float offset = 0.0f, low = -1.0f, high = 1.0f;
    float2 value = 0.0f;
    for (uint step = 0; step <= HALVINGS + REFINEMENTS; step++) {
        float2 s0 = 0.0f, s1 = 0.0f, s2 = 0.0f;
        for (uint k = id; k < size; k += GROUP) {
            const float cycles = (float)(k < size - size / 2 ? (int)k : (int)k - (int)size) / size;
            const float half_turns = -2.0f * ((float)((ulong)k * whole % size) / size + cycles * offset);
            const float2 term = complex_product(READ(float2, spectra)[frame * size + k],
                                                (float2)(cospi(half_turns), sinpi(half_turns)));
            const float w = 2.0f * M_PI_F * cycles;
            s0 += term;
            s1 += w * term;
            s2 += w * w * term;
        }
        sums[0][id] = s0;
        sums[1][id] = s1;
        sums[2][id] = s2;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint reach = GROUP / 2; reach > 0; reach /= 2) {
            if (id < reach) for (uint i = 0; i < 3; i++) sums[i][id] += sums[i][id + reach];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        value = sums[0][0];
        s1 = sums[1][0];
        s2 = sums[2][0];
        barrier(CLK_LOCAL_MEM_FENCE);

        const float slope = value.x * s1.y - value.y * s1.x, bend = dot(s1, s1) - dot(value, s2);
        if (step < HALVINGS) {
            low = slope < 0.0f ? low : offset;
            high = slope > 0.0f ? high : offset;
            offset = 0.5f * (low + high);
        } else if (step < HALVINGS + REFINEMENTS && bend < 0.0f) {
            offset = clamp(offset - slope / bend, low, high);
        }
    }
    if (id == 0) {
        WRITE(float, lags)[frame] = (float)((int)place - (int)(size / 2)) + offset;
        WRITE(float2, peaks)[frame] = complex_conjugate(value);
    }
}
