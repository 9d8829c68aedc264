// Finds the frames of an overlap-save FIR that have faint samples, as faint.rs describes.
//
// A team takes one frame of `size` samples. It adds up the `shares` energies that frames.cl has left
// for the frame. If any point has under `faint_share` of that energy, it looks at one of every `stride`
// samples. In place of the first energy it leaves the limit below which a sample is faint, or 0 if it met
// no such stretch.

KERNEL run(PLACE, WINDOW, OUTPUT(alarm), uint stamp, uint frames, uint shares, uint size, uint hop, uint vlen,
           uint stride, float factor, float faint_share) {
    __local float cells[TEAM_CELLS];
    __local uint found[GROUP / TEAM], least[GROUP / TEAM];
    // Teams past the last frame look at nothing, but take part in the barriers.
    const uint frame = TEAM_ID, team = get_local_id(0) / TEAM, start = frame / vlen * hop * vlen + frame % vlen;
    __global uint *energies = WRITE(uint, alarm) + ENERGIES + frame * shares;
    if (MEMBER == 0) found[team] = 0, least[team] = 255;
    barrier(CLK_LOCAL_MEM_FENCE);

    float energy = 0.0f;
    uint exponent = 255;
    for (uint n = MEMBER; n < (frame < frames ? shares : 0); n += TEAM) {
        const uint word = energies[n];
        energy += as_float(word & ~255u);
        exponent = min(exponent, word & 255u);
    }
    atomic_min(least + team, exponent);
    TEAM_SUM(energy, cells)

    const float total = TEAM > 1 ? cells[team * TEAM] : energy, limit = factor * sqrt(total);
    const bool is_suspect = frame < frames && as_float(least[team] << 23) <= faint_share * total;
    const uint present = is_suspect ? min(size, (samples - start + vlen - 1) / vlen) : 0;
    for (uint probe = MEMBER * stride; probe < present; probe += TEAM * stride) {
        const uint end = min(present, probe + (stride + 1) / 2);
        uint n = probe;
        while (n < end && magnitude(SAMPLE(start + n * vlen)) < limit) n++;
        if (n == end) atomic_inc(found + team);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (MEMBER == 0 && frame < frames) energies[0] = found[team] > 0 ? as_uint(limit) : 0;
}
