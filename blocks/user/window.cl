// A user's function of a sliding window, for each of `vlen` channels. Each input starts with the
// first output's window. PORTS, ARGUMENTS and the function `output` are generated.

KERNEL run(PLACE PORTS, INPUT(k), OUTPUT(y), uint count, uint vlen, uint decimation) {
    if (GLOBAL_ID >= count) return;
    const uint first = GLOBAL_ID / vlen * decimation * vlen + GLOBAL_ID % vlen;
    WRITE(Result, y)[GLOBAL_ID] = output(ARGUMENTS READ(uint, k), vlen);
}
