// The four operations, on real and on complex samples.

INLINE float add_real(float a, float b) { return a + b; }
INLINE float subtract_real(float a, float b) { return a - b; }
INLINE float multiply_real(float a, float b) { return a * b; }
INLINE float divide_real(float a, float b) { return a / b; }

INLINE float2 add_complex(float2 a, float2 b) { return a + b; }
INLINE float2 subtract_complex(float2 a, float2 b) { return a - b; }

// Not the prelude's complex_product, which the compiler may contract.
INLINE float2 multiply_complex(float2 a, float2 b) {
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Scaled first, so that |b|^2 neither overflows nor vanishes.
INLINE float2 divide_complex(float2 a, float2 b) {
    const float scale = fmax(fabs(b.x), fabs(b.y));
    const float2 unit = b / scale;
    return multiply_complex(a, complex_conjugate(unit)) / ((unit.x * unit.x + unit.y * unit.y) * scale);
}
