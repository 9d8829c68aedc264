// A running sum of symbols, for scan.cl. In 64 bits it never overflows. STEP is added to each.

typedef ulong State;
typedef uchar Result;

INLINE State term(__global const void *x, uint i, uint width, float2 gains) {
    return ((__global const uchar *)x)[i] + STEP;
}

INLINE State advance(State state, State term, float2 pole) { return state + term; }
INLINE Result emit(State state) { return state % MODULUS; }
