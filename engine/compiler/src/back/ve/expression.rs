//! C for the operations that have no effect.
//!
//! Vector registers have no narrow lanes, so an integer of under 32 bits is a `u32` whose other bits are 0.

use crate::back::spelling::{binary_operator, compare_operator, unary_name};
use crate::ir::{Binary, Cast, Compare, Elem, Function, Op, Unary, Value};
use crate::library::host_name;

pub fn c_type(elem: Elem) -> &'static str {
    match elem {
        Elem::Bool | Elem::I8 | Elem::I16 | Elem::I32 => "u32",
        Elem::I64 => "u64",
        Elem::F32 => "f32",
        Elem::F64 => "f64",
        Elem::Ptr(_) => "ptr",
    }
}

/// Fit to be an operand.
pub fn literal(bits: u64, elem: Elem) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match elem {
        Elem::F32 if single.is_finite() => format!("({single:?}f)"),
        Elem::F64 if double.is_finite() => format!("({double:?})"),
        Elem::F32 => format!("f32_of_u32({bits:#x}u)"),
        Elem::F64 => format!("f64_of_u64({bits:#x}ul)"),
        Elem::Ptr(_) => format!("((ptr){bits}ul)"),
        Elem::I64 => format!("{bits}ul"),
        _ => format!("{bits}u"),
    }
}

/// The low bits of an integer expression.
pub fn wrapped(text: &str, elem: Elem) -> String {
    match elem {
        Elem::Bool | Elem::I8 | Elem::I16 => format!("((u32)({text}) & {}u)", elem.mask()),
        _ => format!("(({})({text}))", c_type(elem)),
    }
}

pub fn signed(operand: &str, elem: Elem) -> String {
    match elem {
        Elem::I32 => format!("(i32){operand}"),
        Elem::Bool | Elem::I8 | Elem::I16 => format!("((i32)({operand} << {0}) >> {0})", 32 - elem.bits()),
        _ => format!("(i64){operand}"),
    }
}

/// `None` if the instruction needs more than its operands, which are `args`.
pub fn compute(function: &Function, value: Value, args: &[String]) -> Option<String> {
    let inst = &function[value];
    let (elem, from) = (inst.ty.elem, inst.args.first().map(|&arg| function[arg].ty.elem));
    Some(match (&inst.op, args) {
        (&Op::Unary(op), [x]) => unary(op, x, elem),
        (&Op::Binary { op, .. }, [a, b]) => binary(op, a, b, elem, function.constant(inst.args[1])),
        (Op::Fma, _) => math("fma", args, elem),
        (&Op::Compare(op), [a, b]) => compare(op, a, b, from?),
        (&Op::Cast(op), [x]) => cast(op, x, from?, elem),
        (Op::Select, [condition, a, b]) => format!("{condition} ? {a} : {b}"),
        (Op::PtrAdd, [pointer, bytes]) => format!("{pointer} + (i64){bytes}"),
        (&Op::Host(index), _) => math(host_name(index), args, elem),
        _ => return None,
    })
}

fn math(name: &str, args: &[String], elem: Elem) -> String {
    format!("{name}{}({})", if elem == Elem::F32 { "f" } else { "" }, args.join(", "))
}

fn unary(op: Unary, x: &str, elem: Elem) -> String {
    let bits = elem.bits();
    match op {
        Unary::FNeg => format!("-{x}"),

        Unary::LeadingZeros => format!("{x} ? __builtin_clzl({x}) - {} : {bits}", 64 - bits),
        Unary::CountOnes => format!("__builtin_popcountl({x})"),
        _ => math(unary_name(op), &[x.into()], elem),
    }
}

fn binary(op: Binary, a: &str, b: &str, elem: Elem, constant: Option<u64>) -> String {
    let operator = binary_operator(op);
    let (x, y) = (signed(a, elem), signed(b, elem));
    let may_trap = constant.is_none_or(|bits| bits == 0 || bits == elem.mask());
    let text = match op {
        Binary::UDiv | Binary::URem if may_trap => format!("{a} {operator} ({b} ? {b} : 1)"),
        Binary::SDiv if may_trap => format!("{y} == -1 ? -{a} : {x} / ({y} == 0 || {y} == -1 ? 1 : {y})"),
        Binary::SRem if may_trap => format!("{x} % ({y} == 0 || {y} == -1 ? 1 : {y})"),
        Binary::SDiv | Binary::SRem => format!("{x} {operator} {y}"),
        // A count is in range only where the source would have run the shift.
        Binary::Shl | Binary::LShr => format!("{a} {operator} ({b} & {})", elem.bits() - 1),
        Binary::AShr => format!("{x} >> ({b} & {})", elem.bits() - 1),
        _ => format!("{a} {operator} {b}"),
    };
    if elem.bits() < 32 { wrapped(&text, elem) } else { text }
}

fn compare(op: Compare, a: &str, b: &str, elem: Elem) -> String {
    let operator = compare_operator(op);
    match op {
        Compare::SLt | Compare::SLe => format!("{} {operator} {}", signed(a, elem), signed(b, elem)),
        _ if elem.is_ptr() => format!("(u64){a} {operator} (u64){b}"),
        _ => format!("{a} {operator} {b}"),
    }
}

fn cast(op: Cast, x: &str, from: Elem, to: Elem) -> String {
    match op {
        Cast::Bits if from != to => format!("{}_of_{}({x})", c_type(to), c_type(from)),
        Cast::SExt | Cast::SignedToFloat => wrapped(&signed(x, from), to),
        Cast::FloatToSigned => wrapped(&format!("(i{}){x}", to.bits().max(32)), to),
        Cast::PtrToInt | Cast::IntToPtr => wrapped(&format!("(u64){x}"), to),
        _ => wrapped(x, to),
    }
}
