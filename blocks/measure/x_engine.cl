// Two samples in two bytes, each with four bits of I above four of Q. The value -8 marks a bad
// sample, and reads as 0.

INLINE float nibble(int value) { return value == -8 ? 0.0f : value * (1.0f / 7.0f); }
INLINE float2 unpack(char byte) { return (float2)(nibble(byte >> 4), nibble(((byte & 15) ^ 8) - 8)); }
INLINE float2 unpack_x(char2 a) { return unpack(a.x); }
INLINE float2 unpack_y(char2 a) { return unpack(a.y); }
