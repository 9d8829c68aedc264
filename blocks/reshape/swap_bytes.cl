// Reverses the bytes of a word. The float2 only carries eight bytes.

INLINE short swap_two_bytes(short a) { return as_short(as_uchar2(a).s10); }
INLINE int swap_four_bytes(int a) { return as_int(as_uchar4(a).s3210); }
INLINE float2 swap_eight_bytes(float2 a) { return as_float2(as_uchar8(a).s76543210); }
