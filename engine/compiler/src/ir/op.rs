//! What an instruction does. Its operands are apart, in [`Inst::args`](super::Inst), and listed here in brackets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FunctionId, GlobalId, Slot, Space};
use crate::Scalar;

/// Arithmetic, comparisons, casts and `Select` work lane by lane on vectors.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Op {
    /// A parameter of a block. Those of the entry block are the function's.
    Param,
    /// A scalar's bits, zero-extended. Whatever the source leaves undefined is zero.
    Const(u64),
    /// The address of a variable in constant or local memory.
    Global(GlobalId),
    /// The address of private memory that lasts as long as the work-item. Only in the entry block.
    Alloca { size: u64, align: u64 },
    /// A `size_t`, except for [`Query::WorkDim`], a `uint`. The dimension is below 3.
    WorkItem(Query, u8),

    /// `[x]`
    Unary(Unary),
    /// `[a, b]`. With `no_signed_wrap`, the source promises that the exact signed result fits.
    Binary { op: Binary, no_signed_wrap: bool },
    /// `[a, b, c]`: `a * b + c`, rounded once.
    Fma,
    /// `[a, b]`. Pointers compare as unsigned integers.
    Compare(Compare),
    /// `[x]`
    Cast(Cast),
    /// `[condition, if true, if false]`. The condition is one `bool`, or one for each lane.
    Select,
    /// `[pointer, i64 bytes]`
    PtrAdd,
    /// `[lane 0, lane 1, ...]`
    Build,
    /// `[vector]`
    Extract(u8),

    /// `[pointer]`
    Load(Access),
    /// `[pointer, value]`
    Store(Access),
    /// `[to, from]`. The two are the same or do not overlap.
    CopyBytes { size: u64, align: u64 },
    /// `[to, i8]`
    SetBytes { size: u64, align: u64 },
    /// `[pointer, operand]`, or `[pointer, expected, new]` to compare and exchange. Gives the old value.
    Atomic(Atomic),
    /// Orders this work-item's accesses to memory.
    Fence,
    /// Waits for the whole work-group, and orders accesses to local memory and, if `global`, to global memory.
    Barrier { global: bool },

    /// A place where the work-item may stop. By itself it does nothing.
    Mark,
    /// `[global pointer]`: reads an `i32` of the launch's control block afresh, since the host or another group
    /// may write it. With a uniform operand, one work-item may do it for all that run it together.
    Peek,
    /// `[global or local pointer, i32]`: atomically sets the word if it is 0, and gives what it holds afterwards.
    /// With uniform operands, one work-item may do it for all that run it together.
    Claim,

    /// `[arguments...]`. A struct is passed as a pointer to a copy that the caller made.
    Call(FunctionId),
    /// `[arguments...]`: a function of OpenCL's library that has no operation of its own.
    Builtin(Arc<Builtin>),
    /// `[arguments...]`: the host function of this index, on scalars and without effects. Only on the way to CPU code.
    Host(u16),
    /// `[arguments...]`, as C promotes them. Strings that `%s` names are already part of the format. Gives an `int`.
    Printf(Arc<str>),

    /// A value that an earlier region left. Only in the regions of a split kernel.
    LoadSlot(Slot),
    /// `[value]`. Only in the regions of a split kernel.
    StoreSlot(Slot),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    NumGroups,
    GlobalOffset,
    WorkDim,
}

/// Each has one correct result, the same on every processor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest, and a tie to even.
    Rint,
    /// The width, for zero.
    LeadingZeros,
    CountOnes,
}

/// Division by zero and the overflow of signed division give some value, and never trap.
/// Shift counts are below the width.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

/// A comparison of floats is false if either is NaN, except for `FNe`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    Eq,
    Ne,
    SLt,
    SLe,
    ULt,
    ULe,
    FEq,
    FNe,
    FLt,
    FLe,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    /// Between `f32` and `f64`.
    FloatToFloat,
    /// Towards zero. Out of range, it gives some value.
    FloatToSigned,
    FloatToUnsigned,
    SignedToFloat,
    UnsignedToFloat,
    PtrToInt,
    IntToPtr,
    /// The same bits as another type of the same size, with any number of lanes. Never of pointers or `bool`.
    Bits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: u64,
    pub volatile: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    Sub,
    Exchange,
    CompareExchange,
    SMin,
    SMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
}

/// One overload of a library function, such as `clamp(uint4, uint, uint)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Builtin {
    pub name: String,
    pub params: Vec<BuiltinParam>,
}

/// A type as OpenCL C spells it, since overloads differ by sign. An `event_t` is a `ulong`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BuiltinParam {
    pub scalar: Scalar,
    pub lanes: u8,
    /// If the parameter points to such a value, where.
    pub pointer: Option<Space>,
    pub is_const: bool,
}

impl Op {
    pub fn binary(op: Binary) -> Self {
        Self::Binary { op, no_signed_wrap: false }
    }

    /// For an instruction that is moved to where more work-items run it. The source's promise against overflow
    /// held only for those that came its way.
    pub fn allow_wrapping(&mut self) {
        if let Self::Binary { no_signed_wrap, .. } = self {
            *no_signed_wrap = false;
        }
    }

    /// Whether the result depends on the operands and the work-item alone, and nothing else happens.
    /// Such an instruction may be repeated, moved or run for a work-item that did not ask for it.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Const(_) | Self::Global(_) | Self::WorkItem(..) | Self::Host(_) => true,
            Self::Unary(_) | Self::Binary { .. } | Self::Fma | Self::Compare(_) | Self::Cast(_) => true,
            Self::Select | Self::PtrAdd | Self::Build | Self::Extract(_) => true,
            Self::Builtin(builtin) => builtin.params.iter().all(|param| param.pointer.is_none()),
            _ => false,
        }
    }

    /// Whether the instruction must stay even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        match self {
            Self::Param | Self::Alloca { .. } | Self::LoadSlot(_) => false,
            Self::Load(access) => access.volatile,
            op => !op.is_pure(),
        }
    }
}
