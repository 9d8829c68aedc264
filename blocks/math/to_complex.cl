// Integer samples as floats around zero, not yet scaled.

INLINE float2 from_cu8(uchar2 a) { return convert_float2(a) - 127.5f; }
INLINE float2 from_cs8(char2 a) { return convert_float2(a); }
INLINE float2 from_cs16(short2 a) { return convert_float2(a); }

INLINE float2 scale_parts(float2 a, float b) { return a * b; }
INLINE float2 weigh_parts(float2 a, float2 b) { return a * b.x + a.yx * b.y; }
