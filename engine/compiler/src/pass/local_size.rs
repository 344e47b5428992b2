//! Puts a known size of work-group into a kernel.

use crate::CompileError;
use crate::analysis::LARGEST_GROUP;
use crate::ir::{Function, Op, Query};

/// Refuses a size that the analyses and the layouts of memory do not reckon with.
pub fn check_local_size(kernel: &Function, local: [u64; 3]) -> Result<(), CompileError> {
    match local.into_iter().fold(1, u64::saturating_mul) {
        0 => Err(CompileError::Internal(format!("work-groups of {local:?} are empty"))),
        1..=LARGEST_GROUP => Ok(()),
        _ => Err(CompileError::Unsupported {
            place: kernel.name.clone(),
            what: format!("work-groups of more than {LARGEST_GROUP} work-items"),
        }),
    }
}

pub fn fix_local_size(kernel: &mut Function, local: [u64; 3]) {
    for inst in kernel.insts.values_mut() {
        if let Op::WorkItem(query, dimension) = inst.op {
            match (query, local[usize::from(dimension)]) {
                (Query::LocalSize, extent) => inst.op = Op::Const(extent),
                (Query::LocalId, 1) => inst.op = Op::Const(0),
                _ => {}
            }
        }
    }
}
