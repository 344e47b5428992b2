//! From the IR to what a device runs. The modules for no one target hold what several share.

pub mod cpu;
mod layout;
pub mod opencl;
mod program;
mod schedule;
mod spelling;
mod status;
pub mod ve;
mod waiting;

use crate::CompileError;
use crate::ir::Inst;

fn unexpected(inst: &Inst) -> CompileError {
    CompileError::Internal(format!("`{inst}` has reached the code generator"))
}
