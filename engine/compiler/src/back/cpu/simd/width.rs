//! How many parts a tile should have, and which way its rows should run.
//!
//! More parts hide the latency of a chain of results, and share scalar work and branches. They also take
//! more registers, more time to build, and wait longer for the slowest lane of a loop.

use super::plan::Plan;
use crate::back::cpu::target::Target;
use crate::ir::{Binary, Elem, Op, Space, Value};

/// Of vector instructions in a region, beyond which more parts only make the build slow.
const CODE_BUDGET: u32 = 1600;

/// What an access counts for that may be done lane by lane.
const SCATTERED_SIZE: u32 = 40;

/// How often a loop is taken to repeat.
const ITERATIONS: u64 = 8;

pub fn parts(plan: &Plan<'_>, target: Target) -> u32 {
    let function = plan.function;
    let registers = |value| match plan.stride(value) {
        Some(_) => 0,
        None => function[value].ty.elem.bits().div_ceil(32),
    };
    let for_loops = plan.innermost_loops().map(|(id, data)| {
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

/// About how many accesses an item makes that are far from its neighbour's.
pub fn leaps(plan: &Plan<'_>) -> u64 {
    let depth = |value: Value| plan.homes[value].map_or(0, |home| plan.loops.around(home).count());
    let leaping = plan.values().filter(|&value| leaping_address(plan, value).is_some());
    leaping.map(|value| ITERATIONS.pow(depth(value).min(4) as u32)).sum()
}

/// Whether a loop has each item walk a stretch of a buffer of its own, such as a row of a matrix. Those are often a
/// power of two apart, and the cache then holds the lines of only a few.
pub fn walks_apart(plan: &Plan<'_>) -> bool {
    let function = plan.function;
    let blocks = plan.innermost_loops().flat_map(|(_, data)| &data.blocks);
    let addresses =
        blocks.flat_map(|&block| &function[block].body).filter_map(|&it| leaping_address(plan, it));
    addresses.filter(|&address| function[address].ty.elem == Elem::Ptr(Space::Global)).any(|address| {
        let mut is_regular = true;
        plan.trace([address], |value| {
            let differs = plan.stride(value).is_none();
            let op = &function[value].op;
            is_regular &= !differs || matches!(op, Op::Param | Op::PtrAdd | Op::Cast(_)) || is_linear(op);
            differs
        });
        is_regular
    })
}

fn is_linear(op: &Op) -> bool {
    matches!(op, Op::Binary { op: Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, .. })
}

fn leaping_address(plan: &Plan<'_>, access: Value) -> Option<Value> {
    let inst = &plan.function[access];
    let address = matches!(inst.op, Op::Load(_) | Op::Store(_)).then(|| inst.args[0]);
    address.filter(|&address| !matches!(plan.likely_strides[address], Some(-64..=64)))
}
