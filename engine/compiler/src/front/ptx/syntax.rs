//! A PTX file as it is written. An opcode is just text here, so that any instruction can be named in a refusal.

use crate::ir::Elem;

#[derive(Debug, Default)]
pub struct Unit<'a> {
    pub variables: Vec<Variable<'a>>,
    /// Those with a body.
    pub routines: Vec<Routine<'a>>,
}

/// An `.entry` or a `.func`.
#[derive(Debug)]
pub struct Routine<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    pub required_group: Option<[u64; 3]>,
    pub body: Vec<Statement<'a>>,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Declaration(Variable<'a>),
    /// With its line.
    Label(u32, &'a str),
    /// A named list of labels, for `brx.idx`.
    Targets(u32, &'a str, Vec<Operand<'a>>),
    Instruction(Instruction<'a>),
    Scope(Vec<Statement<'a>>),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug, Clone)]
pub enum Operand<'a> {
    Name(&'a str),
    /// `name+4`
    Displaced(&'a str, u64),
    Literal(Literal),
    /// `!p`
    Not(&'a str),
    /// `p|q`
    Pair(&'a str, &'a str),
    /// `[name+4]`
    Address(&'a str, u64),
    /// In braces or in round brackets.
    List(Vec<Operand<'a>>),
    /// Stands for all that follows the last operand of a known form.
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub enum Literal {
    Integer(u64),
    /// The bits, which may be those of any NaN.
    Single(u32),
    Double(u64),
}

#[derive(Debug, Clone)]
pub struct Variable<'a> {
    pub line: u32,
    pub name: &'a str,
    pub space: StateSpace,
    /// `None` for one that the IR has nothing for, such as `.texref`.
    pub ty: Option<Type>,
    pub align: Option<u64>,
    pub shape: Shape,
    /// What a parameter with `.ptr` points into.
    pub points_into: Option<StateSpace>,
    pub initial: Option<Vec<Operand<'a>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// So many elements, in all dimensions and lanes together.
    Array(u64),
    /// `name[]`
    Unsized,
    /// `%r<8>`: so many registers, with numbers after the name.
    Numbered(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateSpace {
    Register,
    Param,
    Local,
    Shared,
    Const,
    Global,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub elem: Elem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// Kept as its bits.
    Half,
}

impl StateSpace {
    /// The name has no dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Param,
            "local" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "const" => Self::Const,
            "global" => Self::Global,
            _ => return None,
        })
    }
}

impl Type {
    pub const PRED: Self = Self { class: Class::Predicate, elem: Elem::Bool };
    pub const U32: Self = Self { class: Class::Unsigned, elem: Elem::I32 };

    /// The name has no dot.
    pub fn named(name: &str) -> Option<Self> {
        let (class, elem) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PRED),
            ("f", "16") => (Class::Half, Elem::I16),
            ("f", "32") => (Class::Float, Elem::F32),
            ("f", "64") => (Class::Float, Elem::F64),
            ("b", bits) => (Class::Bits, integer(bits)?),
            ("u", bits) => (Class::Unsigned, integer(bits)?),
            ("s", bits) => (Class::Signed, integer(bits)?),
            _ => return None,
        };
        Some(Self { class, elem })
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Bits | Class::Unsigned | Class::Signed)
    }
}

fn integer(bits: &str) -> Option<Elem> {
    [("8", Elem::I8), ("16", Elem::I16), ("32", Elem::I32), ("64", Elem::I64)]
        .into_iter()
        .find_map(|(name, elem)| (name == bits).then_some(elem))
}

impl Literal {
    /// As a value of that type, unless it is a float of another size than the integer.
    pub fn bits(self, elem: Elem) -> Option<u64> {
        Some(match (self, elem) {
            (Self::Integer(value), Elem::Bool) => (value != 0).into(),
            (Self::Integer(value), Elem::F32) => (value as i64 as f32).to_bits().into(),
            (Self::Integer(value), Elem::F64) => (value as i64 as f64).to_bits(),
            (Self::Integer(value), _) => value & elem.mask(),
            (Self::Single(bits), Elem::F32 | Elem::I32) => bits.into(),
            (Self::Single(bits), Elem::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), Elem::F64 | Elem::I64) => bits,
            (Self::Double(bits), Elem::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            _ => return None,
        })
    }
}
