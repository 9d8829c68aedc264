// Complex samples as integers: the nearest, limited to the type's range. The zero of cu8 is 127.5.

INLINE uchar2 to_cu8(float2 a) { return convert_uchar2_sat(floor(a) + 128.0f); }
INLINE char2 to_cs8(float2 a) { return convert_char2_sat(rint(a)); }
INLINE short2 to_cs16(float2 a) { return convert_short2_sat(rint(a)); }
