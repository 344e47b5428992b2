//! A program as clferry's own compiler sees it, for the devices that have no driver.

use std::sync::OnceLock;

use clferry_compiler::cpu::{self, KernelLayout};
use clferry_compiler::{CompileError, relocate};
use clferry_protocol::Program;

use super::cache::Key;
use super::{DeviceError, Toolchain};

pub struct Source {
    device: String,
    text: Program,
    pub toolchain: Toolchain,
    pub key: Key,
    /// Stays empty while the cache has all that is asked for.
    compiled: OnceLock<Result<cpu::Program, DeviceError>>,
}

impl Source {
    pub fn new(device: &str, toolchain: &Toolchain, text: &Program) -> Self {
        let (key, compiled) = (toolchain.key(text), OnceLock::new());
        Self { device: device.into(), text: text.clone(), toolchain: toolchain.clone(), key, compiled }
    }

    pub fn layouts(&self) -> Result<Vec<KernelLayout>, DeviceError> {
        let compile = || self.compiled().map(|program| (program.kernels().to_vec(), Vec::new()));
        self.toolchain.cache.get_or_make(self.key.and("kernels"), compile).map(|(layouts, _)| layouts)
    }

    pub fn compiled(&self) -> Result<&cpu::Program, DeviceError> {
        let compile = || {
            cpu::Program::compile(&self.toolchain.clang, &self.text.source, &self.text.options)
                .map_err(|error| self.not_built(&error))
        };
        self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    pub fn not_built(&self, error: &CompileError) -> DeviceError {
        not_built(&self.device, error, &self.text)
    }
}

pub fn not_built(device: &str, error: &CompileError, text: &Program) -> DeviceError {
    let log = match error {
        CompileError::Rejected { diagnostics } => relocate(diagnostics, &text.source),
        CompileError::Unsupported { .. } => {
            format!("{error}\na device with an OpenCL driver may take it; `clferry devices` lists them")
        }
        _ => {
            let (action, cause) = ("build the kernel source".into(), error.to_string());
            return DeviceError::Refused { device: device.into(), action, cause };
        }
    };
    DeviceError::Build { device: device.into(), log }
}
