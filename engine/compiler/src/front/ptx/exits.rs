//! In PTX a barrier does not wait for threads that have ended, so `if (i >= n) return;` may stand before one.
//! In OpenCL all must come. So where that may happen, a thread that ends goes on coming until all have ended.
//!
//! ```text
//! at a barrier:  latest = ++round; barrier();
//! at the end:    do { ++round; barrier(); } while (latest >= round);
//! ```
//!
//! A turnstile then makes one barrier of all these. `latest` may rise while it is read, but only after a round in
//! which some thread was at work, so all that have ended decide alike.

use cranelift_entity::{EntitySet, PrimaryMap};

use crate::analysis::{Cfg, PostDominators, Shapes};
use crate::ir::{Atomic, Binary, Compare, Edge, End, Function, Global, GlobalId, Op, Space, Ty};
use crate::pass::edit::{Builder, rewrite};
use crate::pass::ssa::Variables;
use crate::stop::convergence::{between, has_collective};
use crate::stop::outline::outline;
use crate::stop::turnstile::turnstile;

pub fn keep_ended_threads(kernel: &mut Function, globals: &mut PrimaryMap<GlobalId, Global>) {
    if !may_miss_a_barrier(kernel) {
        return;
    }
    let (bytes, addresses) = Default::default();
    let latest = globals.push(Global {
        name: "latest".into(),
        space: Space::Local,
        size: 4,
        align: 4,
        bytes,
        addresses,
    });
    let (exit, entry) = (outline(kernel), kernel.entry);
    let latest = kernel.append(entry, Op::Global(latest), &[], Ty::ptr(Space::Local), None);
    let (round, mut variables) = (kernel.create(Op::Param, &[], Ty::I32, None), Variables::default());
    let mut next_round = |builder: &mut Builder| {
        let next = builder.with_constant(Binary::Add, round, 1);
        variables.assign(round, next);
        next
    };
    rewrite(kernel, |builder, value| {
        if matches!(builder.function[value].op, Op::Barrier { .. }) {
            let round = next_round(builder);
            builder.emit(Op::Atomic(Atomic::Exchange), &[latest, round], Ty::I32);
        }
        builder.keep(value);
    });

    let [opening, end] = [(); 2].map(|()| kernel.add_block());
    let start = std::mem::replace(&mut kernel.blocks[entry].end, End::Jump(Edge::to(opening)));
    let mut builder = Builder::new(kernel, opening);
    let zero = builder.word(0);
    builder.emit(Op::Atomic(Atomic::Exchange), &[latest, zero], Ty::I32);
    builder.barrier(true);
    builder.end(start, exit);

    let round = next_round(&mut builder);
    builder.barrier(true);
    let seen = builder.emit(Op::Atomic(Atomic::Or), &[latest, zero], Ty::I32);
    // Rounds may wrap.
    let lead = builder.binary(Binary::Sub, seen, round);
    let condition = builder.compare(Compare::SLe, zero, lead);
    builder.end(End::Branch { condition, edges: [exit, end].map(Edge::to) }, end);
    builder.close(End::Return(None));

    variables.resolve(kernel);
    turnstile(kernel, &EntitySet::new());
    crate::pass::optimize(kernel);
}

/// Whether a barrier lies between a branch where threads may part, and where they are sure to meet again.
fn may_miss_a_barrier(kernel: &Function) -> bool {
    let cfg = Cfg::new(kernel);
    if !cfg.order.iter().any(|&block| has_collective(kernel, block)) {
        return false;
    }
    let (shapes, below) = (Shapes::new(kernel, &cfg, |_| None), PostDominators::new(kernel, &cfg));
    let partings = cfg.order.iter().filter(|&&block| shapes.is_divergent(block));
    partings
        .flat_map(|&block| between(kernel, block, below.post_dominator(block)))
        .any(|block| has_collective(kernel, block))
}
