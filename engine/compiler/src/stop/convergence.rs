//! Which blocks all work-items of a group run together, so that a barrier may be put there.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;

use super::addresses::Addresses;
use crate::analysis::{Cfg, Loops, PostDominators, Shape, Shapes};
use crate::ir::{Block, End, Function, Module, Op};

/// Shapes in which a load is uniform only if the kernel never writes that memory. A race that was harmless must
/// not come to decide who reaches a barrier.
pub fn steady_shapes(kernel: &Function, cfg: &Cfg, addresses: &Addresses) -> Shapes {
    Shapes::new(kernel, cfg, |inst| {
        (matches!(inst.op, Op::Load(_)) && addresses.may_change(inst.args[0])).then_some(Shape::Varying)
    })
}

/// Whether the whole group must take part in the operation.
pub fn is_collective(op: &Op) -> bool {
    match op {
        Op::Builtin(builtin) => builtin.name.starts_with("async_work_group_"),
        op => matches!(op, Op::Barrier { .. }),
    }
}

pub fn has_collective(kernel: &Function, block: Block) -> bool {
    kernel[block].body.iter().any(|&value| is_collective(&kernel[value].op))
}

pub fn convergent_blocks(module: &Module, kernel: &Function) -> EntitySet<Block> {
    let cfg = Cfg::new(kernel);
    let shapes = steady_shapes(kernel, &cfg, &Addresses::new(module, kernel, &cfg));
    let below = PostDominators::new(kernel, &cfg);
    let vouched = vouched_branches(kernel, &cfg, &below);
    let mut apart = EntitySet::new();
    for &branch in &cfg.order {
        if shapes.is_divergent(branch) && !vouched.contains(&branch) {
            apart.extend(between(kernel, branch, below.post_dominator(branch)));
        }
    }
    let mut convergent = EntitySet::new();
    convergent.extend(cfg.order.iter().copied().filter(|&block| !apart.contains(block)));
    convergent
}

/// What the successors of `from` reach before `to`.
pub fn between(kernel: &Function, from: Block, to: Option<Block>) -> BTreeSet<Block> {
    let (mut pending, mut seen) = (vec![from], BTreeSet::new());
    while let Some(block) = pending.pop() {
        pending.extend(kernel.successors(block).filter(|&next| Some(next) != to && seen.insert(next)));
    }
    seen
}

/// The branches that alone decide whether a barrier is reached, or whether its loop goes round. In a valid
/// program the whole group takes them alike, whatever their conditions depend on.
fn vouched_branches(kernel: &Function, cfg: &Cfg, below: &PostDominators) -> BTreeSet<Block> {
    let loops = Loops::new(kernel, cfg);
    let mut deciders = BTreeMap::<(Block, bool), BTreeSet<Block>>::new();
    for &branch in cfg.order.iter().filter(|&&block| matches!(kernel[block].end, End::Branch { .. })) {
        for way in kernel.successors(branch) {
            let onwards = std::iter::successors(Some(way), |&block| below.post_dominator(block));
            let decided = onwards.take_while(|&block| Some(block) != below.post_dominator(branch));
            for block in decided.filter(|&block| has_collective(kernel, block)) {
                let is_inside = loops.innermost(block).is_some_and(|id| loops.contains(id, branch));
                deciders.entry((block, is_inside)).or_default().insert(branch);
            }
        }
    }
    deciders.into_values().filter(|branches| branches.len() == 1).flatten().collect()
}
