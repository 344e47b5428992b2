//! A program as clferry's own compiler sees it, for the devices that have no driver.

use std::sync::OnceLock;

use clferry_compiler::cpu::{self, KernelLayout};
use clferry_compiler::{CompileError, relocate};
use clferry_protocol::Program;
use serde::{Deserialize, Serialize};

use super::cache::Key;
use super::{DeviceError, Toolchain};

pub struct Source {
    device: String,
    text: Program,
    pub toolchain: Toolchain,
    pub key: Key,
    /// Stays empty while the cache has all that is asked for.
    compiled: OnceLock<Result<(cpu::Program, Refusals), DeviceError>>,
}

/// The kernels that the compiler cannot build, each with the log that says why.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refusals(Vec<(String, String)>);

impl Refusals {
    /// Why the program has no such kernel on this device.
    pub fn explain(&self, device: &str, kernel: &str) -> DeviceError {
        match self.0.iter().find(|(name, _)| name == kernel) {
            Some((_, log)) => DeviceError::Build { device: device.into(), log: log.clone() },
            None => DeviceError::lacks_kernel(device, kernel),
        }
    }
}

impl Source {
    pub fn new(device: &str, toolchain: &Toolchain, text: &Program) -> Self {
        let (key, compiled) = (toolchain.key(text), OnceLock::new());
        Self { device: device.into(), text: text.clone(), toolchain: toolchain.clone(), key, compiled }
    }

    pub fn layouts(&self) -> Result<(Vec<KernelLayout>, Refusals), DeviceError> {
        let compile =
            || self.compile().map(|(it, refusals)| ((it.kernels().to_vec(), refusals.clone()), Vec::new()));
        self.toolchain.cache.get_or_make(self.key.and("layouts"), compile).map(|(layouts, _)| layouts)
    }

    pub fn compiled(&self) -> Result<&cpu::Program, DeviceError> {
        self.compile().map(|(program, _)| program)
    }

    /// Fails if every kernel does.
    fn compile(&self) -> Result<&(cpu::Program, Refusals), DeviceError> {
        let compile = || {
            let Program { source, options } = &self.text;
            let (program, refusals) = cpu::Program::compile_sparing(&self.toolchain.clang, source, options)
                .map_err(|error| self.not_built(&error))?;
            let logs = refusals.into_iter().map(|(name, error)| match self.not_built(&error) {
                DeviceError::Build { log, .. } if !program.kernels().is_empty() => Ok((name, log)),
                error => Err(error),
            });
            logs.collect::<Result<_, _>>().map(|logs| (program, Refusals(logs)))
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
