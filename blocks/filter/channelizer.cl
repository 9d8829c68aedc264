// The ends of a channelizer's transform of CHANNELS points. A frame's window of `depth` times that
// many samples is weighted and folded as it is loaded, and rotated by how far the mixers have turned.

typedef struct {
    __global const float2 *x;
    __global float2 *y;
    __global const float *taps;
    uint depth, turn;
} Ends;

#define END_PARAMETERS INPUT(x), OUTPUT(y), INPUT(taps), uint depth, uint turn
#define OPEN_ENDS {READ(float2, x), WRITE(float2, y), READ(float, taps), depth, turn}

INLINE float2 load_point(const Ends ends, uint frame, uint i) {
    const uint start = frame * DECIMATION;
    const uint j = (i + CHANNELS - (ends.turn + start) % CHANNELS) % CHANNELS;
    float2 sum = 0.0f;
    for (uint k = j; k < ends.depth * CHANNELS; k += CHANNELS) sum += ends.taps[k] * ends.x[start + k];
    return sum;
}

INLINE void store_point(const Ends ends, uint frame, uint i, float2 value) {
    ends.y[frame * CHANNELS + i] = value;
}
