// The polar parts of a complex sample.

INLINE float magnitude_squared(float2 a) { return a.x * a.x + a.y * a.y; }
INLINE float magnitude(float2 a) { return sqrt(magnitude_squared(a)); }

// Adding zero clears the sign of a zero, so that silence has the angle 0, and -1 has +pi.
INLINE float argument(float2 a) {
    return a.x == 0.0f && a.y == 0.0f ? 0.0f : atan2(a.y + 0.0f, a.x);
}

INLINE float2 from_polar(float magnitude, float angle) {
    return magnitude * (float2)(cos(angle), sin(angle));
}
