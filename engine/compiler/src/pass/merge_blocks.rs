//! Joins a block to the only block before it, or passes over it if it is empty.
//!
//! An empty block with several ways in stays: work-items that have parted meet again there.

use std::mem::take;

use crate::analysis::Cfg;
use crate::ir::{Block, End, Function};

pub fn merge_blocks(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let is_sequel = |function: &Function, block: Block| {
        cfg.predecessors(block).len() == 1 && function[block].params.is_empty()
    };
    let mut changed = false;
    for &block in &cfg.order {
        while let End::Jump(edge) = &function[block].end
            && is_sequel(function, edge.to)
        {
            let next = edge.to;
            let next = take(&mut function.blocks[next]);
            function.blocks[block].body.extend(next.body);
            function.blocks[block].end = next.end;
            changed = true;
        }
    }
    for &block in &cfg.order {
        for side in 0..function[block].end.edges().len() {
            let next = function[block].end.edges()[side].to;
            if let End::Jump(onward) = function[next].end.clone()
                && is_sequel(function, next)
                && function[next].body.is_empty()
            {
                function.blocks[block].end.edges_mut()[side] = onward;
                changed = true;
            }
        }
    }
    changed
}
