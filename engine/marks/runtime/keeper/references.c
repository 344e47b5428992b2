/* Pointers in a form that holds in another process. */

enum referent {
    TO_NOTHING_KNOWN,
    TO_REGION, /* its index, and an offset */
    TO_OBJECT, /* an OpenCL object's number */
    TO_FILE,   /* the stream of the file of this index */
    TO_ORIGIN, /* what the set-up left in the region of this key, at this offset */
    TO_IMAGE,  /* code or static data: the identity of a loaded file, and an offset */
    TO_THE_DEAD,
    TO_ITSELF, /* no pointer, but this many bytes that a restart leaves alone */
};

struct reference {
    uint64_t referent, which, offset;
};

/* A pointer out of the known regions, as the set-up left it. A restart's set-up leaves its equal. */
struct origin {
    char *value;
    uint64_t key, offset;
};

static LIST(struct origin) origins_by_value, origins_by_home;

static int by_value(const void *a, const void *b) {
    return compare((uintptr_t)((const struct origin *)a)->value, (uintptr_t)((const struct origin *)b)->value);
}

static int by_home(const void *left, const void *right) {
    const struct origin *a = left, *b = right;
    return a->key != b->key ? compare(a->key, b->key) : compare(a->offset, b->offset);
}

static void note_origins(void) {
    origins_by_value.count = origins_by_home.count = set_up_variables.count = 0;
    EACH(region, survey.reached)
        if ((*region)->kind == CLFERRY_VARIABLE) PUSH(set_up_variables, (*region)->key);
    EACH(slot, survey.slots) {
        if (region_of(slot->value)) continue;
        struct origin origin = {slot->value, slot->spot.region->key, slot->spot.offset};
        PUSH(origins_by_value, origin);
        PUSH(origins_by_home, origin);
    }
    SORT(origins_by_value, by_value);
    SORT(origins_by_home, by_home);
}

struct image {
    uint64_t identity;
    uintptr_t base, start, end;
    uintptr_t writable; /* from here to the end */
};

static LIST(struct image) images;

/* A file is known by its layout and its notes, among which is the build id. */
static int add_image(struct dl_phdr_info *file, size_t size, void *unused) {
    struct image image = {0, file->dlpi_addr, UINTPTR_MAX, 0, 0};
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        uintptr_t start = file->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_NOTE) image.identity = mix_bytes(image.identity, (void *)start, part->p_memsz);
        bool is_constant = part->p_type == PT_GNU_RELRO || (part->p_type == PT_LOAD && !(part->p_flags & PF_W));
        if (is_constant && start + part->p_memsz > image.writable) image.writable = start + part->p_memsz;
        if (part->p_type != PT_LOAD) continue;
        image.identity = mix(mix(image.identity, part->p_vaddr), part->p_memsz);
        if (start < image.start) image.start = start;
        if (start + part->p_memsz > image.end) image.end = start + part->p_memsz;
    }
    PUSH(images, image);
    return 0;
}

static void list_images(void) {
    images.count = 0;
    dl_iterate_phdr(add_image, NULL);
}

static const struct image *image_at(const void *pointer) {
    EACH(image, images)
        if (image->start <= (uintptr_t)pointer && (uintptr_t)pointer < image->end) return image;
    return NULL;
}

static struct reference refer_to_image(const void *pointer) {
    const struct image *image = image_at(pointer);
    if (!image) return (struct reference){TO_NOTHING_KNOWN, 0, 0};
    return (struct reference){TO_IMAGE, image->identity, (uintptr_t)pointer - image->base};
}

/* `home` is where the pointer lies, if anywhere. An unchanged pointer refers to its own origin. */
static struct reference refer_outside(char *pointer, const struct spot *home) {
    struct origin probe = {pointer, home ? home->region->key : 0, home ? home->offset : 0};
    struct origin *origin = SEARCH(origins_by_home, &probe, by_home);
    if (!origin || origin->value != pointer) origin = SEARCH(origins_by_value, &probe, by_value);
    return origin ? (struct reference){TO_ORIGIN, origin->key, origin->offset} : refer_to_image(pointer);
}

/* Gives NULL if this process has no such thing. */
static char *resolve_outside(struct reference reference) {
    if (reference.referent == TO_ORIGIN) {
        struct origin probe = {NULL, reference.which, reference.offset};
        struct origin *origin = SEARCH(origins_by_home, &probe, by_home);
        return origin ? origin->value : NULL;
    }
    EACH(image, images)
        if (reference.referent == TO_IMAGE && image->identity == reference.which)
            return (char *)(image->base + reference.offset);
    return NULL;
}

static bool is_mapped(const char *address) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    unsigned char is_resident;
    return mincore((void *)((uintptr_t)address / page * page), 1, &is_resident) == 0 || errno != ENOMEM;
}

static bool has_gone(const char *pointer) {
    return overlapping(&blocks, pointer, 1) || overlapping(&blocks, pointer - 1, 1);
}

static bool is_in_environment(const char *pointer) {
    for (char **entry = environ; entry && *entry; entry++)
        if (pointer == (char *)entry || (*entry <= pointer && pointer <= *entry + strlen(*entry))) return true;
    return false;
}

static bool is_data(struct clferry_shape target) {
    return target.stars || target.base == CLFERRY_PLAIN || target.base == CLFERRY_BYTES ||
           target.base == CLFERRY_RECORD;
}

/* A restart mends a pointer to memory outside the regions, and finds that memory as the set-up made it. */
static void check_contents(const struct slot *slot) {
    const struct image *image = image_at(slot->value);
    if (slot->spot.use == CLFERRY_UNREAD || (image && (uintptr_t)slot->value < image->writable)) return;
    EACH(left, survey.left)
        if (*left == slot->value) return;
    if (is_in_environment(slot->value) || !is_mapped(slot->value)) return;
    bool may_dangle = has_gone(slot->value);
    if (may_dangle && is_stub(slot->value)) return;
    if (is_data(slot->target) && may_dangle && has_a_mark)
        warn("%s points where memory was freed. If a library has since put its own there, a restart loses that "
             "without keep(POINTER[0:LENGTH])",
             describe(slot->spot));
    else if (is_data(slot->target))
        refuse("%s points to memory whose extent is not known. Add keep(POINTER[0:LENGTH]) to the mark, or "
               "leave(POINTER) if the loop does not change that memory",
               describe(slot->spot));
    else if (!image && (slot->target.base == CLFERRY_UNTYPED || slot->target.base == CLFERRY_OPAQUE))
        warn("%s is a library's object, which a restart finds as the set-up made it. If that will do, add "
             "leave(POINTER) to the mark",
             describe(slot->spot));
}

/* TO_NOTHING_KNOWN means that the bits are saved as they are. */
static struct reference refer(const struct slot *slot) {
    static const struct reference BITS = {TO_NOTHING_KNOWN, 0, 0}, DEAD = {TO_THE_DEAD, 0, 0};
    bool is_handle = !slot->target.stars && slot->target.base == CLFERRY_OPENCL;
    struct region *region = is_handle ? NULL : region_of(slot->value);
    if (region && slot->is_guess && region->start != slot->value) {
        warn("memory of unknown type behind `%s` holds what may be a pointer, which a restart would not mend. "
             "Give its type with keep(((TYPE *)POINTER)[0:LENGTH])",
             slot->spot.region->name);
        return BITS;
    }
    const struct file *file = region && region->kind == CLFERRY_STREAM ? file_of(region->start) : NULL;
    if (file) return (struct reference){TO_FILE, file - files.at, 0};
    if (region) return (struct reference){TO_REGION, region->index, slot->value - region->start};

    uint64_t number = clferry_number(slot->value);
    if (number) return (struct reference){TO_OBJECT, number, slot->spot.use};
    if (is_handle) return slot->spot.use == CLFERRY_UNREAD ? BITS : DEAD;

    struct reference reference = refer_outside(slot->value, &slot->spot);
    if (reference.referent != TO_NOTHING_KNOWN) check_contents(slot);
    if (reference.referent != TO_NOTHING_KNOWN || slot->spot.use == CLFERRY_UNREAD) return reference;

    /* A library may have put an object of its own where a block was. */
    struct region *grave = overlapping(&blocks, slot->value, 1);
    bool is_opaque = !slot->target.stars && slot->target.base == CLFERRY_OPAQUE;
    if (is_opaque ? grave && grave->start == slot->value : has_gone(slot->value)) return DEAD;
    if (is_mapped(slot->value))
        refuse("%s has changed since the set-up, and points to memory whose extent is not known. Add "
               "keep(POINTER[0:LENGTH]) to the mark, or leave(POINTER) if a restart does not need it",
               describe(slot->spot));
    return BITS;
}
