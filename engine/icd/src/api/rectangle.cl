// Copies a rectangle for the library. Starts and pitches count elements.
#define COPY(T) \
    kernel void clferry_copy_##T(global const T *from, ulong from_start, ulong from_row, ulong from_slice, \
                                 global T *to, ulong to_start, ulong to_row, ulong to_slice, \
                                 ulong width, ulong height, ulong count) { \
        ulong i = get_global_id(0), x = i % width, y = i / width % height, z = i / width / height; \
        if (i < count) \
            to[to_start + z * to_slice + y * to_row + x] = from[from_start + z * from_slice + y * from_row + x]; \
    }

COPY(uchar)
COPY(uint)
