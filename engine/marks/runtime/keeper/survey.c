/* Finds the regions that the variables lead to, and the pointers in them. */

/* A type that a block is seen to hold: an array of `shape` that has an element at `phase`. */
struct view {
    struct clferry_shape shape;
    size_t phase;
    bool is_read;
    struct view *next;
};

/* A part of a region, and what messages call it. */
struct spot {
    struct region *region;
    size_t offset;
    const char *member;
    enum clferry_use use;
    bool is_unsure; /* of the type, so no byte may be left out because of it */
    bool is_left;
};

struct slot {
    struct spot spot;
    struct clferry_shape target;
    char *value;
    bool is_guess; /* it is only a word of memory whose type is not known */
};

struct hole {
    struct region *region;
    size_t offset, size;
};

struct errand {
    struct spot spot;
    struct clferry_shape shape;
    size_t size;
};

static struct {
    uint64_t number;
    LIST(struct region *) reached;
    LIST(struct slot) slots;
    LIST(struct hole) holes;
    LIST(char *) left; /* pointers whose memory may stay as the set-up made it */
    LIST(struct errand) errands;
    const struct clferry_clause *clauses;
    int clause_count;
} survey;

/* The keys of the variables that were in scope when the set-up ended. */
static LIST(uint64_t) set_up_variables;

/* The way back skips the declarations inside the loop. */
static bool has_set_up_value(enum clferry_kind kind, uint64_t key) {
    if (kind != CLFERRY_VARIABLE) return key != 0;
    EACH(other, set_up_variables)
        if (*other == key) return true;
    return false;
}

static bool has_contents(const struct region *region) {
    return region->kind != CLFERRY_FILE_PAGES && region->kind != CLFERRY_STREAM &&
           region->kind != CLFERRY_ARGUMENT;
}

static bool could_be_address(const void *value) {
    return (uintptr_t)value >= 1 << 16 && (uint64_t)(uintptr_t)value < 1ull << 56;
}

static char *start_of(const struct clferry_clause *clause) { return (char *)clause->base + clause->offset; }

static const struct clferry_member *flexible_member(struct clferry_shape shape) {
    if (shape.stars || shape.base != CLFERRY_RECORD) return NULL;
    const struct clferry_member *member = shape.record->members;
    while (member->name && member->size) member++;
    return member->name ? member : NULL;
}

static size_t stride_of(struct clferry_shape shape) {
    if (shape.stars) return sizeof(void *);
    return shape.base == CLFERRY_RECORD && shape.record->size ? shape.record->size : 1;
}

static bool is_same(struct clferry_shape a, struct clferry_shape b) {
    return a.base == b.base && a.stars == b.stars && a.record == b.record;
}

static bool is_typed(struct clferry_shape shape) {
    return shape.stars ||
           (shape.base != CLFERRY_BYTES && shape.base != CLFERRY_UNTYPED && shape.base != CLFERRY_OPAQUE);
}

static void add_view(struct region *region, struct clferry_shape shape, size_t offset, enum clferry_use use) {
    if (!is_typed(shape)) return;
    bool is_single = flexible_member(shape), is_read = use != CLFERRY_UNREAD;
    size_t phase = is_single ? offset : offset % stride_of(shape);
    /* Records with flexible arrays have one view each, and a pool may hold very many. */
    int patience = is_single ? 16 : -1;
    for (struct view *old = region->views; old && patience--; old = old->next)
        if (is_same(old->shape, shape) && old->phase == phase && old->is_read >= is_read) return;
    struct view *view = granted(malloc(sizeof *view));
    *view = (struct view){shape, phase, is_read, region->views};
    region->views = view;
    bool is_own = is_typed(region->shape) ? is_same(shape, region->shape) : is_read;
    struct spot spot = {region, phase, NULL, is_read ? CLFERRY_MAYBE_READ : CLFERRY_UNREAD, offset || !is_own};
    PUSH(survey.errands, (struct errand){spot, shape, region->size - phase});
}

static void reach(struct region *region, const char *name) {
    if (region->survey == survey.number) return;
    region->survey = survey.number;
    region->index = survey.reached.count;
    region->name = name;
    PUSH(survey.reached, region);
}

static void follow(struct spot from, char *pointer, struct clferry_shape target) {
    struct region *region = region_of(pointer);
    if (!region) return;
    reach(region, from.region->name);
    /* A variable's own type has told all, unless it is plain: an arena that other objects are cut from. */
    bool is_plain = !region->shape.stars && region->shape.base == CLFERRY_PLAIN;
    if (region->kind == CLFERRY_VARIABLE ? !is_plain : !has_contents(region)) return;
    add_view(region, region->shape, 0, from.use);
    /* A pointer into an array of records is to a member, whose type that of the records has told. */
    bool is_told = !region->shape.stars && region->shape.base == CLFERRY_RECORD &&
                   !flexible_member(region->shape) && region->size % stride_of(region->shape) == 0;
    if (!is_told && pointer < region->start + region->size)
        add_view(region, target, pointer - region->start, from.use);
}

static bool is_left(const char *address) {
    for (const struct clferry_clause *it = survey.clauses; it < survey.clauses + survey.clause_count; it++)
        if (!it->is_kept && start_of(it) <= address && address < start_of(it) + it->size) return true;
    return false;
}

static void add_slot(struct spot spot, struct clferry_shape target, bool is_guess) {
    char *value, *address = spot.region->start + spot.offset;
    memcpy(&value, address, sizeof value);
    if (!could_be_address(value) || (is_guess && !*inhabited(value))) return;
    /* Copies of a pointer that is left are still mended, and so is one that the set-up gives no value. */
    if (spot.is_left || is_left(address)) {
        if (region_of(value) && has_set_up_value(spot.region->kind, spot.region->key)) return;
        PUSH(survey.left, value);
        spot.use = CLFERRY_UNREAD;
    }
    struct region *region = is_guess ? region_of(value) : NULL;
    /* Data falls inside some block often enough, but hardly ever on its first byte. */
    bool is_exact = region && region->start == value;
    if (is_guess && !region && !clferry_number(value)) return;
    PUSH(survey.slots, (struct slot){spot, target, value, is_guess});
    if (is_guess ? is_exact : target.stars || target.base != CLFERRY_OPENCL) follow(spot, value, target);
}

/* Goes through `size` bytes that hold an array of `shape`. */
static void walk(struct spot spot, struct clferry_shape shape, size_t size) {
    size_t stride = stride_of(shape), end = spot.offset + size;
    if (shape.stars) {
        shape.stars--;
        for (; spot.offset + stride <= end; spot.offset += stride) add_slot(spot, shape, false);
    } else if (shape.base == CLFERRY_UNTYPED) {
        spot.offset += -(uintptr_t)(spot.region->start + spot.offset) % sizeof(void *);
        for (; spot.offset + sizeof(void *) <= end; spot.offset += sizeof(void *)) add_slot(spot, shape, true);
    } else if (shape.base == CLFERRY_LEFT) {
        if (spot.is_unsure) return;
        PUSH(survey.holes, (struct hole){spot.region, spot.offset, size});
        spot.is_left = true;
        if (size == sizeof(void *)) add_slot(spot, UNTYPED, false);
    } else if (shape.base == CLFERRY_RECORD) {
        bool is_single = flexible_member(shape);
        for (; spot.offset + stride <= end; spot.offset = is_single ? end : spot.offset + stride) {
            for (const struct clferry_member *it = shape.record->members; it->name; it++) {
                struct spot inner = {spot.region, spot.offset + it->offset, it->name, spot.use, spot.is_unsure};
                walk(inner, it->shape, it->size ? it->size : end - inner.offset);
            }
            /* What does not divide evenly is a header with other data behind it. */
            if (size % stride) spot.use = CLFERRY_UNREAD, spot.is_unsure = true;
        }
    }
}

static void add_variable(const char *name, uint64_t key, struct clferry_place place, struct clferry_shape shape,
                         enum clferry_use use) {
    if (!place.address || !place.size || overlapping(&variables, place.address, place.size)) return;
    struct region variable = {(char *)place.address, place.size, .kind = CLFERRY_VARIABLE, .key = key, .shape = shape};
    struct region *region = plant(&variables, variable);
    reach(region, name);
    PUSH(survey.errands, (struct errand){{region, 0, NULL, use}, shape, place.size});
}

/* Calls `visit` once for each program or shared library. */
static void each_global(void (*visit)(const struct clferry_global *)) {
    for (struct clferry_unit *unit = units; unit; unit = unit->next) {
        struct clferry_unit *first = units;
        while (first->globals != unit->globals) first = first->next;
        if (first != unit) continue;
        for (const struct clferry_global *const *global = unit->globals; global < unit->end; global++)
            visit(*global);
    }
}

static void add_global(const struct clferry_global *global) {
    struct clferry_place place = {global->locate ? global->locate() : global->address, global->size};
    add_variable(global->name, global->id, place, global->shape, CLFERRY_MAYBE_READ);
}

static void add_variables(const struct clferry_frame *frame) {
    survey.number++;
    for (; frame; frame = frame->caller)
        for (const struct clferry_local *it = frame->point->locals; it->name; it++) {
            uint64_t key = mix(mix(frame->function, frame->depth), it->place);
            add_variable(it->name, key, frame->places[it->place], it->shape, it->use);
        }
    each_global(add_global);
    struct clferry_place tokens = {&rest_of_tokens, sizeof rest_of_tokens};
    add_variable("strtok", 1, tokens, (struct clferry_shape){CLFERRY_CONSTANT, 1, NULL}, CLFERRY_UNREAD);
}

static void add_clause(const struct clferry_clause *clause) {
    char *start = start_of(clause);
    size_t size = clause->size;
    if (clause->size < 0) fail("the length in `%s` is negative", clause->text);
    if (!size) return;
    if (!clause->base) fail("the pointer in `%s` is null", clause->text);
    struct region *region = live_region_at(start);
    if (region ? size > (size_t)(region->start + region->size - start) : !!overlapping(&variables, start, size))
        fail("`%s` goes past the end of its memory", clause->text);
    if (!clause->is_kept) {
        if (region) PUSH(survey.holes, (struct hole){region, start - region->start, size});
        return;
    }
    struct region told = {start, size, 64, CLFERRY_CLAUSE, .shape = clause->shape, .clause = clause};
    if (!region) region = plant(&variables, told);
    reach(region, clause->text);
    struct spot spot = {region, 0, NULL, CLFERRY_MAYBE_READ};
    follow(spot, start, clause->shape);
}

static void run_errands(void) {
    while (survey.errands.count) {
        struct errand errand = survey.errands.at[--survey.errands.count];
        walk(errand.spot, errand.shape, errand.size);
    }
}

static void make_survey(const struct clferry_frame *frame, const struct clferry_clause *clauses, int count) {
    survey.clauses = clauses;
    survey.clause_count = count;
    add_variables(frame);
    for (int i = 0; i < count; i++) add_clause(&clauses[i]);
    run_errands();
    for (size_t i = 0; i < survey.reached.count; i++) {
        struct region *region = survey.reached.at[i];
        if (region->views || region->kind == CLFERRY_VARIABLE || !has_contents(region)) continue;
        walk((struct spot){region, 0, NULL, CLFERRY_MAYBE_READ}, UNTYPED, region->size);
        run_errands();
    }
}

static void end_survey(void) {
    EACH(region, survey.reached)
        while ((*region)->views) {
            struct view *view = (*region)->views;
            (*region)->views = view->next;
            free(view);
        }
    tdestroy(variables, free);
    variables = NULL;
    CLEAR(survey.reached);
    CLEAR(survey.slots);
    CLEAR(survey.holes);
    CLEAR(survey.left);
    CLEAR(survey.errands);
}

static const char *describe(struct spot spot) {
    static char text[256];
    const char *name = spot.region->name;
    bool is_direct = spot.region->kind == CLFERRY_VARIABLE;
    if (spot.member)
        snprintf(text, sizeof text, "the member `%s` %s `%s`", spot.member, is_direct ? "of" : "behind", name);
    else
        snprintf(text, sizeof text, is_direct ? "`%s`" : "a pointer behind `%s`", name);
    return text;
}
