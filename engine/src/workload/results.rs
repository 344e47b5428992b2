//! What a workload holds and what a finished run made of it.

use std::path::PathBuf;

use clferry_compiler::Scalar;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BufferInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub scalar: Scalar,
    pub shape: Vec<u64>,
    pub bytes: u64,
}

impl BufferInfo {
    /// The number of elements.
    pub fn count(&self) -> u64 {
        self.bytes / self.scalar.size()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Results {
    pub saved: Vec<Saved>,
    pub checks: Vec<CheckResult>,
    /// How many checks were meant for other values of the params.
    pub skipped: usize,
    /// Of the `timed` steps, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rates: Vec<Rate>,
}

impl Results {
    /// Whether every check passed, or `None` if none applied.
    pub fn verified(&self) -> Option<bool> {
        (!self.checks.is_empty()).then(|| self.checks.iter().all(|check| check.passed))
    }
}

/// How fast a `timed` step was, over all the devices and restarts that it saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// What the operations are called.
    pub name: String,
    pub operations: f64,
    /// Without pauses.
    pub elapsed_s: f64,
    /// Millions of operations a second.
    pub mop_per_s: f64,
    pub devices: Vec<String>,
}

/// A buffer written to a file. `min`, `max` and `mean` are of its finite values, if it has any.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Saved {
    pub buffer: String,
    pub path: PathBuf,
    #[serde(rename = "type")]
    pub scalar: Scalar,
    pub shape: Vec<u64>,
    pub bytes: u64,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub mean: Option<f64>,
    pub nan_count: u64,
    #[serde(default)]
    pub infinite_count: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    pub buffer: String,
    pub passed: bool,
    pub detail: String,
}
