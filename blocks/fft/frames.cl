// Sample `n` of a frame. Frames start HOP apart, and are counted through the interleaved CHANNELS.

INLINE float2 frame_sample(__global const SAMPLE *x, uint frame, uint n) {
    const uint at = (frame / CHANNELS * HOP + n) * CHANNELS + frame % CHANNELS;
#if COMPLEX_INPUT
    return x[at];
#else
    return (float2)(x[at], 0.0f);
#endif
}
