// Copies that the work-items of a group share out. Every element has the size and alignment of some T.

#define LOCAL_INDEX \
    ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
#define GROUP_ITEMS (get_local_size(0) * get_local_size(1) * get_local_size(2))

HELPER void group_copy(local T *to, global T *from, size_t count, size_t stride) {
    for (size_t i = LOCAL_INDEX; i < count; i += GROUP_ITEMS) to[i] = from[i * stride];
}

HELPER void group_copy(global T *to, local T *from, size_t count, size_t stride) {
    for (size_t i = LOCAL_INDEX; i < count; i += GROUP_ITEMS) to[i * stride] = from[i];
}
