//! Reads and writes operands, each as the type that its instruction gives it.

use super::body::Body;
use super::scope::Symbol;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Class, Operand, Type};
use crate::ir::{Binary, Cast, Elem, Value};
use crate::pass::ssa::COPY;

/// A destination that takes anything and keeps nothing.
const SINK: &str = "_";

/// The destination, and the sources.
pub fn destination<'o, 'a>(operands: &'o [Operand<'a>]) -> Result<(&'o Operand<'a>, &'o [Operand<'a>])> {
    operands.split_first().ok_or(Flaw::Operands)
}

impl<'a> Body<'_, '_, 'a> {
    pub fn read(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Value> {
        match *operand {
            Operand::Literal(literal) => {
                Ok(self.constant(literal.bits(ty.elem).ok_or(Flaw::Operands)?, ty.elem))
            }
            Operand::Name(name) => {
                let value = self.value_of(name)?;
                self.narrowed(value, ty.elem)
            }
            Operand::Displaced(name, bytes) if ty.is_integer() => {
                let start = self.read(&Operand::Name(name), ty)?;
                Ok(self.with_constant(Binary::Add, start, bytes))
            }
            Operand::Not(name) if ty == Type::PRED => {
                let truth = self.read(&Operand::Name(name), ty)?;
                Ok(self.not(truth))
            }
            _ => Err(Flaw::Operands),
        }
    }

    pub fn read_each<const N: usize>(
        &mut self,
        operands: &[Operand<'a>],
        types: [Type; N],
    ) -> Result<[Value; N]> {
        if operands.len() != N {
            return Err(Flaw::Operands);
        }
        let values = operands.iter().zip(types).map(|(operand, ty)| self.read(operand, ty));
        values.collect::<Result<Vec<_>>>()?.try_into().or(Err(Flaw::Operands))
    }

    pub fn read_all<const N: usize>(&mut self, operands: &[Operand<'a>], ty: Type) -> Result<[Value; N]> {
        self.read_each(operands, [ty; N])
    }

    /// A register that is wider than the value is filled with its sign if `is_signed`, and else with zeros.
    pub fn write(&mut self, operand: &Operand<'a>, value: Value, is_signed: bool) -> Result<()> {
        let register = match *operand {
            Operand::Name(SINK) => return Ok(()),
            Operand::Name(name) => self.find(name)?,
            _ => return Err(Flaw::Operands),
        };
        let Symbol::Register(register) = register else { return Err(Flaw::Operands) };
        let (from, to) = (self.elem(value), self.elem(register));
        if from.bits() > to.bits() || (from == Elem::Bool) != (to == Elem::Bool) {
            return Err(Flaw::Operands);
        }
        let value = self.as_bits_of(value, to, is_signed);
        self.assign(register, value);
        Ok(())
    }

    pub fn assign(&mut self, register: Value, value: Value) {
        let copy = self.copy(value);
        self.registers.assign(register, copy);
    }

    /// What a register holds now, whatever is assigned to it later.
    pub fn copy(&mut self, value: Value) -> Value {
        self.emit(COPY, &[value], self.builder.ty(value))
    }

    /// What a register holds, or the address of a variable.
    pub fn value_of(&mut self, name: &'a str) -> Result<Value> {
        match self.find(name) {
            Ok(Symbol::Register(register)) => Ok(self.copy(register)),
            Ok(Symbol::Memory(pointer)) => Ok(self.cast(Cast::PtrToInt, pointer, Elem::I64)),
            Ok(_) => Err(Flaw::Operands),
            Err(undeclared) => self.special_register(name)?.ok_or(undeclared),
        }
    }

    /// Also packs a list into one register, and unpacks it.
    pub fn mov(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let ty = self.modifiers.take_type()?;
        match operands {
            [to, Operand::List(parts)] => {
                let part = part_of(ty, parts.len())?;
                let mut placed = Vec::new();
                for (index, operand) in (0..).zip(parts) {
                    placed.push((index * part.elem.bytes(), self.read(operand, part)?));
                }
                let whole = self.builder.reinterpret(&placed, 0, ty.elem);
                self.write(to, whole, false)
            }
            [Operand::List(parts), from] => {
                let (part, whole) = (part_of(ty, parts.len())?.elem, self.read(from, ty)?);
                (0..).zip(parts).try_for_each(|(index, to)| {
                    let value = self.builder.reinterpret(&[(0, whole)], index * part.bytes(), part);
                    self.write(to, value, false)
                })
            }
            [to, from] => self.read(from, ty).and_then(|value| self.write(to, value, false)),
            _ => Err(Flaw::Operands),
        }
    }

    fn narrowed(&mut self, value: Value, to: Elem) -> Result<Value> {
        let from = self.elem(value);
        if from.bits() < to.bits() || (from == Elem::Bool) != (to == Elem::Bool) {
            return Err(Flaw::Operands);
        }
        Ok(self.as_bits_of(value, to, false))
    }

    fn as_bits_of(&mut self, value: Value, to: Elem, is_signed: bool) -> Value {
        let from = self.elem(value);
        if from == to {
            return value;
        }
        let bits = self.cast(Cast::Bits, value, Elem::int(from.bytes()));
        let bits = self.resize(bits, Elem::int(to.bytes()), is_signed);
        self.cast(Cast::Bits, bits, to)
    }
}

/// The type of each of `count` parts that make up `whole`.
fn part_of(whole: Type, count: usize) -> Result<Type> {
    match (whole.class, count as u64) {
        (Class::Bits, count @ (1 | 2 | 4)) if count <= whole.elem.bytes() => {
            Ok(Type { elem: Elem::int(whole.elem.bytes() / count), ..whole })
        }
        _ => Err(Flaw::Operands),
    }
}
