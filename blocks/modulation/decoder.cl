// The symbol of the point that is nearest to each group of samples. `Decoder::table` explains the table.

#pragma OPENCL FP_CONTRACT OFF

KERNEL run(PLACE, INPUT(x), INPUT(table), OUTPUT(y), uint count, uint points, uint dimension, uint vlen) {
    const uint i = GLOBAL_ID;
    if (i >= count) return;
    __global const float2 *samples = READ(float2, x) + i / vlen * dimension * vlen + i % vlen;
    __global const float2 *row = READ(float2, table);
    float least = INFINITY, best = row[0].y;
    for (uint k = 0; k < points; k++, row += dimension + 1) {
        float score = row[0].x;
        for (uint d = 0; d < dimension; d++) {
            const float2 product = row[1 + d] * samples[d * vlen];
            score -= product.x + product.y;
        }
        if (score < least) least = score, best = row[0].y;
    }
    WRITE(uchar, y)[i] = (uchar)best;
}
