//! What the compiler cannot handle is named, with its line.

use clferry_compiler::{CompileError, cpu, emit_ir, stop, ve};

use crate::clangs::oldest_and_newest;

/// The fault is on the second line of `source`.
fn assert_refused(source: &str, options: &str, expected: &str) {
    for clang in oldest_and_newest() {
        match emit_ir(clang, &format!("#line 1 \"my kernel.cl\"\n{source}"), options) {
            Err(CompileError::Unsupported { place, what }) => {
                assert_eq!((&*place, &*what), ("my kernel.cl:2", expected), "clang {}", clang.version());
            }
            other => panic!("clang {}: {other:?}", clang.version()),
        }
    }
}

#[test]
fn statements() {
    let before =
        "int missing(int); extern constant int absent; kernel void k(global int *p, constant char *s) {\n";
    for (statement, what) in [
        ("__asm__ volatile(\"nop\");", "inline assembly"),
        ("*p = missing(1);", "`missing`, which is not defined"),
        ("*p = absent;", "`absent`, which is declared but not defined"),
        ("__sync_fetch_and_add(p, 1);", "LLVM's `atomicrmw` instruction"),
        ("*p = __builtin_readcyclecounter();", "the compiler intrinsic `llvm.readcyclecounter`"),
        ("*p = (_BitInt(24))p[1] * (_BitInt(24))p[2];", "integers of 24 bits"),
        ("printf(\"%s\", s);", "`printf` of a string that is not a literal"),
        ("printf(\"%d %d\", 1);", "`printf` with fewer arguments than its format names"),
    ] {
        assert_refused(&format!("{before}{statement}\n}}"), "", what);
    }
}

#[test]
fn images() {
    let what = "images, samplers and pipes";
    assert_refused("\nkernel void k(read_only image2d_t image) {}", "", what);
    assert_refused("\nkernel void k(sampler_t sampler) {}", "", what);
}

#[test]
fn recursion() {
    let source = "int odd(int); int even(int n) { return n ? odd(n - 1) : 1; }
                  int odd(int n) { return n ? even(n - 1) : 0; }
                  kernel void k(global int *p) { *p = even(*p); }";
    assert_refused(source, "", "recursion, as in this call of `even`");
}

#[test]
fn later_versions_of_the_language() {
    let kernel = |body| format!("global int total; kernel void k(global int *p) {{\n{body}\n}}");
    for (body, what) in [
        ("int *q = p; *q = 1;", "the generic address space of OpenCL C 2.0"),
        ("*p = total;", "`total`, a variable that outlives its kernel"),
        ("*p = get_global_linear_id();", "`get_global_linear_id`, which OpenCL C 1.2 lacks"),
    ] {
        assert_refused(&kernel(body), "-cl-std=CL2.0", what);
    }
}

#[test]
fn constants_past_the_limit() {
    let source = "constant char huge[1L << 40] = {1}; kernel void k(global char *p) {\n*p = huge[*p];\n}";
    assert_refused(source, "", "more than 256 MiB of constants");
}

#[test]
fn work_groups_past_the_limit() {
    let ([clang, _], source, local) = (oldest_and_newest(), "kernel void k() {}", [1 << 31; 3]);
    let (program, mut variant) =
        (cpu::Program::compile(clang, source, "").unwrap(), stop::Variant::default());
    variant.local = local;
    for error in [
        program.emit("k", &cpu::Variant::new(local, cpu::Strategy::Split)).unwrap_err(),
        ve::emit(&program, "k", local, "k").unwrap_err(),
        stop::Kernels::import(clang, source, "").unwrap().stoppable("k", &variant).unwrap_err(),
    ] {
        assert!(error.to_string().ends_with("work-groups of more than 65536 work-items"), "{error}");
    }
}

#[test]
fn only_what_a_kernel_reaches_counts() {
    let source = "int missing(void); int unused(void) { return missing(); }
                  extern inline int seven(void) { return 7; }
                  kernel void k(global int *p) { *p = seven(); }";
    for clang in oldest_and_newest() {
        assert!(emit_ir(clang, source, "").unwrap().contains("i32 = 7"));
    }
}
