// The struct is copied as integers, but the driver's `modf` writes a float.
// opencl: private float
typedef struct { float whole; } Part;

kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    Part part = ((global const Part *)in)[i], before = part;
    modf(in[i] % 100 / 8.0f, &part.whole);
    ((global Part *)out)[i] = part;
    ((global Part *)out)[64 + i] = before;
}
