// The ends of a transform of POINTS: mean, window, padding, shift and direction.
//
// An inverse transform is a forward one between two conjugations. The element-wise blocks that
// follow are evaluated as each of the first BINS is stored.

typedef struct {
    __global const SAMPLE *x;
    __global const float *window;
    __global const float2 *means;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), INPUT(window), INPUT(means) FORMULA_PARAMETERS
#define OPEN_ENDS {READ(SAMPLE, x), READ(float, window), READ(float2, means)}

INLINE uint rotated(uint i, uint by) {
    return i + by < POINTS ? i + by : i + by - POINTS;
}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint n = rotated(i, INPUT_SHIFT);
    if (FRAME_LENGTH < POINTS && n >= FRAME_LENGTH) return (float2)(0.0f);
    float2 value = frame_sample(ends.x, frame, n);
    if (DETRENDS) value = value - ends.means[2 * frame] - ends.means[2 * frame + 1];
    if (WINDOWED) value *= ends.window[n];
    return FORWARD ? value : complex_conjugate(value);
}

// A macro, since the formula uses the kernel's parameters.
#define store_point(ends, frame, i, value)                                                        \
    {                                                                                             \
        const uint place = rotated(i, OUTPUT_SHIFT);                                              \
        const uint bin = (frame) * BINS + place;                                                  \
        if (BINS == POINTS || place < BINS)                                                       \
            EVALUATE(WRITE(Result, y)[bin], bin, FORWARD ? (value) : complex_conjugate(value))    \
    }
