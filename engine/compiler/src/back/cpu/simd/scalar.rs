//! When a region runs one work-item at a time. LLVM may then vectorize along an item's own loops and vectors.

use cranelift_entity::EntitySet;

use super::plan::Plan;
use crate::back::cpu::target::Target;
use crate::ir::{Binary, Inst, Op, Unary, Value};

/// How much longer the slowest lane of a divergent loop is taken to run than the average one.
const IDLING: f64 = 1.7;

/// A record of so many fields, or of so many bytes, is a vector's worth.
const WIDE_FIELDS: u64 = 8;
const WIDE_BYTES: u64 = 32;

/// Of instructions for each field, below which a record is little more than copied.
const LIGHT: usize = 4;

pub fn is_faster(plan: &Plan<'_>, target: Target) -> bool {
    mostly_gathers(plan, target) || maps_wide_records(plan)
}

/// Whether all that the region does is to write a wide record for each item, such as a `uchar16`, and it computes
/// each field on its own and all alike, or hardly at all. Lanes across items would spend their time on shuffles.
fn maps_wide_records(plan: &Plan<'_>) -> bool {
    let function = plan.function;
    let is_work = |inst: &&Inst| inst.op.has_effect() && !matches!(inst.op, Op::Peek | Op::Claim);
    let effects: Vec<_> = plan.values().map(|value| &function[value]).filter(is_work).collect();
    let (mut shared, mut sizes) = (EntitySet::new(), Vec::new());
    for inst in &effects {
        let (Op::Store(_), &[address, stored]) = (&inst.op, &inst.args[..]) else { return false };
        let bytes = function[stored].ty.bytes();
        let wide = WIDE_BYTES.min(WIDE_FIELDS * bytes)..=effects.len() as u64 * bytes;
        let mut is_apart = plan.likely_strides[address].is_some_and(|stride| wide.contains(&(stride as u64)));
        let mut size = 0;
        plan.trace([stored], |value| {
            let inst = &function[value];
            if !is_apart || plan.stride(value).is_some() {
                return false;
            }
            size += 1;
            is_apart = shared.insert(value) && !matches!(inst.op, Op::Param | Op::Host(_));
            !matches!(inst.op, Op::Load(_))
        });
        if !is_apart {
            return false;
        }
        sizes.push(size);
    }
    let is_alike = sizes.iter().all(|&size| size == sizes[0]);
    let is_light = sizes.iter().sum::<usize>() < LIGHT * sizes.len();
    !sizes.is_empty() && plan.loops.iter().next().is_none() && (is_alike || is_light)
}

/// Whether the region's time goes into loops that do little but gather, as over the rows of a compressed matrix
/// or over each item's own chunk. One item at a time then does less work, and reads memory in order.
fn mostly_gathers(plan: &Plan<'_>, target: Target) -> bool {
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
    for (id, data) in plan.innermost_loops() {
        let idling = if plan.shapes.is_divergent_loop(id) { IDLING } else { 1.0 };
        for (own, shared) in data.blocks.iter().flat_map(|&block| plan.function[block].values()).map(costs) {
            scalar += own;
            vector += shared * idling;
        }
    }
    scalar < vector
}
