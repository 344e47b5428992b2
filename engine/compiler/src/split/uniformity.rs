//! Which values are the same in a whole work-group.
//!
//! That is more than [`Shapes`] promises by itself, because the items of a region run one after another, and
//! because a cut gathers all that reach it, by whatever way.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;

use super::cuts::Cuts;
use crate::analysis::{Cfg, Loops, PostDominators, Shape, Shapes};
use crate::ir::{Block, Elem, End, Function, Op, Region, Space, Value};

pub struct Uniformity {
    shapes: Shapes,
    post_dominators: PostDominators,
}

impl Uniformity {
    pub fn new(kernel: &Function, cfg: &Cfg, cuts: &Cuts) -> Self {
        let mut varying = unsteady_loads(kernel, cuts);
        let solve = |varying: &EntitySet<Value>| {
            Shapes::seeded_by_value(kernel, cfg, |value| varying.contains(value).then_some(Shape::Varying))
        };
        let shapes = solve(&varying);
        // Items that pass a barrier by in some iterations may meet at it with different counts.
        let loops = Loops::new(kernel, cfg);
        let blocks = shapes.bypassed(cfg, &loops);
        let bypassed = cuts.regions.values().filter(|extent| blocks.contains(extent.start));
        let out_of_step: BTreeSet<_> =
            bypassed.filter_map(|extent| loops.around(extent.start).last()).collect();
        let blocks = out_of_step.iter().flat_map(|&id| &loops[id].blocks);
        varying.extend(
            blocks.flat_map(|&block| kernel[block].values()).filter(|&value| !kernel[value].op.is_pure()),
        );
        let shapes = if out_of_step.is_empty() { shapes } else { solve(&varying) };
        Self { shapes, post_dominators: PostDominators::new(kernel, cfg) }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shapes.is_uniform(value)
    }

    /// Whether items take the value out of a loop at different times, when its operands were not the same.
    pub fn is_out_of_step(&self, value: Value) -> bool {
        self.shapes.is_out_of_step(value)
    }

    /// The region has one exit, or items that part in it meet again before any exit.
    pub fn has_same_exit(&self, kernel: &Function, cuts: &Cuts, region: Region) -> bool {
        let blocks = &cuts.regions[region].blocks;
        let exit = |block: Block| match kernel[block].end {
            End::Return(_) => Some(None),
            _ => cuts.after(kernel, block).map(Some),
        };
        let meets_again = |&branch: &Block| {
            let meeting = self.post_dominators.post_dominator(branch);
            let (mut pending, mut seen) = (vec![branch], BTreeSet::new());
            while let Some(block) = pending.pop_if(|block| exit(*block).is_none()) {
                pending.extend(kernel.successors(block).filter(|&to| Some(to) != meeting && seen.insert(to)));
            }
            pending.is_empty()
        };
        blocks.iter().filter_map(|&block| exit(block)).collect::<BTreeSet<_>>().len() <= 1
            || blocks.iter().filter(|&&block| self.shapes.is_divergent(block)).all(meets_again)
    }
}

/// Loads that an item which runs earlier in the same region may change, for all that is known.
fn unsteady_loads(kernel: &Function, cuts: &Cuts) -> EntitySet<Value> {
    let target = |pointer: Value| {
        let base = kernel.base_of(pointer);
        // Parameters may share memory with each other, but with no variable.
        let variable = match kernel[base].op {
            Op::Global(id) => Some(Some(id)),
            _ => kernel.params().contains(&base).then_some(None),
        };
        (kernel[pointer].ty.elem, variable)
    };
    let mut loads = EntitySet::new();
    for extent in cuts.regions.values() {
        let body = || {
            extent.blocks.iter().flat_map(|&block| &kernel[block].body).map(|&value| (value, &kernel[value]))
        };
        let mut written = BTreeSet::new();
        for (_, inst) in body() {
            let pointers = match inst.op {
                Op::Store(_) | Op::CopyBytes { .. } | Op::SetBytes { .. } | Op::Atomic(_) => &inst.args[..1],
                Op::Claim => &inst.args[..1],
                Op::Builtin(_) => &inst.args,
                _ => &[],
            };
            written.extend(pointers.iter().map(|&pointer| target(pointer)));
        }
        loads.extend(
            body().filter(|(_, inst)| matches!(inst.op, Op::Peek | Op::Claim)).map(|(value, _)| value),
        );
        for (value, inst) in body().filter(|(_, inst)| matches!(inst.op, Op::Load(_))) {
            let (space, variable) = target(inst.args[0]);
            let may_change = written.iter().any(|&(other_space, other)| {
                other_space == space && variable.zip(other).is_none_or(|(a, b)| a == b)
            });
            // No item writes another's private memory.
            loads.extend((may_change && space != Elem::Ptr(Space::Private)).then_some(value));
        }
    }
    loads
}
