KERNEL run(PLACE, INPUT(x), OUTPUT(y), uint count, uint vlen, ulong phase, ulong step) {
    const uint i = GLOBAL_ID;
    if (i < count) WRITE(float2, y)[i] = complex_product(READ(float2, x)[i], phasor(phase + i / vlen * step));
}
