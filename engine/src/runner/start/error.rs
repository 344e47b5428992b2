use std::io;
use std::path::PathBuf;

use crate::device::DeviceError;
use crate::runner::JobError;

/// Why a run did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("the name {0:?} is in use: add --resume to go on with that run, or remove it with `clferry rm`")]
    NameInUse(String),
    #[error(
        "{} holds checkpoints of another run called {name:?}: choose another --name or --store, or go on \
         with that run by its own workload and --resume",
        folder.display()
    )]
    StoreInUse { name: String, folder: PathBuf },
    #[error(
        "{} holds work of an earlier run called {name:?}, which is not known here: give that file to \
         `clferry restart` to go on from it, or delete it to start afresh",
        path.display()
    )]
    OrphanCopy { name: String, path: PathBuf },
    #[error(
        "{0} began with another workload, source, params or command line than these: `clferry restart` goes on with \
         the ones that it stored, and `clferry rm` lets the name start afresh"
    )]
    OtherWorkload(String),
    #[error("{0} has finished; to run its end again, name a checkpoint with --from")]
    Finished(String),
    #[error("{name} was not restarted:\n{}", problems.join("\n"))]
    Damaged { name: String, problems: Vec<String> },
    #[error("the job last ran on {last}, and {cause}; choose one with --device")]
    KindAbsent { last: String, cause: DeviceError },
    #[error(
        "{given} devices were given, and the job has {had}: only a program has several, and it keeps their number"
    )]
    TooManyDevices { given: usize, had: usize },
    #[error("no device is left that takes runs")]
    NoDevice,
    #[error("{option} {}: {cause}", path.display())]
    Unwritable { option: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Job(JobError),
}

impl<E: Into<JobError>> From<E> for StartError {
    fn from(error: E) -> Self {
        Self::Job(error.into())
    }
}
