//! What clferry knows about kernel source. This crate opens no device.

mod analysis;
mod back;
mod clang;
mod front;
mod include;
mod interface;
mod ir;
mod library;
mod metadata;
mod options;
mod pass;
mod signature;
mod split;

pub use back::cpu;
pub use clang::{Clang, CompileError, NoClang};
pub use include::{IncludeError, Inlined, inline_includes, relocate};
pub use interface::{Indexing, read_indexing, read_interface};
pub use signature::{Field, Interface, Kernel, Param, ParamKind, Scalar, Type};
