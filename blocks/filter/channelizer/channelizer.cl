// The ends of a channelizer's transform of CHANNELS points. A frame's window of DEPTH times that
// many samples is weighted and folded as it is loaded, and rotated by how far the mixers have turned.

typedef struct {
    __global const float2 *x;
    __global float2 *y;
    __global const float *taps;
    uint turn;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), INPUT(taps), uint turn
#define OPEN_ENDS {READ(float2, x), WRITE(float2, y), READ(float, taps), turn}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint start = frame * DECIMATION;
    const uint j = (i + CHANNELS - (ends.turn + start) % CHANNELS) % CHANNELS;
    float2 sum = 0.0f;
    __global const float2 *x = ends.x + start + j;
    __global const float *taps = ends.taps + j;
    _Pragma("unroll 16") for (size_t k = 0; k < DEPTH; k++) sum += taps[k * CHANNELS] * x[k * CHANNELS];
    return sum;
}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    (ends.y + frame * CHANNELS)[i] = value;
}

// Without oversampling, consecutive frames read the same rows of samples. A work item then folds one
// column for RUN frames at once, with its taps in registers, and loads each sample once. Its `place`
// avoids a second remainder, which Oclgrind 21.10 gets wrong: the compiler narrows it to an addition
// of a few bits, and Oclgrind lets that carry.
#if DECIMATION == CHANNELS && DEPTH <= 32
#define RUN (COLUMNS < 8 ? COLUMNS : 8)
#define FILL_TILE                                                                                 \
    for (uint task = get_local_id(0); task < (COLUMNS + RUN - 1) / RUN * CHANNELS; task += GROUP) { \
        const uint j = task % CHANNELS, start = GROUP_ID * COLUMNS + task / CHANNELS * RUN; \
        const uint place = j + ends.turn - (j + ends.turn < CHANNELS ? 0 : CHANNELS);             \
        float weights[DEPTH];                                                                     \
        float2 sums[RUN];                                                                         \
        UNROLL for (uint k = 0; k < DEPTH; k++) weights[k] = ends.taps[k * CHANNELS + j];         \
        UNROLL for (uint r = 0; r < RUN; r++) sums[r] = 0.0f;                                     \
        UNROLL for (uint row = 0; row < RUN + DEPTH - 1; row++) {                                 \
            const float2 x = ends.x[(first_frame + min(start + row, frames + DEPTH - 2)) * CHANNELS + j]; \
            UNROLL for (uint r = 0; r < RUN; r++) if (row - r < DEPTH) sums[r] += weights[row - r] * x; \
        }                                                                                         \
        UNROLL for (uint r = 0; r < RUN; r++) {                                                   \
            const uint column = task / CHANNELS * RUN + r;                                        \
            if (column < COLUMNS) TILE(place) = sums[r];                                          \
        }                                                                                         \
    }
#endif
