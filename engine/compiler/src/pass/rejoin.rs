//! Undoes what an optimiser does to save one instruction: it computes a value on each way into a join, and passes
//! it as a parameter. After a divergent branch, that hides its stride.

use cranelift_entity::EntitySet;

use super::edit::retain_params;
use crate::analysis::{Cfg, incoming};
use crate::ir::{Function, Value};

/// Computes in its block each parameter whose arguments are the same pure operation on the same operands.
pub fn rejoin_copies(function: &mut Function) -> bool {
    let (cfg, mut rejoined) = (Cfg::new(function), EntitySet::new());
    for &block in &cfg.order[1..] {
        if cfg.predecessors(block).iter().any(|&from| cfg.is_back_edge(from, block)) {
            continue;
        }
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            let copies = Vec::from_iter(incoming(function, &cfg, block).map(|(_, edge)| edge.args[index]));
            let first = function[copies[0]].clone();
            let is_alike = |&copy: &Value| function[copy].op == first.op && function[copy].args == first.args;
            if first.op.is_pure() && copies.iter().all(is_alike) {
                function.insts[param] = first;
                function.blocks[block].body.insert(0, param);
                rejoined.insert(param);
            }
        }
    }
    retain_params(function, &cfg, |param| !rejoined.contains(param));
    !rejoined.is_empty()
}
