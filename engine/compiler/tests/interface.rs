//! What clang says about kernels. `CLFERRY_CLANG` chooses the release under test.
#![cfg(test)]

use clferry_compiler::{CompileError, ParamKind, Type, read_indexing, read_interface};

fn describe(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar.name().into(),
        Type::Vector { of, lanes } => format!("{}{lanes}", of.name()),
        Type::Array { of, length } => format!("[{}; {length}]", describe(of)),
        Type::Struct { name, size, fields } => {
            let fields = fields.iter().map(|it| format!("{}@{}: {}", it.name, it.offset, describe(&it.ty)));
            format!("{name}/{size} {{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Type::Opaque(name) => format!("?{name}"),
    }
}

/// The type of `param`, given the declarations that come before the kernel.
fn type_of(declarations: &str, param: &str) -> String {
    let interface = read_interface(&format!("{declarations}\nkernel void k({param}) {{}}"), "").unwrap();
    describe(&interface.kernels[0].params[0].ty)
}

#[test]
fn parameters_have_names_kinds_and_resolved_types() {
    let source = "
        typedef REAL real; typedef const real fixed; typedef global uint *counters;
        typedef enum { DOWN = -1, UP } way;
        kernel void k(global real *restrict größe, global fixed *b, constant uchar4 *c, local half *d, counters e,
                      way f, float3 g, global void *h, read_only image2d_t i, sampler_t j,
                      volatile global size_t *const l, global short (*m)[4]) {}";
    let interface = read_interface(source, "-D REAL=float -cl-nv-verbose -cl-mad-enable").unwrap();
    let params: Vec<_> =
        interface.kernels[0].params.iter().map(|it| (it.name.as_str(), it.kind, describe(&it.ty))).collect();
    let expected = [
        ("größe", ParamKind::Global, "float"),
        ("b", ParamKind::GlobalConst, "float"),
        ("c", ParamKind::Constant, "uchar4"),
        ("d", ParamKind::Local, "half"),
        ("e", ParamKind::Global, "uint"),
        ("f", ParamKind::Value, "int"),
        ("g", ParamKind::Value, "float3"),
        ("h", ParamKind::Global, "?void"),
        ("i", ParamKind::Value, "?image2d_t"),
        ("j", ParamKind::Value, "?sampler_t"),
        ("l", ParamKind::Global, "ulong"),
        ("m", ParamKind::Global, "[short; 4]"),
    ];
    assert_eq!(params, expected.map(|(name, kind, ty)| (name, kind, ty.to_owned())));
}

#[test]
fn macros_choose_the_types_that_the_kernel_is_built_with() {
    let source = "
        #if defined cl_khr_fp16 || defined __IMAGE_SUPPORT__ || defined __FAST_RELAXED_MATH__
        typedef short real;
        #else
        typedef float real;
        #endif
        kernel void k(real x) {}";
    let interface = read_interface(source, "-cl-fast-relaxed-math").unwrap();
    assert_eq!(describe(&interface.kernels[0].params[0].ty), "float");
    assert_eq!(type_of("#pragma OPENCL EXTENSION cl_khr_fp16 : enable", "half only_for_drivers"), "half");
}

#[test]
fn structs_are_laid_out_as_opencl_does() {
    assert_eq!(
        type_of("typedef struct { char c; float3 v; int m[2][3]; struct In { short s; } in; } P;", "P p"),
        "P/64 {c@0: char, v@16: float3, m@32: [[int; 3]; 2], in@56: In/2 {s@0: short}}"
    );
    assert_eq!(
        type_of("struct __attribute__((packed)) Q { char c; long l; };", "struct Q q"),
        "Q/9 {c@0: char, l@1: long}"
    );
    assert_eq!(
        type_of("struct A { char c; int i __attribute__((aligned(32))); };", "struct A a"),
        "A/64 {c@0: char, i@32: int}"
    );
    assert_eq!(
        type_of("typedef struct { int tag; union { uint u; float f; }; } T;", "T t"),
        "T/8 {tag@0: int, u@4: uint, f@4: float}"
    );
    assert_eq!(type_of("union U { char c; int2 v; };", "union U u"), "U/8 {c@0: char, v@0: int2}");
    assert_eq!(
        type_of("struct N { global struct N *next; bool b; int tail[]; };", "global struct N *n"),
        "N/16 {next@0: ?pointer, b@8: ?bool, tail@12: [int; 0]}"
    );
    assert_eq!(type_of("struct Hidden;", "global struct Hidden *h"), "?Hidden");
}

#[test]
fn structs_that_double_at_each_level_are_cut_short() {
    let levels = (1..40).map(|level| format!("typedef struct {{ S{} a, b; }} S{level};", level - 1));
    let declarations = format!("typedef char S0; {}", levels.collect::<String>());
    assert!(type_of(&declarations, "global S39 *s").contains("?S23"));
}

#[test]
fn only_kernels_are_listed_however_they_are_made() {
    let source = "
        #define MAKE(T) kernel void zero_##T(global T *out) { *out = helper(); }
        inline int helper(void) { return 0; }
        MAKE(int) MAKE(float)
        kernel void declared_only(int a);
        __attribute__((reqd_work_group_size(8, 2, 1))) __kernel void grouped() { zero_int(0); }";
    let kernels = read_interface(source, "").unwrap().kernels;
    let found: Vec<_> =
        kernels.iter().map(|it| (it.name.as_str(), it.params.len(), it.required_group)).collect();
    assert_eq!(found, [("zero_int", 1, None), ("zero_float", 1, None), ("grouped", 0, Some([8, 2, 1]))]);
}

#[test]
fn doubles_count_only_when_the_program_needs_them() {
    for options in ["", "-cl-std=CL2.0", "-cl-std=CL3.0"] {
        let uses_doubles = |prelude: &str, value: &str| {
            let source = format!("{prelude}\nkernel void k(global float *x) {{ *x = {value}; }}");
            read_interface(&source, options).unwrap().uses_doubles
        };
        assert!(!uses_doubles(
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
            "sqrt(*x * 0.1) + pow(2.0, 0.3)"
        ));
        assert!(!uses_doubles("float doubled(float x) { return 2 * x; }", "doubled(*x)"));
        assert!(!uses_doubles("", r#"printf("a double %f", *x)"#));
        assert!(!uses_doubles("", "vload_half(0, (global half *)x) * 0.1"));
        assert!(uses_doubles("", "(double)*x * *x"));
        assert!(uses_doubles("", "convert_double2((float2)*x).y"));
        assert!(uses_doubles(
            "#ifdef cl_khr_fp64\n#define R double\n#else\n#define R float\n#endif",
            "(R)*x / 3"
        ));
    }
}

#[test]
fn indexing_is_found_through_helpers() {
    let source = "
        int row(void) { return get_group_id(1); }
        kernel void line(global int *a) { a[get_group_id(0) * get_local_size(0)] = *a * 3; }
        kernel void rows(global int *a, int n) { a[get_global_id(0) * n] = 1; }
        kernel void plane(global int *a) { a[row()] = 1; }
        kernel void space(global int *a) { a[get_global_id(2)] = row(); }";
    let found = read_indexing(source, "").unwrap();
    let seen =
        ["line", "rows", "plane", "space"].map(|name| (found[name].dimensions, found[name].multiplies));
    assert_eq!(seen, [(1, false), (1, true), (2, false), (3, false)]);
}

#[test]
fn a_broken_source_is_rejected_with_diagnostics() {
    let error = read_interface("#line 7 \"a.cl\"\nkernel void k() { oops; }", "").unwrap_err();
    let CompileError::Rejected { diagnostics } = error else { panic!("{error:?}") };
    assert!(
        diagnostics.starts_with("a.cl:7:19: error: use of undeclared identifier 'oops'"),
        "{diagnostics}"
    );
}
