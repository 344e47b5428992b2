/* The chain of calls that leads to a mark, and the way back along it.
 *
 * The set-up ends where the program enters an outermost loop around a mark. There may be one such entry after
 * another, so they are counted, and a restart passes those before the one that its mark was in. */

struct saved_frame {
    uint64_t function, point, extent_count;
    const long *extents;
};

static LIST(struct saved_frame) way_back;
static uint64_t entries, fingerprint;
static bool is_marking, is_returning;
static double next_attempt;

/* Passes a frame to the function that it calls. Any other caller leaves this empty. */
static _Thread_local struct {
    struct clferry_frame *frame;
    clferry_id callee;
} calling;

static void show_the_way(struct clferry_frame *frame) {
    expect((size_t)frame->depth < way_back.count);
    const struct saved_frame *saved = &way_back.at[frame->depth];
    if (saved->function != frame->function || saved->extent_count != (uint64_t)frame->extent_count)
        fail("this set-up has led to another loop than the one with the mark");
    frame->way = saved->point;
    if (saved->extent_count) memcpy(frame->extents, saved->extents, saved->extent_count * sizeof(long));
}

CLFERRY_EXPORT void clferry_begin(struct clferry_frame *frame, clferry_id function, struct clferry_place *places,
                                  long *extents, int count) {
    struct clferry_frame *caller = calling.callee == function ? calling.frame : NULL;
    calling.callee = 0;
    *frame = (struct clferry_frame){function, places, extents, count, .caller = caller};
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->is_outermost = caller ? caller->is_outermost && !caller->point->is_in_loop : clferry_is_watching();
    frame->has_entered = caller && !frame->is_outermost && caller->has_entered;
    if (caller && caller->way) show_the_way(frame);
}

CLFERRY_EXPORT void clferry_call(struct clferry_frame *frame, const struct clferry_point *point,
                                 clferry_id callee) {
    frame->point = point;
    calling.frame = frame;
    calling.callee = callee;
}

static void begin_return(struct clferry_frame *frame, void *state, size_t bytes) {
    unread.start = unread.next = state;
    unread.end = unread.start + bytes / 8;
    expect(take() == MAGIC && take() == entries);
    if (take() != fingerprint) fail("the program's source has changed since the checkpoint was taken");
    for (uint64_t count = take(); count; count--) {
        struct saved_frame saved;
        saved.function = take();
        saved.point = take();
        saved.extent_count = take();
        saved.extents = take_bytes(saved.extent_count * sizeof(long));
        PUSH(way_back, saved);
    }
    show_the_way(frame);
    for (const struct clferry_frame *above = frame->caller; above; above = above->caller)
        if (way_back.at[above->depth].point != (uint64_t)above->point->number)
            fail("this set-up has reached the loop by other calls than the first");
}

/* A loop that `clferry cc` could not see lies around the one that it took for the outermost. */
static void warn_if_repeated(const struct clferry_frame *frame) {
    static uint64_t last;
    uint64_t path = 0;
    for (; frame; frame = frame->caller) path = mix(path, (uintptr_t)frame->point);
    if (path == last)
        warn("this is reached again and again from code that `clferry cc` has not linked to it, so a restart "
             "repeats all the work before. Call the function by its name, and link the caller's object file "
             "with `clferry cc`");
    last = path;
}

CLFERRY_EXPORT void clferry_enter(struct clferry_frame *frame, const struct clferry_point *point) {
    static pthread_t marker;
    int error = errno;
    hold_blocks();
    position = point->position;
    if (!entries) marker = pthread_self();
    if (!pthread_equal(marker, pthread_self())) fail("marks are reached by two threads; keep them to one");
    frame->point = point;
    frame->has_entered = has_entered_a_loop = true;
    if (++entries >= awaited_entry()) {
        warn_if_repeated(frame);
        fingerprint = program_fingerprint();
        name_set_up_blocks();
        name_set_up_files();
        make_survey(frame, NULL, 0);
        note_origins();
        end_survey();
        is_marking = true;
    }
    release_blocks();
    void *state;
    size_t bytes;
    uint64_t nothing;
    if (is_set_up)
        library.restore(&nothing);
    else if (is_marking && clferry_restore(&state, &bytes))
        begin_return(frame, state, bytes);
    errno = error;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

CLFERRY_EXPORT int clferry_wanted(void) {
    return is_marking && (!next_attempt || seconds() > next_attempt) && clferry_due();
}

/* A mark that is left out stays due, and trying again must not take most of the time. */
static void attempt(const struct clferry_frame *frame, const struct clferry_clause *clauses, int count) {
    double began = seconds();
    bool is_taken = save(frame, entries, fingerprint, clauses, count);
    next_attempt = is_taken ? 0 : began + 20 * (seconds() - began);
}

CLFERRY_EXPORT void clferry_arrive(struct clferry_frame *frame, const struct clferry_point *point) {
    position = point->position;
    frame->point = point;
    if (!frame->way) return;
    expect(frame->way == point->number && (size_t)frame->depth + 1 == way_back.count);
    restore(frame);
    CLEAR(way_back);
    is_returning = true;
    for (; frame; frame = frame->caller) frame->way = 0;
}

CLFERRY_EXPORT void clferry_keep(struct clferry_frame *frame, const struct clferry_clause *clauses, int count) {
    int error = errno;
    if (!frame->has_entered) fail("the loop around this mark was entered by a jump; enter it at its top");
    if (is_returning)
        finish_restoring(clauses, count);
    else
        attempt(frame, clauses, count);
    is_returning = false;
    has_a_mark = true;
    errno = error;
}
