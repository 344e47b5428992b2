//! Which values a block, or what follows it, still needs.

use cranelift_entity::SecondaryMap;

use super::{Cfg, homes};
use crate::ir::{Block, Function, Value};

/// Constants are left out: they can be had anywhere.
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// Walks up from the uses of each value to its definition, so the work is the size of the answer.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let homes = homes(function, cfg);
        let mut used_in = SecondaryMap::<Value, Vec<Block>>::new();
        for &block in &cfg.order {
            let used = function.operands(block).filter(|&value| function.constant(value).is_none());
            used.for_each(|value| used_in[value].push(block));
        }
        let mut live_in = SecondaryMap::<Block, Vec<Value>>::new();
        for (value, pending) in used_in.iter_mut() {
            while let Some(block) = pending.pop() {
                if homes[value] != Some(block) && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        Self { live_in }
    }

    /// In ascending order, and without the block's own parameters.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }
}
