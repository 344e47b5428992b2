// opencl: clferry_divide_int(
// opencl: clferry_remainder_ulong(
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    uint x = in[i], y = in[i + 1];
    int divisor = i % 2 ? -1 : (int)(y % 9) - 20;
    ushort2 narrow = as_ushort2(x) * as_ushort2(y);
    char2 small = as_char4(x).lo >> as_char4(y).hi;
    out[4 * i] = (int)x / divisor + (int)x % divisor + (int)x / 8 + ((int)x >> y) + (x << y);
    out[4 * i + 1] = (((ulong)x << 32 | y) % (y | 1)) + (long)(int)x * -3 + ((int)x < (int)y) + (x < y);
    out[4 * i + 2] = as_uint(narrow) + small.x + (uchar)small.y + (bool)(x & 4) + (INT_MIN < (int)x);
    out[4 * i + 3] = clz(x) + popcount(y) + abs((int)x) + mul_hi((int)x, (int)y) + rotate(x, y) + max((char)x, (char)y);
}
