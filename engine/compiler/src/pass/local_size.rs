//! Puts a known size of work-group into a kernel.

use crate::ir::{Function, Op, Query};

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
