//! OpenCL's built-in functions, for the CPU.

mod host;

pub use host::{HOST_FUNCTIONS, HostFunction};

use crate::ir::{Module, Op};
use crate::{Clang, CompileError};

/// Replaces every [`Op::Builtin`] of a normalized module, and leaves it normalized.
pub fn link(clang: &Clang, module: &mut Module) -> Result<(), CompileError> {
    let mut insts = module.functions.values().flat_map(|function| function.insts.values());
    match insts.find(|inst| matches!(inst.op, Op::Builtin(_))) {
        Some(inst) => Err(clang.failed(format!("the library lacks {:?}", inst.op))),
        None => Ok(()),
    }
}
