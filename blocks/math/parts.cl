// The Cartesian parts of a complex sample.

INLINE float real_part(float2 a) { return a.x; }
INLINE float imaginary_part(float2 a) { return a.y; }
INLINE float2 from_parts(float a, float b) { return (float2)(a, b); }
