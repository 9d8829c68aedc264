// The types of a FIR filter, and the last step of each output.

#if COMPLEX_INPUT
typedef float2 Sample;
#else
typedef float Sample;
#endif

#if COMPLEX_TAPS
typedef float2 Tap;
#else
typedef float Tap;
#endif

#if COMPLEX_INPUT || COMPLEX_TAPS
typedef float2 Sum;
#define AS_COMPLEX(sum) (sum)
#else
typedef float Sum;
#define AS_COMPLEX(sum) (float2)(sum, 0.0f)
#endif

#if COMPLEX_OUTPUT
typedef float2 Output;
#else
typedef float Output;
#endif

INLINE Sum multiply_add(Tap h, Sample x, Sum sum) {
#if COMPLEX_INPUT && COMPLEX_TAPS
    return complex_multiply_add(h, x, sum);
#else
    return h * x + sum;
#endif
}

// Output m of this launch.
INLINE Output finish(float2 value, uint m, ulong phase, ulong step) {
#if MIXES
    return complex_product(value, phasor(phase + m * step));
#elif COMPLEX_OUTPUT
    return value;
#else
    return value.x;
#endif
}
