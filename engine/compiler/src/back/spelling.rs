//! The operators and function names on which the targets' languages agree.

use crate::ir::{Binary, Compare, Unary};

/// In C and OpenCL C. The operands' types decide between those that share one.
pub fn binary_operator(op: Binary) -> &'static str {
    match op {
        Binary::Add | Binary::FAdd => "+",
        Binary::Sub | Binary::FSub => "-",
        Binary::Mul | Binary::FMul => "*",
        Binary::SDiv | Binary::UDiv | Binary::FDiv => "/",
        Binary::SRem | Binary::URem => "%",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Shl => "<<",
        Binary::LShr | Binary::AShr => ">>",
    }
}

/// As [`binary_operator`].
pub fn compare_operator(op: Compare) -> &'static str {
    match op {
        Compare::Eq | Compare::FEq => "==",
        Compare::Ne | Compare::FNe => "!=",
        Compare::SLt | Compare::ULt | Compare::FLt => "<",
        Compare::SLe | Compare::ULe | Compare::FLe => "<=",
    }
}

/// The function or prefix in OpenCL C. The functions of floats have the same names in C and among LLVM's intrinsics.
pub fn unary_name(op: Unary) -> &'static str {
    match op {
        Unary::FNeg => "-",
        Unary::FAbs => "fabs",
        Unary::Sqrt => "sqrt",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::Rint => "rint",
        Unary::LeadingZeros => "clz",
        Unary::CountOnes => "popcount",
    }
}
