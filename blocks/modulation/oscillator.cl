// exp(j * phase), where the phase is a 64-bit fraction of a turn.

INLINE float2 phasor(ulong phase) {
    const float half_turns = (int)(phase >> 32) * 0x1p-31f;
    return (float2)(cospi(half_turns), sinpi(half_turns));
}
