// A work item for each cell of some maps. One that is a detection adds itself to `finds`.

typedef struct {
    uint at;
    float power, noise;
} Find;

// The indices within `by` of `n`.
#define EACH_NEAR(i, n, by, count) for (uint i = n - min(n, by); i <= min(n + by, count - 1); i++)

KERNEL run(PLACE, INPUT(x), OUTPUT(finds), OUTPUT(count), uint cells, uint room, uint rows, uint columns,
           uint guard_rows, uint guard, uint reach_rows, uint reach, float ratio) {
    const uint at = GLOBAL_ID, own = at % (rows * columns), row = own / columns, column = own % columns;
    if (at >= cells) return;
    __global const float *map = READ(float, x) + (at - own);
    const float power = map[own];
    EACH_NEAR(r, row, 1u, rows) EACH_NEAR(c, column, 1u, columns) {
        const uint other = r * columns + c;
        if (!(other < own ? power > map[other] : power >= map[other])) return;
    }
    float sum = 0.0f;
    uint training = 0;
    EACH_NEAR(r, row, reach_rows, rows) {
        float line = 0.0f;
        EACH_NEAR(c, column, reach, columns) {
            if (abs_diff(r, row) > guard_rows || abs_diff(c, column) > guard) line += map[r * columns + c], training++;
        }
        sum += line;
    }
    const Find find = {at, power, sum / training};
    if (!(power > ratio * find.noise)) return;
    const uint place = atomic_inc((volatile __global uint *)WRITE(uint, count));
    if (place < room) WRITE(Find, finds)[place] = find;
}
