// The ends of a transform of POINTS: mean, window, padding, shift and direction.
//
// An inverse transform is a forward one between two conjugations. The element-wise blocks that
// follow are evaluated as each of the first BINS is stored, or with SUMS added to its fold.

typedef struct {
    __global const SAMPLE *x;
    __global const float *window;
    __global const float2 *means;
    // As in folds.rs.
    uint segment, begun, fold;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), INPUT(window), INPUT(means) FORMULA_PARAMETERS

#ifdef SUMS
#define OPEN_ENDS {READ(SAMPLE, x), READ(float, window), READ(float2, means), segment, begun, fold}
typedef Result Total;
#define LAST_TERM (all_frames * CHANNELS - 1)

// Before the first frame it wraps around.
INLINE uint term_frame(const Ends ends, uint total, uint term) {
    const uint each = (ends.segment + ends.fold - 1) / ends.fold, fold = total / CHANNELS + ends.begun / ends.fold;
    const uint place = fold % each * ends.fold + term, frame = fold / each * ends.segment + place - ends.begun;
    return place < ends.segment ? frame * CHANNELS + total % CHANNELS : UINT_MAX;
}
#else
#define OPEN_ENDS {READ(SAMPLE, x), READ(float, window), READ(float2, means), 0, 0, 0}
#endif

INLINE uint rotated(uint i, uint by) {
    return by == 0 || i + by < POINTS ? i + by : i + by - POINTS;
}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint n = rotated(i, INPUT_SHIFT);
    if (FRAME_LENGTH < POINTS && n >= FRAME_LENGTH) return (float2)(0.0f);
    float2 value = frame_sample(ends.x, frame, n);
    if (DETRENDS) value = value - ends.means[2 * frame] - ends.means[2 * frame + 1];
    if (WINDOWED) value *= ends.window[n];
    return FORWARD ? value : complex_conjugate(value);
}

// These are macros, since the formula uses the kernel's parameters.
#define AT_BIN(i, action)                                                                         \
    {                                                                                             \
        const uint place = rotated(i, OUTPUT_SHIFT);                                              \
        if (BINS == POINTS || place < BINS) action                                                \
    }
#define OUTPUT_BIN(frame) (WRITE(Result, y) + (frame) * BINS)[place]
#define COMPUTE(result, frame, value) EVALUATE(result, (frame) * BINS + place, FORWARD ? (value) : complex_conjugate(value))

#define store_point(ends, frame, i, value) AT_BIN(i, COMPUTE(OUTPUT_BIN(frame), frame, value))
#define store_total(fold, i, total) AT_BIN(i, OUTPUT_BIN(fold) = total;)
#define add_point(ends, frame, i, value, total)                                                   \
    AT_BIN(i, {                                                                                   \
        Result part;                                                                              \
        COMPUTE(part, frame, value)                                                               \
        total = MAXIMUM ? fmax(total, part) : total + part;                                       \
    })
