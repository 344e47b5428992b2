//! Writes OpenCL C 1.2 for a driver to build.
//!
//! The text needs no build option, and computes the same bits as the IR: nothing is contracted, signed
//! arithmetic appears only where it cannot overflow, and memory is read as another type only through types
//! that may alias.

mod arithmetic;
mod body;
mod calls;
mod constants;
mod kernel;
mod memory;
mod preamble;
mod structure;
mod syntax;

use self::kernel::Marks;
use self::preamble::Preamble;
use crate::CompileError;
use crate::ir::Module;

/// The module must be normalized. Its kernels keep their names, and take the same arguments.
pub fn emit(module: &Module) -> Result<String, CompileError> {
    write(module, Marks::Barriers)
}

/// As [`emit`], for text that stands in for the user's source: whoever compiles it names the original's lines.
pub fn emit_with_lines(module: &Module) -> Result<String, CompileError> {
    write(module, Marks::Everything)
}

fn write(module: &Module, marks: Marks) -> Result<String, CompileError> {
    let mut preamble = Preamble::default();
    let kernels = module.kernels().map(|(_, function)| kernel::write(module, function, &mut preamble, marks));
    let kernels = kernels.collect::<Result<Vec<_>, _>>()?;
    Ok(format!("{}\n{}", preamble.write(module), kernels.join("\n")))
}
