// The search of peak.rs. A group's work items share the bins of each evaluation.
//
// With PARTS of 1, a group does the whole search of a frame. A longer frame takes a launch for each
// round: the first finds each part's largest sample, and the later ones evaluate. In each, a group
// first gathers what all parts of its frame found in the round before.

#define EVALUATIONS (HALVINGS + REFINEMENTS + 1)

typedef struct {
    uint place;
    float offset, low, high;
} Search;

// What a part found in one round.
typedef struct {
    Search search;
    float2 sums[3];
    float best, padding;
} Finding;

// The index of the largest sample from `begin` to `end`. Its power is left in values[0].
INLINE uint largest(__global const float2 *correlation, uint begin, uint end, __local float *values, __local uint *indices) {
    float best = -1.0f;
    uint place = begin;
    for (uint i = begin + get_local_id(0); i < end; i += GROUP) {
        const float power = correlation[i].x * correlation[i].x + correlation[i].y * correlation[i].y;
        if (power > best) { best = power; place = i; }
    }
    return index_of_largest(best, place, values, indices);
}

// The sums of the terms from `begin` to `end`, and of the terms times w and its square.
INLINE void evaluate(__global const float2 *spectrum, uint size, uint begin, uint end, Search search,
                     __local float2 *cells, float2 *sums) {
    const uint id = get_local_id(0), whole = (search.place + size - size / 2) % size;
    float2 s0 = 0.0f, s1 = 0.0f, s2 = 0.0f;
    for (uint k = begin + id; k < end; k += GROUP) {
        const float cycles = (float)(k < size - size / 2 ? (int)k : (int)k - (int)size) / size;
        const float half_turns = -2.0f * ((float)((ulong)k * whole % size) / size + cycles * search.offset);
        const float2 term = complex_product(spectrum[k], (float2)(cospi(half_turns), sinpi(half_turns)));
        const float w = 2.0f * M_PI_F * cycles;
        s0 += term;
        s1 += w * term;
        s2 += w * w * term;
    }
    cells[id] = s0;
    cells[GROUP + id] = s1;
    cells[2 * GROUP + id] = s2;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = GROUP / 2; reach > 0; reach /= 2) {
        if (id < reach) for (uint i = 0; i < 3; i++) cells[i * GROUP + id] += cells[i * GROUP + id + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLL for (uint i = 0; i < 3; i++) sums[i] = cells[i * GROUP];
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE Search advance(Search search, uint step, const float2 *sums) {
    const float slope = sums[0].x * sums[1].y - sums[0].y * sums[1].x, bend = dot(sums[1], sums[1]) - dot(sums[0], sums[2]);
    if (step < HALVINGS) {
        search.low = slope < 0.0f ? search.low : search.offset;
        search.high = slope > 0.0f ? search.high : search.offset;
        search.offset = 0.5f * (search.low + search.high);
    } else if (step < HALVINGS + REFINEMENTS && bend < 0.0f) {
        search.offset = clamp(search.offset - slope / bend, search.low, search.high);
    }
    return search;
}

KERNEL run(PLACE, INPUT(spectra), INPUT(correlations), OUTPUT(lags), OUTPUT(peaks), uint size,
           INPUT(before), OUTPUT(after), uint round) {
    __local float values[GROUP];
    __local uint indices[GROUP];
    __local float2 cells[3 * GROUP];
    const uint frame = GROUP_ID / PARTS, part = GROUP_ID % PARTS;
    __global const float2 *spectrum = READ(float2, spectra) + frame * size;
    __global const float2 *correlation = READ(float2, correlations) + frame * size;
    Search search = {0, 0.0f, -1.0f, 1.0f};
    float2 sums[3] = {(float2)(0.0f), (float2)(0.0f), (float2)(0.0f)};

#if PARTS == 1
    search.place = largest(correlation, 0, size, values, indices);
    for (uint step = 0; step < EVALUATIONS; step++) {
        evaluate(spectrum, size, 0, size, search, cells, sums);
        search = advance(search, step, sums);
    }
#else
    __global const Finding *found = READ(Finding, before) + frame * PARTS;
    if (round == 1) {
        uint best = 0;
        for (uint i = 1; i < PARTS; i++) best = found[i].best > found[best].best ? i : best;
        search.place = found[best].search.place;
    } else if (round > 1) {
        for (uint i = 0; i < PARTS; i++) UNROLL for (uint s = 0; s < 3; s++) sums[s] += found[i].sums[s];
        search = advance(found->search, round - 2, sums);
    }
    // Every round passes the same barriers, some with no work.
    const uint share = (size + PARTS - 1) / PARTS, begin = min(part * share, size), end = min(begin + share, size);
    const uint place = largest(correlation, begin, round == 0 ? end : 0, values, indices);
    float2 own[3];
    evaluate(spectrum, size, begin, round == 0 || round > EVALUATIONS ? 0 : end, search, cells, own);
    if (get_local_id(0) == 0) {
        __global Finding *finding = WRITE(Finding, after) + GROUP_ID;
        finding->search = search;
        if (round == 0) finding->search.place = place;
        finding->best = values[0];
        UNROLL for (uint s = 0; s < 3; s++) finding->sums[s] = own[s];
    }
#endif
    if ((PARTS == 1 || round > EVALUATIONS) && get_local_id(0) == 0 && part == 0) {
        WRITE(float, lags)[frame] = (float)((int)search.place - (int)(size / 2)) + search.offset;
        WRITE(float2, peaks)[frame] = complex_conjugate(sums[0]);
    }
}
