//! A program as its callers see it: kernels and their parameters, with typedefs resolved.
//!
//! Checkpoints store these types, so their serialised form only ever gains optional fields.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub kernels: Vec<Kernel>,
    /// Whether the program holds double-precision values.
    pub uses_doubles: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub params: Vec<Param>,
    /// From `reqd_work_group_size`.
    pub required_group: Option<[u64; 3]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub kind: ParamKind,
    /// The type of the value, or for a pointer the type that it points to.
    #[serde(rename = "type")]
    pub ty: Type,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    Value,
    Global,
    /// A `global const` pointer.
    GlobalConst,
    Constant,
    Local,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Scalar(Scalar),
    /// A vector of three lanes takes the room of four.
    Vector {
        of: Scalar,
        lanes: u8,
    },
    Array {
        of: Box<Type>,
        length: u64,
    },
    /// A struct, or a union if its fields overlap.
    Struct {
        name: String,
        size: u64,
        fields: Vec<Field>,
    },
    /// Known by name alone: `void`, an image, or a typedef that nothing resolved.
    Opaque(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    #[serde(rename = "type")]
    pub ty: Type,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub const ALL: [Self; 11] = [
        Self::Char,
        Self::Uchar,
        Self::Short,
        Self::Ushort,
        Self::Int,
        Self::Uint,
        Self::Long,
        Self::Ulong,
        Self::Half,
        Self::Float,
        Self::Double,
    ];

    /// The scalar that OpenCL C calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Char => "char",
            Self::Uchar => "uchar",
            Self::Short => "short",
            Self::Ushort => "ushort",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Long => "long",
            Self::Ulong => "ulong",
            Self::Half => "half",
            Self::Float => "float",
            Self::Double => "double",
        }
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    /// In bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Char | Self::Uchar => 1,
            Self::Short | Self::Ushort | Self::Half => 2,
            Self::Int | Self::Uint | Self::Float => 4,
            Self::Long | Self::Ulong | Self::Double => 8,
        }
    }
}

impl Type {
    /// In bytes, or 0 for an opaque type.
    pub fn size(&self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector { of, lanes } => of.size() * u64::from(*lanes).next_power_of_two(),
            Self::Array { of, length } => of.size().saturating_mul(*length),
            Self::Struct { size, .. } => *size,
            Self::Opaque(_) => 0,
        }
    }

    /// The built-in scalar or vector type called `name`, or else an opaque type of that name.
    pub fn named(name: &str) -> Self {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match (Scalar::named(stem), name[stem.len()..].parse()) {
            (Some(scalar), _) if stem == name => Self::Scalar(scalar),
            (Some(of), Ok(lanes @ (2 | 3 | 4 | 8 | 16))) => Self::Vector { of, lanes },
            _ => Self::Opaque(name.to_owned()),
        }
    }

    /// As [`Self::named`], for a name in clang's metadata such as `float __attribute__((ext_vector_type(4)))`.
    pub(crate) fn spelled(spelling: &str) -> Self {
        Self::named(spelling.replace(" __attribute__((ext_vector_type(", "").trim_end_matches(')'))
    }
}
