//! Simpler ways to the same bits. No rule reorders or drops floating-point arithmetic.

use smallvec::SmallVec;

use super::evaluate::{evaluate, is_portable};
use crate::ir::{Binary, Cast, Compare, Elem, Function, Inst, Op, Value};

pub enum Simpler {
    Same(Value),
    Constant(u64),
    Inst(Op, SmallVec<[Value; 3]>),
    /// An operation on a value and a constant, which is of its type or a pointer's offset.
    WithConstant(Op, Value, u64),
}

use Simpler::{Constant, Same, WithConstant};

fn inst(op: Op, args: &[Value]) -> Option<Simpler> {
    Some(Simpler::Inst(op, args.into()))
}

/// One step. Repeated steps come to an end.
pub fn simpler(function: &Function, of: &Inst) -> Option<Simpler> {
    if let Op::Extract(lane) = of.op {
        let vector = &function[of.args[0]];
        return (vector.op == Op::Build).then(|| Same(vector.args[usize::from(lane)]));
    }
    let first = function[*of.args.first()?].ty;
    if of.ty.lanes != 1 || first.lanes != 1 {
        return None;
    }
    if let Some(bits) = constant(function, of, first.elem) {
        return Some(Constant(bits));
    }
    match (&of.op, &of.args[..]) {
        (&Op::Binary { op, .. }, &[a, b]) if of.ty.elem.is_int() => binary(function, of, op, a, b),
        (&Op::Compare(op), &[a, b]) if first.elem.is_int() => compare(function, op, a, b),
        (Op::Cast(_), &[x]) if first == of.ty => Some(Same(x)),
        (&Op::Cast(op), &[x]) => cast(function, op, x, of.ty.elem),
        (Op::Select, &[condition, a, b]) => select(function, condition, a, b),
        (Op::PtrAdd, &[pointer, bytes]) => match (function.constant(bytes)?, &function[pointer]) {
            (0, _) => Some(Same(pointer)),
            (bytes, Inst { op: Op::PtrAdd, args, .. }) => {
                Some(WithConstant(Op::PtrAdd, args[0], function.constant(args[1])?.wrapping_add(bytes)))
            }
            _ => None,
        },
        _ => None,
    }
}

fn constant(function: &Function, of: &Inst, from: Elem) -> Option<u64> {
    let is_exact = |bits, elem| of.op == Op::Cast(Cast::Bits) || is_portable(bits, elem);
    let known = |&arg: &Value| function.constant(arg).filter(|&bits| is_exact(bits, function[arg].ty.elem));
    let args: SmallVec<[u64; 3]> = of.args.iter().map(known).collect::<Option<_>>()?;
    // A null pointer is the only constant one.
    evaluate(&of.op, &args, from, of.ty.elem)
        .filter(|&bits| is_exact(bits, of.ty.elem) && !(of.ty.elem.is_ptr() && bits != 0))
}

fn binary(function: &Function, of: &Inst, op: Binary, a: Value, b: Value) -> Option<Simpler> {
    use Binary::*;
    let ones = of.ty.elem.mask();
    let key = |value| (function.constant(value).is_some(), value);
    match (op, function.constant(b)) {
        // Constants go to the right, and the rest in one order, so that equal values look equal.
        (Add | Mul | And | Or | Xor, _) if key(a) > key(b) => inst(of.op.clone(), &[b, a]),
        (And | Or, _) if a == b => Some(Same(a)),
        (Sub | Xor, _) if a == b => Some(Constant(0)),
        (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (Mul | UDiv | SDiv, Some(1)) => Some(Same(a)),
        (Mul | And, Some(0)) | (URem | SRem, Some(1)) => Some(Constant(0)),
        (And, Some(bits)) if bits == ones => Some(Same(a)),
        (Or, Some(bits)) if bits == ones => Some(Same(b)),
        (UDiv, Some(by)) if by.is_power_of_two() => {
            Some(WithConstant(Op::binary(LShr), a, by.ilog2().into()))
        }
        (URem, Some(by)) if by.is_power_of_two() => Some(WithConstant(Op::binary(And), a, by - 1)),
        (And | Or | Xor, Some(bits)) if function[a].op == of.op => {
            let inner = &function[a].args;
            let both = evaluate(&of.op, &[function.constant(inner[1])?, bits], of.ty.elem, of.ty.elem)?;
            Some(WithConstant(of.op.clone(), inner[0], both))
        }
        _ => None,
    }
}

/// C widens a truth to `int`, only to compare it with zero.
fn compare(function: &Function, op: Compare, a: Value, b: Value) -> Option<Simpler> {
    if a == b {
        return Some(Constant(matches!(op, Compare::Eq | Compare::SLe | Compare::ULe).into()));
    }
    match (op, &function[a], function.constant(b)?) {
        (Compare::Ne, truth, 0) if truth.ty.elem == Elem::Bool => Some(Same(a)),
        (Compare::Eq, truth, 0) if truth.ty.elem == Elem::Bool => {
            Some(WithConstant(Op::binary(Binary::Xor), a, 1))
        }
        (Compare::Eq | Compare::Ne, Inst { op: Op::Cast(Cast::ZExt | Cast::SExt), args, .. }, 0) => {
            Some(WithConstant(Op::Compare(op), args[0], 0))
        }
        _ => None,
    }
}

fn cast(function: &Function, op: Cast, x: Value, to: Elem) -> Option<Simpler> {
    use Cast::*;
    let Inst { op: Op::Cast(inner), args, .. } = &function[x] else { return None };
    let from = Some(function[args[0]].ty).filter(|ty| ty.lanes == 1)?.elem;
    match (*inner, op) {
        (ZExt | SExt, Trunc) | (Bits, Bits) | (PtrToInt, IntToPtr) | (IntToPtr, PtrToInt) if from == to => {
            Some(Same(args[0]))
        }
        (ZExt | SExt | Trunc, Trunc) if from.bits() > to.bits() => inst(Op::Cast(Trunc), args),
        (ZExt | SExt, Trunc | SExt) | (ZExt, ZExt) => inst(Op::Cast(*inner), args),
        _ => None,
    }
}

fn select(function: &Function, condition: Value, a: Value, b: Value) -> Option<Simpler> {
    let is_truth = function[a].ty.elem == Elem::Bool;
    match [condition, a, b].map(|value| function.constant(value)) {
        [Some(0), ..] => Some(Same(b)),
        [Some(_), ..] => Some(Same(a)),
        _ if a == b => Some(Same(a)),
        [_, _, Some(0)] if is_truth => inst(Op::binary(Binary::And), &[condition, a]),
        [_, Some(1), _] if is_truth => inst(Op::binary(Binary::Or), &[condition, b]),
        _ => inst(Op::Select, &[negated(function, condition)?, b, a]),
    }
}

/// What a condition is the opposite of.
pub fn negated(function: &Function, condition: Value) -> Option<Value> {
    let Inst { op, args, .. } = &function[condition];
    (*op == Op::binary(Binary::Xor) && function.constant(args[1]) == Some(1)).then(|| args[0])
}
