// The difference of two symbols, modulo `k.x`. `low_bits` adds `k.y` to every difference, and
// `symbol_remainder` to a negative one.

INLINE int symbol_difference(uchar a, uchar b) { return (int)a - (int)b; }
INLINE uchar low_bits(int a, float2 k) { return (a + (int)k.y) & ((int)k.x - 1); }
INLINE uchar symbol_remainder(int a, float2 k) { return (a < 0 ? a + (int)k.y : a) % (int)k.x; }
