//! Native code for the processor that clferry runs on. `docs/cpu-code.md` describes it.

pub mod abi;
mod frame;
pub(super) mod layout;
mod llvm;
mod simd;
mod target;
#[cfg(test)]
mod tests;
mod threads;

use std::ffi::c_void;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use layout::{CodeLayout, Format, FormatArg, KernelLayout, ParamLayout, Passing};
pub use target::fingerprint;

use self::frame::Frame;
use self::llvm::Writer;
use self::target::Target;
use crate::analysis::Cfg;
use crate::clang::LENIENT;
use crate::ir::{Function, Inst, Module, Op, Place};
use crate::{Clang, CompileError, front, library, pass};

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

/// The kernels of one source, ready to be built.
#[derive(Debug, Clone)]
pub struct Program {
    module: Module,
    kernels: Vec<KernelLayout>,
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
    /// `source` is self-contained.
    pub fn compile(clang: &Clang, source: &str, options: &str) -> Result<Self, CompileError> {
        let mut module = front::compile(clang, source, options)?;
        Self::prepare(clang, &mut module).map(|()| Self::new(module))
    }

    /// As [`Self::compile`], but a kernel that fails is left out, and returned with the reason.
    pub fn compile_sparing(
        clang: &Clang,
        source: &str,
        options: &str,
    ) -> Result<(Self, Vec<(String, CompileError)>), CompileError> {
        let (text, _) = front::emit(clang, source, options, &[LENIENT])?;
        let (module, refusals) = front::import_sparing(&front::parse(&text)?, |it| Self::prepare(clang, it))?;
        Ok((Self::new(module), refusals))
    }

    fn prepare(clang: &Clang, module: &mut Module) -> Result<(), CompileError> {
        module.functions.values_mut().for_each(pass::remove_marks);
        pass::normalize(module)?;
        library::link(clang, module)
    }

    fn new(module: Module) -> Self {
        let kernels = module.kernels().map(|(_, kernel)| KernelLayout::new(&module, kernel)).collect();
        Self { module, kernels }
    }

    pub fn kernels(&self) -> &[KernelLayout] {
        &self.kernels
    }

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
        target::assemble(clang, &code, out)?;
        Ok(layout)
    }

    /// A copy in which only parameters are vectors.
    pub(super) fn scalar_kernel(
        &self,
        name: &str,
    ) -> Result<(&Module, Function, &KernelLayout), CompileError> {
        let found = self.module.kernels().zip(&self.kernels).find(|(_, layout)| layout.name == name);
        let ((_, kernel), layout) =
            found.ok_or_else(|| CompileError::Internal(format!("there is no kernel {name}")))?;
        let mut kernel = kernel.clone();
        pass::scalarize_memory(&mut kernel);
        scalarize_printf(&mut kernel);
        Ok((&self.module, kernel, layout))
    }

    fn generate(
        &self,
        name: &str,
        variant: &Variant,
        target: Target,
    ) -> Result<(Code, CodeLayout), CompileError> {
        let (module, mut kernel, layout) = self.scalar_kernel(name)?;
        if variant.local.contains(&0) || variant.lanes.is_some_and(|lanes| !lanes.is_power_of_two()) {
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
        let describe = |place: Option<Place>| place.map_or(name.into(), |place| module.describe(place));
        let layout = CodeLayout {
            scratch_bytes: body.scratch_bytes,
            stack_bytes: out.stack_bytes() + CALLEES_STACK,
            barriers: body.barriers.into_iter().map(describe).collect(),
        };
        let llvm = frame::constants(module) + &out.finish(&format!("define i32 {head} {ATTRIBUTES}"));
        Ok((Code { llvm, has_scalar_region: body.has_scalar_region }, layout))
    }
}

/// The table for [`abi::Dispatch::host_functions`], which lasts as long as the process.
pub fn host_functions() -> *const *const c_void {
    library::HOST_FUNCTIONS.as_ptr().cast()
}

/// Passes each lane of a vector as an argument of its own. Only parameters are vectors after that.
fn scalarize_printf(kernel: &mut Function) {
    for block in Cfg::new(kernel).order {
        for value in std::mem::take(&mut kernel.blocks[block].body) {
            if let Op::Printf(_) = kernel[value].op {
                for arg in std::mem::take(&mut kernel.insts[value].args) {
                    let Inst { op, args, ty, .. } = kernel[arg].clone();
                    let extract = |lane| kernel.append(block, Op::Extract(lane), &[arg], ty.lane(), None);
                    let lanes = match op {
                        Op::Build => args,
                        _ if ty.is_vector() => (0..ty.lanes).map(extract).collect(),
                        _ => [arg].into_iter().collect(),
                    };
                    kernel.insts[value].args.extend(lanes);
                }
            }
            if kernel[value].op != Op::Build {
                kernel.blocks[block].body.push(value);
            }
        }
    }
}

pub(super) fn unexpected(inst: &Inst) -> CompileError {
    CompileError::Internal(format!("`{inst}` has reached the code generator"))
}
