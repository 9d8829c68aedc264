// Sample `n` of a frame. Frames start HOP apart, and are counted through the interleaved CHANNELS.

INLINE float2 frame_sample(__global const SAMPLE *x, uint frame, uint n) {
    x += frame / CHANNELS * HOP * CHANNELS + frame % CHANNELS;
#if COMPLEX_INPUT
    return x[n * CHANNELS];
#else
    return (float2)(x[n * CHANNELS], 0.0f);
#endif
}
