//! Where a run has put a step that left it the choice, and why.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Placement {
    /// Counts the workload's kernel steps from 1, in the order of the file.
    pub step: usize,
    pub kernel: String,
    /// The id of the device that was chosen.
    pub device: String,
    pub grounds: Grounds,
    pub candidates: Vec<Estimate>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grounds {
    /// The step is being measured there.
    #[default]
    Trial,
    /// The job should end soonest with the step there.
    Fastest,
    /// There is no other candidate.
    Only,
}

/// What a step would cost on one device. Each figure is `None` while it is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Estimate {
    pub device: String,
    /// For one launch.
    pub kernel_s: Option<f64>,
    /// The job's transfers for each launch of the step, with those that other steps then need.
    pub transfer_s: Option<f64>,
    /// For the rest of the job, or of a long launch that is under way.
    pub ahead_s: Option<f64>,
}
