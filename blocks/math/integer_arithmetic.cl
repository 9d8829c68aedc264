// Arithmetic on integers. Products wrap around. A factor comes as its upper and lower 16 bits,
// since a float can't hold 32.

INLINE uint factor(float2 k) { return (uint)k.x << 16 | (uint)k.y; }
INLINE short multiply_s16(short a, float2 k) { return as_short((ushort)(a * factor(k))); }
INLINE int multiply_s32(int a, float2 k) { return as_int(as_uint(a) * factor(k)); }

INLINE short widen_s8(char a) { return a * 256; }
INLINE char narrow_s16(short a) { return a >> 8; }
