// Rows of ANTENNAS samples times a matrix, which lies antenna by antenna. A row is one channel of one item.
//
// A group takes ROWS rows and WIDE beams, and brings DEPTH antennas of both to local memory at a time. Each
// work item keeps RUN neighbouring rows of EACH beams in registers, with its beams LANES apart.

#define ROWS (GROUP / LANES * RUN)
#define WIDE (LANES * EACH)
#define PANELS ((BEAMS + WIDE - 1) / WIDE)
// Where a row starts among items of `count` for each channel.
#define START(row, count) ((row) / CHANNELS * (CHANNELS * count) + (row) % CHANNELS)
#define EACH_SUM UNROLL for (uint r = 0; r < RUN; r++) UNROLL for (uint c = 0; c < EACH; c++)

KERNEL run(PLACE, INPUT(x), INPUT(weights), OUTPUT(y), uint items) {
    // Two rows to a cell, and a spare one against bank conflicts.
    __local float4 samples[DEPTH][ROWS / 2 + 1];
    __local float2 factors[DEPTH][WIDE];
    const uint id = get_local_id(0), lane = id % LANES, down = id / LANES, rows = items * CHANNELS;
    const uint first_row = GROUP_ID / PANELS * ROWS, first_beam = GROUP_ID % PANELS * WIDE;

    float2 sums[RUN][EACH];
    EACH_SUM sums[r][c] = 0.0f;
    for (uint first = 0; first < ANTENNAS; first += DEPTH) {
        UNROLL for (uint n = 0; n < ROWS / 2 * DEPTH; n += GROUP) {
            // Neighbouring work items read neighbouring samples.
            const uint i = n + id, a = CHANNELS == 1 ? i % DEPTH : i / (ROWS / 2);
            const uint pair = CHANNELS == 1 ? i / DEPTH : i % (ROWS / 2);
            // Rows past the last give sums that nobody reads.
            const uint even = min(first_row + 2 * pair, rows - 1), odd = min(even + 1, rows - 1);
            __global const float2 *antenna = READ(float2, x) + min(first + a, ANTENNAS - 1u) * CHANNELS;
            const float4 both = (float4)(antenna[START(even, ANTENNAS)], antenna[START(odd, ANTENNAS)]);
            if (ROWS / 2 * DEPTH % GROUP == 0 || i < ROWS / 2 * DEPTH)
                samples[a][pair] = ANTENNAS % DEPTH == 0 || first + a < ANTENNAS ? both : (float4)(0.0f);
        }
        UNROLL for (uint n = 0; n < WIDE * DEPTH; n += GROUP) {
            const uint i = n + id, a = min(first + i / WIDE, ANTENNAS - 1u);
            const float2 weight = READ(float2, weights)[a * BEAMS + min(first_beam + i % WIDE, BEAMS - 1u)];
            if (WIDE * DEPTH % GROUP == 0 || i < WIDE * DEPTH) factors[i / WIDE][i % WIDE] = weight;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (uint a = 0; a < DEPTH; a++) {
            float2 v[RUN], w[EACH];
            UNROLL for (uint r = 0; r < RUN; r += 2) {
                const float4 both = samples[a][(down * RUN + r) / 2];
                v[r] = both.xy, v[r + 1] = both.zw;
            }
            UNROLL for (uint c = 0; c < EACH; c++) w[c] = factors[a][lane + c * LANES];
            EACH_SUM sums[r][c] = complex_multiply_add(v[r], w[c], sums[r][c]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EACH_SUM {
        const uint row = first_row + down * RUN + r, beam = first_beam + lane + c * LANES;
        if (row < rows && beam < BEAMS) WRITE(float2, y)[START(row, BEAMS) + beam * CHANNELS] = sums[r][c];
    }
}
