use std::io;
use std::path::PathBuf;

use bytesize::ByteSize;

/// Why a program could not be started, go on, or be saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    #[error("there is no program {0:?}, or it may not be executed")]
    NotFound(String),
    #[error("the program's working folder {} is gone", .0.display())]
    NoFolder(PathBuf),
    #[error("this build has no OpenCL library to give to programs")]
    NoLibrary,
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("the program was stopped, because it does not repeat what it did before the checkpoint: {0}")]
    Differs(String),
    #[error(
        "the journal has passed its limit of {}, so a restart needs marks in the program or a larger --journal",
        ByteSize(*.0)
    )]
    JournalFull(u64),
    #[error(
        "no journal is kept since the program's last mark, so it must run on to its next one; is it paused?"
    )]
    BetweenMarks,
    #[error(
        "a process of the program was killed and its buffers are gone, so only earlier checkpoints can restart it"
    )]
    Bereft,
    #[error(
        "a program under MPI can migrate, but cannot be saved or restarted: clferry does not see the messages between \
         its ranks, so it cannot bring them to one moment or repeat them"
    )]
    AmongRanks,
    #[error("the checkpoint's journal cannot be read")]
    BadJournal,
    #[error("the program gave OpenCL memory that it does not have, or freed it before the command had ended")]
    BadAddress,
    /// Its OpenCL library says so, or makes no sense.
    #[error("the program was stopped: {0}")]
    Broken(String),
}

impl ProgramError {
    pub(super) fn cannot(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { action: action.into(), cause }
    }
}
