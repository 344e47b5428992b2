//! A program's kernels, and their code on the engine. Each is built once for a local size, when first needed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use clferry_compiler::cpu::KernelLayout;
use clferry_compiler::ve;
use clferry_protocol::{Program, Range};
use parking_lot::Mutex;

use super::linker::Linker;
use super::offload::Address;
use crate::device::source::{Refusals, Source};
use crate::device::{DeviceError, Toolchain, dividing_local};

pub struct Kernels {
    source: Source,
    layouts: Vec<Arc<KernelLayout>>,
    refusals: Refusals,
    builds: Mutex<HashMap<Shape, Arc<Build>>>,
}

/// A kernel's name, and the size of its work-groups.
type Shape = (String, [u64; 3]);
type Build = OnceLock<Result<Arc<Loaded>, DeviceError>>;

pub struct Loaded {
    pub layout: Arc<KernelLayout>,
    pub local: [u64; 3],
    pub function: Address,
    pub barriers: Vec<String>,
}

impl Kernels {
    pub fn new(device: &str, toolchain: &Toolchain, text: &Program) -> Result<Self, DeviceError> {
        let source = Source::new(device, toolchain, text);
        let (layouts, refusals) = source.layouts()?;
        Ok(Self {
            source,
            layouts: layouts.into_iter().map(Arc::new).collect(),
            refusals,
            builds: Mutex::default(),
        })
    }

    pub fn layout(&self, device: &str, name: &str) -> Result<Arc<KernelLayout>, DeviceError> {
        let found = self.layouts.iter().find(|layout| layout.name == name);
        found.cloned().ok_or_else(|| self.refusals.explain(device, name))
    }

    pub fn load(
        &self,
        linker: &Linker,
        layout: &Arc<KernelLayout>,
        range: &Range,
    ) -> Result<Arc<Loaded>, DeviceError> {
        let local = match range.local.or(layout.required_group) {
            _ if !layout.sees_groups => [1; 3],
            local => local.unwrap_or_else(|| dividing_local(range.global, ve::LANES)),
        };
        let build = self.builds.lock().entry((layout.name.clone(), local)).or_default().clone();
        build.get_or_init(|| self.build(linker, layout, local)).clone()
    }

    fn build(
        &self,
        linker: &Linker,
        layout: &Arc<KernelLayout>,
        local: [u64; 3],
    ) -> Result<Arc<Loaded>, DeviceError> {
        let Source { toolchain, key, .. } = &self.source;
        let key = key.and(&format!("ve {} {local:?}", layout.name));
        // All libraries of a process share one namespace.
        let symbol = format!("clferry_{}", key.name());
        let emit = || {
            let code = ve::emit(self.source.compiled()?, &layout.name, local, &symbol);
            code.map(|code| (code, Vec::new())).map_err(|error| self.source.not_built(&error))
        };
        let (code, _) = toolchain.cache.get_or_make(key, emit)?;
        let library = linker
            .load(&format!("the kernel {}", layout.name), &format!("{}{}", ve::PRELUDE, code.source))?;
        let function = linker.find(library, &symbol)?;
        Ok(Arc::new(Loaded { layout: layout.clone(), local, function, barriers: code.barriers }))
    }
}
