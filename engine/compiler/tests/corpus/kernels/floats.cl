// ir: fma
// opencl: #pragma OPENCL FP_CONTRACT OFF
// opencl: as_float(0x7fa00001u)
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    float x = in[i] % 1000, y = i % 5 ? (int)in[i] % 77 : NAN;
    global float *floats = (global float *)out;
    floats[4 * i] = x * 3 + 0.5f;
    floats[4 * i + 1] = i % 2 ? as_float(0x7fa00001) : i % 4 ? -0.0f : FLT_MIN / 4;
    floats[4 * i + 2] = -(-x) / 0.1f + floor(x / 7) + (float)in[i] + (uchar)(x / 4) + (int)-x;
    out[4 * i + 3] = (x < y) | (x >= y) << 1 | (x != y) << 2 | !y << 3 | __builtin_isunordered(x, y) << 4
        | __builtin_islessgreater(x, y) << 5 | isnan(y) << 6;
}
