// The ends of the transforms of correlate.rs. Frames count through the ROWS, then the CODES, then the items.
// With codes, a launch adds the powers of so many `terms` of the SUMMED, from `first_term` on.
//
// The forward transform of the conjugate product is the conjugate of the correlation.

typedef struct {
    __global const float2 *x, *references;
} Ends;

#define END_PARAMETERS INPUT(x), INPUT(references), OUTPUT(y), uint first_term, uint terms
#define OPEN_ENDS {READ(float2, x) + first_term * ROWS * POINTS, READ(float2, references)}
#define IS_KEPT(i) (DELAYS == POINTS || (i) < DELAYS)

#if CODES
#define SUMS terms
typedef float Total;

// Within a launch, terms count like the lowest bits of a frame's number.
INLINE uint term_frame(const Ends ends, uint frame, uint term) {
    return frame * MOST_TERMS + term;
}

INLINE float2 load_point(const Ends ends, uint term, uint i) {
    const uint frame = term / MOST_TERMS, spectrum = frame / (CODES * ROWS) * SUMMED + term % MOST_TERMS;
    const float2 x = (ends.x + (spectrum * ROWS + frame % ROWS) * POINTS)[i];
    return complex_conjugate(complex_product(x, (ends.references + frame / ROWS % CODES * POINTS)[i]));
}

#define add_point(ends, term, i, value, total)                                                    \
    {                                                                                             \
        const float2 lag = value;                                                                 \
        total += lag.x * lag.x + lag.y * lag.y;                                                   \
    }
#define store_total(frame, i, total)                                                              \
    if (IS_KEPT(i)) {                                                                             \
        __global float *power = WRITE(float, y) + (frame) * DELAYS + (i);                         \
        *power = first_term ? *power + total : total;                                             \
    }
#else
INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    return complex_product(complex_conjugate((ends.x + frame * POINTS)[i]), (ends.references + frame / ROWS * POINTS)[i]);
}

#define store_point(ends, frame, i, value) if (IS_KEPT(i)) (WRITE(float2, y) + (frame) * DELAYS)[i] = complex_conjugate(value)
#endif
