// One level of a parallel scan down the rows of `width` columns, a work item for each RUN rows.
//
// The user defines a State, term() and emit() for the samples, and advance(), which takes a state
// past one term. A first launch finds where each whole run would end from a zero state. Those ends
// are the terms of the next level, whose results tell a last launch where each run starts.

KERNEL run(PLACE, INPUT(x), OUTPUT(y), INPUT(starts), INPUT(carry), OUTPUT(next_carry), uint rows, uint width,
           uint level, uint finishing, float2 decay, float2 gains) {
    const uint column = GLOBAL_ID % width, run = GLOBAL_ID / width;
    const uint first = run * RUN, end = min(first + RUN, rows);
    if (first >= rows || (!finishing && first + RUN >= rows)) return;

    State state = 0;
    if (finishing) state = run == 0 ? READ(State, carry)[column] : READ(State, starts)[(run - 1) * width + column];
    for (uint i = first * width + column; i < end * width; i += width) {
        state = advance(state, level == 0 ? term(READ(float, x), i, width, gains) : READ(State, x)[i], decay);
        if (finishing && level == 0) WRITE(Result, y)[i] = emit(state);
        else if (finishing) WRITE(State, y)[i] = state;
    }
    if (!finishing) WRITE(State, y)[run * width + column] = state;
    else if (level == 0 && end == rows) WRITE(State, next_carry)[column] = state;
}
