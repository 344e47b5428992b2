//! LLVM's types and operands, as it spells them.

use std::fmt::{self, Display, Formatter};

use crate::ir::{Elem, GlobalId, Space, Ty};

/// A scalar, or with more than one lane a vector. Every pointer is an `i8*`, which all releases read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub elem: Elem,
    pub lanes: u32,
}

/// Prints with its type; `name` prints without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub ty: Type,
    term: Term,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Term {
    Register(u32),
    Argument(&'static str),
    Constant(GlobalId),
    /// The bits of lane 0, and what each further lane adds.
    Series(u64, i64),
    Undefined,
}

impl Type {
    pub const BOOL: Self = Self::scalar(Elem::Bool);
    pub const I32: Self = Self::scalar(Elem::I32);
    pub const I64: Self = Self::scalar(Elem::I64);
    pub const PTR: Self = Self::scalar(Elem::Ptr(Space::Private));

    pub const fn scalar(elem: Elem) -> Self {
        Self { elem, lanes: 1 }
    }

    pub fn of(self, elem: Elem) -> Self {
        Self { elem, ..self }
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// As part of an intrinsic's name, such as `v8f32`.
    pub fn suffix(self) -> String {
        let vector = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        match self.elem {
            Elem::Ptr(_) => format!("{vector}p0i8"),
            elem => format!("{vector}{}{}", if elem.is_float() { 'f' } else { 'i' }, elem.bits()),
        }
    }

    /// These bits in every lane.
    pub fn constant(self, bits: u64) -> Operand {
        self.series(bits, 0)
    }

    pub fn series(self, first: u64, step: i64) -> Operand {
        Operand { ty: self, term: Term::Series(first, step) }
    }

    pub fn undefined(self) -> Operand {
        Operand { ty: self, term: Term::Undefined }
    }

    pub fn argument(self, name: &'static str) -> Operand {
        Operand { ty: self, term: Term::Argument(name) }
    }

    pub(super) fn register(self, number: u32) -> Operand {
        Operand { ty: self, term: Term::Register(number) }
    }
}

impl From<Ty> for Type {
    fn from(ty: Ty) -> Self {
        Self { elem: ty.elem, lanes: ty.lanes.into() }
    }
}

impl Operand {
    pub fn address_of(constant: GlobalId) -> Self {
        Self { ty: Type::PTR, term: Term::Constant(constant) }
    }

    /// If it is the same constant in every lane.
    pub fn bits(self) -> Option<u64> {
        match self.term {
            Term::Series(bits, 0) => Some(bits),
            _ => None,
        }
    }

    pub fn name(self) -> impl Display {
        Name(self)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.elem {
            elem if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, Self::scalar(elem)),
            Elem::F32 => f.write_str("float"),
            Elem::F64 => f.write_str("double"),
            Elem::Ptr(_) => f.write_str("i8*"),
            elem => write!(f, "i{}", elem.bits()),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name())
    }
}

struct Name(Operand);

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Operand { ty, term } = self.0;
        match term {
            Term::Register(number) => write!(f, "%v{number}"),
            Term::Argument(name) => write!(f, "%{name}"),
            Term::Constant(id) => write!(f, "bitcast (%{id}* @{id} to i8*)"),
            Term::Undefined => f.write_str("undef"),
            Term::Series(0, 0) => f.write_str("zeroinitializer"),
            Term::Series(first, step) if ty.lanes > 1 => {
                let bits =
                    (0..ty.lanes).map(|lane| first.wrapping_add_signed(step.wrapping_mul(lane.into())));
                write!(f, "<{}>", list(bits.map(|bits| ty.times(1).constant(bits))))
            }
            Term::Series(bits, _) => {
                let signed = ty.elem.signed(bits);
                match ty.elem {
                    // Unlike a literal, this keeps a NaN's payload.
                    Elem::F32 | Elem::F64 => write!(f, "bitcast (i{} {signed} to {ty})", ty.elem.bits()),
                    Elem::Ptr(_) => write!(f, "inttoptr (i64 {signed} to i8*)"),
                    _ => write!(f, "{signed}"),
                }
            }
        }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
