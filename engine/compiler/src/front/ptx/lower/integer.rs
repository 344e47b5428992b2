//! Integer arithmetic. All of it wraps, unless it says `.sat`.

use super::body::Body;
use super::operand::destination;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Operand, Type};
use crate::ir::{Binary, Compare, Elem, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn integer(&mut self, name: &str, operands: &[Operand<'a>]) -> Result<()> {
        let ty = self.modifiers.take_integer_type()?;
        let sources = operands.get(1..).unwrap_or_default();
        let by_sign = |signed, unsigned| if ty.is_signed() { signed } else { unsigned };
        let result = match name {
            "add" | "addc" | "sub" | "subc" => {
                let [a, b] = self.read_all(sources, ty)?;
                self.sum(name, a, b, ty)
            }
            "mul" | "mul24" => self.product(name, sources, ty)?,
            "mad" | "madc" | "mad24" => {
                let (addend, factors) = sources.split_last().ok_or(Flaw::Operands)?;
                let product = self.product(name, factors, ty)?;
                let addend = self.read(addend, Type { elem: self.elem(product), ..ty })?;
                self.sum(name, product, addend, ty)
            }
            "div" | "rem" => {
                let [a, b] = self.read_all(sources, ty)?;
                let [quotient, remainder] =
                    [by_sign(Binary::SDiv, Binary::UDiv), by_sign(Binary::SRem, Binary::URem)];
                self.binary(if name == "div" { quotient } else { remainder }, a, b)
            }
            "neg" | "abs" => {
                let ([x], zero) = (self.read_all(sources, ty)?, self.constant(0, ty.elem));
                let negated = self.binary(Binary::Sub, zero, x);
                if name == "neg" { negated } else { self.in_order(x, negated, true)[1] }
            }
            "min" | "max" => {
                let [a, b] = self.read_all(sources, ty)?;
                self.in_order(a, b, ty.is_signed())[usize::from(name == "max")]
            }
            "sad" => {
                let [a, b, addend] = self.read_all(sources, ty)?;
                let [least, most] = self.in_order(a, b, ty.is_signed());
                let distance = self.binary(Binary::Sub, most, least);
                self.binary(Binary::Add, distance, addend)
            }
            "dp4a" => self.dot_of_bytes(sources, ty)?,
            _ => return Err(Flaw::Opcode),
        };
        self.write(destination(operands)?.0, result, ty.is_signed())
    }

    /// The lesser, and the greater.
    pub fn in_order(&mut self, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
        let is_less = self.compare(if is_signed { Compare::SLt } else { Compare::ULt }, a, b);
        [self.select(is_less, a, b), self.select(is_less, b, a)]
    }

    /// Or a difference. A name that ends in `c` takes the carry in, and `.cc` gives it out.
    fn sum(&mut self, name: &str, a: Value, b: Value, ty: Type) -> Value {
        let (op, saturating) =
            if name.starts_with("sub") { (Binary::Sub, "sub_sat") } else { (Binary::Add, "add_sat") };
        if !name.ends_with('c') && self.modifiers.take("sat") {
            return self.call(saturating, &[a, b], ty.is_signed(), self.elem(a));
        }
        let (mut result, mut carry) = self.with_carry(op, a, b);
        if name.ends_with('c') {
            let (carried, more) = (self.resize(self.carry, self.elem(a), false), carry);
            (result, carry) = self.with_carry(op, result, carried);
            carry = self.binary(Binary::Or, carry, more);
        }
        if self.modifiers.take("cc") {
            self.assign(self.carry, carry);
        }
        result
    }

    fn with_carry(&mut self, op: Binary, a: Value, b: Value) -> (Value, Value) {
        let result = self.binary(op, a, b);
        let (less, more) = if op == Binary::Add { (result, a) } else { (a, b) };
        (result, self.compare(Compare::ULt, less, more))
    }

    fn product(&mut self, name: &str, factors: &[Operand<'a>], ty: Type) -> Result<Value> {
        let half = self.modifiers.take_any(&["lo", "hi", "wide"]).ok_or(Flaw::Opcode)?;
        let (mut factors, is_signed) = (self.read_all(factors, ty)?, ty.is_signed());
        let mut high_from = ty.elem.bits();
        if name.ends_with("24") {
            if ty.elem != Elem::I32 {
                return Err(Flaw::Opcode);
            }
            factors = factors.map(|factor| self.field(factor, 0, 24, is_signed));
            high_from = 16;
        }
        Ok(match (half, ty.elem) {
            ("lo", _) => self.binary(Binary::Mul, factors[0], factors[1]),
            ("hi", Elem::I64) => self.call("mul_hi", &factors, is_signed, ty.elem),
            (_, Elem::I64) => return Err(Flaw::Opcode),
            _ => {
                let [a, b] =
                    factors.map(|factor| self.resize(factor, Elem::int(2 * ty.elem.bytes()), is_signed));
                let wide = self.binary(Binary::Mul, a, b);
                if half == "wide" {
                    return Ok(wide);
                }
                let high = self.with_constant(Binary::LShr, wide, high_from.into());
                self.resize(high, ty.elem, false)
            }
        })
    }

    fn dot_of_bytes(&mut self, sources: &[Operand<'a>], first: Type) -> Result<Value> {
        let second = self.modifiers.take_integer_type()?;
        let [a, b, mut sum] = self.read_all(sources, Type::U32)?;
        for start in [0, 8, 16, 24] {
            let (x, y) =
                (self.field(a, start, 8, first.is_signed()), self.field(b, start, 8, second.is_signed()));
            let product = self.binary(Binary::Mul, x, y);
            sum = self.binary(Binary::Add, sum, product);
        }
        Ok(sum)
    }

    /// Some bits of a 32-bit word, extended.
    fn field(&mut self, word: Value, start: u64, length: u64, is_signed: bool) -> Value {
        let at_top = self.with_constant(Binary::Shl, word, 32 - start - length);
        self.with_constant(if is_signed { Binary::AShr } else { Binary::LShr }, at_top, 32 - length)
    }
}
