//! The loops in which a work-item may be waiting for another group.

use std::collections::{BTreeMap, BTreeSet};

use super::pace::authors_marks;
use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Access, Function, Op, Place, Ty, Value};

/// Those that look at what others write, with the place of one such look. Loops around them do not count.
pub fn spin_loops(kernel: &Function, cfg: &Cfg, loops: &Loops) -> BTreeMap<Loop, Option<Place>> {
    let used = BTreeSet::from_iter(cfg.order.iter().flat_map(|&block| kernel.operands(block)));
    let is_look = |value: &&Value| {
        matches!(kernel[**value].op, Op::Atomic(_) | Op::Load(Access { volatile: true, .. }))
            && used.contains(value)
    };
    let spin =
        |&block| Some((loops.innermost(block)?, kernel[*kernel[block].body.iter().find(is_look)?].place));
    cfg.order.iter().filter_map(spin).collect()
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
