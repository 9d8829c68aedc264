// A feedback loop, with a work item for each channel of each block. A launch takes at most `most`
// steps, and the next launch continues. The STEP macro is traced from the block's Rust code.
//
// `blocks` has a row for each block, and `lanes` a row for each channel. Offsets count floats.

typedef struct {
    uint items, room, x[2], y[6];
    Fine constants[CONSTANTS];
} Block;

typedef struct {
    uint position, made, marks, head;
    Fine states[STATES];
    // A delay line, stored twice so that the latest TAPS samples are always contiguous.
    float2 line[LINE ? 2 * TAPS : 1];
} Lane;

#if FLOATS == 2
#define LOAD(place) vload2(0, place)
#else
#define LOAD(place) ((float2)(*(place), 0.0f))
#endif
#define EARLIER(items) LOAD(samples + (HISTORY + position - (items)) * vlen * FLOATS)
#define SECOND(floats, part) READ(float, x)[second + (position * vlen + channel) * floats + part]
#define GIVE(port, floats, part) WRITE(float, y)[places[port] + (made * vlen + channel) * floats + part]
#define GIVE_BYTE WRITE(uchar, y)[4 * places[0] + made * vlen + channel]
#define MARK(site) NOTE(made * 4 + site)
// A step adds at most two words to `marks`. A tag is one word: its output item and its site, which
// identifies the key. A reach (see stream/reach.rs) is a word with site 3, and then the input item.
// Only the reaches at the two ends of a run can take a tag, so only those are recorded.
#define NOTE(word) if (marks < 2 * room) WRITE(uint, marks)[marks++ * count + GLOBAL_ID] = word
#define REACH(ahead)                                   \
    {                                                  \
        const int next = (int)position + (ahead);      \
        if (reach < 0 || next >= (int)items) {         \
            MARK(3);                                   \
            NOTE(next);                                \
        }                                              \
        reach = next;                                  \
    }

// The output of polyphase filter `bank`, at a time `back` samples before the sample at `newest`.
INLINE float2 filtered(__global const float *newest, __global const float *rows, uint bank, float back) {
    const float whole = clamp(ceil(back), 0.0f, (float)max(HISTORY + 1 - TAPS, 0));
    const float place = clamp(whole - back, 0.0f, 1.0f) * ARMS;
    // With ROUNDING above 0, take a single arm. Otherwise interpolate between two arms.
    const float arm = ROUNDING > 0.0f ? floor(place + ROUNDING) : min(floor(place), ARMS - 1.0f);
    __global const float *x = newest - ((uint)whole + TAPS - 1) * FLOATS;
    rows += (bank * (ARMS + 1) + (uint)arm) * TAPS * FLOATS;
    float2 first = 0.0f, second = 0.0f;
    // Unrolled whole, it would overfill an Intel GPU's registers.
    _Pragma("unroll 8") for (uint k = 0; k < TAPS * FLOATS; k += FLOATS) {
        first += LOAD(x + k) * rows[k];
        if (ROUNDING == 0.0f) second += LOAD(x + k) * rows[k + TAPS * FLOATS];
    }
    return ROUNDING > 0.0f ? first : first + (second - first) * (place - arm);
}
#define FILTERED(bank, back) filtered(samples + (HISTORY + position) * FLOATS, READ(float, rows), bank, back)

// Adds a sample to the delay line, and filters the line with each of the first two rows of taps.
INLINE float4 through_line(__global Lane *lane, __global const float *rows, float2 sample) {
    const uint head = lane->head;
    lane->line[head] = lane->line[head + TAPS] = sample;
    lane->head = head + 1 == TAPS ? 0 : head + 1;
    float4 sums = 0.0f;
    for (uint k = 0; k < TAPS; k++) {
        const float2 value = lane->line[head + 1 + k];
        sums += (float4)(value * rows[2 * k], value * rows[2 * (k + TAPS)]);
    }
    return sums;
}

#define TAKE(value)                 \
    {                               \
        const float2 sample = value; \
        uint advance = 1, kept = 1; \
        STEP                        \
        position += advance;        \
        made += kept;               \
    }

KERNEL run(PLACE, INPUT(x), INPUT(blocks), INPUT(rows), OUTPUT(y), OUTPUT(lanes), OUTPUT(marks), uint count,
           uint vlen, uint most) {
    if (GLOBAL_ID >= count) return;
    __global const Block *block = READ(Block, blocks) + GLOBAL_ID / vlen;
    __global Lane *lane = WRITE(Lane, lanes) + GLOBAL_ID;
    const uint channel = GLOBAL_ID % vlen, items = block->items, room = block->room;
    __global const float *samples = READ(float, x) + block->x[0] + channel * FLOATS;
    uint position = lane->position, made = lane->made, marks = lane->marks;
    const uint second = block->x[1], places[] = {block->y[0], block->y[1], block->y[2], block->y[3], block->y[4]};
    uint taken = 0;
    int reach = -1;
    BEGIN
#if AHEAD > 1
    // A work item must hide its own memory latency. So it takes AHEAD steps with no branch between
    // them, while the samples for the next steps are being loaded.
    const uint steps = min(most, min(items - position, room - made));
    if (steps >= AHEAD) {
        float2 now[AHEAD], next[AHEAD];
        UNROLL for (uint n = 0; n < AHEAD; n++) next[n] = EARLIER(-n);
        for (; taken + AHEAD <= steps; taken += AHEAD) {
            const uint skip = taken + 2 * AHEAD <= steps ? AHEAD : 0;
            __global const float *later = samples + (HISTORY + position + skip) * vlen * FLOATS;
            UNROLL for (uint n = 0; n < AHEAD; n++, later += vlen * FLOATS) {
                now[n] = next[n];
                next[n] = LOAD(later);
            }
            UNROLL for (uint n = 0; n < AHEAD; n++) TAKE(now[n])
        }
    }
#endif
    for (; taken < most && position < items && made < room; taken++) TAKE(EARLIER(0))
    END
    lane->position = position, lane->made = made, lane->marks = marks;
}
