//! What is known, and what is likely, of the numbers that become addresses.

use std::iter::successors;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Shapes, incoming, upper_bounds};
use crate::ir::{Binary, Cast, Elem, Function, Op, Space, Ty, Value};

/// Up to here, neither an index nor its neighbours in other lanes are near to wrapping.
const SMALL: u64 = 1 << 30;

/// An address as `array + cast(index) * size of unit`, with an index of 32 bits at most.
#[derive(Debug, Clone, Copy)]
pub struct Indexed {
    pub array: Value,
    pub index: Value,
    pub cast: Cast,
    pub unit: Elem,
    /// The index cannot wrap between lanes that use the address.
    pub is_small: bool,
}

/// The extensions of 32-bit integers that do nothing but index objects of at most [`SMALL`] elements.
///
/// Wherever such an index leads to an access, it may be taken as signed and as not having wrapped.
/// That turns `a[i]` into one vector's load, without a test. An index is only as small as its object if nothing
/// else in the address takes it back, as `first` does in `*(a + i - first)`.
pub fn small_indices(function: &Function, cfg: &Cfg, largest_buffer: u64) -> EntitySet<Value> {
    // A signed index may itself take back a long step forward.
    let bounds = upper_bounds(function, cfg);
    let has_leapt = |pointer: Value| {
        let steps = successors(Some(&function[pointer]), |inst| Some(&function[*inst.args.first()?]));
        let mut offsets = steps.take_while(|inst| inst.op == Op::PtrAdd).map(|inst| inst.args[1]);
        offsets
            .any(|it| function.constant(it).map_or(bounds[it] > SMALL, |bytes| bytes as i64 > SMALL as i64))
    };
    // How large each value can be where it matters. For a pointer: zero, unless it may yet be moved far back.
    let (mut indices, mut reach) = (EntitySet::new(), SecondaryMap::<Value, u64>::new());
    for &block in cfg.order.iter().rev() {
        function[block].end.operands().for_each(|operand| reach[operand] = u64::MAX);
        for &value in function[block].body.iter().rev() {
            let inst = &function[value];
            let bounded = match (&inst.op, inst.ty.elem) {
                (Op::Load(_) | Op::Store(_) | Op::Atomic(_), _)
                    if !inst.args[1..].contains(&inst.args[0]) =>
                {
                    Some((inst.args[0], 0))
                }
                (Op::PtrAdd, _) if reach[value] > 0 || !is_anchored(function, inst.args[0]) => None,
                (Op::PtrAdd, _) if !is_forward(function, inst.args[1]) && has_leapt(inst.args[0]) => None,
                (Op::PtrAdd, Elem::Ptr(Space::Local | Space::Private)) => Some((inst.args[1], SMALL)),
                (Op::PtrAdd, _) => Some((inst.args[1], largest_buffer)),
                _ if reach[value] == u64::MAX => None,
                _ => scaled(function, value).map(|(factor, by)| (factor, reach[value].div_ceil(by as u64))),
            };
            let base = (inst.op == Op::PtrAdd && is_forward(function, inst.args[1]))
                .then(|| (inst.args[0], reach[value]));
            for &arg in &inst.args {
                let known = [bounded, base].into_iter().flatten().find(|&(operand, _)| operand == arg);
                let most = known.map_or(u64::MAX, |(_, most)| most);
                reach[arg] = reach[arg].max(most);
            }
            let extends_word = extension(function, value).is_some_and(|(_, it)| function[it].ty == Ty::I32);
            if reach[value] <= SMALL && extends_word {
                indices.insert(value);
            }
        }
    }
    indices
}

/// Whether a pointer is the start of an object, or was only moved forward from one.
fn is_anchored(function: &Function, mut pointer: Value) -> bool {
    while function[pointer].op == Op::PtrAdd && is_forward(function, function[pointer].args[1]) {
        pointer = function[pointer].args[0];
    }
    matches!(function[pointer].op, Op::Global(_) | Op::Alloca { .. }) || function.params().contains(&pointer)
}

/// Whether an offset is surely not negative, or only by a little.
fn is_forward(function: &Function, offset: Value) -> bool {
    match function[scaled(function, offset).map_or(offset, |(factor, _)| factor)].op {
        Op::Const(bytes) => bytes as i64 > -0x10_0000,
        ref op => matches!(op, Op::Cast(Cast::ZExt) | Op::WorkItem(..)),
    }
}

/// The cast and its operand, if `value` extends an integer.
pub fn extension(function: &Function, value: Value) -> Option<(Cast, Value)> {
    match (&function[value].op, &function[value].args[..]) {
        (&Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), &[narrow]) if function[narrow].ty != Ty::BOOL => {
            Some((cast, narrow))
        }
        _ => None,
    }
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

/// The stride that each value has in most tiles, although it is clamped, wraps round or has low bits flipped in a few.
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
                    (_, Binary::SRem | Binary::URem, stride, 0)
                    | (_, Binary::And | Binary::Or | Binary::Xor, stride, 0)
                    | (_, Binary::And | Binary::Or | Binary::Xor, 0, stride) => Some(stride),
                    (_, Binary::SDiv | Binary::UDiv | Binary::LShr | Binary::AShr, 1, 0) | (_, _, 0, 0) => {
                        Some(0)
                    }
                    _ => None,
                },
                _ => None,
            };
            likely[value] = shapes[value].presumed_stride().or_else(guess);
        }
    }
    likely
}
