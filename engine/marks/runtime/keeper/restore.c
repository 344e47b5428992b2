/* Reads what save.c wrote, once the program is back at its mark. */

struct homecoming {
    const struct saved_region *saved;
    char *bytes, *address;
    bool is_new;
};

static LIST(struct homecoming) homecomings;

/* What a pointer becomes whose target had gone: not null, as it was not, and sure to fault. */
static char *const DANGLING = (char *)0xdea0;

static int by_key(const void *a, const void *b) {
    return compare((*(struct region *const *)a)->key, (*(struct region *const *)b)->key);
}

static char *allocate_anew(const struct saved_region *saved) {
    void *block = NULL;
    if (saved->alignment <= _Alignof(max_align_t))
        block = malloc(saved->size);
    else if (posix_memalign(&block, saved->alignment, saved->size) != 0)
        block = NULL;
    return granted(block);
}

static void find_home(struct homecoming *it) {
    const struct saved_region *saved = it->saved;
    struct region wanted = {.key = saved->key}, *probe = &wanted;
    struct region **found = saved->key ? SEARCH(listed, &probe, by_key) : NULL;
    char *anchor = resolve_outside(saved->anchor);
    if (found) {
        struct region *region = *found;
        if (has_contents(region) && region->size != saved->size)
            fail("`%s` has %zu bytes after this set-up, and had %zu at the mark", saved->name, region->size,
                 (size_t)saved->size);
        it->address = region->start;
    } else if (anchor) {
        it->address = anchor + saved->from_anchor;
    } else if (saved->kind == CLFERRY_HEAP || saved->kind == CLFERRY_CLAUSE) {
        it->address = allocate_anew(saved);
        it->is_new = true;
    } else if (saved->kind != CLFERRY_GONE) {
        fail("this set-up has not made what `%s` stood for at the mark", saved->name);
    }
}

static void watch_new_block(const struct homecoming *it) {
    const struct saved_region *saved = it->saved;
    struct region *region = add_block(CLFERRY_HEAP, it->address, saved->size, saved->alignment);
    const struct clferry_record *record = (void *)resolve_outside(saved->record);
    if (record || saved->base != CLFERRY_RECORD)
        region->shape = (struct clferry_shape){saved->base, saved->stars, record};
}

static char *resolve(const struct patch *patch, const struct homecoming *home) {
    struct reference reference = patch->reference;
    char *pointer = NULL;
    switch (reference.referent) {
    case TO_REGION:
        expect(reference.which < homecomings.count);
        pointer = homecomings.at[reference.which].address;
        return pointer ? pointer + reference.offset : DANGLING;
    case TO_FILE:
        expect(reference.which < taken_streams.count);
        return (char *)taken_streams.at[reference.which];
    case TO_OBJECT:
        pointer = clferry_handle(reference.which);
        if (pointer || reference.offset == CLFERRY_UNREAD) return pointer ? pointer : DANGLING;
        fail("`%s` held an OpenCL object that this set-up has not created", home->saved->name);
    case TO_ORIGIN:
        pointer = resolve_outside(reference);
        if (pointer) return pointer;
        if (home->is_new || reference.which != home->saved->key || reference.offset != patch->offset) break;
        memcpy(&pointer, home->address + patch->offset, sizeof pointer);
        return pointer;
    case TO_IMAGE:
        pointer = resolve_outside(reference);
        if (pointer) return pointer;
        fail("`%s` pointed into a program or library that has since been rebuilt, or is not loaded",
             home->saved->name);
    default:
        return DANGLING;
    }
    fail("this set-up has not made what `%s` pointed to at the mark", home->saved->name);
}

/* Mends the saved bytes, so that the program's memory is still as the set-up made it. */
static void apply(const struct patch *patch) {
    expect(patch->region < homecomings.count);
    struct homecoming *home = &homecomings.at[patch->region];
    bool is_hole = patch->reference.referent == TO_ITSELF;
    size_t size = is_hole ? patch->reference.which : sizeof(char *);
    expect(size <= home->saved->size && patch->offset <= home->saved->size - size);
    if (!is_hole) {
        char *pointer = resolve(patch, home);
        memcpy(home->bytes + patch->offset, &pointer, size);
    } else if (!home->is_new && has_set_up_value(home->saved->kind, home->saved->key)) {
        memcpy(home->bytes + patch->offset, home->address + patch->offset, size);
    }
}

static void restore(const struct clferry_frame *frame) {
    take_random_state();

    hold_blocks();
    take_files();
    list_images();
    add_variables(frame);
    twalk(variables, list_if_live);
    twalk(blocks, list_if_live);
    SORT(listed, by_key);
    for (uint64_t count = take(); count; count--) {
        struct homecoming it = {.saved = take_bytes(sizeof *it.saved)};
        it.bytes = take_bytes(it.saved->size);
        find_home(&it);
        PUSH(homecomings, it);
    }
    CLEAR(listed);
    end_survey();

    while (unread.next < unread.end) apply(take_bytes(sizeof(struct patch)));
    EACH(it, homecomings) {
        /* What has not changed may be read-only. */
        size_t size = it->saved->size;
        if (size && (it->is_new || memcmp(it->address, it->bytes, size))) memcpy(it->address, it->bytes, size);
        if (it->is_new && it->saved->kind == CLFERRY_HEAP) watch_new_block(it);
    }
    release_blocks();
}

/* The pointer of a clause may lie in a library's object, where no patch reaches. With the variables back, the
 * clause itself tells where its memory is. */
static void finish_restoring(const struct clferry_clause *clauses, int count) {
    EACH(it, homecomings) {
        if (it->saved->kind != CLFERRY_CLAUSE || !it->is_new) continue;
        expect(it->saved->clause < (uint64_t)count);
        const struct clferry_clause *clause = &clauses[it->saved->clause];
        if (!clause->base || (uint64_t)clause->size != it->saved->size)
            fail("`%s` is not as long after this set-up as it was at the mark", clause->text);
        if (start_of(clause) != it->address) memcpy(start_of(clause), it->address, clause->size);
    }
    CLEAR(homecomings);
    CLEAR(taken_streams);
    free(unread.start);
    memset(&unread, 0, sizeof unread);
}
