//! What clferry knows about kernel source. This crate opens no device.

mod signature;

pub use signature::{Field, Interface, Kernel, Param, ParamKind, Scalar, Type};
