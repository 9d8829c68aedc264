// The larger part of a sample, which neither overflows nor underflows.
INLINE float magnitude(Sample x) {
#if COMPLEX_INPUT
    return fmax(fabs(x.x), fabs(x.y));
#else
    return fabs(x);
#endif
}
