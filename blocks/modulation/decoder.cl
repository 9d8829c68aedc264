// The number of the point that is nearest to each sample.

#pragma OPENCL FP_CONTRACT OFF

KERNEL run(PLACE, INPUT(x), INPUT(points), OUTPUT(y), uint count, uint size) {
    if (GLOBAL_ID >= count) return;
    const float2 sample = READ(float2, x)[GLOBAL_ID];
    float least = INFINITY;
    uint best = 0;
    for (uint k = 0; k < size; k++) {
        const float2 point = READ(float2, points)[k], far = point - 2.0f * sample;
        const float distance = point.x * far.x + point.y * far.y;
        if (distance < least) least = distance, best = k;
    }
    WRITE(uchar, y)[GLOBAL_ID] = best;
}
