//! Native code for the processor that clferry runs on. `docs/cpu-code.md` describes it.

pub mod abi;
mod frame;

mod llvm;
mod simd;
mod target;
mod ternary;
#[cfg(test)]
mod tests;
mod threads;

use std::ffi::c_void;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::target::fingerprint;
pub use super::layout::{Format, FormatArg, KernelLayout, ParamLayout, Passing};
pub use super::program::Program;

use self::frame::Frame;
use self::llvm::Writer;
use self::target::Target;
use crate::ir::Place;
use crate::{Clang, CompileError, library, pass};

/// Stack for what the code calls: host functions, and those of libc that LLVM may use.
const CALLEES_STACK: u64 = 16 << 10;

/// Without the widths, LLVM halves vectors of 512 bits. Unless null counts as valid, it deletes the code around
/// an access there, which should fault.
const ATTRIBUTES: &str = r#"nounwind null_pointer_is_valid "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins""#;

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
    /// A promise that no buffer of the launch has more bytes. A 32-bit index cannot wrap within a small
    /// buffer, and the code is faster for not testing that.
    largest_buffer: u64,
}

impl Variant {
    pub fn new(local: [u64; 3], strategy: Strategy) -> Self {
        Self { local, strategy, lanes: None, largest_buffer: u64::MAX }
    }

    /// For buffers of at most so many bytes. Sizes are rounded up, so that few builds serve all.
    #[must_use]
    pub fn for_buffers_up_to(self, bytes: u64) -> Self {
        let classes = [1 << 30, 1 << 32, 1 << 34];
        Self { largest_buffer: classes.into_iter().find(|&class| bytes <= class).unwrap_or(u64::MAX), ..self }
    }
}

/// What built code needs from whoever runs it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CodeLayout {
    /// A multiple of [`abi::ALIGNMENT`].
    pub scratch_bytes: u64,
    /// Enough for one call of the code, with the host functions but without the callbacks.
    pub stack_bytes: u64,
    /// Where each barrier is, such as `scan.cl:12`.
    pub barriers: Vec<String>,
}

/// What a strategy tells of the function that it has written.
struct Body {
    scratch_bytes: u64,
    barriers: Vec<Option<Place>>,
    has_scalar_region: bool,
}

/// What clang is given.
struct Code {
    llvm: String,
    /// A region of split code runs one work-item at a time.
    has_scalar_region: bool,
}

impl Program {
    /// The LLVM IR of the kernel of that name.
    pub fn emit(&self, kernel: &str, variant: &Variant) -> Result<String, CompileError> {
        Ok(self.generate(kernel, variant, Target::host())?.0.llvm)
    }

    /// Writes a shared object that keeps the contract of [`abi`] to `out`.
    pub fn build(
        &self,
        clang: &Clang,
        kernel: &str,
        variant: &Variant,
        out: &Path,
    ) -> Result<CodeLayout, CompileError> {
        let (code, layout) = self.generate(kernel, variant, Target::host())?;
        target::assemble(clang, &code, &[], out)?;
        let object = fs::read(out).map_err(|error| clang.failed(error.to_string()))?;
        if !(cfg!(target_arch = "x86_64") && ternary::is_suspect(&object)) {
            return Ok(layout);
        }
        let (code, layout) = self.generate(kernel, variant, Target::Avx2)?;
        target::assemble(clang, &code, &["-mno-avx512f"], out).map(|()| layout)
    }

    fn generate(
        &self,
        name: &str,
        variant: &Variant,
        target: Target,
    ) -> Result<(Code, CodeLayout), CompileError> {
        let (module, mut kernel, layout) = self.scalar_kernel(name, variant.local)?;
        if variant.lanes.is_some_and(|lanes| !lanes.is_power_of_two()) {
            return Err(CompileError::Internal(format!("{variant:?} cannot be built")));
        }

        let mut out = Writer::default();
        let frame = Frame::new(&mut out, module, &kernel, layout, variant.local);
        let (head, body) = match variant.strategy {
            Strategy::Threads => (threads::HEAD, threads::emit(&mut out, &frame, &kernel)?),
            Strategy::Split => {
                pass::specialize(&mut kernel, variant.local);
                (simd::HEAD, simd::emit(&mut out, frame, &kernel, variant, target)?)
            }
        };

        let layout = CodeLayout {
            scratch_bytes: body.scratch_bytes,
            stack_bytes: out.stack_bytes() + CALLEES_STACK,
            barriers: body.barriers.into_iter().map(|place| module.describe_or(place, name)).collect(),
        };
        let llvm = frame::constants(module) + &out.finish(&format!("define i32 {head} {ATTRIBUTES}"));
        Ok((Code { llvm, has_scalar_region: body.has_scalar_region }, layout))
    }
}

/// The table for [`abi::Dispatch::host_functions`], which lasts as long as the process.
pub fn host_functions() -> *const *const c_void {
    library::HOST_FUNCTIONS.as_ptr().cast()
}
