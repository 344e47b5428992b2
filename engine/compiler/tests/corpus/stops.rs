//! Marks, peeks and claims on their way in and out.

use clferry_compiler::{CompileError, emit_ir, emit_opencl, read_interface};

use crate::clangs::oldest_and_newest;
use crate::oclgrind;

const MARKED: &str = r#"#line 1 "marked.cl"
#define PRAGMA(text) _Pragma(#text)
#define STOP PRAGMA(clferry checkpoint)
uint twice(uint x) { STOP uint y = x; return 2 * y; }
#define twice(x) (twice(x) + 1)
#define COUNT (HALF * 2)
#define HALF 2
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    uint sum = 0;
    #pragma unroll COUNT
    for (uint k = 0; k < in[i] % 5; k++)
        #pragma clferry checkpoint
        sum += twice(k);
    if (in[i] & 1) STOP sum += 100; else
        #pragma clferry checkpoint // A comment.
        sum += 1000;
#if 0
    #pragma clferry nonsense
#endif
    switch (in[i] % 3) { case 0: STOP case 1: sum *= 3; }
    out[i] = sum;
    _Pragma("clferry checkpoint")
}"#;

#[test]
fn pragmas_become_marks_and_change_nothing() {
    let expected = oclgrind::run(MARKED);
    for clang in oldest_and_newest() {
        let ir = emit_ir(clang, MARKED, "").unwrap();
        let (mut line, mut marks) = (0, Vec::new());
        for text in ir.lines() {
            line = text.split_once("; file0:").map_or(line, |(_, number)| number.parse().unwrap());
            marks.extend(text.trim_start().starts_with("mark").then_some(line));
        }
        marks.sort();
        assert_eq!(marks, [3, 12, 14, 15, 20, 22], "{ir}");
        assert!(ir.contains("file0 = \"marked.cl\"") && ir.contains("unroll 4"), "{ir}");
        assert_eq!(oclgrind::run(&emit_opencl(clang, MARKED, "").unwrap()), expected);
    }
}

#[test]
fn a_wrong_pragma_is_an_error_that_names_its_line() {
    let (mark, misplaced) = ("#pragma clferry checkpoint", "must stand where a statement can");
    let cases = [
        ("", mark, "kernel void k() {}", misplaced),
        ("struct S { int a;", mark, "};", misplaced),
        ("kernel void k(global int *p) { *p = 1 +", mark, "2; }", misplaced),
        ("kernel void k(global int *p) { if (*p) *p = 1;", mark, "else *p = 2; }", misplaced),
        ("kernel void k() {", "#pragma clferry chekpoint", "}", "`#pragma clferry chekpoint` is unknown"),
    ];
    for clang in oldest_and_newest() {
        for (before, pragma, after, fault) in cases {
            let error =
                emit_ir(clang, &format!("#line 7 \"k.cl\"\n{before}\n{pragma}\n{after}"), "").unwrap_err();
            assert!(matches!(error, CompileError::Rejected { .. }), "{error}");
            assert!(
                error.to_string().starts_with("k.cl:8: error: ") && error.to_string().contains(fault),
                "{error}"
            );
        }
    }
}

#[test]
fn peeks_claims_and_the_places_of_barriers_survive_regeneration() {
    let template = |first: &str, second: &str, seen: &str| {
        format!(
            "#line 1 \"k.cl\"
            kernel void test(global uint *out, global const uint *in) {{
                local uint word;
                size_t i = get_global_id(0);
                if (get_local_id(0) == 0) word = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                out[i] = 0;
                uint first = {first}, second = {second};
                out[i] = first * 100 + second * 10 + {seen};
            }}"
        )
    };
    let first = "__clferry_claim(out + i, 3) + __clferry_claim_local(&word, 2)";
    let source = template(first, "__clferry_claim(out + i, 4)", "__clferry_peek(out + i)");
    let expected = oclgrind::run(&template("5", "3", "3"));
    for clang in oldest_and_newest() {
        let opencl = emit_opencl(clang, &source, "").unwrap();
        assert_eq!(oclgrind::run(&opencl), expected);
        assert_eq!(oclgrind::run(&format!("#define CLFERRY_ATOMIC_PEEK\n{opencl}")), expected);
        assert_eq!(read_interface(&opencl, "").unwrap().kernels.len(), 1);
        let ir = emit_ir(clang, &opencl, "").unwrap();
        assert_eq!((ir.matches("= claim ").count(), ir.matches("= peek ").count()), (3, 1), "{ir}");
        let barrier = ir.lines().find(|line| line.contains("barrier")).unwrap();
        assert!(ir.contains("file1 = \"k.cl\"") && barrier.ends_with("file1:5"), "{ir}");
    }
}
