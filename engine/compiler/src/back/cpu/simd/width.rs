//! How many parts a tile should have.
//!
//! More parts hide the latency of a chain of results, and share scalar work and branches. They also take
//! more registers, more time to build, and wait longer for the slowest lane of a loop.

use cranelift_entity::EntitySet;

use super::plan::Plan;
use crate::analysis::{Loop, LoopData, incoming};
use crate::back::cpu::target::Target;
use crate::ir::{Access, Binary, Block, Elem, End, Op, Unary, Value};

/// Of vector instructions in a region, beyond which more parts only make the build slow.
const CODE_BUDGET: u32 = 1600;

/// What an access counts for that may be done lane by lane.
const SCATTERED_SIZE: u32 = 40;

/// How much longer the slowest lane of a divergent loop is taken to run than the average one.
const IDLING: f64 = 1.7;

pub fn parts(plan: &Plan<'_>, target: Target) -> u32 {
    let function = plan.function;
    let registers = |value| match plan.stride(value) {
        Some(_) => 0,
        None => function[value].ty.elem.bits().div_ceil(32),
    };
    let for_loops = innermost_loops(plan).map(|(id, data)| {
        let values = data.blocks.iter().flat_map(|&block| function[block].values());
        let is_carried =
            |&value: &Value| plan.survivors.contains(value) || function[data.header].params.contains(&value);
        let mask = plan.shapes.is_divergent_loop(id) && target.mask() != Elem::Bool;
        let carried = values.filter(is_carried).map(registers).sum::<u32>() + u32::from(mask);
        target.registers() * 3 / 4 / carried.max(1)
    });
    let scattered = plan.scattered_accesses() as u32;
    let size = plan.values().map(registers).sum::<u32>() + scattered * SCATTERED_SIZE;
    let most = if scattered > 0 { 4 } else { 8 };
    let parts = for_loops.min().unwrap_or(4).min(most).min(CODE_BUDGET / size.max(1));
    1 << parts.max(1).ilog2()
}

/// Whether a loop may go on until another work-item writes something, as at a spin lock. Lanes move in step, so
/// one that has the lock would wait for those that spin.
pub fn may_wait_for_others(plan: &Plan<'_>) -> bool {
    let (function, cfg) = (plan.function, &plan.cfg);
    let is_in_loop = |block| plan.loops.innermost(block).is_some();
    let condition = |&block: &Block| match function[block].end {
        End::Branch { condition, .. } if is_in_loop(block) => Some(condition),
        _ => None,
    };
    let (mut causes, mut seen): (Vec<_>, _) =
        (cfg.order.iter().filter_map(condition).collect(), EntitySet::new());
    while let Some(value) = causes.pop() {
        let Some(home) = plan.homes[value].filter(|&home| is_in_loop(home) && seen.insert(value)) else {
            continue;
        };
        if matches!(function[value].op, Op::Atomic(_) | Op::Load(Access { volatile: true, .. })) {
            return true;
        }
        causes.extend(&function[value].args);
        if let Some(index) = function[home].params.iter().position(|&param| param == value) {
            causes.extend(incoming(function, cfg, home).map(|(_, edge)| edge.args[index]));
        }
    }
    false
}

/// Whether the region's time goes into loops that do little but gather, as over the rows of a compressed matrix
/// or over each item's own chunk. One item at a time then does less work, and reads memory in order.
pub fn is_better_scalar(plan: &Plan<'_>, target: Target) -> bool {
    // Rough cycles for one item, as scalar code and in a lane.
    let lane = 1.0 / f64::from(target.lanes());
    let costs = |value: Value| match plan.function[value].op {
        Op::Param | Op::Const(_) | Op::PtrAdd => (0.0, 0.0),
        Op::Load(_) | Op::Store(_) => match plan.likely_strides[plan.function[value].args[0]] {
            Some(0) => (0.5, lane),
            // One item at a time leaps from line to line.
            Some(-64..=64) => (4.0, 2.0 * lane),
            _ => (0.5, if target == Target::Avx512 { 1.0 } else { 2.0 }),
        },
        Op::Atomic(_) | Op::Host(_) | Op::Printf(_) => (2.0, 2.0 / IDLING),
        Op::Unary(Unary::Sqrt) | Op::Binary { op: Binary::FDiv, .. } => (4.0, 5.0 * lane),
        _ => (0.3, 0.5 * lane),
    };
    let (mut scalar, mut vector) = (0.0, 0.0);
    for (id, data) in innermost_loops(plan) {
        let idling = if plan.shapes.is_divergent_loop(id) { IDLING } else { 1.0 };
        for (own, shared) in data.blocks.iter().flat_map(|&block| plan.function[block].values()).map(costs) {
            scalar += own;
            vector += shared * idling;
        }
    }
    scalar < vector
}

fn innermost_loops<'a>(plan: &'a Plan<'_>) -> impl Iterator<Item = (Loop, &'a LoopData)> {
    plan.loops
        .iter()
        .filter(|(id, data)| data.blocks.iter().all(|&block| plan.loops.innermost(block) == Some(*id)))
}
