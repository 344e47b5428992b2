//! Native code for the processor that clferry runs on. `docs/cpu-code.md` describes it.

pub mod abi;
mod layout;
mod target;

use std::ffi::c_void;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use layout::{CodeLayout, Format, FormatArg, KernelLayout, ParamLayout, Passing};
pub use target::fingerprint;

use crate::ir::Module;
use crate::{Clang, CompileError};

/// How a group's work-items wait for each other at a barrier.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The kernel is cut at its barriers, and each piece runs over the whole group in SIMD lanes.
    #[default]
    Split,
    /// Each work-item is scalar code on a stack of its own.
    Threads,
}

/// What one build of a kernel is specialized for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variant {
    /// 1 in unused dimensions.
    pub local: [u64; 3],
    pub strategy: Strategy,
    /// How many work-items run at once, a power of two up to 64, if the compiler is not to choose.
    /// Results do not depend on it.
    pub lanes: Option<u32>,
}

impl Variant {
    pub fn new(local: [u64; 3], strategy: Strategy) -> Self {
        Self { local, strategy, lanes: None }
    }
}

/// The kernels of one source, ready to be built.
#[derive(Debug, Clone)]
pub struct Program {
    module: Module,
    kernels: Vec<KernelLayout>,
}

impl Program {
    /// `source` is self-contained.
    pub fn compile(clang: &Clang, source: &str, options: &str) -> Result<Self, CompileError> {
        let _ = (source, options);
        Err(clang.failed("the front end has not landed".into()))
    }

    pub fn kernels(&self) -> &[KernelLayout] {
        &self.kernels
    }

    /// The LLVM IR of the kernel of that name.
    pub fn emit(&self, kernel: &str, variant: &Variant) -> Result<String, CompileError> {
        Ok(format!("{kernel} {variant:?} {}", self.module))
    }

    /// Writes a shared object that keeps the contract of [`abi`] to `out`.
    pub fn build(
        &self,
        clang: &Clang,
        kernel: &str,
        variant: &Variant,
        out: &Path,
    ) -> Result<CodeLayout, CompileError> {
        let _ = (kernel, variant, out);
        Err(clang.failed("the code generator has not landed".into()))
    }
}

/// The table for [`abi::Dispatch::host_functions`], which lasts as long as the process.
pub fn host_functions() -> *const *const c_void {
    std::ptr::null()
}
