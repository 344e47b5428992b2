//! The modifiers of an instruction. Whoever translates it takes those that it honours, and any that is left over
//! refuses the instruction, so none is ever ignored by accident.

use super::{Flaw, Result};
use crate::front::ptx::syntax::{StateSpace, Type};

/// More than any instruction has.
const MOST_MODIFIERS: usize = 16;

#[derive(Default)]
pub struct Modifiers<'a>(Vec<&'a str>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl<'a> Modifiers<'a> {
    /// Splits `ld.global.f32` into `ld` and the rest.
    pub fn of(opcode: &'a str) -> (&'a str, Self) {
        let mut parts = opcode.splitn(MOST_MODIFIERS, '.');
        (parts.next().unwrap_or_default(), Self(parts.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first that means something to `meaning`.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, found) = self.0.iter().enumerate().find_map(|(at, &it)| Some((at, meaning(it)?)))?;
        self.0.remove(at);
        Some(found)
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub fn take_any(&mut self, modifiers: &[&str]) -> Option<&'a str> {
        self.take_with(|it| modifiers.contains(&it).then_some(it))
    }

    pub fn take_type(&mut self) -> Result<Type> {
        self.take_with(Type::named).ok_or(Flaw::Opcode)
    }

    pub fn take_integer_type(&mut self) -> Result<Type> {
        self.take_with(|it| Type::named(it).filter(|ty| ty.is_integer())).ok_or(Flaw::Opcode)
    }

    pub fn take_space(&mut self) -> Option<StateSpace> {
        self.take_with(|it| StateSpace::named(it).filter(|&space| space != StateSpace::Register))
    }

    /// With the `suffix` "i", one that rounds to a whole number.
    pub fn take_rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take_with(|it| match it.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    /// How far an access or a fence must be seen. Here each is seen by the whole device.
    pub fn drop_scope(&mut self) {
        self.take_any(&["cta", "gpu", "gl", "sys"]);
    }

    pub fn has_float_type(&self) -> bool {
        self.0.iter().any(|it| ["f32", "f64"].contains(it))
    }
}

impl Rounding {
    /// As the names of OpenCL's conversions end.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Nearest => "rte",
            Self::Zero => "rtz",
            Self::Down => "rtn",
            Self::Up => "rtp",
        }
    }
}
