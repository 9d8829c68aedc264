// One level of a search through `maps` of `cells`. Each has `count` values or earlier findings, which `lanes`
// work items share. The level that has one lane writes the result.

typedef struct {
    float best, mean;
    uint place;
} Finding;

// So many are in flight at once.
#define LOADS 16
#define EACH_LOAD UNROLL for (uint r = 0, i = first; r < LOADS; r++, i += lanes)

KERNEL run(PLACE, INPUT(x), OUTPUT(y), uint maps, uint count, uint lanes, uint cells, uint columns) {
    const uint map = GLOBAL_ID / lanes;
    if (map >= maps) return;
    const float share = 1.0f / cells;
    Finding all = {-INFINITY, 0.0f, 0};
    for (uint first = GLOBAL_ID % lanes; first < count; first += LOADS * lanes) {
        Finding next[LOADS];
        if (count == cells) {
            EACH_LOAD next[r].best = READ(float, x)[map * count + min(i, count - 1)];
            EACH_LOAD next[r].mean = next[r].best * share, next[r].place = i;
        } else {
            EACH_LOAD next[r] = READ(Finding, x)[map * count + min(i, count - 1)];
        }
        EACH_LOAD if (i < count) {
            all.mean += next[r].mean;
            if (next[r].best > all.best || (next[r].best == all.best && next[r].place < all.place)) {
                all.best = next[r].best, all.place = next[r].place;
            }
        }
    }
    if (lanes > 1) WRITE(Finding, y)[GLOBAL_ID] = all;
    else vstore4((float4)((float)(all.place / columns), (float)(all.place % columns), all.best, all.mean), map, WRITE(float, y));
}
