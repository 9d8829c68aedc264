// y[n] = gain * arg(x[n] * conj(x[n - vlen])). The first `seam` samples of the history and the
// stream lie in `before`, and the rest in `x`.

#define SAMPLE(n) *((n) < seam ? READ(float2, before) + (n) : READ(float2, x) + ((n) - seam))

KERNEL run(PLACE, INPUT(before), INPUT(x), OUTPUT(y), uint seam, uint vlen, uint count, float gain) {
    const uint n = GLOBAL_ID;
    if (n >= count) return;
    WRITE(float, y)[n] = gain * argument(multiply_complex(SAMPLE(n + vlen), complex_conjugate(SAMPLE(n))));
}
