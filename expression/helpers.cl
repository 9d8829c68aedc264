// NumPy's arithmetic, where OpenCL's own differs or is undefined.

// The remainder with the sign of b.
INLINE float numpy_modulo(float a, float b) {
    const float rest = fmod(a, b);
    return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : copysign(rest, b);
}

// Rounds down. A division by 0 gives 0, and none overflows.
INLINE int numpy_quotient(int a, int b) {
    const int divisor = b == 0 || b == -1 ? 1 : b;
    const int whole = a / divisor - (a % divisor != 0 && (a < 0) != (b < 0));
    return b == 0 ? 0 : b == -1 ? as_int(0u - (uint)a) : whole;
}

// Some drivers' own conversion gives no 0 for a NaN.
INLINE int numpy_whole(float a) { return isnan(a) ? 0 : convert_int_sat(a); }
