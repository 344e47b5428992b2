/* Where a restart is heading, and the state that the C library hides. */

/* On a restart, the loop entry at which the set-up ends; 0 once it has, and on a first run. */
static uint64_t awaited_entry(void) {
    static bool has_asked;
    static uint64_t head[2];
    if (!has_asked && has_library()) {
        int answer = library.peek(head, sizeof head);
        if (answer < 0) give_up("the run has gone");
        expect(answer == 0 || (head[0] == MAGIC && head[1]));
    }
    has_asked = true;
    return is_set_up ? 0 : head[1];
}

static char *rest_of_tokens;

CLFERRY_EXPORT char *clferry_next_token(char *text, const char *separators) {
    return strtok_r(text, separators, &rest_of_tokens);
}

/* Calls `use` with the table behind rand() and random(). Switching away from it makes it complete. */
static void with_random_table(void (*use)(char *table, size_t size)) {
    static const size_t SIZES[] = {8, 32, 64, 128, 256};
    static int32_t spare[2];
    char *table = initstate(1, (char *)spare, sizeof spare);
    int32_t head;
    memcpy(&head, table, sizeof head);
    use(table, SIZES[(uint32_t)head % 5]);
    setstate(table);
}

static void put_table(char *table, size_t size) {
    put(size);
    put_bytes(table, size);
}

static void take_table(char *table, size_t size) {
    if (take() != size) fail("initstate() was called after the set-up");
    memcpy(table, take_bytes(size), size);
}

static void put_random_state(void) {
    unsigned short seed[3] = {0};
    with_random_table(put_table);
    memcpy(seed, seed48(seed), sizeof seed);
    seed48(seed);
    put_bytes(seed, sizeof seed);
}

static void take_random_state(void) {
    with_random_table(take_table);
    seed48(take_bytes(3 * sizeof(unsigned short)));
}
