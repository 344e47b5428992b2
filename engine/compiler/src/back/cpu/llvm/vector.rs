//! Moves values between lanes.

use super::{Operand, Type, Writer, list};
use crate::ir::{Binary, Cast, Compare, Elem};

impl Writer {
    /// A vector stays as it is.
    pub fn splat(&mut self, x: Operand, lanes: u32) -> Operand {
        let ty = x.ty.times(lanes);
        match x.bits() {
            _ if x.ty.lanes == lanes => x,
            Some(bits) => ty.constant(bits),
            None => {
                let first = self.with_lane(ty.undefined(), 0, x);
                let zeros = Type::I32.times(lanes).constant(0);
                self.assign(ty, format_args!("shufflevector {first}, {}, {zeros}", ty.undefined()))
            }
        }
    }

    pub fn lane(&mut self, vector: Operand, index: Operand) -> Operand {
        self.assign(vector.ty.times(1), format_args!("extractelement {vector}, {index}"))
    }

    pub fn with_lane(&mut self, vector: Operand, index: u32, x: Operand) -> Operand {
        self.assign(vector.ty, format_args!("insertelement {vector}, {x}, i32 {index}"))
    }

    /// Picks from the lanes of `a`, followed by those of `b`.
    pub fn shuffle(&mut self, a: Operand, b: Operand, picks: impl IntoIterator<Item = u32>) -> Operand {
        let picks: Vec<_> = picks.into_iter().map(|pick| Type::I32.constant(pick.into())).collect();
        let lanes = picks.len() as u32;
        let picks = format!("{} <{}>", Type::I32.times(lanes), list(picks));
        self.assign(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, {picks}"))
    }

    /// Of vectors of one type. Lanes of no meaning bring their number up to a power of two.
    pub fn concatenate(&mut self, vectors: &[Operand]) -> Operand {
        let mut level = vectors.to_vec();
        level.resize(vectors.len().next_power_of_two(), vectors[0].ty.undefined());
        while level.len() > 1 {
            level =
                level.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..2 * pair[0].ty.lanes)).collect();
        }
        level[0]
    }

    /// A `bool` in each lane as the bits of an `i64`.
    pub fn bitmask(&mut self, flags: Operand) -> Operand {
        let lanes = flags.ty.lanes;
        let bits = self.assign(Type::I64, format_args!("bitcast {flags} to i{lanes}"));
        if lanes == 64 {
            bits
        } else {
            self.assign(Type::I64, format_args!("zext i{lanes} {} to i64", bits.name()))
        }
    }

    /// Whether some lane of some vector holds.
    pub fn any(&mut self, flags: &[Operand]) -> Operand {
        let merged = self.fold(Binary::Or, flags);
        let bits = self.bitmask(merged);
        self.compare(Compare::Ne, bits, Type::I64.constant(0))
    }

    pub fn all(&mut self, flags: &[Operand]) -> Operand {
        let merged = self.fold(Binary::And, flags);
        let bits = self.bitmask(merged);
        self.compare(Compare::Eq, bits, Type::I64.constant(u64::MAX >> (64 - merged.ty.lanes)))
    }

    /// Of one operand or more.
    pub fn fold(&mut self, op: Binary, operands: &[Operand]) -> Operand {
        operands[1..].iter().fold(operands[0], |so_far, &next| self.binary(op, so_far, next))
    }

    /// The same `i32`s, at no cost, but LLVM no longer knows where they came from.
    pub fn conceal(&mut self, x: Operand) -> Operand {
        let floats = self.cast(Cast::Bits, x, Elem::F32);
        let fenced =
            self.intrinsic(floats.ty, &format!("arithmetic.fence.{}", floats.ty.suffix()), &[floats]);
        self.cast(Cast::Bits, fenced, x.ty.elem)
    }

    /// The number of the lowest bit that is set. There must be one.
    pub fn lowest_bit(&mut self, bits: Operand) -> Operand {
        self.intrinsic(Type::I64, "cttz.i64", &[bits, Type::scalar(Elem::Bool).constant(1)])
    }
}
