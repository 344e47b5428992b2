//! That calls link. `tests/builtins` checks what they compute.

use super::*;
use crate::oracle::count;

const EXTENSIONS: &str = "-cl-ext=-all,+cl_khr_fp64,+cl_khr_global_int32_base_atomics,\
    +cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,\
    +cl_khr_local_int32_extended_atomics,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

fn builtins_left(module: &Module) -> usize {
    module.functions.values().map(|function| count(function, |op| matches!(op, Op::Builtin(_)))).sum()
}

/// A function that calls what `declaration` declares, unless that is no overload or takes an image.
fn caller(index: usize, declaration: &str) -> Option<String> {
    if !declaration.contains("overloadable") || declaration.contains("image") {
        return None;
    }
    let words = declaration.split_whitespace().filter(|word| !word.starts_with("__attribute__"));
    let declaration = words.collect::<Vec<_>>().join(" ");
    let (head, params) = declaration.strip_suffix(')').unwrap().split_once('(').unwrap();
    let (result, name) = head.trim().rsplit_once(' ').unwrap();
    let types = params.split(',').map(str::trim).filter(|&param| param != "void").map(|param| {
        match param.rfind('*') {
            Some(star) => &param[..=star],
            None if param.ends_with(" int") => param,
            None => param.rsplit_once(' ').map_or(param, |(ty, _name)| ty),
        }
    });
    let (params, args): (Vec<_>, Vec<_>) =
        types.enumerate().map(|(at, ty)| (format!("{ty} a{at}"), format!("a{at}"))).unzip();
    Some(format!("{result} call{index}({}) {{ return {name}({}); }}\n", params.join(", "), args.join(", ")))
}

#[test]
fn every_overload_in_clangs_header_links() {
    let clang = Clang::find().unwrap();
    let action = ["-E", "-P", "-Xclang", EXTENSIONS];
    let header = clang.compile("#include <opencl-c.h>", "", &action).unwrap();
    let header: String =
        header.lines().filter(|line| !line.starts_with('#')).flat_map(|line| [line, " "]).collect();
    let callers: Vec<_> = header.split(';').enumerate().filter_map(|(at, text)| caller(at, text)).collect();
    assert!(callers.len() > 9000, "only {} overloads", callers.len());

    let mut module = front::compile(&clang, &callers.concat(), "").unwrap();
    assert!(builtins_left(&module) > 9000);
    resolve(&clang, &mut module).unwrap();
    assert_eq!(builtins_left(&module), 0);
}

#[test]
fn an_unknown_function_is_refused_even_if_a_helper_has_its_name() {
    let clang = Clang::find().unwrap();
    let source = "__attribute__((overloadable)) float scale(float2, int);
        kernel void k(global float *out) { *out = scale((float2)1, 2); }";
    let error = link(&clang, &mut front::compile(&clang, source, "").unwrap()).unwrap_err().to_string();
    assert!(
        error.ends_with(":2: clferry's compiler does not support calls of `scale(float2, int)`"),
        "{error}"
    );
}

#[test]
fn so_is_an_overload_of_a_builtin_that_the_program_only_declares() {
    let clang = Clang::find().unwrap();
    for (overload, call) in [("sin(float, float)", "sin(*out, 2)"), ("cos(int)", "cos((int)*out)")] {
        let source = format!(
            "__attribute__((overloadable)) float {overload};
            kernel void k(global float *out) {{ out[1] = exp(*out);
                *out = {call}; }}"
        );
        let error = link(&clang, &mut front::compile(&clang, &source, "").unwrap()).unwrap_err().to_string();
        assert!(
            error.ends_with(&format!(":3: clferry's compiler does not support calls of `{overload}`")),
            "{error}"
        );
    }
}

#[test]
fn only_what_is_called_is_compiled() {
    let float =
        crate::ir::BuiltinParam { scalar: crate::Scalar::Float, lanes: 1, pointer: None, is_const: false };
    let source = source::instantiate(&[Builtin { name: "tanh".into(), params: vec![float] }]);
    assert!(source.contains("T expm1(T x)") && !source.contains("T exp(T x)"));
}

#[test]
fn common_maths_has_no_branch_and_needs_no_host() {
    let clang = Clang::find().unwrap();
    let source = "kernel void k(global float *out, float x, double d) {
        *out = exp(x) + expm1(x) + log(x) + log1p(x) + pow(x, x) + atan2(x, 2) + asin(x) + tanh(x) + erf(x)
            + erfc(x) + cbrt(x) + hypot(x, 2) + ldexp(x, 3) + round(x) + sinpi(x) + exp(d) + log(d);
    }";
    let mut module = front::compile(&clang, source, "").unwrap();
    pass::normalize(&mut module).unwrap();
    link(&clang, &mut module).unwrap();
    let (_, kernel) = module.kernels().next().unwrap();
    assert_eq!(Cfg::new(kernel).order.len(), 1, "{module}");
    let (_store, rest) = kernel[kernel.entry].body.split_last().unwrap();
    let is_plain = |op: &Op| op.is_pure() && !matches!(op, Op::Host(_) | Op::Builtin(_));
    assert!(rest.iter().all(|&value| is_plain(&kernel[value].op)), "{module}");
}
