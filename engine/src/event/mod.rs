//! What a run tells the world. Its log is a [`Header`] line and then one [`Entry`] a line.
//!
//! Logs outlive the version that wrote them, so these types only ever gain variants and optional fields.

mod histogram;
mod log;
mod placement;
mod ranks;

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub use histogram::Histogram;
pub use log::Log;
pub use placement::{Estimate, Grounds, Placement};
pub use ranks::{Rank, Ranks, Sent};

use crate::checkpoint::Summary;
use crate::device::{DeviceInfo, MemoryLatency, Needs};
use crate::workload::{BufferInfo, Params, Results};

/// Seconds since 1970, to the millisecond.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0.0, |time| time.as_millis() as f64 / 1e3)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The format's version.
    pub clferry_session: u32,
}

impl Header {
    pub const CURRENT: Self = Self { clferry_session: 1 };
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// See [`now`].
    pub t: f64,
    pub run: String,
    #[serde(flatten)]
    pub event: Event,
}

impl Entry {
    pub fn new(t: f64, run: impl Into<String>, event: Event) -> Self {
        Self { t, run: run.into(), event }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A process took the run up, from its beginning or from a checkpoint.
    Started(Box<Start>),
    Tick(Tick),
    /// Sampled only while somebody watches.
    Latency(MemoryLatency),
    Paused,
    Resumed,
    /// The checkpoint is durable.
    Checkpointed(#[serde(with = "nested")] Summary),
    Migrated(Box<Migration>),
    /// The run has chosen a device for a step.
    Placed(Placement),
    /// How a run of several ranks stands.
    Ranks(Ranks),
    /// Something went wrong or deserves a word, and the run goes on.
    Notice(Notice),
    Ended(Box<Outcome>),
    /// The run's process is gone without a word. Whoever finds that out records it.
    Lost,
}

/// A summary has a `run` of its own, so it cannot be spread over an entry as other events are.
mod nested {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Nested<T> {
        checkpoint: T,
    }

    pub fn serialize<S: serde::Serializer>(checkpoint: &Summary, to: S) -> Result<S::Ok, S::Error> {
        Nested { checkpoint }.serialize(to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Summary, D::Error> {
        Nested::deserialize(from).map(|nested| nested.checkpoint)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Running,
    Paused,
    Finished,
    Failed,
    Stopped,
    Lost,
}

impl State {
    /// Whether the run has a process.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Start {
    pub workload: String,
    pub params: Params,
    /// The command line, if the job is a program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub program: Vec<String>,
    pub device: DeviceInfo,
    pub host: String,
    pub pid: u32,
    /// The checkpoint that a restart began from.
    pub checkpoint: Option<u64>,
    pub progress: Option<f64>,
    /// Launches done before this start.
    pub launches: u64,
    pub paused: bool,
    pub buffers: Vec<BufferInfo>,
    /// What a migration's target must offer.
    pub needs: Needs,
    /// Present if `--recover` brought this start about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recovery {
    /// From 1, since the allowance was last full.
    pub number: u32,
    pub allowed: u32,
    /// What became of the attempt before.
    pub cause: String,
}

/// Telemetry since the last tick. Ticks come by the clock, however many commands ran.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tick {
    pub span_s: f64,
    pub progress: Option<f64>,
    /// Launches done since the job began.
    pub launches: u64,
    /// The kernel executing now.
    pub kernel: Option<String>,
    /// Within that kernel's launch, if it is long enough to be cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_progress: Option<f64>,
    /// The id of that launch's device, if it is not the run's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_device: Option<String>,
    /// The most commands that were on the devices at once.
    pub queue_depth: u32,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kernels: BTreeMap<String, KernelTimes>,
    /// The same launches by the id of the device that they ended on, if any was not the run's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kernels_by_device: BTreeMap<String, BTreeMap<String, KernelTimes>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub transfers: BTreeMap<Direction, Transfers>,
    /// The ids of the devices that hold each buffer. Present when it has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residency: Option<BTreeMap<String, Vec<String>>>,
    /// A program's largest buffers, and the rest as one. Present when they may have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffers: Option<Vec<BufferInfo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    /// The size of the buffers on the run's own device that have been written lately. A migration moves those in its pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changing_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelTimes {
    /// From queued to started.
    pub wait: Histogram,
    /// From started to ended.
    pub run: Histogram,
    /// The part of all waiting that lay between queued and submitted.
    pub submit_ns: u64,
}

impl KernelTimes {
    pub fn merge(&mut self, other: &Self) {
        self.wait.merge(&other.wait);
        self.run.merge(&other.run);
        self.submit_ns = self.submit_ns.saturating_add(other.submit_ns);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    ToDevice,
    ToHost,
    /// Copies and fills.
    OnDevice,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Transfers {
    pub bytes: u64,
    /// The time that moving them took. Pieces overlap, so it can be less than their latencies add up to.
    pub busy_s: f64,
    /// From queued to ended, for each piece.
    pub latency: Histogram,
}

/// Slow work other than the job's own, for a progress bar.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Activity {
    /// Such as "writing a checkpoint".
    pub what: String,
    pub done_bytes: u64,
    /// Zero if the work is not counted in bytes.
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Migration {
    pub from: String,
    pub to: String,
    pub in_kernel: bool,
    pub pause_s: f64,
    pub bytes: u64,
    /// The part of `bytes` that was copied while the job still ran, and not again.
    pub live_bytes: u64,
    /// How long the target took to get ready, while the job still ran.
    pub prepare_s: f64,
    /// The run's own device stays, and another of a program's or another rank has moved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub aside: bool,
    /// Which, if the run has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// The target.
    pub device: DeviceInfo,
}

impl Migration {
    pub(crate) fn staying_on(device: &DeviceInfo) -> Self {
        Self { from: device.id.clone(), to: device.id.clone(), device: device.clone(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notice {
    pub message: String,
}

/// How a run ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Outcome {
    pub name: String,
    pub state: State,
    pub device: String,
    /// `None` if no check applied.
    pub verified: Option<bool>,
    /// Over the whole job, across its restarts.
    pub kernels: BTreeMap<String, KernelTotal>,
    /// The last decision for each step whose device the run chose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placements: Vec<Placement>,
    /// If there are several. `kernels` has the launches of rank 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    pub progress: Option<f64>,
    /// The checkpoint that holds the job as it was at the end.
    pub checkpoint: Option<u64>,
    /// Why the run stopped or failed.
    pub cause: Option<String>,
    /// The uuid of the device whose fault or loss failed the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_device: Option<String>,
    /// Of a program that has ended by itself: its own, or 128 plus the number of the signal that killed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// Since the last start or restart.
    pub elapsed_s: f64,
    #[serde(flatten)]
    pub results: Results,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelTotal {
    pub launches: u64,
    pub median_s: f64,
    pub total_s: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_entry_is_read_back() {
        let tick = Tick {
            kernels: [("heat".into(), KernelTimes::default())].into(),
            transfers: [(Direction::ToHost, Transfers::default())].into(),
            ..Tick::default()
        };
        for event in [
            Event::Started(Box::default()),
            Event::Tick(tick),
            Event::Latency(MemoryLatency::default()),
            Event::Paused,
            Event::Resumed,
            Event::Checkpointed(Summary::default()),
            Event::Migrated(Box::default()),
            Event::Placed(Placement { candidates: vec![Estimate::default()], ..Placement::default() }),
            Event::Ranks(Ranks { ranks: vec![Rank::default()] }),
            Event::Notice(Notice::default()),
            Event::Ended(Box::default()),
            Event::Lost,
        ] {
            let entry = Entry::new(1.5, "heat", event);
            assert_eq!(
                serde_json::from_str::<Entry>(&serde_json::to_string(&entry).unwrap()).unwrap(),
                entry
            );
        }
    }
}
