//! Text that clang would not write.

use clferry_mutation::try_inputs;

use super::*;

const SOURCE: &str = "
    typedef struct { char a; float3 b; } S;
    constant int table[2] = {1, 2};
    constant int *constant last = table + 1;
    S changed(S s, int i) { s.b[i] = *last; return s; }
    kernel void k(global S *p, global float4 *v, S s, int i) {
        switch (i) { case 1: *p = changed(s, i); default: v->xy = v->w * v->z + (i && get_local_id(i)); }
        printf(\"%s %d\", \"a\", atomic_inc((global int *)p));
    }";

fn refusal(text: &str) -> String {
    match import(text) {
        Err(CompileError::Unsupported { what, .. }) => what,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_damaged_text_gives_an_error_or_a_valid_module() {
    let text = Clang::find().unwrap().compile(SOURCE, "", &action(&[])).unwrap();
    let (code, metadata) = text.split_at(text.find("\nattributes").unwrap());
    try_inputs(100, |mutator| {
        let damaged = match mutator.below(5) {
            0 => [code, &mutator.text(metadata)].concat(),
            _ => mutator.text(code) + metadata,
        };
        let Ok(mut module) = import(&damaged) else { return false };
        let normalized = crate::pass::normalize(&mut module);
        normalized.inspect_err(|error| assert!(error.to_string().contains("recursion"), "{error}")).is_ok()
    });
}

#[test]
fn text_has_a_limit() {
    let text = String::from_utf8(vec![0; MAX_TEXT_BYTES + 1]).unwrap();
    assert_eq!(refusal(&text), "more than 256 MiB of LLVM IR");
}

#[test]
fn nesting_has_a_limit() {
    let allocating =
        |ty: &str| format!("define spir_kernel void @k() {{\n  %1 = alloca {ty}, align 1\n  ret void\n}}\n");
    let deep = format!("{}i8{}", "[1 x ".repeat(100_000), "]".repeat(100_000));
    for text in [allocating(&deep), format!("%a = type {{ %a }}\n{}", allocating("%a"))] {
        assert_eq!(refusal(&text), "types or constants that nest more than 100 deep");
    }
    assert_eq!(refusal(&allocating("[18446744073709551615 x <4 x i64>]")), "types of more than 256 TiB");
}

#[test]
fn debug_records_and_lifetime_markers_are_passed_over() {
    let text = "define spir_kernel void @k() {\n  %1 = alloca i32, align 4\n\
                #dbg_declare(ptr %1, !1, !DIExpression(), !2)\n\
                call void @llvm.dbg.declare(metadata i32* %1, metadata !1, metadata !DIExpression())\n\
                call void @llvm.lifetime.start.p0(ptr %1)\n  ret void\n}\n";
    let expected = "f0 = kernel k()\nb0:\n    v0: private* = alloca.align4 4\n    return";
    assert_eq!(import(text).unwrap().to_string().trim(), expected);
}
