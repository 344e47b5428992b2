//! How many parts a tile should have.
//!
//! More parts hide the latency of a chain of results, and share scalar work and branches. They also take
//! more registers, more time to build, and wait longer for the slowest lane of a loop.

use super::plan::Plan;
use crate::back::cpu::target::Target;
use crate::ir::{Elem, Value};

/// Of vector instructions in a region, beyond which more parts only make the build slow.
const CODE_BUDGET: u32 = 1600;

/// What an access counts for that may be done lane by lane.
const SCATTERED_SIZE: u32 = 40;

pub fn parts(plan: &Plan<'_>, target: Target) -> u32 {
    let function = plan.function;
    let registers = |value| match plan.stride(value) {
        Some(_) => 0,
        None => function[value].ty.elem.bits().div_ceil(32),
    };
    let innermost = plan
        .loops
        .iter()
        .filter(|(id, data)| data.blocks.iter().all(|&block| plan.loops.innermost(block) == Some(*id)));
    let for_loops = innermost.map(|(id, data)| {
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
