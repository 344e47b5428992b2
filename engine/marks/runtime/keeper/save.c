/* Writes a state: its head, the frames, the C library's part, the regions, and the patches to them. */

struct saved_region {
    uint64_t kind, key, size, alignment;
    /* The type that the block was allocated as. */
    uint64_t base, stars;
    struct reference record;
    /* For keep(...) of unknown memory: which clause, and the pointer that it starts from. */
    uint64_t clause;
    struct reference anchor;
    int64_t from_anchor;
    char name[48];
};

struct patch {
    uint64_t region, offset;
    struct reference reference;
};

static void put_frames(const struct clferry_frame *frame) {
    if (frame->caller) put_frames(frame->caller);
    put(frame->function);
    put(frame->point->number);
    put(frame->extent_count);
    put_bytes(frame->extents, frame->extent_count * sizeof *frame->extents);
}

/* Only heap blocks can be made anew. */
static bool can_come_back(const struct region *region) {
    return region->key || region->kind == CLFERRY_HEAP || region->kind == CLFERRY_CLAUSE;
}

static void put_region(const struct region *region) {
    struct saved_region saved = {.kind = can_come_back(region) ? region->kind : CLFERRY_GONE,
                                 .key = region->key,
                                 .size = region->size,
                                 .alignment = region->alignment,
                                 .base = region->shape.base,
                                 .stars = region->shape.stars};
    snprintf(saved.name, sizeof saved.name, "%s", region->name);
    if (region->shape.record) saved.record = refer_to_image(region->shape.record);
    if (region->clause) {
        saved.clause = region->clause - survey.clauses;
        saved.anchor = refer_outside((char *)region->clause->base, NULL);
        saved.from_anchor = region->clause->offset;
    }
    if (saved.kind == CLFERRY_GONE || !has_contents(region)) saved.size = 0;
    put_bytes(&saved, sizeof saved);
    put_bytes(region->start, saved.size);
}

static void refuse_if_lost(const struct slot *slot, const struct region *target) {
    if (can_come_back(target) || slot->spot.use == CLFERRY_UNREAD) return;
    bool is_stream = target->kind == CLFERRY_STREAM;
    refuse("%s is %s after the set-up, which a restart cannot bring back. %s it before the loop, or %s it "
           "before the mark",
           describe(slot->spot), is_stream ? "a pipe or a device that was opened" : "a mapping that was made",
           is_stream ? "Open" : "Map", is_stream ? "close" : "unmap");
}

static void put_patch(const struct region *region, size_t offset, struct reference reference) {
    put_bytes(&(struct patch){region->index, offset, reference}, sizeof(struct patch));
}

static void put_patches(void) {
    EACH(slot, survey.slots) {
        struct reference reference = refer(slot);
        if (reference.referent == TO_REGION) refuse_if_lost(slot, survey.reached.at[reference.which]);
        if (reference.referent != TO_NOTHING_KNOWN && can_come_back(slot->spot.region))
            put_patch(slot->spot.region, slot->spot.offset, reference);
    }
    EACH(hole, survey.holes)
        if (hole->region->survey == survey.number && has_contents(hole->region) && can_come_back(hole->region))
            put_patch(hole->region, hole->offset, (struct reference){TO_ITSELF, hole->size, 0});
}

static void refuse_if_unsized(const struct clferry_global *global) {
    if (!global->address && !global->locate)
        refuse("`%s` is local to both a thread and a function. Declare it outside the function, or follow it "
               "with `#pragma clferry leave(%s)`",
               global->name, global->name);
    else if (global->address && !global->size && !live_region_at(global->address))
        refuse("the size of `%s` is not known. Add keep(%s[0:LENGTH]) to the mark, or build its file with "
               "`clferry cc`",
               global->name, global->name);
}

/* Gives whether the mark was taken. */
static bool save(const struct clferry_frame *frame, uint64_t entry, uint64_t fingerprint,
                 const struct clferry_clause *clauses, int count) {
    is_refused = false;
    put(MAGIC);
    put(entry);
    put(fingerprint);
    put(frame->depth + 1);
    put_frames(frame);
    put_random_state();

    hold_blocks();
    put_files();
    list_images();
    make_survey(frame, clauses, count);
    each_global(refuse_if_unsized);
    put(survey.reached.count);
    EACH(region, survey.reached) put_region(*region);
    put_patches();
    end_survey();
    release_blocks();

    if (!is_refused) clferry_mark(written.at, written.count * sizeof *written.at);
    CLEAR(written);
    return !is_refused;
}
