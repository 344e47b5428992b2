//! The most that an integer can be, read as unsigned.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Cfg, incoming};
use crate::ir::{Binary, Cast, Function, Op, Query, Value};

/// No device takes a work-group of more items.
pub const LARGEST_GROUP: u64 = 1 << 16;

pub fn upper_bounds(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, u64> {
    let mut bounds = SecondaryMap::with_default(u64::MAX);
    let counters = rising_counters(function, cfg);
    for value in cfg.values(function) {
        let inst = &function[value];
        let arg = |index: usize| bounds[inst.args[index]];
        let constant = |index: usize| function.constant(inst.args[index]);
        let bound = match inst.op {
            Op::Const(bits) => Some(bits),
            Op::Param if counters.contains(value) => Some(inst.ty.elem.mask() / 2),
            Op::WorkItem(Query::LocalId | Query::LocalSize, _) => Some(LARGEST_GROUP),
            Op::Cast(Cast::ZExt | Cast::Trunc) => Some(arg(0)),
            Op::Cast(Cast::SExt) => Some(arg(0)).filter(|&x| x <= function[inst.args[0]].ty.elem.mask() / 2),
            Op::Select => Some(arg(1).max(arg(2))),
            Op::Binary { op: Binary::Add, .. } => arg(0).checked_add(arg(1)),
            Op::Binary { op: Binary::Mul, .. } => arg(0).checked_mul(arg(1)),
            Op::Binary { op: Binary::And, .. } => Some(arg(0).min(arg(1))),
            Op::Binary { op: Binary::Shl, .. } if arg(1) < 64 => arg(0).checked_mul(1 << arg(1)),
            Op::Binary { op: Binary::LShr, .. } => Some(arg(0) >> constant(1).map_or(0, |count| count % 64)),
            Op::Binary { op: Binary::UDiv, .. } => constant(1).and_then(|by| arg(0).checked_div(by)),
            Op::Binary { op: Binary::URem, .. } => constant(1).and_then(|by| by.checked_sub(1)),
            _ => None,
        };
        bounds[value] = bound.unwrap_or(u64::MAX).min(inst.ty.elem.mask());
    }
    bounds
}

/// The parameters that start at a constant which is not negative, and only ever gain such constants, with the
/// source's promise against overflow.
fn rising_counters(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let is_natural =
        |value: Value| function.constant(value).is_some_and(|bits| function[value].ty.elem.signed(bits) >= 0);
    let mut counters = EntitySet::new();
    for &block in &cfg.order[1..] {
        for (index, &param) in
            function[block].params.iter().enumerate().filter(|(_, it)| function[**it].ty.elem.is_int())
        {
            let rises = |arg: Value| match (&function[arg].op, &function[arg].args[..]) {
                (Op::Binary { op: Binary::Add, no_signed_wrap: true }, &[from, step]) => {
                    from == param && is_natural(step)
                }
                _ => is_natural(arg),
            };
            counters.extend(
                incoming(function, cfg, block).all(|(_, edge)| rises(edge.args[index])).then_some(param),
            );
        }
    }
    counters
}
