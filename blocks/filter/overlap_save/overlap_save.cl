// The ends of an overlap-save FIR. Frames start `hop` samples apart, and the first `overlap` results
// of each have wrapped around and are dropped. Of the next `hop`, every DECIMATION-th is an output.

typedef struct {
    __global const Sample *x;
    __global Output *y;
    uint samples, count, overlap, hop;
    ulong phase, step;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), uint samples, uint count, uint overlap, uint hop, ulong phase, ulong step
#define OPEN_ENDS {READ(Sample, x), WRITE(Output, y), samples, count, overlap, hop, phase, step}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint n = frame * ends.hop + i;
    if (n >= ends.samples) return (float2)(0.0f);
#if COMPLEX_INPUT
    return ends.x[n];
#else
    return (float2)(ends.x[n], 0.0f);
#endif
}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    // Within the overlap this wraps around, far past `hop`.
    const uint fresh = i - ends.overlap;
    const uint m = (frame * ends.hop + fresh) / DECIMATION;
    if (fresh < ends.hop && fresh % DECIMATION == 0 && m < ends.count)
        ends.y[m] = finish(value, m, ends.phase, ends.step);
}
