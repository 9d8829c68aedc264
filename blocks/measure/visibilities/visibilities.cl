// The sums of an X-engine over `count` spectra, each ordered by signal and then by channel.
//
// A group takes LANES neighbouring channels of a square of EDGE by EDGE signals, on or below the
// diagonal. It brings SIDE spectra of the square's rows and columns at a time to local memory. Each
// channel has SIDE by SIDE work items, and each of them keeps 4 by 4 sums in registers. An
// unfinished integration is carried as a float and its rounding error.

#define SIGNALS (ANTENNAS * POLARIZATIONS)
#define EDGE (4 * SIDE)
#define LANES (GROUP / (SIDE * SIDE))
#define EACH_SUM UNROLL for (uint r = 0; r < 4; r++) UNROLL for (uint c = 0; c < 4; c++)

KERNEL run(PLACE, INPUT(x), OUTPUT(y), INPUT(carry), OUTPUT(next_carry), INPUT(corners), uint count, uint opens,
           uint closes, uint output) {
    // By rows or columns, pair of an item's four signals, spectrum, item along the edge, and lane.
    __local float4 tile[2][2][SIDE][SIDE][LANES];
    const uint id = get_local_id(0), lane = id % LANES, across = id / LANES % SIDE, down = id / (LANES * SIDE);
    const uint f = GROUP_ID / SQUARES * LANES + lane;
    const uint2 corner = READ(uint2, corners)[GROUP_ID % SQUARES];

    float2 sums[4][4];
    EACH_SUM sums[r][c] = 0.0f;
    for (uint first = 0; first < count; first += SIDE) {
        // Signals and channels past the last give sums that nobody reads.
        __global const float2 *spectrum =
            READ(float2, x) + min(first + down, count - 1) * (SIGNALS * CHANNELS) + min(f, CHANNELS - 1u);
        float2 fresh[8];
        UNROLL for (uint i = 0; i < 8; i++)
            fresh[i] = spectrum[min((i < 4 ? corner.x : corner.y) + 4 * across + i % 4, SIGNALS - 1u) * CHANNELS];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (uint i = 0; i < 4; i++)
            tile[i / 2][i % 2][down][across][lane] = first + down < count ? (float4)(fresh[2 * i], fresh[2 * i + 1]) : (float4)(0.0f);
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (uint t = 0; t < SIDE; t++) {
            float2 a[4], b[4];
            UNROLL for (uint i = 0; i < 2; i++) {
                const float4 rows = tile[0][i][t][down][lane], columns = tile[1][i][t][across][lane];
                a[2 * i] = rows.xy, a[2 * i + 1] = rows.zw, b[2 * i] = columns.xy, b[2 * i + 1] = columns.zw;
            }
            EACH_SUM sums[r][c] = (float2)(a[r].y, -a[r].x) * b[c].y + (a[r] * b[c].x + sums[r][c]);
        }
    }

    EACH_SUM {
        const uint i = corner.x + 4 * down + r, j = corner.y + 4 * across + c;
        const uint first = i / POLARIZATIONS, second = j / POLARIZATIONS;
        if (f < CHANNELS && i < SIGNALS && second <= first) {
            const uint baseline = f * (ANTENNAS * (ANTENNAS + 1) / 2) + first * (first + 1) / 2 + second;
            const uint slot = (baseline * POLARIZATIONS + i % POLARIZATIONS) * POLARIZATIONS + j % POLARIZATIONS;
            const float4 before = opens ? (float4)(0.0f) : READ(float4, carry)[slot];
            const float2 term = sums[r][c] + before.zw, total = before.xy + term;
            if (closes) WRITE(float2, y)[output + slot] = total;
            else WRITE(float4, next_carry)[slot] = (float4)(total, term - (total - before.xy));
        }
    }
}
