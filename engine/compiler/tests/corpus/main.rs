//! The front end and the OpenCL C back end, on the oldest and the newest clang that is installed.
//!
//! A file in `kernels/` has a kernel `test(out, in)`, and comments that say what its IR and its regenerated
//! source hold: `// ir: TEXT`, `// not ir: TEXT` or `// opencl: TEXT`.

#![cfg(test)]

mod clangs;
mod oclgrind;
mod refusals;
mod signatures;
mod stops;

use std::fs;
use std::path::Path;

use clferry_compiler::{Clang, emit_ir, emit_opencl};

use crate::clangs::oldest_and_newest;

macro_rules! kernels {
    ($($name:ident)*) => {
        $(#[test] fn $name() { check(include_str!(concat!("kernels/", stringify!($name), ".cl"))) })*

        #[test]
        fn every_file_is_a_test() {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus/kernels");
            assert_eq!(fs::read_dir(folder).unwrap().count(), [$(stringify!($name)),*].len());
        }
    };
}

kernels! {
    async_copies atomics constants doubles floats halves helpers integers lane_stores loops out_parameters pointers printf
    private_arrays structs switch_and_goto three_lanes unions vectors
}

fn check(source: &str) {
    let expected = oclgrind::run(source);
    for clang in oldest_and_newest() {
        let (ir, opencl) = (emit_ir(clang, source, "").unwrap(), emit_opencl(clang, source, "").unwrap());
        for (kind, needle) in source.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": ")) {
            let (text, wanted) = match kind {
                "ir" => (&ir, true),
                "not ir" => (&ir, false),
                "opencl" => (&opencl, true),
                _ => continue,
            };
            assert!(text.contains(needle) == wanted, "clang {}, {kind}: {needle}\n{text}", clang.version());
        }
        assert_eq!(oclgrind::run(&opencl), expected, "clang {}\n{opencl}", clang.version());
    }
}

/// Oclgrind cannot run these, so the regenerated source is only compiled again.
#[test]
fn constants_may_point_to_constants() {
    let source = "
        typedef struct Node { char value; constant struct Node *next; } Node;
        extern constant Node ring[2];
        constant Node ring[2] = {{3, ring + 1}, {5, ring}};
        constant short steps[] = {1, 2, 3};
        constant short *constant ends[] = {0, steps + 2};
        kernel void k(global int *p) { *p = ring[*p].next->value + *ends[*p]; }";
    for clang in oldest_and_newest() {
        for source in [source, &emit_opencl(clang, source, "").unwrap()] {
            let ir = emit_ir(clang, source, "").unwrap();
            assert!(ir.contains(" at 8 g0+16 at 24 g0+0\n") && ir.contains(" at 8 g2+4\n"), "{ir}");
        }
    }
}

#[test]
fn no_option_makes_arithmetic_less_exact() {
    let source = "kernel void k(global float *x) { x[0] = (x[1] * x[2] + x[3]) / SCALE + 0.0f; }";
    let fast = "-cl-fast-relaxed-math -D SCALE=3 -cl-mad-enable -cl-no-signed-zeros -cl-opt-disable";
    for clang in oldest_and_newest() {
        assert_eq!(emit_ir(clang, source, fast).unwrap(), emit_ir(clang, source, "-DSCALE=3").unwrap());
    }
}

#[test]
fn macros_describe_our_device() {
    let source = "#if !defined(cl_khr_fp64) || !defined(cl_khr_int64_base_atomics) || __OPENCL_VERSION__ != 120\n\
                  #error lacking\n#endif\n\
                  #if defined(cl_khr_fp16) || defined(cl_intel_subgroups) || defined(__IMAGE_SUPPORT__) || defined(__SPIR__)\n\
                  #error surplus\n#endif\n\
                  constant float nothing[] = {NAN};\n\
                  kernel void k(global float *x, int i) { *x = nothing[i] + __LINE__; }";
    for clang in oldest_and_newest() {
        let ir = emit_ir(clang, source, "").unwrap();
        assert!(ir.contains("bytes ffffff7f") && ir.contains("= 8.0"), "{ir}");
    }
}

/// From version 20 on, clang takes an unsigned one never to lead backwards.
#[test]
fn an_index_stays_signed() {
    let source = "kernel void test(global int *out, ulong n) { out[(long)(n ^ get_global_id(0))] = 1; }";
    let opencl = emit_opencl(&Clang::find().unwrap(), source, "").unwrap();
    assert!(opencl.contains("out_[(long)("), "{opencl}");
}

#[test]
fn a_long_switch_nests_no_deeper_than_a_driver_allows() {
    let cases: String =
        (0..1000).map(|case| format!("case {case}: out[i] = in[{}]; break;\n", case % 61)).collect();
    let source = format!(
        "kernel void test(global uint *out, global const uint *in) {{
            size_t i = get_global_id(0);
            switch (in[i] % 1000) {{ {cases} }}
            out[i] += 1;
        }}"
    );
    let opencl = emit_opencl(&Clang::find().unwrap(), &source, "").unwrap();
    assert_eq!(oclgrind::run(&opencl), oclgrind::run(&source));
}
