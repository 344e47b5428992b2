//! What clferry knows about kernel source. This crate opens no device.

mod analysis;
mod back;
mod clang;
mod front;
mod include;
mod interface;
mod ir;
mod library;
mod metadata;
mod options;
#[cfg(test)]
mod oracle;
mod pass;
// What the engine needs to build for an OpenCL program. Not an interface.
#[doc(hidden)]
pub mod program;
mod signature;
mod split;
pub mod stop;
pub mod task;

pub use back::{cpu, ve};
pub use clang::{Clang, CompileError, NoClang};
pub use front::ptx;
pub use include::{IncludeError, Inlined, inline_includes, relocate};
pub use interface::{Indexing, read_indexing, read_interface};
pub use signature::{Field, Interface, Kernel, Param, ParamKind, Scalar, Type};

/// The kernels of a self-contained `source` in the text form of clferry's IR, as every back end receives them.
pub fn emit_ir(clang: &Clang, source: &str, options: &str) -> Result<String, CompileError> {
    Ok(normalized(clang, source, options)?.to_string())
}

/// OpenCL C 1.2 that computes the same bits as a self-contained `source`, and needs no build options.
pub fn emit_opencl(clang: &Clang, source: &str, options: &str) -> Result<String, CompileError> {
    back::opencl::emit(&normalized(clang, source, options)?)
}

fn normalized(clang: &Clang, source: &str, options: &str) -> Result<ir::Module, CompileError> {
    let mut module = front::compile(clang, source, options)?;
    pass::normalize(&mut module)?;
    Ok(module)
}
