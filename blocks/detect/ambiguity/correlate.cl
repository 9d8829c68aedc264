// The ends of the transforms of correlate.rs. Frames count through the ROWS, then the CODES, then the items.
// A launch adds one `term` of the SUMMED to the powers.
//
// The forward transform of the conjugate product is the conjugate of the correlation.

typedef struct {
    __global const float2 *x, *references;
} Ends;

#define END_PARAMETERS INPUT(x), INPUT(references), OUTPUT(y), uint term
#define OPEN_ENDS {READ(float2, x) + term * ROWS * POINTS, READ(float2, references)}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
#if CODES
    const float2 x = ends.x[(frame / (CODES * ROWS) * SUMMED * ROWS + frame % ROWS) * POINTS + i];
    return complex_conjugate(complex_product(x, ends.references[frame / ROWS % CODES * POINTS + i]));
#else
    return complex_product(complex_conjugate(ends.x[frame * POINTS + i]), ends.references[frame / ROWS * POINTS + i]);
#endif
}

#if CODES
#define KEEP(at, value) WRITE(float, y)[at] = (SUMMED > 1 && term ? WRITE(float, y)[at] : 0.0f) + dot(value, value)
#else
#define KEEP(at, value) WRITE(float2, y)[at] = complex_conjugate(value)
#endif

#define store_point(ends, frame, i, value)                                                        \
    {                                                                                             \
        const float2 lag = value;                                                                 \
        if (DELAYS == POINTS || (i) < DELAYS) KEEP((frame) * DELAYS + (i), lag);                  \
    }
