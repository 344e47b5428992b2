//! What is particular to vectors and memory, as facts that a kernel checks.

use crate::native::{GROUP, Table};

/// `z` is a zero that the compiler cannot see.
fn check(setup: &str, facts: &[&str]) {
    let table =
        Table::new(1, &format!("int z = in0; {setup}"), facts.iter().map(|&fact| format!("({fact})")));
    for (fact, results) in facts.iter().zip(table.run(&[vec![0; 2 * GROUP]], None)) {
        assert!(results.iter().all(|&holds| holds == 1), "{fact} gave {results:?}");
    }
}

#[test]
fn functions_apply_to_each_lane() {
    let setup = "float4 f = (float4)(-1.5f, 0, 2.25f, 8) + z, t; double3 d = (double3)(-2, NAN, 9) + z;
        int4 n = (int4)(-7, 0, 3, 300) + z, e; local float4 shared[64];";
    check(
        setup,
        &[
            "all(exp(f) == (float4)(exp(f.x), exp(f.y), exp(f.z), exp(f.w)))",
            "all(native_exp(f) == exp(f)) && all(half_sin(f) == sin(f))",
            "all(native_divide(f, (float4)2) == f / 2) && half_recip(f.w) == 0.125f",
            "all(fmax(d, 1.0) == (double3)(1, 1, 9))",
            "all(min(f, 1.0f) == (float4)(-1.5f, 0, 1, 1)) && all(max(f, 1.0f) == (float4)(1, 1, 2.25f, 8))",
            "all(clamp(f, -1.0f, 3.0f) == (float4)(-1, 0, 2.25f, 3))",
            "all(clamp(n, -1, 4) == (int4)(-1, 0, 3, 4))",
            "all(mix(f, (float4)4, 0.25f) == (float4)(-0.125f, 1, 2.6875f, 7))",
            "all(step(0.0f, f) == (float4)(0, 1, 1, 1))",
            "all(smoothstep(-1.0f, 3.0f, f).xyw == (float3)(0, 0.15625f, 1))",
            "all(ldexp(f, 2) == 4 * f) && all(pown(f, (int4)2).yw == (float2)(0, 64))",
            "all(frexp(f, &e) == (float4)(-0.75f, 0, 0.5625f, 0.5f)) && all(e == (int4)(1, 0, 2, 4))",
            "all(fract(f, &t) == (float4)(0.5f, 0, 0.25f, 0)) && all(t == floor(f))",
            "(modf(f, shared + item % 64), all(shared[item % 64] == (float4)(-1, 0, 2, 8)))",
            "all(ilogb(d.xz) == (int2)(1, 3)) && all(isnan(nan(as_uint4(n)))) && isnan(nan((ulong)z))",
            "all(abs(n) == (uint4)(7, 0, 3, 300))",
            "all(upsample(n.xz, (uint2)5) == (long2)(-7 * 0x100000000 + 5, 0x300000005))",
            "all(convert_uchar4_sat(n) == (uchar4)(0, 0, 3, 255))",
            "all(convert_int4_rtp(f) == (int4)(-1, 0, 3, 8))",
            "all(convert_short3_sat(d) == (short3)(-2, 0, 9))",
            "lgamma(f.x) > 0.860047f && lgamma(f.x) < 0.860048f",
        ],
    );
}

#[test]
fn vector_truth_has_every_bit_set() {
    let setup = "float2 f = (float2)(-1, NAN) + z; double2 d = convert_double2(f);
        char4 c = (char4)(1, -128, 0, -1) + (char)z;";
    check(
        setup,
        &[
            "isnan(f).x == 0 && isnan(f).y == -1 && isnan(f.y) == 1",
            "isless(d, (double2)0).x == -1L && isless(d, (double2)0).y == 0 && isless(d.x, 0.0) == 1",
            "signbit(f).x == -1 && signbit(d).x == -1L",
            "any(c) == 1 && any(c.xz) == 0 && all(c) == 0 && all(c.yw) == 1 && any(c.x) == 0 && all(c.y) == 1",
            "as_uint(select((uchar4)1, (uchar4)2, c)) == 0x02010201",
            "select((float2)1, (float2)2, (uint2)(1, 1u << 31) + z).x == 1",
            "select((float2)1, (float2)2, (uint2)(1, 1u << 31) + z).y == 2",
            "bitselect(f, (float2)3, (float2)-0.0f).x == 1 && bitselect(d.x, 3.0, -0.0) == 1",
        ],
    );
}

#[test]
fn geometry_has_its_special_cases() {
    check(
        "float4 a = (float4)(1, 2, 3, 4) + z, b = (float4)(-2, 5, 7, 1) + z, zero = z;",
        &[
            "dot(a.x, b.x) == -2 && dot(a.xy, b.xy) == 8 && dot(a.xyz, b.xyz) == 29 && dot(a, b) == 33",
            "all(cross(a, b) == (float4)(-1, -13, 9, 0)) && all(cross(a.xyz, b.xyz) == (float3)(-1, -13, 9))",
            "fast_length(a.zw) == 5 && fast_distance(a.xy, b.xz - (float2)(0, 1)) == 5",
            "fabs(fast_normalize(a.zw).y - 0.8f) < 1e-6f && all(fast_normalize(zero) == 0)",
            "all(normalize(zero) == 0) && length(zero) == 0",
            "all(normalize(a * (float4)(1, -INFINITY, 1, 1)) == (float4)(0, -1, 0, 0))",
            "all(isnan(normalize(a * (float4)(1, INFINITY, NAN, 1))))",
            "length(a * (float4)(1, -INFINITY, 1, 1)) == INFINITY && isnan(length(a * (float4)(1, 1, NAN, 1)))",
            "length(a.zw * 0x1p-149f) == 5 * 0x1p-149f",
        ],
    );
}

#[test]
fn shuffles_use_the_low_bits_of_their_mask() {
    check(
        "int4 a = (int4)(10, 11, 12, 13) + z, b = a + 4;",
        &[
            "all(shuffle(a, (uint2)(3, 5)) == (int2)(13, 11))",
            "all(shuffle(a.lo, (uint8)(0, 1, 2, 3, 1, 1, 0, 7) + z) == (int8)(10, 11, 10, 11, 11, 11, 10, 11))",
            "all(shuffle2(a, b, (uint4)(7, 0, 12, 2) + z) == (int4)(17, 10, 14, 12))",
            "shuffle2((float16)1, (float16)2, (uint2)(item % 32)).x == 1 + item % 32 / 16",
        ],
    );
}

#[test]
fn vectors_load_and_store_at_their_own_stride() {
    let setup = "short s[40]; ushort h[16] __attribute__((aligned(16))); half *p = (half *)h;
        for (int i = 0; i < 40; i++) s[i] = i + z;
        for (int i = 0; i < 16; i++) vstore_half((float)i, i + z, p);";
    check(
        setup,
        &[
            "all(vload3(2 + z, s + 1) == (short3)(7, 8, 9)) && vload16(1, s + 3).sf == 34",
            "(vstore3((short3)-1, 1 + z, s), all(vload8(0, s) == (short8)(0, 1, 2, -1, -1, -1, 6, 7)))",
            "all(vload_half3(1, p) == (float3)(3, 4, 5)) && all(vloada_half3(1, p) == (float3)(4, 5, 6))",
            "all(vloada_half2(3, p) == (float2)(6, 7)) && vload_half(9, p) == 9",
            "(vstorea_half3_rtp((float3)2049, 2, p), all(vload_half4(2, p) == (float4)(2050, 2050, 2050, 11)))",
            "(vstore_half3((double3)2049, 1, p), all(vload_half4(1, p) == (float4)(2048, 2048, 6, 7)))",
        ],
    );
}

#[test]
fn a_group_copies_together() {
    let setup = "local ushort3 wide[64]; local uchar bytes[100]; local uint spread[64];
        size_t id = get_local_id(0), other = 63 - id, first = item - id;
        global uchar *own = (global uchar *)(in + first);
        prefetch(own, 512);
        for (int i = 0; i < 8; i++) own[8 * id + i] = 8 * id + i;
        spread[id] = 1000 + id;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        event_t copied = async_work_group_copy(wide, (global ushort3 *)own, 64, 0);
        copied = async_work_group_strided_copy(bytes, own, 100, 5, copied);
        wait_group_events(1, &copied);
        copied = async_work_group_strided_copy((global uint *)own, spread, 64, 2, 0);
        wait_group_events(1, &copied);";
    check(
        setup,
        &[
            "wide[other].z == (uchar)(8 * other + 4) + 256 * (uchar)(8 * other + 5)",
            "bytes[other + 36] == (uchar)(5 * (other + 36))",
            "((global uint *)own)[2 * other] == 1000 + other && own[8 * other + 4] == (uchar)(8 * other + 4)",
        ],
    );
}
