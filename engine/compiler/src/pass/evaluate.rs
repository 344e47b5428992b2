//! What scalar operations give on known bits.

use crate::ir::{Binary, Cast, Compare, Elem, Op, Unary};

/// The result of type `to`, from operands of which the first has the type `from`. `None` where the IR leaves
/// the result open, and for what is not arithmetic.
pub fn evaluate(op: &Op, args: &[u64], from: Elem, to: Elem) -> Option<u64> {
    let bits = match (op, args) {
        (Op::Const(bits), []) => *bits,
        (Op::Unary(op), &[x]) => unary(*op, x, to),
        (Op::Binary { op, .. }, &[a, b]) => binary(*op, a, b, to)?,
        (Op::Fma, &[a, b, c]) if to == Elem::F32 => single(a).mul_add(single(b), single(c)).to_bits().into(),
        (Op::Fma, &[a, b, c]) => widen(a, to).mul_add(widen(b, to), widen(c, to)).to_bits(),
        (Op::Compare(op), &[a, b]) => compare(*op, a, b, from).into(),
        (Op::Cast(op), &[x]) => cast(*op, x, from, to)?,
        (Op::Select, &[condition, a, b]) => [b, a][usize::from(condition != 0)],
        (Op::PtrAdd, &[pointer, bytes]) => pointer.wrapping_add(bytes),
        _ => return None,
    };
    Some(bits & to.mask())
}

/// Whether every device treats these bits alike: they are no NaN and no denormal.
pub fn is_portable(bits: u64, elem: Elem) -> bool {
    match elem {
        Elem::F32 => !single(bits).is_nan() && !single(bits).is_subnormal(),
        Elem::F64 => !widen(bits, elem).is_nan() && !widen(bits, elem).is_subnormal(),
        _ => true,
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn widen(bits: u64, elem: Elem) -> f64 {
    if elem == Elem::F32 { single(bits).into() } else { f64::from_bits(bits) }
}

/// A double has enough digits that to round its sum, product, quotient or root again gives the right float.
fn narrow(x: f64, elem: Elem) -> u64 {
    if elem == Elem::F32 { (x as f32).to_bits().into() } else { x.to_bits() }
}

fn unary(op: Unary, x: u64, elem: Elem) -> u64 {
    let sign = 1 << (elem.bits() - 1);
    let float = |function: fn(f64) -> f64| narrow(function(widen(x, elem)), elem);
    match op {
        Unary::FNeg => x ^ sign,
        Unary::FAbs => x & !sign,
        Unary::Sqrt => float(f64::sqrt),
        Unary::Floor => float(f64::floor),
        Unary::Ceil => float(f64::ceil),
        Unary::Trunc => float(f64::trunc),
        Unary::Rint => float(f64::round_ties_even),
        Unary::LeadingZeros => (x.leading_zeros() - (64 - elem.bits())).into(),
        Unary::CountOnes => x.count_ones().into(),
    }
}

fn binary(op: Binary, a: u64, b: u64, elem: Elem) -> Option<u64> {
    let count = (b < elem.bits().into()).then_some(b);
    let (x, y) = (widen(a, elem), widen(b, elem));
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::SDiv => elem.signed(a).checked_div(elem.signed(b))? as u64,
        Binary::UDiv => a.checked_div(b)?,
        Binary::SRem => elem.signed(a).checked_rem(elem.signed(b))? as u64,
        Binary::URem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count?,
        Binary::LShr => a >> count?,
        Binary::AShr => (elem.signed(a) >> count?) as u64,
        Binary::FAdd => narrow(x + y, elem),
        Binary::FSub => narrow(x - y, elem),
        Binary::FMul => narrow(x * y, elem),
        Binary::FDiv => narrow(x / y, elem),
    })
}

fn compare(op: Compare, a: u64, b: u64, elem: Elem) -> bool {
    let (x, y) = (widen(a, elem), widen(b, elem));
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::SLt => elem.signed(a) < elem.signed(b),
        Compare::SLe => elem.signed(a) <= elem.signed(b),
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::FEq => x == y,
        Compare::FNe => x != y,
        Compare::FLt => x < y,
        Compare::FLe => x <= y,
    }
}

fn cast(op: Cast, x: u64, from: Elem, to: Elem) -> Option<u64> {
    let to_float = |n: i128| if to == Elem::F32 { (n as f32).to_bits().into() } else { (n as f64).to_bits() };
    let whole = Some(widen(x, from)).filter(|x| x.is_finite()).map(|x| x as i128);
    Some(match op {
        Cast::Trunc | Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr | Cast::Bits => x,
        Cast::SExt => from.signed(x) as u64,
        Cast::FloatToFloat => narrow(widen(x, from), to),
        Cast::FloatToSigned => whole.filter(|&n| n == to.signed(n as u64).into())? as u64,
        Cast::FloatToUnsigned => whole.filter(|&n| (0..=to.mask().into()).contains(&n))? as u64,
        Cast::SignedToFloat => to_float(from.signed(x).into()),
        Cast::UnsignedToFloat => to_float(x.into()),
    })
}
