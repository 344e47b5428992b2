//! Makes kernels that can be suspended on one device and resumed on another. `docs/stop-code.md` describes how.
//!
//! It knows nothing of any target. Its output is OpenCL C, which every device builds as it would a user's.

pub mod abi;
mod addresses;
mod blocks;

pub(crate) mod convergence;
mod effort;
mod ids;
mod luggage;
pub(crate) mod outline;
mod pace;
mod protocol;
mod record;
mod retry;
mod serial;
mod spinning;
mod stations;
mod stoppable;
mod survey;
pub(crate) mod turnstile;
mod usage;
mod weave;

pub use self::effort::{Estimate, Facts};
pub use self::pace::{Pacing, STRIP};
pub use self::stoppable::{StopPoint, Stoppable, Variant};
pub use self::survey::Survey;
pub use self::usage::{Change, Usage};
use crate::ir::{Block, Function, Module, Place};
use crate::{Clang, CompileError, back, pass};

/// The kernels of one source.
#[derive(Debug, Clone)]
pub struct Kernels(pub(crate) Module);

impl Kernels {
    /// `source` is self-contained.
    pub fn import(clang: &Clang, source: &str, options: &str) -> Result<Self, CompileError> {
        crate::normalized(clang, source, options).map(Self)
    }

    pub fn survey(&self) -> Vec<Survey> {
        self.0.kernels().map(|(_, kernel)| Survey::new(&self.0, &outlined(kernel).0)).collect()
    }

    /// In the order of [`Self::survey`].
    pub fn usages(&self) -> Vec<Usage> {
        self.0.kernels().map(|(_, kernel)| Usage::new(&self.0, kernel)).collect()
    }

    /// OpenCL C in which no kernel can stop, but any box of groups can be launched by itself.
    pub fn plain(&self) -> Result<String, CompileError> {
        back::opencl::emit(&self.in_parts())
    }

    /// As [`Self::plain`], for buffers of which only a block is there. After its extent, if it has one, each kernel
    /// takes a `ulong` for each buffer: minus the offset at which the block begins.
    pub fn on_blocks(&self) -> Result<String, CompileError> {
        let mut module = self.in_parts();
        module.functions.values_mut().for_each(blocks::allow_blocks);
        back::opencl::emit(&module)
    }

    fn in_parts(&self) -> Module {
        let mut module = self.0.clone();
        for (kernel, survey) in module.functions.values_mut().zip(self.survey()) {
            if survey.takes_extent {
                ids::allow_parts(kernel);
            }
        }
        module
    }

    pub fn stoppable(&self, name: &str, variant: &Variant) -> Result<Stoppable, CompileError> {
        let kernel = self
            .0
            .kernel(name)
            .ok_or_else(|| CompileError::Internal(format!("there is no kernel {name}")))?;
        pass::check_local_size(kernel, variant.local)?;
        Stoppable::new(&self.0, kernel, variant)
    }
}

/// With the block that returns.
fn outlined(kernel: &Function) -> (Function, Block) {
    let mut kernel = kernel.clone();
    spinning::mark_beside_author(&mut kernel);
    let exit = outline::outline(&mut kernel);
    (kernel, exit)
}

fn at(module: &Module, place: Option<Place>, what: &str) -> String {
    place.map_or(what.into(), |place| format!("{what} at {}", module.describe(place)))
}
