// One stage of a batched forward Stockham FFT of SIZE points.
//
// A frame is seen as LENGTH rows of SIZE / LENGTH columns. A group takes COLUMNS columns, with
// THREADS work items on each, and transforms them in passes: every item holds a few butterflies in
// registers, and between passes the values change hands through local memory. Earlier stages have
// covered DONE points. With one stage, a column is a whole frame.
//
// The user of the transform supplies the `Ends`, with load_point() and store_point(), for the first
// and last stage. Other stages read and write scratch frames. A convolution multiplies by
// `spectrum` and transforms again, between two conjugations, which makes the second one inverse.
// With CHIRP, the user's frames have that many points, and are multiplied by `chirp` at both ends.

#define ACROSS (SIZE / LENGTH)

// With SPLIT, local memory holds only the real or the imaginary parts at a time.
#if SPLIT
typedef float Cell;
#else
typedef float2 Cell;
#endif

// PoCL 7.1's optimiser loses a value that is loaded from the tile and first used after a barrier.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define TILE_QUALIFIER volatile
#else
#define TILE_QUALIFIER
#endif

// One spare cell after every 128 bytes, and an odd distance between columns, avoid bank conflicts.
#define BANKS (SPLIT ? 32 : 16)
#define PITCH ((LENGTH + LENGTH / BANKS) | 1)
#define TILE(i) tile[column * PITCH + (i) + (i) / BANKS]

// `roots` holds LENGTH roots of unity for the passes. For the turns between stages it goes on with
// a fine and a coarse table, whose product is any root of DONE * LENGTH.
INLINE float2 stage_root(__global const float2 *roots, uint k) {
    return complex_product(roots[LENGTH + k % FINE], roots[LENGTH + FINE + k / FINE]);
}

// Chooses the column that this item works on, and its rank there. Neighbouring items take either
// neighbouring columns or neighbouring ranks: whichever lie side by side in global memory.
#define TAKE_PLACE(by_column)                                                                     \
    column = by_column ? get_local_id(0) % COLUMNS : get_local_id(0) / THREADS;                   \
    rank = by_column ? get_local_id(0) / COLUMNS : get_local_id(0) % THREADS;                     \
    frame = (GROUP_ID * COLUMNS + column) / ACROSS;                                               \
    across = (GROUP_ID * COLUMNS + column) % ACROSS;

// A user whose frames lie side by side in its output defines INTERLEAVED.
#if defined(INTERLEAVED) && ACROSS == 1
#define STORE_BY_COLUMN 1
#else
#define STORE_BY_COLUMN 0
#endif

// Runs `body` for each of this item's butterflies: number `j`, in the registers at `u`.
#define EACH_BUTTERFLY(radix, body)                                                               \
    UNROLL for (uint b = 0; b < (LENGTH / radix + THREADS - 1) / THREADS; b++) {                  \
        const uint j = rank + b * THREADS;                                                        \
        float2 *u = v + b * radix;                                                                \
        if (LENGTH / radix % THREADS == 0 || j < LENGTH / radix) { body }                         \
    }

// Runs `body` for each register u[r], with the row `i` that it has before a pass, or after the last.
#define EACH_POINT(radix, body)                                                                   \
    EACH_BUTTERFLY(radix, UNROLL for (uint r = 0; r < radix; r++) {                               \
        const uint i = j + r * (LENGTH / radix);                                                  \
        body                                                                                      \
    })

// A pass, after `done` points. Powers of one root cost less than a load for each.
#define TRANSFORM(radix, done)                                                                    \
    EACH_BUTTERFLY(radix,                                                                         \
        if (done > 1) {                                                                           \
            float2 w[radix + 1];                                                                  \
            w[1] = READ(float2, roots)[j % done * (LENGTH / (done * radix))];                     \
            UNROLL for (uint r = 2; r < radix; r++) w[r] = complex_product(w[r / 2], w[r - r / 2]); \
            UNROLL for (uint r = 1; r < radix; r++) u[r] = complex_product(u[r], w[r]);           \
        }                                                                                         \
        dft##radix(u);)

#define PUT(radix, done, part)                                                                    \
    EACH_BUTTERFLY(radix, UNROLL for (uint r = 0; r < radix; r++)                                 \
        TILE((j - j % done) * radix + j % done + r * done) = u[r].part;)
#define GET(radix, part) EACH_POINT(radix, u[r].part = TILE(i);)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);

#if FROM_ENDS && CHIRP
#define FETCH(n) ((n) < CHIRP ? complex_product(load_point(ends, first_frame + frame, n), READ(float2, chirp)[n]) : (float2)(0.0f))
#elif FROM_ENDS
#define FETCH(n) load_point(ends, first_frame + frame, n)
#else
#define FETCH(n) READ(float2, source)[frame * SIZE + (n)]
#endif
// A user that can load a group's frames faster together than alone defines FILL_TILE.
#if defined(FILL_TILE) && ACROSS == 1 && EXCHANGES && !SPLIT && !CHIRP
#define LOAD(radix) FILL_TILE SYNC GET(radix, xy) SYNC
// One that does more with a work item's points than to load each defines LOAD_POINTS.
#elif defined(LOAD_POINTS) && FROM_ENDS
#define LOAD(radix) LOAD_POINTS(radix)
#else
#define LOAD(radix)                                                                               \
    EACH_POINT(radix,                                                                             \
        u[r] = frame < frames ? FETCH(across + i * ACROSS) : (float2)(0.0f);                      \
        if (DONE > 1) u[r] = complex_product(u[r], stage_root(READ(float2, roots), across % DONE * i));)
#endif

// Where row `i` of this column goes in its frame.
#define POINT(i) ((across - across % DONE) * LENGTH + across % DONE + (i) * DONE)

#define FILTER(radix)                                                                             \
    EACH_POINT(radix, u[r] = complex_conjugate(complex_product(u[r], READ(float2, spectrum)[POINT(i)]));)

#if TO_ENDS && CHIRP
#define EMIT(n, value) if ((n) < CHIRP) store_point(ends, first_frame + frame, n, complex_product(complex_conjugate(value), READ(float2, chirp)[n]))
#elif TO_ENDS
#define EMIT(n, value) store_point(ends, first_frame + frame, n, CONVOLVES ? complex_conjugate(value) : value)
#else
#define EMIT(n, value) WRITE(float2, target)[frame * SIZE + (n)] = value
#endif
#define STORE(radix) if (frame < frames) { EACH_POINT(radix, EMIT(POINT(i), u[r]);) }

KERNEL run(PLACE, INPUT(source), OUTPUT(target), INPUT(roots), INPUT(spectrum), INPUT(chirp),
           uint first_frame, uint frames, END_PARAMETERS) {
#if EXCHANGES
    TILE_QUALIFIER __local Cell tile[COLUMNS * PITCH];
#endif
    const Ends ends = OPEN_ENDS;
    float2 v[REGISTERS];
    uint column, rank, frame, across;
    TAKE_PLACE((ACROSS > 1))
    PASSES
}
