// Complex samples as integers: the nearest, with ties to even, and limited to the type's range.

INLINE char2 to_cs8(float2 a) { return convert_char2_sat(rint(a)); }
INLINE short2 to_cs16(float2 a) { return convert_short2_sat(rint(a)); }
