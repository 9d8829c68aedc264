// The ends of an overlap-save FIR on VLEN channels, each of which has its own frames. Frames start
// `hop` items apart, and the first `overlap` results of each have wrapped around and are dropped. Of
// the next `hop`, every DECIMATION-th is an output.

typedef struct {
    __global Output *y;
    uint count, overlap, hop;
    ulong phase, step;
} Ends;

#define END_PARAMETERS WINDOW, OUTPUT(y), OUTPUT(alarm), uint stamp, uint count, uint overlap, uint hop, float scale, ulong phase, ulong step
#define OPEN_ENDS {WRITE(Output, y), count, overlap, hop, phase, step}

#if COMPLEX_INPUT
#define WIDEN(sample) (sample)
#else
#define WIDEN(sample) (float2)(sample, 0.0f)
#endif

// Nearly all frames lie whole in `x`, and need no check for each point. One sum tells whether all of
// an item's points are finite. If not, it leaves this run's stamp in `alarm`, for mend.cl.
#define LOAD_POINTS(radix)                                                                        \
    {                                                                                             \
        const uint start = (first_frame + frame) / VLEN * hop * VLEN + (first_frame + frame) % VLEN; \
        if (frame < frames && start >= seam && start + (SIZE - 1u) * VLEN < samples) {            \
            __global const Sample *points = READ(Sample, x) + (start - seam + across * VLEN);     \
            EACH_POINT(radix, u[r] = WIDEN(points[i * (ACROSS * VLEN)]);)                         \
        } else {                                                                                  \
            EACH_POINT(radix, const uint n = start + (across + i * ACROSS) * VLEN;                \
                       u[r] = frame < frames && n < samples ? WIDEN(SAMPLE(n)) : (float2)(0.0f);) \
        }                                                                                         \
        float2 sum = 0.0f;                                                                        \
        EACH_POINT(radix, u[r] *= scale; sum += u[r];)                                            \
        if (!isfinite(sum.x + sum.y)) {                                                           \
            atomic_xchg(WRITE(uint, alarm), stamp);                                               \
            EACH_POINT(radix, if (!isfinite(u[r].x + u[r].y)) u[r] = 0.0f;)                       \
        }                                                                                         \
    }

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    // Within the overlap this wraps around, far past `hop`.
    const uint fresh = i - ends.overlap;
    const uint m = (frame / VLEN * ends.hop + fresh) / DECIMATION;
    if (fresh < ends.hop && fresh % DECIMATION == 0 && m < ends.count)
        ends.y[m * VLEN + frame % VLEN] = finish(value, m, ends.phase, ends.step);
}
