//! The lines of a session. Files outlive their writer, so these types only gain variants and optional fields.

use clferry_engine::checkpoint::Summary;
use clferry_engine::device::{DeviceInfo, MemoryLatency};
use clferry_engine::event::{self, Entry};
use clferry_engine::probe::Curve;
use serde::{Deserialize, Serialize};

/// One line of a session, after its header.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Record {
    /// What a run said.
    Run(Entry),
    /// What whoever watched the runs saw or did.
    Watcher {
        t: f64,
        #[serde(flatten)]
        event: Event,
    },
}

impl Record {
    pub fn now(event: Event) -> Self {
        Self::Watcher { t: event::now(), event }
    }

    /// Seconds since 1970.
    pub fn t(&self) -> f64 {
        match self {
            Self::Run(entry) => entry.t,
            Self::Watcher { t, .. } => *t,
        }
    }

    /// Not derived, because an untagged enum would buffer every line once more.
    pub(crate) fn parse(line: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Watcher {
            t: f64,
            #[serde(flatten)]
            event: Event,
        }
        serde_json::from_slice(line)
            .map(Self::Run)
            .or_else(|_| serde_json::from_slice(line).map(|Watcher { t, event }| Self::Watcher { t, event }))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Watching began. Records that follow with an earlier time tell what the runs did before.
    Opened {
        host: String,
    },
    Closed,
    /// All devices of the host.
    Devices {
        devices: Vec<Device>,
    },
    Reading(Reading),
    /// A sample of a device that no run uses.
    Probed(MemoryLatency),
    Action(Action),
    /// The run and its checkpoints were deleted.
    Removed {
        run: String,
    },
    /// All checkpoints in a run's store, oldest first.
    Checkpoints {
        run: String,
        checkpoints: Vec<Stored>,
    },
    /// Every byte of a checkpoint was checked.
    Verified {
        run: String,
        id: u64,
        problem: Option<String>,
    },
    Drill(Drill),
    /// A result of a probe or a sweep, which may have been taken long before.
    Measured(Curve),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    #[serde(flatten)]
    pub info: DeviceInfo,
    /// New runs avoid it.
    #[serde(default)]
    pub evacuated: bool,
}

/// What the vendor's library says of a device. A reading that it does not give is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// The device's uuid.
    pub device: String,
    pub memory_used_bytes: Option<u64>,
    /// From 0 to 1.
    pub load: Option<f64>,
    pub temperature_c: Option<f64>,
    pub power_w: Option<f64>,
    pub power_limit_w: Option<f64>,
}

/// Something that the operator asked for, or the answer to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    /// Such as `migrate`.
    pub verb: String,
    pub phase: Phase,
    /// The name of the run that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The particulars of the request, or of its result.
    pub text: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Asked,
    Done,
    Failed,
}

/// A checkpoint in a run's store.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    #[serde(flatten)]
    pub summary: Summary,
    /// Why it cannot be restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A word from a drill. The newest one is the workbench's banner.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drill {
    pub kind: DrillKind,
    pub text: String,
    /// When the operator's time is up, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrillKind {
    Started,
    Incident,
    #[default]
    Step,
    Verdict,
}
