//! Operations without effects, at any width. A scalar beside a vector stands for all lanes.

use super::{Operand, Type, Writer};
use crate::back::spelling::unary_name;
use crate::ir::{Binary, Cast, Compare, Elem, Op, Unary};

impl Writer {
    /// `None` if `op` needs more than its operands.
    pub fn compute(&mut self, op: &Op, args: &[Operand], result: Elem) -> Option<Operand> {
        Some(match (op, args) {
            (&Op::Const(bits), []) => Type::scalar(result).constant(bits),
            (&Op::Unary(op), &[x]) => self.unary(op, x),
            (&Op::Binary { op, .. }, &[a, b]) => self.binary(op, a, b),
            (Op::Fma, &[a, b, c]) => {
                let args = self.level([a, b, c]);
                self.intrinsic(args[0].ty, &format!("fma.{}", args[0].ty.suffix()), &args)
            }
            (&Op::Compare(op), &[a, b]) => self.compare(op, a, b),
            (&Op::Cast(op), &[x]) => self.cast(op, x, result),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Op::PtrAdd, &[pointer, bytes]) => self.element(pointer, Elem::I8, bytes),
            (&Op::Extract(lane), &[vector]) => self.lane(vector, Type::I32.constant(lane.into())),
            _ => return None,
        })
    }

    fn unary(&mut self, op: Unary, x: Operand) -> Operand {
        let name = match op {
            Unary::FNeg => return self.assign(x.ty, format_args!("fneg {x}")),
            Unary::LeadingZeros => {
                return self.intrinsic(
                    x.ty,
                    &format!("ctlz.{}", x.ty.suffix()),
                    &[x, Type::BOOL.constant(0)],
                );
            }
            Unary::CountOnes => "ctpop",
            _ => unary_name(op),
        };
        self.intrinsic(x.ty, &format!("{name}.{}", x.ty.suffix()), &[x])
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let [a, b] = self.level([a, b]);
        match op {
            Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem => self.divide(op, a, b),
            // A count is in range only where the source would have run the shift.
            Binary::Shl | Binary::LShr | Binary::AShr
                if b.bits().is_none_or(|by| by >= a.ty.elem.bits().into()) =>
            {
                let count = self.plain(Binary::And, b, b.ty.constant(u64::from(a.ty.elem.bits()) - 1));
                self.plain(op, a, count)
            }
            _ => self.plain(op, a, b),
        }
    }

    fn plain(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let name = format!("{op:?}").to_lowercase();
        self.assign(a.ty, format_args!("{name} {a}, {}", b.name()))
    }

    /// A divisor that would trap counts as 1.
    fn divide(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let (ty, is_signed) = (a.ty, matches!(op, Binary::SDiv | Binary::SRem));
        let all_ones = ty.elem.mask();
        if b.bits().is_some_and(|bits| bits != 0 && bits != all_ones) {
            return self.plain(op, a, b);
        }
        let [a, b] = [a, b].map(|operand| self.freeze(operand));
        let mut traps = self.compare(Compare::Eq, b, ty.constant(0));
        if is_signed {
            let is_least = self.compare(Compare::Eq, a, ty.constant(1 << (ty.elem.bits() - 1)));
            let negates = self.compare(Compare::Eq, b, ty.constant(all_ones));
            let overflows = self.plain(Binary::And, is_least, negates);
            traps = self.plain(Binary::Or, traps, overflows);
        }
        let b = self.select(traps, ty.constant(1), b);
        if ty.lanes == 1 || ty.elem == Elem::I64 {
            return self.plain(op, a, b);
        }
        // Vector units divide only floats. A double's rounding never carries such a quotient to the next integer.
        let (there, back) = match is_signed {
            true => (Cast::SignedToFloat, Cast::FloatToSigned),
            false => (Cast::UnsignedToFloat, Cast::FloatToUnsigned),
        };
        let [x, y] = [a, b].map(|operand| self.cast(there, operand, Elem::F64));
        let quotient = self.plain(Binary::FDiv, x, y);
        let quotient = self.cast(back, quotient, ty.elem);
        if matches!(op, Binary::SDiv | Binary::UDiv) {
            return quotient;
        }
        let product = self.plain(Binary::Mul, quotient, b);
        self.plain(Binary::Sub, a, product)
    }

    pub fn compare(&mut self, op: Compare, a: Operand, b: Operand) -> Operand {
        let [a, b] = self.level([a, b]);
        let name = match op {
            Compare::Eq => "icmp eq",
            Compare::Ne => "icmp ne",
            Compare::SLt => "icmp slt",
            Compare::SLe => "icmp sle",
            Compare::ULt => "icmp ult",
            Compare::ULe => "icmp ule",
            Compare::FEq => "fcmp oeq",
            Compare::FNe => "fcmp une",
            Compare::FLt => "fcmp olt",
            Compare::FLe => "fcmp ole",
        };
        self.assign(a.ty.of(Elem::Bool), format_args!("{name} {a}, {}", b.name()))
    }

    pub fn cast(&mut self, op: Cast, x: Operand, to: Elem) -> Operand {
        let name = match op {
            Cast::Trunc => "trunc",
            Cast::ZExt => "zext",
            Cast::SExt => "sext",
            Cast::FloatToFloat if to == Elem::F64 => "fpext",
            Cast::FloatToFloat => "fptrunc",
            Cast::FloatToSigned => "fptosi",
            Cast::FloatToUnsigned => "fptoui",
            Cast::SignedToFloat => "sitofp",
            Cast::UnsignedToFloat => "uitofp",
            Cast::PtrToInt => "ptrtoint",
            Cast::IntToPtr => "inttoptr",
            Cast::Bits => "bitcast",
        };
        let ty = x.ty.of(to);
        let result = self.assign(ty, format_args!("{name} {x} to {ty}"));
        if matches!(op, Cast::FloatToSigned | Cast::FloatToUnsigned) { self.freeze(result) } else { result }
    }

    pub fn select(&mut self, condition: Operand, a: Operand, b: Operand) -> Operand {
        let [_, a, b] = self.level([condition.ty.undefined(), a, b]);
        self.assign(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    pub fn not(&mut self, x: Operand) -> Operand {
        self.plain(Binary::Xor, x, x.ty.constant(u64::MAX))
    }

    pub fn freeze(&mut self, x: Operand) -> Operand {
        self.assign(x.ty, format_args!("freeze {x}"))
    }

    /// The address of element `index`, which is signed, in an array of `elem`.
    pub fn element(&mut self, array: Operand, elem: Elem, index: Operand) -> Operand {
        let (elem, ty) = (Type::scalar(elem), array.ty.times(array.ty.lanes.max(index.ty.lanes)));
        if elem.elem == Elem::I8 {
            return self.assign(ty, format_args!("getelementptr i8, {array}, {index}"));
        }
        let typed = self.typed(array, elem);
        let address = self.assign(ty, format_args!("getelementptr {elem}, {typed}, {index}"));
        let spelling = super::memory::pointers_to(elem, ty.lanes);
        self.assign(ty, format_args!("bitcast {spelling} {} to {ty}", address.name()))
    }

    pub fn offset(&mut self, pointer: Operand, bytes: i64) -> Operand {
        if bytes == 0 { pointer } else { self.element(pointer, Elem::I8, Type::I64.constant(bytes as u64)) }
    }

    /// Makes all as wide as the widest.
    fn level<const N: usize>(&mut self, operands: [Operand; N]) -> [Operand; N] {
        let lanes = operands.iter().map(|operand| operand.ty.lanes).max().unwrap_or(1);
        operands.map(|operand| self.splat(operand, lanes))
    }
}
