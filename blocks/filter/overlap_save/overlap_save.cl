// The ends of an overlap-save FIR, with frames.cl. The first `overlap` results of each frame have
// wrapped around and are dropped. Of the next `hop`, every DECIMATION-th is an output.

typedef struct {
    __global Output *y;
    uint count, overlap, hop;
    ulong phase, step;
} Ends;

#define END_PARAMETERS FRAME_PARAMETERS, OUTPUT(y), uint count, uint overlap, ulong phase, ulong step
#define OPEN_ENDS {WRITE(Output, y), count, overlap, hop, phase, step}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    // Within the overlap this wraps around, far past `hop`.
    const uint fresh = i - ends.overlap;
    const uint m = (frame / VLEN * ends.hop + fresh) / DECIMATION;
    if (fresh < ends.hop && fresh % DECIMATION == 0 && m < ends.count)
        ends.y[m * VLEN + frame % VLEN] = finish(value, m, ends.phase, ends.step);
}
