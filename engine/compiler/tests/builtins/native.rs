//! Builds kernels and references as shared objects, and calls them.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::process::Command;
use std::ptr;

use clferry_compiler::Clang;
use clferry_compiler::cpu::abi::{Dispatch, GROUPS_SYMBOL, GroupsFn};
use clferry_compiler::cpu::{Program, Strategy, Variant, host_functions};
use libloading::Library;

pub const GROUP: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Aligned([u64; 16]);

extern "C" fn no_printf(_: *const c_void, _: u32, _: *const u8) -> i32 {
    -1
}

extern "C" fn no_barrier(_: *mut c_void, _: u32) {}

/// A kernel in which each work-item has eight bytes of each input, and gives eight for each expression.
pub struct Table {
    program: Program,
    outputs: usize,
}

impl Table {
    /// `setup` are statements. They and the expressions see the inputs as the `ulong`s `in0`, `in1` and so on.
    pub fn new(inputs: usize, setup: &str, expressions: impl IntoIterator<Item = String>) -> Self {
        let loads: String =
            (0..inputs).map(|at| format!("ulong in{at} = in[{at} * items + item];\n")).collect();
        let store = |(at, expression)| format!("out[{at} * items + item] = {expression};\n");
        let stores: Vec<_> = expressions.into_iter().enumerate().map(store).collect();
        let (outputs, stores) = (stores.len(), stores.concat());
        let source = format!(
            "kernel void table(global ulong *in, global ulong *out) {{
                size_t item = get_global_id(0), items = get_global_size(0);
                {loads}{setup}\n{stores}
            }}"
        );
        let program = Program::compile(&Clang::find().unwrap(), &source, "");
        Self { program: program.unwrap_or_else(|error| panic!("{error}")), outputs }
    }

    /// One column for each expression. The inputs are whole groups long.
    pub fn run(&self, inputs: &[Vec<u64>], lanes: Option<u32>) -> Vec<Vec<u64>> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table.so");
        let mut variant = Variant::new([GROUP as u64, 1, 1], Strategy::Split);
        variant.lanes = lanes;
        let layout = self.program.build(&Clang::find().unwrap(), "table", &variant, &path).unwrap();

        let items = inputs[0].len();
        assert!(items.is_multiple_of(GROUP) && inputs.iter().all(|input| input.len() == items));
        let (mut input, mut output) = (inputs.concat(), vec![0u64; items * self.outputs]);
        let mut args = Aligned([0; 16]);
        args.0[..2].copy_from_slice(&[input.as_mut_ptr() as u64, output.as_mut_ptr() as u64]);
        let mut scratch = vec![Aligned([0; 16]); layout.scratch_bytes as usize / size_of::<Aligned>()];
        let dispatch = Dispatch {
            args: ptr::from_ref(&args).cast(),
            num_groups: [(items / GROUP) as u64, 1, 1],
            global_offset: [0; 3],
            work_dim: 1,
            host_functions: host_functions(),
            printf: no_printf,
            printf_sink: ptr::null(),
            barrier: no_barrier,
        };
        // SAFETY: the object keeps the contract of `abi`, and its kernel stays within the two buffers.
        let status = unsafe {
            let library = Library::new(&path).unwrap();
            let groups = library.get::<GroupsFn>(GROUPS_SYMBOL.to_bytes()).unwrap();
            groups(&dispatch, 0, dispatch.num_groups[0], scratch.as_mut_ptr().cast())
        };
        assert_eq!(status.fault(), None);
        output.chunks(items).map(<[u64]>::to_vec).collect()
    }
}

/// The functions of `reference.c`, which has the system's maths library work in `long double`.
pub struct Reference(Library);

impl Reference {
    /// Each expression is C, of the `long double`s `x` and `y` and the `int` `n`.
    pub fn new<'a>(is_float: bool, expressions: impl Iterator<Item = &'a str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (source, object) = (folder.path().join("reference.c"), folder.path().join("reference.so"));
        let cases: String =
            expressions.enumerate().map(|(at, text)| format!("case {at}: return {text}; ")).collect();
        let (kind, reference) = (if is_float { "FLT" } else { "DBL" }, include_str!("reference.c"));
        std::fs::write(
            &source,
            format!("#define OF_TYPE(limit) {kind}_##limit\n#define CASES {cases}\n{reference}"),
        )
        .unwrap();
        let mut clang = Command::new(Clang::find().unwrap().path());
        clang.args(["-shared", "-fPIC", "-fno-builtin", "-o"]).args([&object, &source]).arg("-lm");
        assert!(clang.status().unwrap().success());
        // SAFETY: loading it runs no code of ours.
        Self(unsafe { Library::new(&object) }.unwrap())
    }

    /// Gives how many units in the last place `got` is from an expression's value for `x`, `y` and `n`.
    pub fn error(&self, expression: usize) -> impl Fn(f64, (f64, f64, i32)) -> f64 {
        // SAFETY: `reference.c` defines it so, and it is sound for any arguments.
        let error =
            unsafe { self.0.get::<extern "C" fn(i32, f64, f64, f64, i32) -> f64>(b"error_in_ulps") }.unwrap();
        move |got, (x, y, n)| error(expression as i32, got, x, y, n)
    }
}
