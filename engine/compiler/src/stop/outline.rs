//! Brings a kernel into the form that the other steps count on.
//!
//! Its entry block holds only what a resumed work-item can compute again, and leads to the start of the work.
//! There is one `Return`, and no branch leads straight into a loop.

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Liveness, Loops};
use crate::ir::{Binary, Block, Compare, Edge, End, Function, Op, Query, Ty, Value};
use crate::pass::edit::{Builder, split_end};

/// The longest chain of instructions that is computed again in place of being saved.
const DEEPEST: u32 = 12;

/// Gives the block that returns.
pub fn outline(kernel: &mut Function) -> Block {
    let entry = kernel.entry;
    let start = split_end(kernel, entry);
    let is_alloca = |&value: &Value| matches!(kernel[value].op, Op::Alloca { .. });
    (kernel.blocks[entry].body, kernel.blocks[start].body) =
        kernel[entry].body.iter().copied().partition(is_alloca);

    let cfg = Cfg::new(kernel);
    let (loops, exit) = (Loops::new(kernel, &cfg), kernel.add_block());
    kernel.blocks[exit].end = End::Return(None);
    for &block in &cfg.order {
        let mut end = take(&mut kernel.blocks[block].end);
        match &mut end {
            End::Return(_) | End::Unreachable => end = End::Jump(Edge::to(exit)),
            End::Branch { edges, .. } => {
                for edge in edges {
                    if loops.headed_by(edge.to).is_some_and(|id| !loops.contains(id, block)) {
                        let before = kernel.add_block();
                        kernel.blocks[before].end = End::Jump(std::mem::replace(edge, Edge::to(before)));
                    }
                }
            }
            _ => {}
        }
        kernel.blocks[block].end = end;
    }
    exit
}

/// Lets the work-items past the end of a row, which only fill up its last group, do nothing.
pub fn skip_padding(kernel: &mut Function, exit: Block) {
    let guard = split_end(kernel, kernel.entry);
    let start = split_end(kernel, guard);
    let mut builder = Builder::new(kernel, guard);
    let [id, offset, size] = [Query::GlobalId, Query::GlobalOffset, Query::GlobalSize]
        .map(|query| builder.emit(Op::WorkItem(query, 0), &[], Ty::I64));
    let position = builder.binary(Binary::Sub, id, offset);
    let condition = builder.compare(Compare::ULt, position, size);
    builder.close(End::Branch { condition, edges: [start, exit].map(Edge::to) });
}

/// Moves into the entry block all constants, and what is live into `blocks` and follows from the arguments and
/// ids alone. Such a value is neither saved nor merged with a restored one, so its stride stays in sight.
pub fn hoist(kernel: &mut Function, blocks: &[Block], convergent: &EntitySet<Block>) {
    let cfg = Cfg::new(kernel);
    let mut depth = SecondaryMap::<Value, Option<u32>>::new();
    kernel[kernel.entry].values().for_each(|value| depth[value] = Some(0));
    let work = || cfg.order[1..].iter().flat_map(|&block| &kernel[block].body).copied();
    for value in work().filter(|&value| kernel.is_cheap(value) || matches!(kernel[value].op, Op::Extract(_)))
    {
        let deepest = kernel[value].args.iter().try_fold(0, |most, &arg| Some(depth[arg]?.max(most)));
        depth[value] = deepest.filter(|&deepest| deepest < DEEPEST).map(|deepest| deepest + 1);
    }

    let liveness = Liveness::new(kernel, &cfg);
    let mut pending: Vec<_> = work().filter(|&value| kernel.constant(value).is_some()).collect();
    pending.extend(blocks.iter().flat_map(|&block| liveness.live_in(block)));
    let mut moving = EntitySet::new();
    while let Some(value) = pending.pop() {
        if depth[value].is_some() && moving.insert(value) {
            pending.extend(&kernel[value].args);
        }
    }
    for &block in &cfg.order[1..] {
        let (moved, kept): (Vec<_>, _) =
            kernel[block].body.iter().partition(|&&value| moving.contains(value));
        if !convergent.contains(block) {
            moved.iter().for_each(|&value| kernel.insts[value].op.allow_wrapping());
        }
        kernel.blocks[block].body = kept;
        kernel.blocks[cfg.order[0]].body.extend(moved);
    }
}
