// A rational resampler on one channel, as a product of matrices.
//
// The outputs lie in rows of PERIOD, which start STRIDE samples apart and all take the same taps. A
// row is cut into blocks of RUN outputs, whose windows lie within WIDTH samples. `taps` has a matrix
// of WIDTH by RUN for each block, with zeros outside each output's window. A work item makes one block
// in EACH rows, so that a sample serves RUN outputs. Neighbouring items take neighbouring rows.
//
// A group takes BLOCKS blocks of ROWS rows, whose samples and then whose outputs pass through local
// memory. The launch's first output is `skipped` into the first row, which starts at sample `origin`.

#define ROWS (LANES * EACH)
#define WIDE (BLOCKS * RUN)
#define PANELS ((PERIOD + WIDE - 1) / WIDE)
// The first sample of an output's window, from its row's start.
#define START(output) ((output) * STRIDE / PERIOD)
#define ROUNDS ((ROWS * SPAN + GROUP - 1) / GROUP)
#define LOADS 16
#define EACH_LOAD UNROLL for (uint r = 0, i = round * GROUP + id; r < LOADS; r++, i += GROUP) if (round + r < ROUNDS)
#define EACH_SUM UNROLL for (uint e = 0; e < EACH; e++) UNROLL for (uint r = 0; r < RUN; r++)

KERNEL run(PLACE, WINDOW, OUTPUT(y), INPUT(taps), uint count, uint depth, uint skipped, uint origin) {
    __local Sum cells[CELLS];
    __local Sample *tile = (__local Sample *)cells;
    const uint id = get_local_id(0), lane = id % LANES, block = id / LANES;
    const uint first_row = GROUP_ID / PANELS * ROWS, left = GROUP_ID % PANELS * WIDE;
    // Before the first sample it wraps around.
    const uint start = origin + first_row * STRIDE + START(left);

    UNROLL for (uint round = 0; round < ROUNDS; round += LOADS) {
        Sample fresh[LOADS];
        // Nearly all tiles lie whole in `x`, and need no check for each sample.
        if (start >= seam && start < samples && start + ROWS * STRIDE + SPAN + GROUP * STRIDE / SPAN < samples) {
            EACH_LOAD fresh[r] = (READ(Sample, x) + (start - seam))[i / SPAN * STRIDE + i % SPAN];
        } else {
            EACH_LOAD fresh[r] = SAMPLE(min(start + i / SPAN * STRIDE + i % SPAN, samples - 1));
        }
        EACH_LOAD if ((round + r + 1) * GROUP <= ROWS * SPAN || i < ROWS * SPAN) tile[i] = fresh[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    __local const Sample *window = tile + (lane * SPAN + START(left + block * RUN) - START(left));
    __global const float4 *matrix = (__global const float4 *)(READ(Tap, taps) + (left + block * RUN) * WIDTH);
    Sum sums[EACH][RUN];
    EACH_SUM sums[e][r] = 0.0f;
    _Pragma("unroll 4") for (uint k = 0; k < WIDTH; k++, window++) {
        Tap h[RUN];
        UNROLL for (uint r = 0; r < RUN; matrix++) {
            const float4 some = *matrix;
#if COMPLEX_TAPS
            h[r++] = some.xy, h[r++] = some.zw;
#else
            h[r++] = some.x, h[r++] = some.y, h[r++] = some.z, h[r++] = some.w;
#endif
        }
        EACH_SUM sums[e][r] = multiply_add(h[r], window[e * LANES * SPAN], sums[e][r]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_SUM (cells + (lane * (WIDE + 1) + block * RUN))[e * LANES * (WIDE + 1) + r] = sums[e][r];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = id; i < ROWS * WIDE; i += GROUP) {
        const uint row = first_row + i / WIDE, n = left + i % WIDE, m = row * PERIOD + n - skipped;
        Sum sum = cells[i + i / WIDE];
        if (n >= PERIOD || m >= count) continue;
        // The zeros may have spread a NaN from beyond the window.
        if (!isfinite(AS_COMPLEX(sum).x + AS_COMPLEX(sum).y)) {
            const uint corner = n - n % RUN, oldest = origin + row * STRIDE + START(n);
            __global const Tap *h = READ(Tap, taps) + (corner * WIDTH + (START(n) - START(corner)) * RUN + n % RUN);
            sum = 0.0f;
            _Pragma("unroll 1") for (uint k = 0; k < depth; k++) sum = multiply_add(h[k * RUN], SAMPLE(oldest + k), sum);
        }
        WRITE(Output, y)[m] = finish(AS_COMPLEX(sum), 0, 0, 0);
    }
}
