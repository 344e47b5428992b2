//! What is known, and what is likely, of the numbers that become addresses.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Shape, Shapes, incoming};
use crate::ir::{Binary, Cast, Elem, Function, Op, Space, Ty, Value};

/// The extensions of 32-bit integers that only ever index an object of at most 1 GiB.
///
/// Where such an index leads to an access it is small, so neither it nor its neighbours in other lanes have
/// wrapped, and it may be taken as signed. That turns `a[i]` into one vector's load, without a test.
pub fn small_indices(function: &Function, cfg: &Cfg, small_buffers: bool) -> EntitySet<Value> {
    let (mut indices, mut has_other_uses) = (EntitySet::new(), EntitySet::new());
    for &block in cfg.order.iter().rev() {
        has_other_uses.extend(function[block].end.operands());
        for &value in function[block].body.iter().rev() {
            let (inst, is_offset) = (&function[value], !has_other_uses.contains(value));
            let offset = match inst.op {
                Op::PtrAdd => {
                    let is_buffer = matches!(inst.ty.elem, Elem::Ptr(Space::Global | Space::Constant));
                    (small_buffers || !is_buffer).then(|| inst.args[1])
                }
                _ => scaled(function, value).filter(|_| is_offset).map(|(index, _)| index),
            };
            has_other_uses.extend(inst.args.iter().copied().filter(|&arg| Some(arg) != offset));
            let extends = matches!(inst.op, Op::Cast(Cast::SExt | Cast::ZExt));
            if is_offset && extends && function[inst.args[0]].ty == Ty::I32 {
                indices.insert(value);
            }
        }
    }
    indices
}

/// `value` as another times a positive constant of a sane size.
pub fn scaled(function: &Function, value: Value) -> Option<(Value, i64)> {
    let inst = &function[value];
    let Op::Binary { op, .. } = inst.op else { return None };
    match (op, function.constant(inst.args[0]), function.constant(inst.args[1])) {
        (Binary::Mul, _, Some(by @ 1..0x4000_0000)) => Some((inst.args[0], by as i64)),
        (Binary::Mul, Some(by @ 1..0x4000_0000), _) => Some((inst.args[1], by as i64)),
        (Binary::Shl, _, Some(count @ 0..30)) => Some((inst.args[0], 1 << count)),
        _ => None,
    }
}

/// The stride that each value has in most tiles, although it is clamped or wraps round in a few.
/// It only says where a test at run time is worth its cost.
pub fn likely_strides(function: &Function, cfg: &Cfg, shapes: &Shapes) -> SecondaryMap<Value, Option<i64>> {
    let mut likely = SecondaryMap::<Value, Option<i64>>::new();
    for &block in &cfg.order {
        for (index, value) in function[block].values().enumerate() {
            let inst = &function[value];
            let arg = |at: usize| likely[inst.args[at]];
            let steepest = |values: &mut dyn Iterator<Item = Value>| {
                let strides: Option<Vec<_>> = values.map(|value| likely[value]).collect();
                strides?.into_iter().max_by_key(|stride| stride.unsigned_abs())
            };
            let guess = || match inst.op {
                Op::Param => {
                    let entries =
                        incoming(function, cfg, block).filter(|&(from, _)| !cfg.is_back_edge(from, block));
                    steepest(&mut entries.map(|(_, edge)| edge.args[index]))
                }
                Op::Select => steepest(&mut inst.args[1..].iter().copied()),
                Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) => arg(0),
                Op::PtrAdd | Op::Binary { op: Binary::Add, .. } => arg(0)?.checked_add(arg(1)?),
                Op::Binary { op: Binary::Sub, .. } => arg(0)?.checked_sub(arg(1)?),
                Op::Binary { op, .. } => match (scaled(function, value), op, arg(0)?, arg(1)?) {
                    (Some((factor, by)), ..) => likely[factor]?.checked_mul(by),
                    (_, Binary::SRem | Binary::URem | Binary::And, stride, 0) => Some(stride),
                    (_, Binary::SDiv | Binary::UDiv | Binary::LShr | Binary::AShr, 1, 0) | (_, _, 0, 0) => {
                        Some(0)
                    }
                    _ => None,
                },
                _ => None,
            };
            likely[value] = match shapes[value] {
                Shape::Uniform => Some(0),
                Shape::Strided(stride) | Shape::StridedUnlessWrapped(stride) => Some(stride),
                Shape::Varying => guess(),
            };
        }
    }
    likely
}
