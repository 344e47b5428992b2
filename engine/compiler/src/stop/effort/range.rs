//! Intervals of integers that wrap.

use std::ops::Neg;

use crate::ir::{Binary, Compare, Elem, Op};
use crate::pass::evaluate::evaluate;

/// Holds all that a value may be. Only the low bits count, so `-1..=1` also stands for `255, 0, 1` in a byte,
/// and the range of a wide value is also one of its truncation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    /// In any width.
    pub const ANY: Self = Self { low: 0, high: u64::MAX as i128 };

    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Self {
        Self { low: low.into(), high: high.into() }
    }

    pub fn exactly(number: impl Into<i128> + Copy) -> Self {
        Self::new(number, number)
    }

    pub fn of_type(bits: u8, signed: bool) -> Self {
        let low = if signed { -(1 << (bits - 1)) } else { 0 };
        Self { low, high: low + (1 << bits) - 1 }
    }

    pub fn only(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The numbers that the bits mean in such a type.
    pub fn read(self, bits: u8, signed: bool) -> Self {
        let all = Self::of_type(bits, signed);
        Some(self.moved_into(all)).filter(|&moved| all.contains(moved)).unwrap_or(all)
    }

    /// The same bits as numbers near zero, whose products stay in the narrowest range.
    pub fn reduced(self, bits: u8) -> Self {
        let all = Self::of_type(bits, true);
        if self.high - self.low < all.high - all.low { self.moved_into(all) } else { all }
    }

    pub fn binary(op: Binary, a: Self, b: Self, bits: u8) -> Option<Self> {
        let signed = matches!(op, Binary::SDiv | Binary::SRem | Binary::AShr);
        let read = || (a.read(bits, signed), b.read(bits, signed));
        let count = || Some(b.read(bits, false)).filter(|count| count.high < bits.into());
        Some(match op {
            Binary::Add => Self::new(a.low + b.low, a.high + b.high),
            Binary::Sub => Self::new(a.low - b.high, a.high - b.low),
            Binary::Mul => a.reduced(bits).corners(b.reduced(bits), i128::checked_mul)?,
            Binary::Shl => a.reduced(bits).corners(count()?, |x, count| x.checked_mul(1 << count))?,
            Binary::LShr | Binary::AShr => read().0.corners(count()?, |x, count| Some(x >> count))?,
            _ => match (op, read()) {
                // A divisor of 0 or -1 may give anything.
                (Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, (_, b)) if b.low < 1 => {
                    return None;
                }
                (Binary::SDiv | Binary::UDiv, (a, b)) => a.corners(b, i128::checked_div)?,
                (_, (a, b)) if a.only().and(b.only()).is_some() => {
                    let elem = Elem::int(bits.div_ceil(8).into());
                    let args = [a, b].map(|x| x.low as u64 & elem.mask());
                    Self::exactly(evaluate(&Op::binary(op), &args, elem, elem)?)
                }
                (Binary::SRem | Binary::URem, (a, b)) => {
                    Self::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1))
                }
                (Binary::And, (a, b)) => Self::new(0, a.high.min(b.high)),
                (Binary::Or | Binary::Xor, (a, b)) => {
                    Self::new(0, (1i128 << (i128::BITS - (a.high | b.high).leading_zeros())) - 1)
                }
                _ => return None,
            },
        })
    }

    pub fn compare(op: Compare, a: Self, b: Self, bits: u8) -> Self {
        let [a, b] = [a, b].map(|x| x.read(bits, matches!(op, Compare::SLt | Compare::SLe)));
        let (are_same, may_meet) = (a == b && a.only().is_some(), a.low <= b.high && b.low <= a.high);
        match op {
            Compare::SLt | Compare::ULt => Self::new(a.high < b.low, a.low < b.high),
            Compare::SLe | Compare::ULe => Self::new(a.high <= b.low, a.low <= b.high),
            Compare::Eq => Self::new(are_same, may_meet),
            Compare::Ne => Self::new(!may_meet, !are_same),
            Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe => Self::new(false, true),
        }
    }

    /// By a multiple of the type's size, so that `low` lies in it.
    fn moved_into(self, all: Self) -> Self {
        let low = all.low + ((self.low - all.low) & (all.high - all.low));
        Self { low, high: low + (self.high - self.low) }
    }

    /// For a function that is monotonic in each operand.
    fn corners(self, other: Self, apply: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let along = |x| Some(Self::exactly(apply(x, other.low)?).hull(Self::exactly(apply(x, other.high)?)));
        let all = along(self.low)?.hull(along(self.high)?);
        all.high.checked_sub(all.low).map(|_| all)
    }
}

impl Neg for Range {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}
