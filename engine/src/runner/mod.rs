//! The run process: the one owner of a job, its devices, its control socket and its log.

mod account;
mod checkpointer;
mod churn;
mod errand;
mod executor;
mod forecast;
mod guest;
mod hold;
mod job;
mod laps;
mod logbook;
mod main_loop;
mod migration;
mod placement;
mod prepare;
mod progress;
mod ranks;
mod sampler;
mod snapshot;
mod start;
mod stopwatch;
mod stream;
mod telemetry;
mod timers;
mod walk;
mod window;

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use clferry_cluster::job::Disbanded;

pub use guest::{Outfit, ProgramError};
pub use main_loop::Runner;
pub use ranks::{Crew, CrewError};
pub use start::{Attempt, Origin, Settings, StartError, Started, Starter, check};

use self::telemetry::Telemetry;
use crate::checkpoint::CheckpointError;
use crate::control::Request;
use crate::control::server::Asker;
use crate::device::DeviceError;
use crate::event::{Event, Tick};
use crate::runs::RunError;
use crate::workload::WorkloadError;

/// Hears of every event but ticks, with the run's name, on whichever thread it happens.
type Observer = Box<dyn Fn(&str, &Event) + Send + Sync>;

/// Reaches a run from other threads of its own process, also while it is starting.
#[derive(Clone)]
pub struct Remote {
    outbox: Sender<Message>,
    telemetry: Arc<Telemetry>,
    is_warned: Arc<OnceLock<Box<dyn Fn() -> bool + Send + Sync>>>,
}

impl Remote {
    /// `is_warned` tells whether a signal has come that is about to [stop](Self::stop) the run. A program's requests
    /// wait meanwhile, so that what it does about the same signal is not in the checkpoint.
    pub fn heed_warnings(&self, is_warned: impl Fn() -> bool + Send + Sync + 'static) {
        let _ = self.is_warned.set(Box::new(is_warned));
    }

    /// Checkpoints and ends the run, ahead of other requests.
    pub fn stop(&self, cause: &str) {
        let _ = self.outbox.send(Message::Stop { cause: cause.to_owned() });
    }

    /// Ends the run without a checkpoint.
    pub fn abort(&self) {
        let _ = self.outbox.send(Message::Abort);
    }

    /// Sends the signal with this number to the run's program, unless it `has_arrived` there from their terminal.
    /// If the program has not been started yet, the run ends as the program would have.
    pub fn pass_on(&self, signal: i32, has_arrived: bool) {
        let _ = self.outbox.send(Message::Signal { signal, has_arrived });
    }

    /// Where the job stands and what the run is busy with.
    pub fn glance(&self) -> Tick {
        self.telemetry.glance()
    }
}

/// What other threads tell the main loop.
enum Message {
    Request(Request, Asker),
    Stop {
        cause: String,
    },
    Abort,
    Signal {
        signal: i32,
        has_arrived: bool,
    },
    /// The program has news.
    Wake,
    Superseded,
    Drafted(Result<Box<checkpointer::Draft>, JobError>),
    Committed(Result<checkpointer::Committed, JobError>),
    Prepared(Result<migration::Target, DeviceError>),
    CopiedAhead(migration::Target),
    Released,
}

/// Why a job could not be set up, go on, or be saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error("rank {rank} has failed: {reason}")]
    Rank { rank: usize, reason: String },
    #[error("another process has taken the run over, or its folder is gone")]
    Superseded,
    #[error("the device failed or the run ended before the snapshot was stored")]
    SnapshotLost,
    #[error("{variable} is a size such as 2GiB, not {text:?}")]
    NotASize { variable: &'static str, text: String },
}

impl From<Disbanded> for JobError {
    fn from(Disbanded { rank, reason }: Disbanded) -> Self {
        Self::Rank { rank, reason }
    }
}

impl From<CheckpointError> for JobError {
    fn from(error: CheckpointError) -> Self {
        Self::Run(error.into())
    }
}
