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
//
// Addresses are written as a pointer and a constant, which costs no arithmetic for each point.

#define ACROSS (SIZE / LENGTH)

// With SPLIT, local memory holds only the real or the imaginary parts at a time, or one of their HALVES.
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

#define TILE(i) tile[column * PITCH + (i)]

// Chooses the column that this item works on, and its rank there. Neighbouring items take either
// neighbouring columns or neighbouring ranks: whichever lie side by side in global memory.
#define TAKE_PLACE(by_column)                                                                     \
    column = by_column ? ITEM % COLUMNS : ITEM / THREADS;                                         \
    rank = by_column ? ITEM / COLUMNS : ITEM % THREADS;                                           \
    frame = (GROUP_ID * COLUMNS + column) / ACROSS;                                               \
    across = (GROUP_ID * COLUMNS + column) % ACROSS;

// A user whose frames lie side by side in its output defines INTERLEAVED.
#if defined(INTERLEAVED) && ACROSS == 1
#define STORE_BY_COLUMN 1
#else
#define STORE_BY_COLUMN 0
#endif

// Runs `body` for each of this item's butterflies: number `j`, in the registers at `u`.
#define BUTTERFLIES(radix) ((LENGTH / radix + THREADS - 1) / THREADS)
#define EACH_BUTTERFLY(radix, body)                                                               \
    UNROLL for (uint b = 0; b < BUTTERFLIES(radix); b++) {                                        \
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

// Loads the roots for a pass after `done` points of this stage, from `start` on in their table.
#define ROOTS(radix, done, start)                                                                 \
    EACH_BUTTERFLY(radix, turns[b] = READ(float4, roots)[start + j % done * DONE + across % DONE];)
#define TRANSFORM(radix) EACH_BUTTERFLY(radix, dft##radix(u);)
#define TURNED_TRANSFORM(radix) EACH_BUTTERFLY(radix, turned_dft##radix(u, turns[b]);)

// The tile has `pad` spare cells after each `span` of rows, which is `done * radix` of the pass that
// puts them. An item's first butterflies give the first half of the rows.
#define PUT(radix, done, pad, part, which)                                                        \
    EACH_BUTTERFLY(radix, if (b * HALVES / BUTTERFLIES(radix) == which) {                         \
        const uint k = rank + b % (BUTTERFLIES(radix) / HALVES) * THREADS;                        \
        TILE_QUALIFIER __local Cell *cells = &TILE(k / done * (done * radix + pad) + k % done);   \
        UNROLL for (uint r = 0; r < radix; r++) cells[r * done] = u[r].part;                      \
    })
#define GET(radix, span, pad, part, which)                                                        \
    EACH_BUTTERFLY(radix,                                                                         \
        TILE_QUALIFIER __local Cell *cells = &TILE(j + j / span * pad);                           \
        UNROLL for (uint r = 0; r < radix / HALVES; r++)                                          \
            fresh[b * radix + which * (radix / 2) + r].part = cells[r * (LENGTH / radix / span * (span + pad))];)
#define EXCHANGE(rounds)                                                                          \
    {                                                                                             \
        float2 fresh[REGISTERS];                                                                  \
        rounds                                                                                    \
        UNROLL for (uint r = 0; r < REGISTERS; r++) v[r] = fresh[r];                              \
    }
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);

// A user that defines SUMS gets the sum of so many terms for each frame. Its term_frame() tells
// which frame of the input a term is, and one past LAST_TERM is left out. Each point has a `Total`,
// from 0, for add_point() and then for store_total(). Scratch frames hold the terms in a row.
#ifndef SUMS
#define OWN(frame) (first_frame + (frame))
#elif TO_ENDS
#define SUMMING
#define OWN(frame) term_frame(ends, first_frame + (frame), term)
#else
#define OWN(frame) term_frame(ends, (first_frame + (frame)) / SUMS, (first_frame + (frame)) % SUMS)
#endif
#ifndef LAST_TERM
#define LAST_TERM UINT_MAX
#endif
#ifdef SUMMING
#define IN_SCRATCH(frame) ((frame) * SUMS + term)
#define DELIVER(n, value) add_point(ends, own, n, value, totals[b * LAST_RADIX + r])
#else
#define IN_SCRATCH(frame) (frame)
#define DELIVER(n, value) store_point(ends, own, n, value)
#endif

// A compiler keeps all that the terms share, such as roots and addresses, in registers. Where those
// are few, a 0 that it can't foresee makes it work them out again for each term.
#if defined(SUMMING) && FEW_REGISTERS
#define ITEM ((uint)get_local_id(0) + (term >> 30))
#else
#define ITEM get_local_id(0)
#endif

// Columns past the last frame work on that one again, and store nothing.
#define SOME_FRAME min(frame, frames - 1)
#if FROM_ENDS && CHIRP
#define FETCH(n) ((n) < CHIRP ? complex_product(load_point(ends, own, n), READ(float2, chirp)[n]) : (float2)(0.0f))
#elif FROM_ENDS && DONE == 2
// A first stage of two points is only a sum or a difference, which this one forms as it loads.
#define FETCH(n) (load_point(ends, own, i) + (across ? -1.0f : 1.0f) * load_point(ends, own, i + LENGTH))
#elif FROM_ENDS
#define FETCH(n) load_point(ends, own, n)
#else
#define FETCH(n) (READ(float2, source) + IN_SCRATCH(SOME_FRAME) * SIZE)[n]
#endif
// A user that can load a group's frames faster together than alone defines FILL_TILE.
#if defined(FILL_TILE) && ACROSS == 1 && EXCHANGES && !SPLIT && !CHIRP
#define LOAD(radix) FILL_TILE SYNC EACH_POINT(radix, u[r] = (&TILE(j))[i - j];) SYNC
// One that does more with a work item's points than to load each defines LOAD_POINTS.
#elif defined(LOAD_POINTS) && FROM_ENDS
#define LOAD(radix) LOAD_POINTS(radix)
#else
// With many points a compiler would load a few at a time, to save registers. A barrier keeps all in flight.
#define LOAD(radix)                                                                               \
    {                                                                                             \
        const uint own = min(OWN(SOME_FRAME), LAST_TERM);                                         \
        EACH_POINT(radix, u[r] = FETCH(across + i * ACROSS);)                                     \
        if (REGISTERS > 16) SYNC                                                                  \
    }
#endif

// Where row `i` of this column goes in its frame.
#define POINT(i) ((across - across % DONE) * LENGTH + across % DONE + (i) * DONE)

#define FILTER(radix)                                                                             \
    EACH_POINT(radix, u[r] = complex_conjugate(complex_product(u[r], READ(float2, spectrum)[POINT(i)]));)

#if TO_ENDS && CHIRP
#define EMIT(n, value) if ((n) < CHIRP) DELIVER(n, complex_product(complex_conjugate(value), READ(float2, chirp)[n]))
#elif TO_ENDS
#define EMIT(n, value) DELIVER(n, CONVOLVES ? complex_conjugate(value) : value)
#else
#define EMIT(n, value) (WRITE(float2, target) + frame * SIZE)[n] = value
#endif

KERNEL run(PLACE, INPUT(source), OUTPUT(target), INPUT(roots), INPUT(spectrum), INPUT(chirp),
           uint first_frame, uint frames, END_PARAMETERS) {
#if EXCHANGES
    TILE_QUALIFIER __local Cell tile[COLUMNS * PITCH];
#endif
    const Ends ends = OPEN_ENDS;
    float2 v[REGISTERS];
    float4 turns[REGISTERS / 2 + 1];
    uint column, rank, frame, across;
#ifdef SUMMING
    Total totals[REGISTERS];
    UNROLL for (uint r = 0; r < REGISTERS; r++) totals[r] = 0.0f;
    uint term = 0;
    do {
#endif
        TAKE_PLACE((ACROSS > 1))
        PASSES
        const uint own = OWN(frame);
        if (frame < frames && own <= LAST_TERM) { EACH_POINT(LAST_RADIX, EMIT(POINT(i), u[r]);) }
#ifdef SUMMING
        SYNC
    } while (++term < SUMS);
    if (frame < frames) {
        EACH_POINT(LAST_RADIX, if (!CHIRP || POINT(i) < CHIRP) store_total(first_frame + frame, POINT(i), totals[b * LAST_RADIX + r]);)
    }
#endif
}
