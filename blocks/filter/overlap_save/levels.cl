// Finds the frames of an overlap-save FIR that have faint samples, as faint.rs describes.
//
// A group takes one frame of `size` samples. It adds up the `shares` energies that frames.cl has left
// for the frame, and looks at one of every `stride` samples. In place of the first energy it leaves the
// limit below which a sample is faint, or 0 if it met no such stretch.

KERNEL run(PLACE, WINDOW, OUTPUT(alarm), uint stamp, uint shares, uint size, uint hop, uint vlen, uint stride,
           float factor) {
    __local float cells[TEAM_CELLS];
    __local uint found[1];
    __global float *energies = WRITE(float, alarm) + ENERGIES + GROUP_ID * shares;
    const uint id = get_local_id(0), start = GROUP_ID / vlen * hop * vlen + GROUP_ID % vlen;
    if (id == 0) found[0] = 0;

    float energy = 0.0f;
    for (uint n = id; n < shares; n += GROUP) energy += energies[n];
    TEAM_SUM(energy, cells)

    const float limit = factor * sqrt(TEAM > 1 ? cells[0] : energy);
    const uint present = min(size, (samples - start + vlen - 1) / vlen);
    for (uint probe = id * stride; probe < present; probe += GROUP * stride) {
        const uint end = min(present, probe + (stride + 1) / 2);
        uint n = probe;
        while (n < end && magnitude(SAMPLE(start + n * vlen)) < limit) n++;
        if (n == end) atomic_inc(found);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) energies[0] = found[0] > 0 ? limit : 0.0f;
}
