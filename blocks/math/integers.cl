// Between real samples and integers, which are the nearest, limited to their type's range.

INLINE float from_byte(uchar a) { return a; }
INLINE float from_s8(char a) { return a; }
INLINE float from_s16(short a) { return a; }
INLINE float from_s32(int a) { return convert_float_rte(a); }

INLINE uchar to_byte(float a) { return isnan(a) ? 0 : convert_uchar_sat(rint(a)); }
INLINE char to_s8(float a) { return isnan(a) ? 0 : convert_char_sat(rint(a)); }
INLINE short to_s16(float a) { return isnan(a) ? 0 : convert_short_sat(rint(a)); }
INLINE int to_s32(float a) { return isnan(a) ? 0 : convert_int_sat(rint(a)); }
