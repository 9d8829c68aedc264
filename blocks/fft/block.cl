// The ends of the FFT block: window, shift and direction, for frames of BINS samples.
//
// An inverse transform is a forward one between two conjugations. The element-wise blocks that
// follow are evaluated as each bin is stored.

typedef struct {
    __global const SAMPLE *x;
    __global const float *window;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), INPUT(window) FORMULA_PARAMETERS
#define OPEN_ENDS {READ(SAMPLE, x), READ(float, window)}

INLINE uint rotated(uint i, uint by) {
    return i + by < BINS ? i + by : i + by - BINS;
}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint n = rotated(i, INPUT_SHIFT);
#if COMPLEX_INPUT
    float2 value = ends.x[frame * BINS + n];
#else
    float2 value = (float2)(ends.x[frame * BINS + n], 0.0f);
#endif
    if (WINDOWED) value *= ends.window[n];
    return FORWARD ? value : complex_conjugate(value);
}

// A macro, since the formula uses the kernel's parameters.
#define store_point(ends, frame, i, value)                                                        \
    {                                                                                             \
        const uint bin = (frame) * BINS + rotated(i, OUTPUT_SHIFT);                               \
        EVALUATE(WRITE(Result, y)[bin], bin, FORWARD ? (value) : complex_conjugate(value))        \
    }
