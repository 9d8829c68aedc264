// The mean of each frame, with a team for each, and then the mean of what that leaves. With only the
// first, its rounding error would add up in the first bin.

KERNEL run(PLACE, INPUT(x), OUTPUT(means), uint frames) {
    // Each sum has its own cells, since PoCL 7.1 loses a loaded value that waits behind a barrier.
    __local float2 cells[TEAM_CELLS], rests[TEAM_CELLS];
    const uint frame = min(TEAM_ID, frames - 1);
    float2 mean = 0.0f, rest = 0.0f;
    for (uint n = MEMBER; n < FRAME_LENGTH; n += TEAM) mean += frame_sample(READ(SAMPLE, x), frame, n);
    TEAM_SUM(mean, cells)
    if (TEAM > 1) mean = cells[get_local_id(0) - MEMBER];
    mean /= FRAME_LENGTH;
    for (uint n = MEMBER; n < FRAME_LENGTH; n += TEAM) rest += frame_sample(READ(SAMPLE, x), frame, n) - mean;
    TEAM_SUM(rest, rests)
    if (MEMBER == 0 && TEAM_ID < frames) {
        WRITE(float2, means)[2 * frame] = mean;
        WRITE(float2, means)[2 * frame + 1] = rest / FRAME_LENGTH;
    }
}
