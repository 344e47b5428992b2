//! The ranks of a run that has several.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ranks {
    pub ranks: Vec<Rank>,
}

/// Times and bytes count from the last start or restart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rank {
    pub rank: usize,
    /// Empty if it has no name.
    pub site: String,
    pub node: String,
    /// The id, as the rank numbers its devices.
    pub device: String,
    /// Its part of the distributed buffers, if there are any.
    pub share: Option<f64>,
    /// Of its blocks with their ghosts, and of the buffers that every rank has. Some sessions lack it.
    pub held_bytes: Option<u64>,
    pub compute_s: f64,
    /// For other ranks, and for their bytes.
    pub waiting_s: f64,
    pub sent_bytes: Sent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Sent {
    pub within_node: u64,
    pub between_nodes: u64,
    pub between_sites: u64,
}
