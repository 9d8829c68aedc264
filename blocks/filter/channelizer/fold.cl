// Weights, folds and rotates windows that are too deep for one work item: a team for each point.

KERNEL run(PLACE, INPUT(x), OUTPUT(y), INPUT(taps), uint turn, uint points) {
    __local float2 cells[TEAM_CELLS];
    const uint point = TEAM_ID, start = point / CHANNELS * DECIMATION;
    const uint j = (point % CHANNELS + CHANNELS - (turn + start) % CHANNELS) % CHANNELS;
    float2 sum = 0.0f;
    for (uint k = MEMBER; k < DEPTH && point < points; k += TEAM)
        sum += READ(float, taps)[k * CHANNELS + j] * READ(float2, x)[start + k * CHANNELS + j];
    TEAM_SUM(sum, cells)
    if (MEMBER == 0 && point < points) WRITE(float2, y)[point] = sum;
}
