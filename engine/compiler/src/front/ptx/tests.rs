use clferry_mutation::try_inputs;

use super::{Argument, Launch, Source, Translation, kernel_name, names};
use crate::{CompileError, ParamKind};

const HEADER: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";

fn translate(text: &str, args: &[Argument]) -> Result<Translation, CompileError> {
    let source = Source::parse("k.ptx", text)?;
    let launches = source.kernel_names().into_iter().map(|kernel| Launch { kernel, args: args.into() });
    source.translate(&Vec::from_iter(launches))
}

/// The body is on line 7. `%a` and `%b` hold the parameters.
fn kernel(body: &str) -> String {
    format!(
        "{HEADER}.global .u32 set = 1; .func again() {{ call again; }}\n.entry k(.param .u64 a, .param .u64 b) {{\n\
         .reg .b64 %a, %b; .reg .b32 %r<2>; ld.param.u64 %a, [a]; ld.param.u64 %b, [b];\n{body}\n}}"
    )
}

fn refusal(text: &str) -> String {
    translate(text, &[]).unwrap_err().to_string()
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    for (body, words) in [
        ("vote.sync.ballot.b32 %r0, 1, -1;", "the instruction `vote.sync.ballot.b32`"),
        ("bar.warp.sync -1;", "the instruction `bar.warp.sync`"),
        ("wmma.load.a.sync.aligned.row.m16n16k16.f16 {%r0, %r1}, [%a], 16;", "the instruction `wmma.load.a"),
        (
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%a, %b}, {%a}, {%b}, {%a, %b};",
            "the instruction `mma.",
        ),
        ("add.f16x2 %r0, %r0, %r1;", "the instruction `add.f16x2`"),
        ("add.novel.s32 %r0, %r0, 1;", "the instruction `add.novel.s32`"),
        ("mul.rz.f64 %a, %a, %b;", "the instruction `mul.rz.f64`"),
        ("bar.sync 1, 64;", "a barrier for part of a block, in `bar.sync`"),
        ("mov.u32 %r0, %clock;", "the special register `%clock`, in `mov.u32`"),
        ("call vprintf, (a, b);", "`vprintf`, which is not defined"),
        ("mov.u64 %a, set; st.global.u32 [%a], 2;", "has an initialiser"),
        ("add.s32 %r0, %r1 ret;", "`add.s32` with these operands"),
        ("add.s32 %r2, %r1, 1;", "`%r2` is not declared"),
        ("x: x:", "`x` is declared twice"),
        ("#include <x>", "expected an instruction, found `#`"),
    ] {
        let said = refusal(&kernel(body));
        assert!(said.starts_with("k.ptx:7: ") && said.contains(words), "{body}: {said}");
    }
    assert!(refusal(&kernel("call again;")).contains("recursion"));
    assert!(refusal(&kernel("").replace("size 64", "size 32")).contains("`.address_size 64`"));
    assert_eq!(refusal("kernel void k() {}"), "k.ptx:1: expected `.version`, found `kernel`");
}

#[test]
fn each_limit_is_kept() {
    assert!(refusal(&kernel(&"{".repeat(1 << 20))).contains("nest more than 64 deep"));
    assert!(refusal(&kernel(&"ret;".repeat(100_001))).contains("more than 100000 statements"));
    assert!(refusal(&kernel(&" ".repeat(16 << 20))).contains("more than 16 MiB of PTX"));
    assert!(refusal(&kernel(".local .b64 x[0xffffffffffffffff][2];")).contains("over 16 MiB"));
    translate(&kernel(".reg .b32 %many<4000000000>; mov.b32 %many3999999999, 1;"), &[]).unwrap();
}

#[test]
fn pointers_are_told_from_numbers() {
    use ParamKind::{Global, GlobalConst, Local, Value};
    let kinds = |body: &str, args: &[Argument]| {
        Vec::from_iter(
            translate(&kernel(body), args).unwrap().kernels[0].params.iter().map(|param| param.kind),
        )
    };
    assert_eq!(kinds("ld.u32 %r0, [%a]; st.shared.u32 [%b], %r0;", &[]), [GlobalConst, Local]);
    assert_eq!(kinds("shl.b64 %a, %a, 2; add.s64 %a, %a, %b; st.u32 [%a], 1;", &[]), [Value, Global]);
    let sum = "add.s64 %a, %a, %b; st.u8 [%a], 1;";
    assert_eq!(kinds(sum, &[]), [Global, Value]);
    assert_eq!(kinds(sum, &[Argument::Value, Argument::Buffer]), [Value, Global]);
    assert_eq!(kinds(&format!("cvta.to.global.u64 %b, %b; {sum}"), &[]), [Value, Global]);
    assert_eq!(kinds("", &[Argument::Buffer, Argument::Local]), [GlobalConst, Local]);
}

#[test]
fn a_number_is_not_made_a_pointer_by_its_argument() {
    for number in [
        "mul.lo.u64 %b, %b, 4; add.s64 %a, %a, %b",
        "cvta.to.global.u64 %a, %a; add.s64 %a, %a, %b",
        ".reg .pred %p; add.s64 %b, %b, -1; setp.lt.u64 %p, %b, 3; @%p ret",
    ] {
        let made = translate(&kernel(&format!("{number}; st.u8 [%a], 1;")), &[Argument::Buffer; 2]).unwrap();
        assert_eq!(made.kernels[0].params[1].kind, ParamKind::Value, "{number}");
    }
    let only_tested = kernel(".reg .pred %p; setp.eq.u64 %p, %b, 0; @%p st.u8 [%a], 1;");
    let made = translate(&only_tested, &[Argument::Buffer; 2]).unwrap();
    assert_eq!(made.kernels[0].params[1].kind, ParamKind::GlobalConst);
}

#[test]
fn pointers_are_found_in_a_struct() {
    let with = |body: &str| {
        format!(
            "{HEADER}.entry k(.param .align 16 .b8 s[32]) {{ .local .align 16 .b8 stack[32];\n\
             .reg .b64 %a, %b, %i, %at; .reg .b32 %r; ld.param.u64 %i, [s+16]; shl.b64 %i, %i, 3;\n\
             {body}; ld.u32 %r, [%a]; st.u32 [%b], %r; }}"
        )
    };
    let both = "ld.param.v2.b64 {%a, %b}, [s]";
    let by_the_stack = format!(
        "{both}; st.local.v2.b64 [stack], {{%a, %b}}; add.u64 %at, stack, %i; st.local.u32 [%at], 1;
         ld.local.u64 %a, [stack]; ld.local.u64 %b, [stack+8]"
    );
    let as_array = format!(
        "{both}; st.local.v2.b64 [stack], {{%a, %b}}; add.u64 %at, stack, %i; ld.local.u64 %a, [%at]; mov.u64 %b, %a"
    );
    for body in [both, &by_the_stack, &as_array] {
        let made = translate(&with(body), &[]).unwrap();
        let names = Vec::from_iter(made.kernels[0].params.iter().map(|param| &param.name));
        assert_eq!(names, ["s", "s_at0", "s_at8"], "{body}");
    }
    let said = refusal(&with(&format!("{both}; add.u64 %at, s, %i; ld.param.u64 %b, [%at]")));
    assert!(said.starts_with("k.ptx:6: ") && said.contains("an array of pointers"), "{said}");
}

#[test]
fn kernels_go_by_the_names_in_their_source() {
    for symbol in ["sgemm", "_Z5sgemmPKfi", "_ZL5sgemmv", "_ZN4blas5sgemmIfEEvPT_", "_Z5sgemm4View"] {
        assert_eq!(names::unmangled(symbol), "sgemm");
    }
    assert_eq!(
        ["sgemm", "dot", "float4", "_Z1kv"].map(kernel_name),
        ["sgemm", "ptx_dot", "ptx_float4", "ptx__Z1kv"]
    );
}

/// Most changes keep the text well-formed, so that they reach the later stages.
#[test]
fn a_damaged_text_is_translated_or_refused() {
    let sound = include_str!("../../../../../tests/cli/ptx/cuda/features.ptx");
    try_inputs(100, |mutator| {
        let text = mutator.text(sound);
        let Ok(source) = Source::parse("k.ptx", &text) else { return false };
        let translates = |kernel| match source.translate(&[Launch { kernel, args: Vec::new() }]) {
            Err(CompileError::Internal(why)) => panic!("{why}\n{text}"),
            outcome => outcome.is_ok(),
        };
        source.kernel_names().into_iter().filter(|&kernel| translates(kernel)).count() > 0
    });
}
