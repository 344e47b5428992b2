//! The part of LLVM's text form that clang 14 to 22 write for OpenCL C.
//!
//! The text is read a line at a time, and a line that is not understood is kept as its [`Refusal`]. So it
//! matters only if a kernel reaches it, and is then reported with its place in the source.

mod instruction;
mod layout;
mod lexer;
mod parser;
mod unit;

use std::collections::HashMap;
use std::rc::Rc;

pub use self::layout::Layouts;
use super::{Refusal, Result};
use crate::metadata::Metadata;

/// How deep types and constants may nest.
const MAX_NESTING: usize = 100;

pub struct Unit<'a> {
    pub layouts: Layouts<'a>,
    pub variables: HashMap<&'a str, Result<Variable<'a>>>,
    /// In the order of the source.
    pub definitions: Vec<Definition<'a>>,
    pub metadata: Metadata<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Type<'a> {
    Void,
    Int(u64),
    Half,
    Float,
    Double,
    /// Older releases say what it points to.
    Pointer {
        space: u64,
        to: Option<Rc<Type<'a>>>,
    },
    Vector(u64, Rc<Type<'a>>),
    Array(u64, Rc<Type<'a>>),
    Struct {
        fields: Rc<[Type<'a>]>,
        packed: bool,
    },
    Named(&'a str),
    Event,
}

pub struct Variable<'a> {
    pub space: u64,
    pub ty: Type<'a>,
    /// Absent if it is only declared.
    pub initial: Option<Term<'a>>,
    pub align: Option<u64>,
}

pub struct Definition<'a> {
    pub name: &'a str,
    /// The `define` line, which attaches the metadata.
    pub header: &'a str,
    pub is_kernel: bool,
    pub signature: Result<(Type<'a>, Vec<Argument<'a>>)>,
    pub blocks: Vec<BasicBlock<'a>>,
}

pub struct BasicBlock<'a> {
    /// Empty for an entry block without a name.
    pub label: &'a str,
    pub statements: Vec<Statement<'a>>,
}

pub struct Statement<'a> {
    pub result: Option<&'a str>,
    pub instruction: Result<Instruction<'a>>,
    /// References to metadata.
    pub location: Option<&'a str>,
    pub loop_hints: Option<&'a str>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Operand<'a> {
    pub ty: Type<'a>,
    pub term: Term<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Term<'a> {
    Local(&'a str),
    Global(&'a str),
    /// An integer, sign-extended, or a float in its own width.
    Bits(u64),
    Zero,
    Undefined,
    Bytes(Vec<u8>),
    /// Of a vector, an array or a struct.
    Elements(Vec<Operand<'a>>),
    Splat(Box<Operand<'a>>),
    Expression(Box<Instruction<'a>>),
}

/// Of a call, or a parameter of a definition.
#[derive(Debug, Clone, PartialEq)]
pub struct Argument<'a> {
    pub operand: Operand<'a>,
    /// The struct that a pointer stands for, if the callee gets its own copy.
    pub by_value: Option<Type<'a>>,
    pub align: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Instruction<'a> {
    Alloca {
        ty: Type<'a>,
        align: u64,
    },
    Load {
        ty: Type<'a>,
        pointer: Operand<'a>,
        align: u64,
        volatile: bool,
    },
    Store {
        value: Operand<'a>,
        pointer: Operand<'a>,
        align: u64,
        volatile: bool,
    },
    ElementPointer {
        ty: Type<'a>,
        pointer: Operand<'a>,
        indices: Vec<Operand<'a>>,
    },
    Cast {
        opcode: &'a str,
        value: Operand<'a>,
        to: Type<'a>,
    },
    /// Any instruction that is an opcode, flags and a list of operands. A comparison's predicate is a flag.
    Compute {
        opcode: &'a str,
        flags: Vec<&'a str>,
        operands: Vec<Operand<'a>>,
    },
    Call {
        result: Type<'a>,
        callee: &'a str,
        arguments: Vec<Argument<'a>>,
    },
    Phi {
        ty: Type<'a>,
        incoming: Vec<(Operand<'a>, &'a str)>,
    },
    Jump(&'a str),
    Branch {
        condition: Operand<'a>,
        targets: [&'a str; 2],
    },
    Switch {
        value: Operand<'a>,
        default: &'a str,
        cases: Vec<(Operand<'a>, &'a str)>,
    },
    Return(Option<Operand<'a>>),
    Unreachable,
}

fn too_deep() -> Refusal {
    Refusal(format!("types or constants that nest more than {MAX_NESTING} deep"))
}
