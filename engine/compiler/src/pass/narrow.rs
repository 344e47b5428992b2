//! Does arithmetic in the narrow type where C widens an operand only to truncate the result, as in
//! `i += get_local_size(0)`. A stride survives that, and not the extension.

use super::edit::{Builder, rewrite};
use crate::ir::{Binary, Cast, Function, Op, Ty, Value};

/// Of the expressions that are looked into.
const DEPTH: u32 = 4;

pub fn narrow_arithmetic(function: &mut Function) {
    rewrite(function, |builder, value| {
        let inst = builder.function[value].clone();
        if inst.op == Op::Cast(Cast::Trunc)
            && inst.ty != Ty::BOOL
            && let Some((op, operands)) = widened_in_vain(builder.function, inst.args[0], inst.ty, DEPTH)
        {
            let operands = operands.map(|operand| narrow(builder, operand, inst.ty, DEPTH - 1));
            builder.redefine(value, Op::binary(op), &operands);
        } else {
            builder.keep(value);
        }
    });
}

/// The operation, if its low bits depend only on those of its operands, and one of them was extended from `ty`.
fn widened_in_vain(function: &Function, value: Value, ty: Ty, depth: u32) -> Option<(Binary, [Value; 2])> {
    let inst = &function[value];
    let Op::Binary { op: op @ (Binary::Add | Binary::Sub | Binary::Mul), .. } = inst.op else { return None };
    let was_extended = |&operand: &Value| match function[operand].op {
        Op::Cast(Cast::ZExt | Cast::SExt) => function[function[operand].args[0]].ty == ty,
        _ => widened_in_vain(function, operand, ty, depth - 1).is_some(),
    };
    (depth > 0 && inst.args.iter().any(was_extended)).then(|| (op, [inst.args[0], inst.args[1]]))
}

fn narrow(builder: &mut Builder, value: Value, ty: Ty, depth: u32) -> Value {
    match widened_in_vain(builder.function, value, ty, depth) {
        Some((op, operands)) => {
            let [a, b] = operands.map(|operand| narrow(builder, operand, ty, depth - 1));
            builder.binary(op, a, b)
        }
        None => builder.emit(Op::Cast(Cast::Trunc), &[value], ty),
    }
}
