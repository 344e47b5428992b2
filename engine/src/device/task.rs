//! Tasks: plain C functions with loops of their own, which `cpu` and vector engines call as one launch.

use std::collections::BTreeMap;

use clferry_compiler::{Interface, relocate, task};
use clferry_protocol::{Arg, Program, View};
use serde::{Deserialize, Serialize};

use super::DeviceError;
use super::c_compiler::{CCompiler, Product};

/// Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tasks {
    /// Self-contained C.
    pub text: Program,
    /// The functions that steps call.
    pub interface: Interface,
    /// By kernel, the task that replaces it.
    pub stand_ins: BTreeMap<String, String>,
}

impl Tasks {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.interface.kernels.iter().map(|function| function.name.as_str())
    }

    /// A shared object with the [`task::symbol`] of each.
    pub fn build(&self, device: &str, compiler: &CCompiler) -> Result<Vec<u8>, DeviceError> {
        let source = task::with_entries(&self.text.source, &self.interface);
        let built = compiler.build(&source, Product::Library, &task::definitions(&self.text.options));
        built.map_err(|log| DeviceError::Build {
            device: device.into(),
            log: relocate(&log, &self.text.source),
        })
    }
}

/// The argument block, with a word for each.
pub fn block(args: &[Arg], mut address: impl FnMut(View) -> Result<u64, String>) -> Result<Vec<u64>, String> {
    let word = |arg: &Arg| match arg {
        Arg::Buffer(view) => address(*view),
        Arg::Value(bytes) if bytes.len() <= 8 => {
            Ok(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
        }
        _ => Err("a task takes only buffers and numbers".into()),
    };
    // The engine cannot pass an empty block.
    args.iter().map(word).chain([Ok(0)]).collect()
}
