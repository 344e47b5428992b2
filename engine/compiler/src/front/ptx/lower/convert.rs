//! `cvt`.

use super::body::Body;
use super::emit::scalar;
use super::opcode::Rounding;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Class, Operand, Type};
use crate::ir::{Cast, Compare, Elem, Unary, Value};

const F32: Type = Type { class: Class::Float, elem: Elem::F32 };

impl<'a> Body<'_, '_, 'a> {
    pub fn convert(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let (to, mut from) = (self.modifiers.take_type()?, self.modifiers.take_type()?);
        if [to, from].contains(&Type::PRED) {
            return Err(Flaw::Opcode);
        }
        let [destination, source] = operands else { return Err(Flaw::Operands) };
        let flushes = self.modifiers.take("ftz");
        let mut x = self.read_flushed(source, from, flushes)?;
        if from.class == Class::Half {
            (x, from) = (self.call("clferry_from_half", &[x], false, Elem::F32), F32);
        }
        if from.class == Class::Float {
            x = self.made_whole(x);
        }
        let result = match to.class {
            Class::Float => {
                let rounding = self.modifiers.take_rounding("").unwrap_or(Rounding::Nearest);
                let rounded = self.round_to(x, from, to, rounding);
                self.finish_float(rounded, flushes)
            }
            // From a double, the way over a float would round twice. An integer that a float cannot hold overflows.
            Class::Half if from.elem == Elem::F64 => return Err(Flaw::Opcode),
            Class::Half => {
                let rounding = self.modifiers.take_rounding("").unwrap_or(Rounding::Nearest);
                let single = self.round_to(x, from, F32, Rounding::Nearest);
                let single = self.finish_float(single, false);
                self.call(&format!("clferry_half_{}", rounding.suffix()), &[single], false, Elem::I16)
            }
            // A float saturates unasked.
            _ if self.modifiers.take("sat") || from.class == Class::Float => self.saturated(x, from, to),
            _ => self.resize(x, to.elem, from.is_signed()),
        };
        self.write(destination, result, to.is_signed())
    }

    /// A NaN gives 0, but only the top bit if either type has 64 bits.
    fn saturated(&mut self, x: Value, from: Type, to: Type) -> Value {
        let whole = self.call(&format!("convert_{}_sat", scalar(to).name()), &[x], from.is_signed(), to.elem);
        if from.class != Class::Float || from.elem.bits().max(to.elem.bits()) < 64 {
            return whole;
        }
        let is_nan = self.compare(Compare::FNe, x, x);
        self.replace_if(is_nan, 1 << (to.elem.bits() - 1), whole)
    }

    /// If a modifier asks for that.
    fn made_whole(&mut self, x: Value) -> Value {
        let op = match self.modifiers.take_rounding("i") {
            None => return x,
            Some(Rounding::Nearest) => Unary::Rint,
            Some(Rounding::Zero) => Unary::Trunc,
            Some(Rounding::Down) => Unary::Floor,
            Some(Rounding::Up) => Unary::Ceil,
        };
        self.unary(op, x)
    }

    fn round_to(&mut self, x: Value, from: Type, to: Type, rounding: Rounding) -> Value {
        if rounding != Rounding::Nearest {
            let name = format!("convert_{}_{}", scalar(to).name(), rounding.suffix());
            return self.call(&name, &[x], from.is_signed(), to.elem);
        }
        let cast = match from.class {
            Class::Float => Cast::FloatToFloat,
            Class::Signed => Cast::SignedToFloat,
            _ => Cast::UnsignedToFloat,
        };
        self.cast(cast, x, to.elem)
    }
}
