// Loads overlapping frames of VLEN channels, each of which has its own. They start `hop` items apart.
// Points from `used` on, which lie in the last sixteenth, belong to the next frame. They count as zeros,
// so that a frame rounds alike whether or not they have come. They are scaled by 0, since choosing
// between a point and 0 makes NVIDIA's code for large frames 6% slower. Adding 0 makes -0 into 0.

#define FRAME_PARAMETERS WINDOW, OUTPUT(alarm), uint stamp, uint hop, uint used, float scale

#if COMPLEX_INPUT
#define WIDEN(sample) (sample)
#else
#define WIDEN(sample) (float2)(sample, 0.0f)
#endif

#define IN_FRAME (!CHIRP || across + i * ACROSS < CHIRP)
#define IS_USED(radix) (16 * (r + 1) <= 15 * radix || across + i * ACROSS < used)

// Nearly all frames lie whole in `x`, and need no check for each point. One sum tells whether all of
// an item's points are finite. If not, it leaves this run's stamp in `alarm`, for mend.cl. From word
// ENERGIES on, `alarm` gets the energy of each item's points, for levels.cl. The lowest byte of that
// float is replaced by the exponent of the least power among the points.
#define LOAD_POINTS(radix)                                                                        \
    {                                                                                             \
        const uint start = (first_frame + frame) / VLEN * hop * VLEN + (first_frame + frame) % VLEN; \
        if (!CHIRP && frame < frames && start >= seam && start + (SIZE - 1u) * VLEN < samples) {            \
            __global const Sample *points = READ(Sample, x) + (start - seam + across * VLEN);     \
            EACH_POINT(radix, u[r] = WIDEN(points[i * (ACROSS * VLEN)]);)                         \
        } else {                                                                                  \
            EACH_POINT(radix, const uint n = start + (across + i * ACROSS) * VLEN;                \
                       u[r] = frame < frames && n < samples && IN_FRAME ? WIDEN(SAMPLE(n)) : (float2)(0.0f);) \
        }                                                                                         \
        float2 sum = 0.0f;                                                                        \
        EACH_POINT(radix, u[r] = u[r] * (IS_USED(radix) ? scale : 0.0f) + 0.0f; sum += u[r];)     \
        if (!isfinite(sum.x + sum.y)) {                                                           \
            atomic_xchg(WRITE(uint, alarm), stamp);                                               \
            EACH_POINT(radix, if (!isfinite(u[r].x + u[r].y)) u[r] = 0.0f;)                       \
        }                                                                                         \
        float energy = 0.0f, least = INFINITY;                                                    \
        EACH_POINT(radix, const float power = u[r].x * u[r].x + u[r].y * u[r].y;                  \
                   energy += power; if (IS_USED(radix)) least = fmin(least, power);)              \
        if (frame < frames)                                                                       \
            WRITE(uint, alarm)[ENERGIES + ((first_frame + frame) * THREADS + rank) * ACROSS + across] = \
                (as_uint(energy) & ~255u) | as_uint(least) >> 23;                                 \
        if (CHIRP) EACH_POINT(radix, if (IN_FRAME) u[r] = complex_product(u[r], READ(float2, chirp)[across + i * ACROSS]);) \
    }
