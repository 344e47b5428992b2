//! What the screens ask of the world, and what comes back. Nothing that can wait is done any other way.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clferry_engine::device::DeviceInfo;
use clferry_engine::workload::{BufferInfo, Params, Statistics};
use clferry_sessions::{Action, Event, Phase, Record};

use crate::text;

#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    Order(Order),
    ListDevices,
    Browse(PathBuf),
    /// Reads the params of a workload file.
    Load(PathBuf),
    /// Builds and plans without running. It cancels any check before it.
    Check(Job),
    Preview(BufferRef),
    /// Of the device with this uuid, or of all.
    Probe(Option<String>),
    /// Brings the stored probes into the session.
    RecallProbes,
}

/// Something that the operator asks for. The request and its answer go into the session.
#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    Launch(Job, Launch),
    Run { run: String, command: Command },
    Evacuate { device: DeviceInfo, undo: bool },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Checkpoint,
    Pause,
    Resume,
    Stop,
    Migrate(DeviceInfo),
    /// Of this process only, not of one that has taken the run up since.
    Kill {
        pid: u32,
    },
    Restart {
        device: DeviceInfo,
        from: Option<u64>,
    },
    Remove,
    Verify(u64),
    Export(u64, PathBuf),
    Delete(u64),
}

/// What decides whether a workload builds.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    /// A file, or the name of a bundled workload.
    pub workload: PathBuf,
    pub device: Option<DeviceInfo>,
    /// Each as `NAME=VALUE`.
    pub set: Vec<String>,
}

/// As typed. What is empty is left to `clferry run`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    /// Its working folder and its command line. It takes the place of the job's workload.
    pub program: Option<(PathBuf, Vec<String>)>,
    pub name: String,
    pub out: String,
    pub every: String,
    pub paused: bool,
    pub recover: bool,
}

impl Order {
    /// The record of asking for this, or of its answer.
    pub fn record(&self, phase: Phase, text: String) -> Record {
        let run = if let Self::Run { run, .. } = self { Some(run.clone()) } else { None };
        Record::now(Event::Action(Action { verb: self.describe().0.to_owned(), phase, run, text }))
    }

    /// A verb, and what follows it.
    pub fn describe(&self) -> (&'static str, String) {
        let checkpoint = |id| format!("checkpoint {id}");
        match self {
            Self::Launch(_, Launch { program: Some((_, command)), .. }) => ("launch", text::command(command)),
            Self::Launch(job, _) => ("launch", job.workload.display().to_string()),
            Self::Evacuate { device, undo } => {
                (if *undo { "readmit" } else { "evacuate" }, device.id.clone())
            }
            Self::Run { command, .. } => match command {
                Command::Checkpoint => ("checkpoint", String::new()),
                Command::Pause => ("pause", String::new()),
                Command::Resume => ("resume", String::new()),
                Command::Stop => ("stop", String::new()),
                Command::Migrate(device) => ("migrate", format!("to {}", device.id)),
                Command::Kill { pid } => ("kill", format!("process {pid}")),
                Command::Restart { device, .. } => ("restart", format!("on {}", device.id)),
                Command::Remove => ("remove", String::new()),
                Command::Verify(id) => ("verify", checkpoint(id)),
                Command::Export(id, _) => ("export", checkpoint(id)),
                Command::Delete(id) => ("delete", checkpoint(id)),
            },
        }
    }
}

/// A buffer of a checkpoint. The index wraps around.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BufferRef {
    pub run: String,
    pub checkpoint: u64,
    pub index: usize,
}

#[derive(Debug, Clone)]
pub struct Preview {
    pub buffer: BufferInfo,
    pub buffer_count: usize,
    pub statistics: Statistics,
    /// The mean of each block of values, row by row. NaN where a block has a value that is not finite.
    pub map: Vec<Vec<Option<f64>>>,
}

pub type Previewed = Result<Box<Preview>, String>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FolderEntry {
    pub is_file: bool,
    pub path: PathBuf,
}

/// An error is text, as the operator will read it.
#[derive(Debug)]
pub enum Message {
    Record(Record),
    /// A fault of the workbench's own, which has no place in the session.
    Warning(String),
    Browsed(PathBuf, Result<Vec<FolderEntry>, String>),
    /// With the params of a workload file, and every file that it draws on.
    Loaded(PathBuf, Params, Vec<PathBuf>),
    Checked(Job, Result<(), String>),
    /// With the name of the new run.
    Launched(Result<String, String>),
    /// A file of the chosen workload was saved.
    SourceSaved,
    Previewed(BufferRef, Previewed),
    ProbeEnded,
    /// The session file has reached its limit.
    SessionFull,
    NotRecording(String),
}

/// What the operator is looking at, and so is worth keeping fresh.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Attention {
    /// Runs that should sample their device's latency.
    pub runs: BTreeSet<String>,
    /// The uuids of idle devices to sample.
    pub idle_devices: BTreeSet<String>,
    /// The uuids of the GPUs whose sensors to read.
    pub gpus: BTreeSet<String>,
    /// The files of the workload in the launcher.
    pub sources: BTreeSet<PathBuf>,
}
