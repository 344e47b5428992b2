//! Asks clang for a program's interface.
//!
//! The answer is read from unoptimised LLVM IR: the OpenCL metadata of each kernel gives names and address
//! spaces, and debug information gives types with their layout.

mod indexing;
mod types;

use std::collections::HashMap;

use self::indexing::Functions;
pub use self::indexing::Indexing;
pub(crate) use self::types::TypeReader;
use crate::metadata::Metadata;
use crate::{Clang, CompileError, Interface, Kernel, Param, ParamKind, Type, front};

const EMIT_MODULE: [&str; 5] = ["-S", "-emit-llvm", "-O0", "-g", "-cl-kernel-arg-info"];

/// A way to run clang on a source, with its options and an action.
type Compile = fn(&Clang, &str, &str, &[&str]) -> Result<String, CompileError>;

/// The kernels of a self-contained `source`, in the order of their definitions.
pub fn read_interface(source: &str, options: &str) -> Result<Interface, CompileError> {
    let clang = Clang::find()?;
    let (module, compile) = debug_module(&clang, source, options)?;
    Ok(Interface {
        kernels: kernels_of(&clang, &module)?,
        uses_doubles: holds_doubles(&module) && needs_doubles(compile, &clang, source, options)?,
    })
}

/// From a module with full debug information.
pub(crate) fn kernels_of(clang: &Clang, module: &str) -> Result<Vec<Kernel>, CompileError> {
    let metadata = Metadata::of(module);
    let kernels = kernel_defines(module).map(|define| {
        kernel(&metadata, define)
            .ok_or_else(|| clang.failed(format!("its metadata is not understood: {define}")))
    });
    kernels.collect()
}

/// How the kernels of a self-contained `source` seem to index their buffers, by name.
pub fn read_indexing(source: &str, options: &str) -> Result<HashMap<String, Indexing>, CompileError> {
    let (module, _) = debug_module(&Clang::find()?, source, options)?;
    let (metadata, functions) = (Metadata::of(&module), Functions::of(&module));
    let named = |define| Some((metadata.attached(define, "!dbg")?.name()?, functions.indexing(define)));
    Ok(kernel_defines(&module).filter_map(named).collect())
}

/// A macro may choose a parameter's type, so the source sees those that it is built with. If it needs an
/// extension that clferry lacks, a driver may still build it, and it gets all that clang knows.
fn debug_module(clang: &Clang, source: &str, options: &str) -> Result<(String, Compile), CompileError> {
    let attempt = |compile: Compile| Ok((compile(clang, source, options, &EMIT_MODULE)?, compile));
    match attempt(front::inspect) {
        Err(CompileError::Rejected { .. }) => attempt(Clang::compile),
        other => other,
    }
}

fn kernel_defines(module: &str) -> impl Iterator<Item = &str> {
    module.lines().filter(|line| line.starts_with("define ") && line.contains(" spir_kernel "))
}

fn holds_doubles(module: &str) -> bool {
    let code = module.lines().flat_map(|line| line.split('"').step_by(2));
    code.flat_map(|code| code.split(|c| " ,*()<>[]{}".contains(c))).any(|word| word == "double")
}

/// Whether doubles remain on a device without them, which demotes a literal such as `0.5`.
fn needs_doubles(compile: Compile, clang: &Clang, source: &str, options: &str) -> Result<bool, CompileError> {
    // The macros stay, or a program that falls back on floats could lose precision halfway through a run.
    let source = format!("#define cl_khr_fp64 1\n#define __opencl_c_fp64 1\n{source}");
    let action = ["-S", "-emit-llvm", "-O0", "-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"];
    match compile(clang, &source, options, &action) {
        Ok(module) => Ok(holds_doubles(&module)),
        Err(CompileError::Rejected { .. }) => Ok(true),
        Err(error) => Err(error),
    }
}

fn kernel(metadata: &Metadata, define: &str) -> Option<Kernel> {
    let function = metadata.attached(define, "!dbg")?;
    let result_and_params = metadata.follow(&metadata.follow(&function, "type")?, "types")?;
    let params = result_and_params.items.iter().skip(1).enumerate();
    let required_group = match metadata.attached(define, "!reqd_work_group_size") {
        Some(sizes) => Some(sizes.triple()?),
        None => None,
    };
    Some(Kernel {
        name: function.name()?,
        params: params.map(|(index, ty)| param(metadata, define, index, ty)).collect::<Option<_>>()?,
        required_group,
    })
}

fn param(metadata: &Metadata, define: &str, index: usize, debug_type: &str) -> Option<Param> {
    let text = |list| metadata.attached(define, list)?.string_at(index);
    let address_space = metadata.attached(define, "!kernel_arg_addr_space")?.integer_at(index)?;
    let (spelling, qualifiers) = (text("!kernel_arg_base_type")?, text("!kernel_arg_type_qual")?);
    let mut types = TypeReader::new(metadata);
    let (kind, ty) = match address_space {
        _ if qualifiers.contains("pipe") => (ParamKind::Value, Type::Opaque(format!("pipe {spelling}"))),
        0 if spelling != "sampler_t" => (ParamKind::Value, types.read(debug_type)?),
        // Images and samplers are handles, although they may be given an address space.
        _ if !spelling.ends_with('*') => (ParamKind::Value, Type::Opaque(spelling)),
        1 if qualifiers.contains("const") => (ParamKind::GlobalConst, types.pointee(debug_type)?),
        1 => (ParamKind::Global, types.pointee(debug_type)?),
        2 => (ParamKind::Constant, types.pointee(debug_type)?),
        3 => (ParamKind::Local, types.pointee(debug_type)?),
        _ => return None,
    };
    Some(Param { name: text("!kernel_arg_name")?, kind, ty })
}
