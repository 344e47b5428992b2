//! Finds the regions that must run one work-item at a time, or never end.

use crate::analysis::{Cfg, Loops, homes, trace};
use crate::ir::{Access, Block, Elem, End, Function, Op, Space, Value};

/// Whether a loop may go on until another work-item writes something, as at a spin lock. Lanes move in step, so
/// one that has the lock would wait for those that spin.
pub fn may_wait_for_others(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    let (loops, homes) = (Loops::new(function, &cfg), homes(function, &cfg));
    let is_in_loop = |value: Value| homes[value].and_then(|home| loops.innermost(home)).is_some();
    let repeated = || cfg.values(function).filter(|&value| is_in_loop(value)).map(|value| &function[value]);
    let condition = |&block: &Block| match function[block].end {
        End::Branch { condition, .. } if loops.innermost(block).is_some() => Some(condition),
        _ => None,
    };
    let is_private = |address: Value| function[address].ty.elem == Elem::Ptr(Space::Private);
    let has_fence = repeated().any(|inst| inst.op == Op::Fence);
    let sees_others = |roots: Vec<Value>| {
        let (mut directly, mut reads_private) = (false, false);
        trace(function, &cfg, &homes, roots, |value| {
            match function[value].op {
                _ if !is_in_loop(value) => return false,
                Op::Load(_) if is_private(function[value].args[0]) => reads_private = true,
                Op::Atomic(_) | Op::Load(Access { volatile: true, .. }) => directly = true,
                Op::Load(_) => directly |= has_fence,
                _ => {}
            }
            true
        });
        (directly, reads_private)
    };
    let (directly, reads_private) = sees_others(cfg.order.iter().filter_map(condition).collect());
    let kept = repeated().filter(|inst| matches!(inst.op, Op::Store(_)) && is_private(inst.args[0]));
    directly || reads_private && sees_others(kept.map(|inst| inst.args[1]).collect()).0
}
