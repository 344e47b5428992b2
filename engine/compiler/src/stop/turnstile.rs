//! Makes one barrier of all that a kernel has, for when nothing shows where its work-items meet.
//!
//! ```text
//! for (next = start; next != none; barrier()) next = run the code that follows barrier `next`;
//! ```
//!
//! The body of that loop is a station, whatever the control flow was.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;

use super::convergence::is_collective;
use super::outline::hoist;
use crate::analysis::{Cfg, Liveness};
use crate::ir::{Block, Compare, Edge, End, Function, Op, Ty, Value};
use crate::pass::edit::{Builder, rewrite};
use crate::pass::make_reducible;
use crate::pass::ssa::Variables;

/// Gives the loop's header, and the block of its barrier.
pub fn turnstile(kernel: &mut Function, convergent: &EntitySet<Block>) -> (Block, Block) {
    let (mut cuts, mut global) = (Vec::new(), false);
    rewrite(kernel, |builder, value| {
        let op = builder.function[value].op.clone();
        // An asynchronous copy stays, at the start of a turn, where no work-item can be missing.
        if is_collective(&op) {
            let after = builder.function.add_block();
            cuts.push((builder.block, after));
            builder.end(End::Jump(Edge::to(after)), after);
        }
        match op {
            Op::Barrier { global: fence } => global |= fence,
            _ => builder.keep(value),
        }
    });
    hoist(kernel, &cuts.iter().map(|&(_, after)| after).collect::<Vec<_>>(), convergent);

    let cfg = Cfg::new(kernel);
    let (liveness, mut variables) = (Liveness::new(kernel, &cfg), Variables::for_all(kernel, &cfg));
    let fixed: BTreeSet<_> = kernel[kernel.entry].values().collect();
    let live = |block| liveness.live_in(block).iter().copied().filter(|value| !fixed.contains(value));
    let carried: BTreeSet<Value> = cuts.iter().flat_map(|&(_, after)| live(after)).collect();

    let [header, barrier, exit] = [(); 3].map(|()| kernel.add_block());
    let [turn, next] = [header, barrier].map(|block| kernel.add_param(block, Ty::I32));
    let mut builder = Builder::new(kernel, cfg.order[0]);
    let numbers: Vec<_> = (0..cuts.len() as u64 + 2).map(|number| builder.word(number)).collect();
    let (none, first, later) = (numbers[0], numbers[1], &numbers[2..]);
    let start = builder.function[builder.block].end.clone();
    builder.end(End::Jump(Edge { to: header, args: vec![first] }), header);
    for (&(_, after), &number) in cuts.iter().zip(later) {
        let is_next = builder.compare(Compare::Eq, turn, number);
        builder.leave_if(is_next, Edge::to(after));
    }
    builder.end(start, barrier);
    builder.barrier(global);
    let condition = builder.equals(next, 0);
    builder
        .end(End::Branch { condition, edges: [Edge::to(exit), Edge { to: header, args: vec![next] }] }, exit);
    builder.close(End::Return(None));

    let returns = cfg.order.iter().filter(|&&block| matches!(kernel[block].end, End::Return(_)));
    let mut arrivals: Vec<_> = returns.map(|&block| (block, none, BTreeSet::new())).collect();
    arrivals.extend(
        cuts.iter().zip(later).map(|(&(before, after), &number)| (before, number, live(after).collect())),
    );
    for (block, number, needed) in arrivals {
        let mut builder = Builder::new(kernel, block);
        // Or else each value would seem live through every turn.
        variables.forget(&mut builder, carried.difference(&needed).copied());
        builder.close(End::Jump(Edge { to: barrier, args: vec![number] }));
    }
    variables.resolve(kernel);
    make_reducible(kernel);
    (header, barrier)
}
