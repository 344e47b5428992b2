//! Comparisons and choices.

use super::bits::logic;
use super::body::Body;
use super::operand::destination;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Class, Operand, Type};
use crate::ir::{Binary, Compare, Elem, Unary, Value};

const RELATIONS: [&str; 18] = [
    "eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu", "gtu", "geu",
    "num", "nan",
];

impl<'a> Body<'_, '_, 'a> {
    /// `setp`, or `set`, whose result is a number.
    pub fn set(&mut self, gives_predicate: bool, operands: &[Operand<'a>]) -> Result<()> {
        let result = if gives_predicate { Type::PRED } else { self.modifiers.take_type()? };
        let (ty, flushes) = (self.modifiers.take_type()?, self.modifiers.take("ftz"));
        let relation = self.modifiers.take_any(&RELATIONS).ok_or(Flaw::Opcode)?;
        let [to, a, b, rest @ ..] = operands else { return Err(Flaw::Operands) };
        let (a, b) = (self.read_flushed(a, ty, flushes)?, self.read_flushed(b, ty, flushes)?);
        let holds = match ty.class {
            Class::Float => self.relate_floats(relation, a, b)?,
            _ if ty.is_integer() => self.relate_integers(relation, a, b, ty.is_signed())?,
            _ => return Err(Flaw::Opcode),
        };
        let mut truths = [holds, self.not(holds)];
        match (self.modifiers.take_with(logic), rest) {
            (Some(op), [other]) => {
                let other = self.read(other, Type::PRED)?;
                truths = truths.map(|truth| self.binary(op, truth, other));
            }
            (None, []) => {}
            _ => return Err(Flaw::Operands),
        }
        let value = match (result.class, to) {
            (Class::Predicate, &Operand::Pair(first, second)) => {
                self.write(&Operand::Name(first), truths[0], false)?;
                return self.write(&Operand::Name(second), truths[1], false);
            }
            (Class::Predicate, _) => truths[0],
            (Class::Float, _) => {
                let [one, zero] = [1.0, 0.0].map(|number| self.real(number, result.elem));
                self.select(truths[0], one, zero)
            }
            (Class::Half, _) => return Err(Flaw::Opcode),
            _ => self.resize(truths[0], result.elem, true),
        };
        self.write(to, value, false)
    }

    /// `selp`, or `slct`, which goes by whether a number is at least 0.
    pub fn choose(&mut self, by_predicate: bool, operands: &[Operand<'a>]) -> Result<()> {
        let ty = self.modifiers.take_type()?;
        let [to, a, b, by] = operands else { return Err(Flaw::Operands) };
        let condition = if by_predicate {
            self.read(by, Type::PRED)?
        } else {
            let (tested, flushes) = (self.modifiers.take_type()?, self.modifiers.take("ftz"));
            let (zero, number) = (self.constant(0, tested.elem), self.read_flushed(by, tested, flushes)?);
            match tested.class {
                Class::Float => self.compare(Compare::FLe, zero, number),
                Class::Signed => self.compare(Compare::SLe, zero, number),
                _ => return Err(Flaw::Opcode),
            }
        };
        let (a, b) = (self.read(a, ty)?, self.read(b, ty)?);
        let chosen = self.select(condition, a, b);
        self.write(to, chosen, false)
    }

    /// `testp`, to which zero is a normal number.
    pub fn classify(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let (ty, (to, sources)) = (self.modifiers.take_type()?, destination(operands)?);
        let least_normal = match ty.elem {
            Elem::F32 => f32::MIN_POSITIVE.into(),
            Elem::F64 => f64::MIN_POSITIVE,
            _ => return Err(Flaw::Opcode),
        };
        let size = self.read_all(sources, ty).map(|[x]| self.unary(Unary::FAbs, x))?;
        let [zero, least_normal, infinity] =
            [0.0, least_normal, f64::INFINITY].map(|it| self.real(it, ty.elem));
        let (is_some, is_tiny) =
            (self.compare(Compare::FLt, zero, size), self.compare(Compare::FLt, size, least_normal));
        let is_subnormal = self.binary(Binary::And, is_some, is_tiny);
        let is_finite = self.compare(Compare::FLt, size, infinity);
        let classes = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];
        let truth = match self.modifiers.take_any(&classes).ok_or(Flaw::Opcode)? {
            "finite" => is_finite,
            "infinite" => self.compare(Compare::FEq, size, infinity),
            "number" => self.compare(Compare::FEq, size, size),
            "notanumber" => self.compare(Compare::FNe, size, size),
            "normal" => self.binary(Binary::Xor, is_finite, is_subnormal),
            _ => is_subnormal,
        };
        self.write(to, truth, false)
    }

    pub fn are_numbers(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|x| self.compare(Compare::FEq, x, x));
        self.binary(Binary::And, a, b)
    }

    fn relate_integers(&mut self, relation: &str, a: Value, b: Value, is_signed: bool) -> Result<Value> {
        let (op, a, b) = match (relation, is_signed) {
            ("eq", _) => (Compare::Eq, a, b),
            ("ne", _) => (Compare::Ne, a, b),
            ("lt", true) => (Compare::SLt, a, b),
            ("le", true) => (Compare::SLe, a, b),
            ("gt", true) => (Compare::SLt, b, a),
            ("ge", true) => (Compare::SLe, b, a),
            ("lt" | "lo", _) => (Compare::ULt, a, b),
            ("le" | "ls", _) => (Compare::ULe, a, b),
            ("gt" | "hi", _) => (Compare::ULt, b, a),
            ("ge" | "hs", _) => (Compare::ULe, b, a),
            _ => return Err(Flaw::Opcode),
        };
        Ok(self.compare(op, a, b))
    }

    /// A relation that holds for a NaN is the opposite of one that does not.
    fn relate_floats(&mut self, relation: &str, a: Value, b: Value) -> Result<Value> {
        let opposite = match relation {
            "eq" => return Ok(self.compare(Compare::FEq, a, b)),
            "neu" => return Ok(self.compare(Compare::FNe, a, b)),
            "lt" => return Ok(self.compare(Compare::FLt, a, b)),
            "le" => return Ok(self.compare(Compare::FLe, a, b)),
            "gt" => return Ok(self.compare(Compare::FLt, b, a)),
            "ge" => return Ok(self.compare(Compare::FLe, b, a)),
            "num" => return Ok(self.are_numbers(a, b)),
            "ne" => {
                let (is_less, is_more) = (self.compare(Compare::FLt, a, b), self.compare(Compare::FLt, b, a));
                return Ok(self.binary(Binary::Or, is_less, is_more));
            }
            "equ" => "ne",
            "ltu" => "ge",
            "leu" => "gt",
            "gtu" => "le",
            "geu" => "lt",
            "nan" => "num",
            _ => return Err(Flaw::Opcode),
        };
        self.relate_floats(opposite, a, b).map(|holds| self.not(holds))
    }
}
