static u32 run_unit$(const struct launch *l, struct group$ *g, union lanes$ *w, u64 unit) {
    const u64 across = units_across$(l), start = unit % across;
    g->id[0] = start, g->id[1] = unit / across % rows$(l, 1), g->id[2] = unit / across / rows$(l, 1);
    const i64 items = items_of$(l, start);
    for (u32 region = 0, fault = 0; region != RETURNED; region = g->next, g->now = g->later) {
        g->next = UNKNOWN;
        for (i64 first = 0; first < items; first += 256) {
            const i64 n = items - first < 256 ? items - first : 256;
            switch (region) {
CASES
            }
            if (fault) return fault;
        }
    }
    return 0;
}
