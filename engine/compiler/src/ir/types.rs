//! The types of values. There are no aggregates: structs and arrays are bytes in memory.

use std::fmt;

use crate::Scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
}

/// Integers have no sign; operations do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Elem {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// 64 bits wide in every space.
    Ptr(Space),
}

/// A scalar, a vector of 2, 3, 4, 8 or 16 lanes, or with no lanes nothing at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ty {
    pub elem: Elem,
    pub lanes: u8,
}

impl Elem {
    /// A half is only ever stored, so it is its bits.
    pub fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Char | Scalar::Uchar => Self::I8,
            Scalar::Short | Scalar::Ushort | Scalar::Half => Self::I16,
            Scalar::Int | Scalar::Uint => Self::I32,
            Scalar::Long | Scalar::Ulong => Self::I64,
            Scalar::Float => Self::F32,
            Scalar::Double => Self::F64,
        }
    }

    /// The integer of 1, 2, 4 or 8 bytes.
    pub fn int(bytes: u64) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ptr(_) => 64,
        }
    }

    /// All of its bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The low bits of `bits`, read as a signed number of this width.
    pub fn signed(self, bits: u64) -> i64 {
        (bits as i64) << (64 - self.bits()) >> (64 - self.bits())
    }

    /// In memory.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// `Bool` counts.
    pub fn is_int(self) -> bool {
        !self.is_float() && !self.is_ptr()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_ptr(self) -> bool {
        matches!(self, Self::Ptr(_))
    }
}

impl Ty {
    pub const VOID: Self = Self { elem: Elem::Bool, lanes: 0 };
    pub const BOOL: Self = Self::scalar(Elem::Bool);
    pub const I32: Self = Self::scalar(Elem::I32);
    pub const I64: Self = Self::scalar(Elem::I64);

    pub const fn scalar(elem: Elem) -> Self {
        Self { elem, lanes: 1 }
    }

    pub const fn ptr(space: Space) -> Self {
        Self::scalar(Elem::Ptr(space))
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The type of one lane.
    pub fn lane(self) -> Self {
        Self::scalar(self.elem)
    }

    /// Where each lane lies in memory.
    pub fn offsets(self) -> impl Iterator<Item = u64> {
        (0..self.bytes()).step_by(self.elem.bytes() as usize)
    }

    /// The bytes that a load or store touches, which for three lanes leaves out the padding.
    pub fn bytes(self) -> u64 {
        self.elem.bytes() * u64::from(self.lanes)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elem = match self.elem {
            Elem::Ptr(space) => format!("{space}*"),
            elem => format!("{elem:?}").to_lowercase(),
        };
        match self.lanes {
            0 => f.write_str("void"),
            1 => f.write_str(&elem),
            lanes => write!(f, "{elem}x{lanes}"),
        }
    }
}
