struct workspace$ {
    struct group$ group;
    union lanes$ lanes;
    _Alignas(128) char passed[];
};

u64 SYMBOL(const struct launch *l) {
    const u64 units = units_across$(l) * rows$(l, 1) * rows$(l, 2), align = _Alignof(struct workspace$);
    /* Units are taken in order, so one that waits for an earlier one never waits for ever. */
    const u64 batch = units / 1024 < 1 ? 1 : units / 1024;
    u64 taken = 0;
    volatile u64 fault = 0;
#pragma omp parallel if (units > 1)
    {
        ptr memory = malloc(sizeof(struct workspace$) + l->passed_bytes + align);
        struct workspace$ *own = (struct workspace$ *)((u64)(memory + align - 1) / align * align);
        if (memory) own->group.passed = own->passed;
        else fault = 1ul << 32;
        for (u64 start; !fault && (start = __sync_fetch_and_add(&taken, batch)) < units;) {
            for (u64 unit = start; unit < start + batch && unit < units; unit++) {
                u32 found = run_unit$(l, &own->group, &own->lanes, unit);
                if (found) fault = found;
            }
        }
        free(memory);
    }
    return fault;
}
