//! Logic, shifts and bit fields.

use super::body::Body;
use super::operand::destination;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Literal, Operand, Type};
use crate::ir::{Binary, Compare, Elem, Unary, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn bitwise(&mut self, name: &str, operands: &[Operand<'a>]) -> Result<()> {
        let is_logic = matches!(name, "and" | "or" | "xor" | "not");
        let ty = if is_logic && self.modifiers.take("pred") {
            Type::PRED
        } else {
            self.modifiers.take_integer_type()?
        };
        let (to, sources) = destination(operands)?;
        let result = match (name, ty.elem) {
            // This is how LLVM extends within a register. As a cast, it keeps a stride in sight.
            ("and", Elem::I64) if matches!(sources, [_, Operand::Literal(Literal::Integer(0xffff_ffff))]) => {
                let low = self.read(&sources[0], Type::U32)?;
                self.resize(low, ty.elem, false)
            }
            ("and" | "or" | "xor", _) => {
                let [a, b] = self.read_all(sources, ty)?;
                self.binary(logic(name).ok_or(Flaw::Opcode)?, a, b)
            }
            ("not", _) => self.read_all(sources, ty).map(|[x]| self.not(x))?,
            ("cnot", _) => {
                let [x] = self.read_all(sources, ty)?;
                let is_zero = self.compare_with(Compare::Eq, x, 0);
                self.resize(is_zero, ty.elem, false)
            }
            ("shl" | "shr", _) => {
                let [x, count] = self.read_each(sources, [ty, Type::U32])?;
                let right = if ty.is_signed() { Binary::AShr } else { Binary::LShr };
                self.shift(if name == "shl" { Binary::Shl } else { right }, x, count)
            }
            ("clz" | "popc", _) => {
                let [x] = self.read_all(sources, ty)?;
                let count = self.unary(if name == "clz" { Unary::LeadingZeros } else { Unary::CountOnes }, x);
                self.resize(count, Elem::I32, false)
            }
            ("bfe", _) => self.extract_field(sources, ty)?,
            ("bfi", _) => self.insert_field(sources, ty)?,
            ("bfind", _) => self.find_top_bit(sources, ty)?,
            ("shf", Elem::I32) => self.funnel_shift(sources)?,
            ("lop3", Elem::I32) => self.by_truth_table(sources)?,
            ("brev", Elem::I32) => self.helper::<1>("clferry_reverse", sources, ty)?,
            ("brev", Elem::I64) => self.helper::<1>("clferry_reverse_long", sources, ty)?,
            ("prmt", Elem::I32) => self.helper::<3>("clferry_permute", sources, ty)?,
            _ => return Err(Flaw::Opcode),
        };
        self.write(to, result, ty.is_signed())
    }

    fn helper<const N: usize>(&mut self, name: &str, sources: &[Operand<'a>], ty: Type) -> Result<Value> {
        self.read_all::<N>(sources, ty).map(|args| self.call(name, &args, false, ty.elem))
    }

    /// A count of the width or more shifts every bit out.
    fn shift(&mut self, op: Binary, x: Value, count: Value) -> Value {
        let (elem, most) = (self.elem(x), u64::from(self.elem(x).bits()) - 1);
        let fits = self.compare_with(Compare::ULe, count, most);
        let count = self.with_constant(Binary::And, count, most);
        let count = self.resize(count, elem, false);
        let shifted = self.binary(op, x, count);
        let emptied =
            if op == Binary::AShr { self.with_constant(op, x, most) } else { self.constant(0, elem) };
        self.select(fits, shifted, emptied)
    }

    fn low_ones(&mut self, count: Value, elem: Elem) -> Value {
        let ones = self.constant(u64::MAX, elem);
        let high = self.shift(Binary::Shl, ones, count);
        self.not(high)
    }

    fn extract_field(&mut self, sources: &[Operand<'a>], ty: Type) -> Result<Value> {
        let [x, start, length] = self.read_each(sources, [ty, Type::U32, Type::U32])?;
        let [start, length] = [start, length].map(|it| self.with_constant(Binary::And, it, 0xff));
        if !ty.is_signed() {
            let (shifted, mask) = (self.shift(Binary::LShr, x, start), self.low_ones(length, ty.elem));
            return Ok(self.binary(Binary::And, shifted, mask));
        }
        let (end, width) =
            (self.binary(Binary::Add, start, length), self.constant(ty.elem.bits().into(), Elem::I32));
        let [end, _] = self.in_order(end, width, false);
        let above = self.binary(Binary::Sub, width, end);
        let (at_top, below) = (self.shift(Binary::Shl, x, above), self.binary(Binary::Add, above, start));
        let (field, is_empty) =
            (self.shift(Binary::AShr, at_top, below), self.compare_with(Compare::Eq, length, 0));
        Ok(self.replace_if(is_empty, 0, field))
    }

    fn insert_field(&mut self, sources: &[Operand<'a>], ty: Type) -> Result<Value> {
        let [field, into, start, length] = self.read_each(sources, [ty, ty, Type::U32, Type::U32])?;
        let [start, length] = [start, length].map(|it| self.with_constant(Binary::And, it, 0xff));
        let mask = self.low_ones(length, ty.elem);
        let [mask, field] = [mask, field].map(|it| self.shift(Binary::Shl, it, start));
        Ok(self.blend(mask, field, into))
    }

    /// The bits of `a` where the mask is set, and elsewhere those of `b`.
    fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let unset = self.not(mask);
        let (a, b) = (self.binary(Binary::And, a, mask), self.binary(Binary::And, b, unset));
        self.binary(Binary::Or, a, b)
    }

    /// The highest bit that is not a sign, or all ones.
    fn find_top_bit(&mut self, sources: &[Operand<'a>], ty: Type) -> Result<Value> {
        let ([mut x], top) = (self.read_all(sources, ty)?, u64::from(ty.elem.bits()) - 1);
        if ty.is_signed() {
            let signs = self.with_constant(Binary::AShr, x, top);
            x = self.binary(Binary::Xor, x, signs);
        }
        let (zeros, is_absent) = (self.unary(Unary::LeadingZeros, x), self.compare_with(Compare::Eq, x, 0));
        let zeros = self.resize(zeros, Elem::I32, false);
        let found =
            if self.modifiers.take("shiftamt") { zeros } else { self.with_constant(Binary::Xor, zeros, top) };
        Ok(self.replace_if(is_absent, u64::MAX, found))
    }

    fn funnel_shift(&mut self, sources: &[Operand<'a>]) -> Result<Value> {
        let [low, high, count] = self.read_all(sources, Type::U32)?;
        let width = self.constant(32, Elem::I32);
        let count = match self.modifiers.take_any(&["wrap", "clamp"]).ok_or(Flaw::Opcode)? {
            "wrap" => self.with_constant(Binary::And, count, 31),
            _ => self.in_order(count, width, false)[0],
        };
        let rest = self.binary(Binary::Sub, width, count);
        let (up, down) = match self.modifiers.take_any(&["l", "r"]).ok_or(Flaw::Opcode)? {
            "l" => (count, rest),
            _ => (rest, count),
        };
        let (high, low) = (self.shift(Binary::Shl, high, up), self.shift(Binary::LShr, low, down));
        Ok(self.binary(Binary::Or, high, low))
    }

    /// Each input halves the table, the last one first.
    fn by_truth_table(&mut self, sources: &[Operand<'a>]) -> Result<Value> {
        let [inputs @ .., Operand::Literal(Literal::Integer(table))] = sources else {
            return Err(Flaw::Operands);
        };
        let mut rows =
            Vec::from_iter((0..8).map(|row| self.constant((table >> row & 1).wrapping_neg(), Elem::I32)));
        for input in self.read_all::<3>(inputs, Type::U32)?.into_iter().rev() {
            rows = rows.chunks(2).map(|pair| self.blend(input, pair[1], pair[0])).collect();
        }
        Ok(rows[0])
    }
}

pub fn logic(name: &str) -> Option<Binary> {
    match name {
        "and" => Some(Binary::And),
        "or" => Some(Binary::Or),
        "xor" => Some(Binary::Xor),
        _ => None,
    }
}
