// The sums of an X-engine over `count` spectra, each ordered by signal and then by channel.
//
// A work item takes one channel of a tile of 4 by 4 signals, on or below the diagonal, and keeps its
// 16 sums in registers. Neighbouring items take neighbouring channels, so they read side by side,
// and a group's tiles lie in a row, so that its caches serve most loads. An unfinished integration
// is carried as a float and its rounding error.

#define SIGNALS (ANTENNAS * POLARIZATIONS)
#define EACH_SUM UNROLL for (uint r = 0; r < 4; r++) UNROLL for (uint c = 0; c < 4; c++)

KERNEL run(INPUT(x), OUTPUT(y), INPUT(carry), OUTPUT(next_carry), INPUT(corners), uint count, uint opens,
           uint closes, uint output) {
    const uint id = get_global_id(0), tile = id / LANES % TILES, f = id / (LANES * TILES) * LANES + id % LANES;
    if (f >= CHANNELS) return;
    const uint2 corner = READ(uint2, corners)[tile];

    float2 sums[4][4];
    EACH_SUM sums[r][c] = 0.0f;
    __global const float2 *spectrum = READ(float2, x) + f;
    for (uint t = 0; t < count; t++, spectrum += SIGNALS * CHANNELS) {
        float2 a[4], b[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            a[i] = spectrum[(SIGNALS % 4 ? min(corner.x + i, SIGNALS - 1u) : corner.x + i) * CHANNELS];
            b[i] = spectrum[(SIGNALS % 4 ? min(corner.y + i, SIGNALS - 1u) : corner.y + i) * CHANNELS];
        }
        EACH_SUM sums[r][c] = (float2)(a[r].y, -a[r].x) * b[c].y + (a[r] * b[c].x + sums[r][c]);
    }

    EACH_SUM {
        const uint i = corner.x + r, j = corner.y + c, slot = (tile * 16 + r * 4 + c) * CHANNELS + f;
        const uint first = i / POLARIZATIONS, second = j / POLARIZATIONS;
        const float4 before = opens ? (float4)(0.0f) : READ(float4, carry)[slot];
        const float2 term = sums[r][c] + before.zw, total = before.xy + term;
        if (!closes) {
            WRITE(float4, next_carry)[slot] = (float4)(total, term - (total - before.xy));
        } else if (i < SIGNALS && second <= first) {
            const uint baseline = f * (ANTENNAS * (ANTENNAS + 1) / 2) + first * (first + 1) / 2 + second;
            WRITE(float2, y)[output + (baseline * POLARIZATIONS + i % POLARIZATIONS) * POLARIZATIONS + j % POLARIZATIONS] = total;
        }
    }
}
