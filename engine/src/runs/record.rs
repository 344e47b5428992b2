//! What a run's process last said of itself.

use std::fs;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::os_text::any_path;
use super::{SavedJob, replace};
use crate::device::DeviceInfo;
use crate::event::{Outcome, State};
use crate::ownership::Process;

/// The options that a restart remembers. Paths are absolute.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Where buffers are saved.
    #[serde(with = "any_path")]
    pub out: Option<PathBuf>,
    /// The time between checkpoints.
    pub every: Option<Duration>,
    /// How many checkpoints to keep.
    pub keep: Option<NonZeroUsize>,
    /// Checkpoints go to a folder in here that is named after the run.
    #[serde(with = "any_path")]
    pub store: Option<PathBuf>,
    /// Be stopped and durable this long after starting.
    pub limit: Option<Duration>,
    /// Where a stop also writes a self-contained copy.
    #[serde(with = "any_path")]
    pub final_copy: Option<PathBuf>,
    /// A file that also gets the run's events.
    #[serde(with = "any_path")]
    pub record: Option<PathBuf>,
    /// How many times in a row a supervisor restarts the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recoveries: Option<u32>,
    /// The most bytes that a program's journal holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal: Option<u64>,
}

impl Options {
    /// These options, with `earlier` ones where none is given.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            out: self.out.or(earlier.out),
            every: self.every.or(earlier.every),
            keep: self.keep.or(earlier.keep),
            store: self.store.or(earlier.store),
            limit: self.limit.or(earlier.limit),
            final_copy: self.final_copy.or(earlier.final_copy),
            record: self.record.or(earlier.record),
            recoveries: self.recoveries.or(earlier.recoveries),
            journal: self.journal.or(earlier.journal),
        }
    }

    /// The `--final` file, if it holds a checkpoint of a run called `name`.
    pub(crate) fn final_copy_of(&self, name: &str) -> Option<(PathBuf, SavedJob)> {
        let path = self.final_copy.clone().filter(|path| path.is_file())?;
        SavedJob::open(&path).ok().filter(|saved| saved.summary().run == name).map(|saved| (path, saved))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    pub name: String,
    pub state: State,
    /// The id of the run's own device, as its process numbers them.
    pub device: String,
    pub host: String,
    pub pid: u32,
    pub progress: Option<f64>,
    /// The kernel executing now.
    pub kernel: Option<String>,
    pub workload: String,
    /// The command line, if the job is a program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub program: Vec<String>,
    /// The uuid of every device that the run holds, its own first.
    pub device_uuids: Vec<String>,
    /// When the last start or restart was, in seconds since 1970.
    pub started: f64,
    /// The newest checkpoint that this process wrote or began from.
    pub checkpoint: Option<u64>,
    /// The pid of the process that restarts it for `--recover`.
    pub supervisor: Option<u32>,
    /// It is lost or has failed, and its supervisor is about to restart it.
    pub recovering: bool,
    /// How many it has, or its program is one of, if several. A workload's `host`, `pid` and `device` are rank 0's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<usize>,
}

impl Status {
    /// Whether it has no process, and will get none by itself.
    pub fn has_ended(&self) -> bool {
        !self.state.is_live() && !self.recovering
    }

    /// `devices` has one for each slot.
    pub(crate) fn set_devices(&mut self, devices: &[DeviceInfo]) {
        self.device = devices.first().map(|home| home.id.clone()).unwrap_or_default();
        self.device_uuids.clear();
        for device in devices {
            if !self.device_uuids.contains(&device.uuid) {
                self.device_uuids.push(device.uuid.clone());
            }
        }
    }
}

/// `run.json`, which changes rarely and must survive a power cut.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub status: Status,
    /// When the run first started, in seconds since 1970.
    #[serde(default)]
    pub born: f64,
    pub process: Process,
    /// The claim under which this was written.
    pub epoch: u64,
    pub socket: PathBuf,
    pub options: Options,
    /// Tells whether `--resume` was given the same workload.
    pub fingerprint: String,
    pub outcome: Option<Outcome>,
}

/// `pulse.json`, which changes all the time and may be lost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub epoch: u64,
    pub progress: Option<f64>,
    pub kernel: Option<String>,
}

impl Record {
    /// Only if it is this run's: an earlier one of the same name may have had other inputs.
    pub fn final_copy(&self) -> Option<(PathBuf, SavedJob)> {
        let is_own = |saved: &SavedJob| {
            saved.summary().created >= self.born && saved.fingerprint() == self.fingerprint
        };
        self.options.final_copy_of(&self.status.name).filter(|(_, saved)| is_own(saved))
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        replace::durably(path, serde_json::to_vec(self)?)
    }
}

impl Pulse {
    pub fn write(&self, path: &Path) -> io::Result<()> {
        replace::lightly(path, &serde_json::to_vec(self)?)
    }
}

pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
