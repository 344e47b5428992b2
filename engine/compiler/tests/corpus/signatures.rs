//! A regenerated kernel takes the arguments of its original.

use clferry_compiler::emit_opencl;

use crate::clangs::oldest_and_newest;
use crate::oclgrind;

#[test]
fn parameters_keep_their_types_and_qualifiers() {
    let source = "
        typedef float4 Pixel;
        typedef struct __attribute__((aligned(16))) { float x[4]; } Quad;
        typedef struct { long a; char b; } Pair;
        kernel void k(global const Pixel *restrict a, constant short *b, global half *c, global void *d,
                      local Quad *e, local char *f, local double2 *g, uchar h, long3 i, Pair j) {
            e->x[0] = *(local float *)f;
        }";
    let expected = "kernel void k(global const float4 *restrict a_, constant short *b_, global half *c_, global uchar *d_, \
                    local uint4 *e_, local uint *f_, local double2 *g_, uchar h_, long3 i_, clferry_struct16_at8 j_)";
    for clang in oldest_and_newest() {
        let opencl = emit_opencl(clang, source, "").unwrap();
        assert!(opencl.contains(expected), "{opencl}");
    }
}

#[test]
fn a_struct_is_copied_only_if_the_kernel_changes_it() {
    let source = "
        typedef struct { uint table[4]; } Table;
        kernel void test(global uint *out, Table read, Table changed) {
            size_t i = get_global_id(0);
            changed.table[i % 4] += i;
            out[i] = read.table[i % 3] * changed.table[i % 2];
        }";
    let arguments = "<size=256 uint fill=0 dump>\n<size=16 uint>\n2 3 5 7\n<size=16 uint>\n11 13 17 19";
    for clang in oldest_and_newest() {
        let opencl = emit_opencl(clang, source, "").unwrap();
        assert_eq!(opencl.matches("for (ulong i").count(), 1, "{opencl}");
        assert_eq!(oclgrind::simulate(&opencl, arguments), oclgrind::simulate(source, arguments));
    }
}
