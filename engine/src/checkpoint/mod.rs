//! The stored form of a run: a summary, an opaque JSON state and named blobs in checksummed chunks.
//!
//! Nothing here knows devices or workloads. `docs/checkpoint-format.md` describes the bytes.

mod base;
mod chunk;
mod durable;
mod error;
mod export;
mod listing;
mod manifest;
mod pack;
mod reader;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use serde::{Deserialize, Serialize};

pub use error::CheckpointError;
pub use export::spool;
pub(crate) use manifest::{CLUSTER, OVERLAP, PLACEMENT, PROGRAM};
pub(crate) use reader::Checkpoint;
pub(crate) use store::Store;
pub(crate) use writer::{BlobId, Writer};

/// Blobs are hashed, compressed and shared in pieces of this many bytes.
pub(crate) const CHUNK: u64 = 1 << 20;

/// What a list of checkpoints shows about each.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// Counts from 1 within a run, and only grows.
    pub id: u64,
    pub run: String,
    pub workload: String,
    pub device: String,
    /// Seconds since the Unix epoch.
    pub created: f64,
    /// From 0 to 1, where known.
    pub progress: Option<f64>,
    /// Whether a launch was cut and will go on where it was.
    pub in_kernel: bool,
    /// For how long the job made no progress.
    pub pause_s: f64,
    /// The size of all blobs.
    pub bytes: u64,
    /// The size of the buffers that were read, because they may have changed since the last checkpoint.
    pub read_bytes: u64,
    /// The chunk data that this checkpoint added to its store.
    pub stored_bytes: u64,
    /// What asked for the checkpoint.
    pub reason: String,
}
