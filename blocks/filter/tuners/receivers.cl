// The ends of the receivers' inverse transforms, each between two conjugations. Neighbouring
// transforms are neighbouring receivers on one spectrum, so they store side by side.
//
// With FOLDS, `points` are the spectra, and each point is filtered and folded as it is loaded.
// Otherwise fold.cl has done that. The first `hop` results are outputs.

typedef struct {
    __global const Row *rows;
    __global const float2 *responses, *points;
    __global float2 *y;
    ulong done, turn;
    uint receivers, pitch, count, hop;
} Ends;

#define END_PARAMETERS ROW_PARAMETERS, INPUT(points), OUTPUT(y), ulong done, uint pitch, uint count, uint hop
#define OPEN_ENDS {READ(Row, rows) + first_row, READ(float2, responses), READ(float2, points), WRITE(float2, y) + first_row, done, turn, receivers, pitch, count, hop}
#define INTERLEAVED

INLINE float2 load_point(const Ends ends, uint transform, uint i) {
#if FOLDS
    __global const Row *row = ends.rows + transform % ends.receivers;
    __global const float2 *spectrum = ends.points + transform / ends.receivers * FRAME;
    float2 sum = 0.0f;
    UNROLL for (uint fold = 0; fold < FOLDS; fold++) {
        const uint t = fold * BINS + i;
        if (fold == 0 || fold < row->folds) sum += complex_product(spectrum[bin_of(row, t)], response_at(row, ends.responses, t, ends.turn));
    }
    return complex_conjugate(sum);
#else
    return complex_conjugate(ends.points[transform * BINS + i]);
#endif
}

INLINE void store_point(const Ends ends, uint transform, uint i, float2 value) {
    const uint receiver = transform % ends.receivers, first = transform / ends.receivers * ends.hop;
    __global const Row *row = ends.rows + receiver;
    const ulong phase = row->phase + (ends.done + first) * row->step + i * row->step_in_frame;
    if (i < ends.hop && first + i < ends.count)
        ends.y[(first + i) * ends.pitch + receiver] = complex_product(complex_conjugate(value), phasor(phase));
}
