//! The loops in which a work-item may be waiting for another.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;

use super::addresses::{Addresses, touches};
use super::convergence::{has_collective, is_collective};
use super::pace::authors_marks;
use super::retry::retries;
use crate::analysis::{Cfg, Loop, Loops, reached};
use crate::ir::{Access, Block, Function, Module, Op, Place, Space, Ty, Value};

/// Where a loop finds what others write: the innermost loop, the block and the instruction.
fn looks(kernel: &Function, cfg: &Cfg, loops: &Loops) -> Vec<(Loop, Block, Value)> {
    let used = BTreeSet::from_iter(cfg.operands(kernel));
    let looping = cfg.order.iter().filter_map(|&block| Some((loops.innermost(block)?, block)));
    let all = looping.flat_map(|(id, block)| kernel[block].body.iter().map(move |&value| (id, block, value)));
    let fenced = BTreeSet::from_iter(all.clone().filter(|it| kernel[it.2].op == Op::Fence).map(|it| it.0));
    let is_look = |id: Loop, value: Value| match kernel[value].op {
        Op::Atomic(_) | Op::Load(Access { volatile: true, .. }) => true,
        Op::Load(_) => fenced.contains(&id) && kernel[kernel[value].args[0]].ty != Ty::ptr(Space::Private),
        _ => false,
    };
    all.filter(|&(id, _, value)| is_look(id, value) && used.contains(&value)).collect()
}

/// Those that look at what others write, with the place of one such look. Loops around them do not count.
pub fn spin_loops(kernel: &Function, cfg: &Cfg, loops: &Loops) -> BTreeMap<Loop, Option<Place>> {
    looks(kernel, cfg, loops).into_iter().rev().map(|(id, _, look)| (id, kernel[look].place)).collect()
}

/// An author's marks replace the compiler's. But a group that could not stop where it spins would wait for ever
/// for one that has.
pub fn mark_beside_author(kernel: &mut Function) {
    let cfg = Cfg::new(kernel);
    if authors_marks(kernel, &cfg).next().is_none() {
        return;
    }
    let loops = Loops::new(kernel, &cfg);
    for (id, place) in spin_loops(kernel, &cfg, &loops) {
        let mark = kernel.create(Op::Mark, &[], Ty::VOID, place);
        kernel.blocks[loops[id].header].body.insert(0, mark);
    }
}

/// The blocks on the way from a spin to a write that may end another item's, as from taking a lock to giving it back.
/// A barrier there would have the holder wait for siblings that wait for it.
pub fn holding_blocks(module: &Module, kernel: &Function, convergent: &EntitySet<Block>) -> BTreeSet<Block> {
    let cfg = Cfg::new(kernel);
    let (loops, addresses) = (Loops::new(kernel, &cfg), Addresses::new(module, kernel, &cfg));
    let retries = retries(kernel, &cfg, &loops);
    let mut holding = BTreeSet::new();
    for (id, start, look) in looks(kernel, &cfg, &loops) {
        if convergent.contains(start) || retries.iter().any(|retry| retry.of == id && retry.is_lock_free()) {
            continue;
        }
        let releases = |&block: &Block| {
            let before_barrier =
                kernel[block].body.iter().take_while(|&&value| !is_collective(&kernel[value].op));
            let mut touched = before_barrier.flat_map(|&value| touches(&kernel[value]));
            touched
                .any(|touch| touch.writes && addresses.may_meet(kernel, touch.pointer, kernel[look].args[0]))
        };
        let is_open = |block: Block| block == start || !has_collective(kernel, block);
        let onwards = reached([start], |block| kernel.successors(block).filter(move |_| is_open(block)));
        let before =
            |block| cfg.predecessors(block).iter().copied().filter(|&it| onwards.contains(it) && is_open(it));
        holding.extend(reached(onwards.iter().filter(releases), before).iter());
    }
    holding
}
