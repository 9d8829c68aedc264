// Puts a prefix before each OFDM symbol. Each symbol has `longest` work items, one for each sample
// that it may have, and a last row of work items writes a packet's tail.
//
// `starts` has the place of each symbol in a round of `turns` prefixes, and then the round's length.
// The run starts with the prefix number `turn`. With an overlap, `x` starts with the symbol before.

KERNEL run(PLACE, INPUT(x), INPUT(starts), INPUT(rise), OUTPUT(y), uint symbols, uint size, uint longest,
           uint turn, uint turns, uint overlap, uint is_first, uint is_last) {
    const uint symbol = GLOBAL_ID / longest, i = GLOBAL_ID % longest;
    if (symbol > symbols || (symbol == symbols && !(is_last && i < overlap))) return;
    __global const uint *starts = READ(uint, starts);
    const uint own = (turn + symbol) % turns, length = starts[own + 1] - starts[own];
    if (i >= length) return;
    __global const float2 *samples = READ(float2, x) + (symbol + (overlap > 0)) * size;
    float2 value = symbol < symbols ? samples[(i + 2 * size - length) % size] : (float2)(0.0f);
    if (i < overlap) {
        const float rise = READ(float, rise)[i];
        value *= rise;
        if (symbol > 0 || !is_first) value += (samples - size)[i] * (1.0f - rise);
    }
    WRITE(float2, y)[(turn + symbol) / turns * starts[turns] + starts[own] - starts[turn] + i] = value;
}
