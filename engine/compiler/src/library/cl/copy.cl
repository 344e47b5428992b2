// Copies for a whole work-group. Every element has the size and alignment of some T.
//
// One thread runs the group, so one work-item copies the whole block. It is the last, which runs after what the
// others do before the call.

#define IS_LAST(d) (get_local_id(d) == get_local_size(d) - 1)

#define GROUP_COPY(to_index, from_index) \
    if (!(IS_LAST(0) & IS_LAST(1) & IS_LAST(2))) return; \
    for (size_t i = 0; i < count; i++) to[to_index] = from[from_index]

HELPER void group_copy(local T *to, global T *from, size_t count, size_t stride) { GROUP_COPY(i, i * stride); }

HELPER void group_copy(global T *to, local T *from, size_t count, size_t stride) { GROUP_COPY(i * stride, i); }
