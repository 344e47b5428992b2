//! A program's kernels, and their code for each local size. Each is built once, when first needed.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use clferry_compiler::cpu::{CodeLayout, KernelLayout, Variant};
use parking_lot::Mutex;

use super::library::Library;
use super::{ID, THREADS, refused};
use crate::device::source::{Refusals, Source};
use crate::device::{DeviceError, Toolchain, host_memory};

pub struct Program {
    kernels: HashMap<String, Kernel>,
    refusals: Refusals,
}

pub struct Kernel {
    pub layout: Arc<KernelLayout>,
    source: Arc<Source>,
    builds: Mutex<HashMap<Variant, Arc<Build>>>,
}

/// One kernel for one local size.
pub struct Build {
    kernel: Arc<KernelLayout>,
    variant: Variant,
    source: Arc<Source>,
    code: OnceLock<Result<Code, DeviceError>>,
    /// Of its last launch.
    pub was_long: AtomicBool,
}

pub struct Code {
    pub layout: CodeLayout,
    pub library: Library,
}

impl Program {
    pub fn new(toolchain: &Toolchain, text: &clferry_protocol::Program) -> Result<Self, DeviceError> {
        let source = Arc::new(Source::new(ID, toolchain, text));
        let (layouts, refusals) = source.layouts()?;
        let kernel = |layout: KernelLayout| {
            let name = layout.name.clone();
            (name, Kernel { layout: Arc::new(layout), source: source.clone(), builds: Mutex::default() })
        };
        Ok(Self { kernels: layouts.into_iter().map(kernel).collect(), refusals })
    }

    pub fn kernel(&self, name: &str) -> Result<&Kernel, DeviceError> {
        self.kernels.get(name).ok_or_else(|| self.refusals.explain(ID, name))
    }
}

impl Kernel {
    /// Returns at once, with nothing built yet.
    pub fn build(&self, variant: Variant) -> Arc<Build> {
        let new = || Build {
            kernel: self.layout.clone(),
            variant,
            source: self.source.clone(),
            code: OnceLock::new(),
            was_long: true.into(),
        };
        self.builds.lock().entry(variant).or_insert_with(|| Arc::new(new())).clone()
    }
}

impl Build {
    pub fn kernel(&self) -> &KernelLayout {
        &self.kernel
    }

    /// The first caller loads or builds it, and the others wait.
    pub fn code(&self) -> Result<&Code, &DeviceError> {
        self.code.get_or_init(|| self.load()).as_ref()
    }

    fn load(&self) -> Result<Code, DeviceError> {
        let key = self.source.key.and(&format!("{} {:?}", self.kernel.name, self.variant));
        let (layout, object) = self.source.toolchain.cache.get_or_make(key, || self.make())?;
        // Each worker holds the private memory of a whole group.
        let bytes = layout.scratch_bytes.saturating_mul(*THREADS as u64);
        if host_memory::lacks(bytes) {
            return Err(DeviceError::Full { device: ID.into(), bytes });
        }
        let library = Library::load(&object, self.variant.strategy).map_err(|error| self.refused(error))?;
        Ok(Code { layout, library })
    }

    fn make(&self) -> Result<(CodeLayout, Vec<u8>), DeviceError> {
        let Self { kernel, variant, source, .. } = self;
        let folder = tempfile::tempdir().map_err(|error| self.refused(error))?;
        let path = folder.path().join("kernel.so");
        let built = source.compiled()?.build(&source.toolchain.clang, &kernel.name, variant, &path);
        let layout = built.map_err(|error| source.not_built(&error))?;
        Ok((layout, fs::read(path).map_err(|error| self.refused(error))?))
    }

    fn refused(&self, cause: impl ToString) -> DeviceError {
        refused(&format!("build {}", self.kernel.name), cause)
    }
}
