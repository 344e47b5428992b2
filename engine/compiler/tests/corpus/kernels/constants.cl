// ir: bytes 010002000300
constant short steps[] = {1, 2, 3};
constant float3 axes[2] = {(float3)(0.1f, -0.0f, INFINITY), (float3)(1e-45f)};
constant union { char small; long large; } mixed = {.small = -1};
constant int sparse[100] = {[1] = 7, [60] = 9};
constant char greeting[] = "a\\b\"c\xe9";

kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    constant double scale[] = {0.1, 1e300};
    out[i] = steps[in[i] % 3] + as_uint(axes[i % 2][i % 3]) + mixed.small + sparse[i] + greeting[i % 7]
        + (uint)as_ulong(scale[i % 2]);
}
