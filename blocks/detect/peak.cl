// One level of a search through `maps` of `cells`. Each has `count` values or earlier findings, which `lanes`
// work items share. The level that has one lane writes the result.

typedef struct {
    float best, mean;
    uint place;
} Finding;

KERNEL run(PLACE, INPUT(x), OUTPUT(y), uint maps, uint count, uint lanes, uint cells, uint columns) {
    const uint map = GLOBAL_ID / lanes;
    if (map >= maps) return;
    const float share = 1.0f / cells;
    Finding all = {-INFINITY, 0.0f, 0};
    for (uint i = GLOBAL_ID % lanes; i < count; i += lanes) {
        Finding next;
        if (count == cells) {
            next.best = READ(float, x)[map * count + i], next.mean = next.best * share, next.place = i;
        } else {
            next = READ(Finding, x)[map * count + i];
        }
        all.mean += next.mean;
        if (next.best > all.best || (next.best == all.best && next.place < all.place)) {
            all.best = next.best, all.place = next.place;
        }
    }
    if (lanes > 1) WRITE(Finding, y)[GLOBAL_ID] = all;
    else vstore4((float4)((float)(all.place / columns), (float)(all.place % columns), all.best, all.mean), map, WRITE(float, y));
}
