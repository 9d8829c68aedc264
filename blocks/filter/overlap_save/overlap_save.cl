// The ends of an overlap-save FIR, with frames.cl. Of a frame's first `hop` results, every
// DECIMATION-th is an output. The rest have wrapped around.

typedef struct {
    __global Output *y;
    uint count, hop;
    ulong phase, step;
} Ends;

#define END_PARAMETERS FRAME_PARAMETERS, OUTPUT(y), uint count, ulong phase, ulong step
#define OPEN_ENDS {WRITE(Output, y), count, hop, phase, step}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    const uint each = ends.hop / DECIMATION, first = frame / VLEN * each, m = i / DECIMATION;
    __global Output *y = ends.y + (first * VLEN + frame % VLEN);
    if (i % DECIMATION == 0 && m < min(each, ends.count - first))
        y[m * VLEN] = finish(value, first + m, ends.phase, ends.step);
}
