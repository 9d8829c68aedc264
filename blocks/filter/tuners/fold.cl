// Filters each receiver's bins, and folds them into BINS, where its response is wide.
//
// A work item takes one point of RUN frames, which share the response, and neighbouring items take
// neighbouring bins. Where the folds are very many, a team shares them.

#define EACH_FRAME UNROLL for (uint r = 0; r < RUN; r++)

KERNEL run(PLACE, ROW_PARAMETERS, INPUT(spectra), OUTPUT(folded), uint frames) {
    __local float2 cells[TEAM_CELLS];
    const uint point = TEAM_ID % BINS, receiver = TEAM_ID / BINS % receivers, first = TEAM_ID / BINS / receivers * RUN;
    __global const Row *row = READ(Row, rows) + first_row + receiver;

    float2 sums[RUN];
    EACH_FRAME sums[r] = 0.0f;
    for (uint fold = MEMBER; fold < row->folds && first < frames; fold += TEAM) {
        const uint t = fold * BINS + point;
        const float2 h = response_at(row, READ(float2, responses), t, turn);
        __global const float2 *x = READ(float2, spectra) + bin_of(row, t);
        EACH_FRAME if (first + r < frames) sums[r] += complex_product(x[(first + r) * FRAME], h);
    }
    EACH_FRAME {
        TEAM_SUM(sums[r], cells)
        if (MEMBER == 0 && first + r < frames) WRITE(float2, folded)[((first + r) * receivers + receiver) * BINS + point] = sums[r];
    }
}
