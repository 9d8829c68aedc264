// The waveforms, in the order of their names in signal_source.rs, where `wave` explains them.

INLINE float triangle(int p) { return 1.0f - fabs(p * 0x1p-31f); }

INLINE float2 wave(ulong phase, uint waveform) {
    const int p = (int)((phase + 0x80000000) >> 32), quarter = 1 << 30;
    switch (waveform) {
    case 0: return (float2)(1.0f, 0.0f);
    case 1: return COMPLEX ? phasor(phase) : phasor(phase).yx;
    case 2: return phasor(phase);
    case 3: return (float2)(p < 0 ? 1.0f : 0.0f, p > -quarter && p < quarter ? 1.0f : 0.0f);
    case 4: return (float2)(triangle(p), triangle(as_int(as_uint(p) - quarter)));
    default: return p * 0x1p-32f + (float2)(0.5f, p <= -quarter ? 1.25f : 0.25f);
    }
}

KERNEL run(PLACE, OUTPUT(y), uint count, uint waveform, float2 amplitude, float2 offset, float sag,
           ulong phase, ulong step) {
    const uint i = GLOBAL_ID;
    if (i >= count) return;
    const float t = (uint)((phase + i * step) >> 22) * 0x1p-32f;
    const float2 value = amplitude * wave(phase + i * step, waveform) * (1.0f - sag * t * (1.0f - t)) + offset;
    if (COMPLEX) WRITE(float2, y)[i] = value;
    else WRITE(float, y)[i] = value.x;
}
