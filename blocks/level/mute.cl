// A sample, or zero where `muted` is not 0. A product would let a NaN through.

INLINE float mute_real(float a, float muted) { return muted != 0.0f ? 0.0f : a; }
INLINE float2 mute_complex(float2 a, float muted) { return muted != 0.0f ? (float2)(0.0f) : a; }
INLINE short mute_s16(short a, float muted) { return muted != 0.0f ? 0 : a; }
INLINE int mute_s32(int a, float muted) { return muted != 0.0f ? 0 : a; }
