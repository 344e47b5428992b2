//! `run.json`: what a run's process last said of itself.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::event::{Outcome, State};
use crate::ownership::Process;

/// The options that a restart remembers. Paths are absolute.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Where buffers are saved.
    pub out: Option<PathBuf>,
    /// The time between checkpoints.
    pub every: Option<Duration>,
    /// How many checkpoints to keep.
    pub keep: Option<NonZeroUsize>,
    /// Checkpoints go to a folder in here that is named after the run.
    pub store: Option<PathBuf>,
    /// Be stopped and durable this long after starting.
    pub limit: Option<Duration>,
    /// Where a stop also writes a self-contained copy.
    pub final_copy: Option<PathBuf>,
    /// A file that also gets the run's events.
    pub record: Option<PathBuf>,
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
        }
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
    /// The uuid of every device that the run holds, its own first.
    pub device_uuids: Vec<String>,
    /// When the last start or restart was, in seconds since 1970.
    pub started: f64,
    /// The newest checkpoint that this process wrote or began from.
    pub checkpoint: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub status: Status,
    pub process: Process,
    /// The claim under which this was written.
    pub epoch: u64,
    pub socket: PathBuf,
    pub options: Options,
    /// Tells whether `--resume` was given the same workload.
    pub fingerprint: String,
    pub outcome: Option<Outcome>,
}

impl Record {
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// Replaces the file in one step. It is synced first, or a power cut could leave it empty.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let draft = path.with_extension("draft");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_data()?;
        fs::rename(draft, path)
    }
}
