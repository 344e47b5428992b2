//! Runs as other processes see them: folders under a [`Home`]. Nothing here loads a driver.

mod evacuation;
mod gate;
mod home;
mod os_text;
pub(crate) mod program;
pub(crate) mod record;
mod replace;
mod run;
pub(crate) mod saved;
mod supervision;

use std::io;
use std::path::{Path, PathBuf};

pub use evacuation::{Departure, Evacuation, Fate};
pub use gate::Gate;
pub(crate) use gate::Pass;
pub use home::Home;
pub use program::{Invocation, SavedProgram};
pub use record::{Options, Status};
pub use run::{Listed, Run};
pub use saved::SavedJob;
pub use supervision::Supervision;

use crate::checkpoint::CheckpointError;
use crate::event::State;
pub use crate::launch::{StoppedKernel, StoppedPlace};
pub use crate::ownership::OwnershipError;
use crate::workload::WorkloadError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    #[error("there is no home folder to keep runs in; set CLFERRY_HOME")]
    NoHome,
    #[error("{name:?} cannot name a run: {reason}")]
    BadName { name: String, reason: &'static str },
    #[error("there is no run called {name:?}{}", near.as_ref().map(|near| format!("; did you mean {near:?}?")).unwrap_or_default())]
    Unknown { name: String, near: Option<String> },
    #[error("{name} has no process to ask: it is {state}")]
    Ended { name: String, state: State },
    #[error("{name} is still {state}; stop it first")]
    Live { name: String, state: State },
    #[error("{name} is in use: process {pid} on {host} keeps it going for --recover; stop the run first")]
    Supervised { name: String, pid: u32, host: String },
    #[error("{name} lives on {host}; send the request from there")]
    Remote { name: String, host: String },
    #[error("{name} did not answer: {cause}")]
    Unreachable { name: String, cause: io::Error },
    /// The run could not do it, and goes on as before.
    #[error("{0}")]
    Refused(String),
    #[error("{name} has no checkpoint")]
    NoCheckpoint { name: String },
    #[error("{name} has no checkpoint {id}; it has {present:?}")]
    UnknownCheckpoint { name: String, id: u64, present: Vec<u64> },
    #[error("the checkpoint has no buffer called {name:?}; it has {}", present.join(", "))]
    UnknownBuffer { name: String, present: Vec<String> },
    #[error("the checkpoint holds a job that this version of clferry cannot read: {0}")]
    UnknownJob(serde_json::Error),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    Ownership(#[from] OwnershipError),
    #[error(transparent)]
    Workload(#[from] WorkloadError),
}

impl RunError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        |cause| Self::Io { path: path.to_owned(), cause }
    }
}
