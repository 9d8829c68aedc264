KERNEL run(INPUT(x), OUTPUT(y), uint count, ulong phase, ulong step) {
    const uint i = get_global_id(0);
    if (i < count) WRITE(float2, y)[i] = complex_product(READ(float2, x)[i], phasor(phase + i * step));
}
