//! Recorded events, and the state folded from them.
//!
//! A [`Follower`] turns the runs of a home into [`Record`]s, a [`Recorder`] writes records to a file and a
//! [`Reader`] reads them back. [`Session::apply`] is the one reducer: the live view, a [`Replay`], reports
//! and drills all see what it makes of the same records.

pub mod advice;
pub mod drill;
mod follow;
pub mod probe;
mod reader;
mod record;
mod recorder;
mod replay;
pub mod report;
pub mod state;
pub mod store;
pub mod text;

use std::io;
use std::path::{Path, PathBuf};

pub use follow::Follower;
pub use reader::{Reader, Skipped};
pub use record::{Action, Device, Drill, DrillKind, Event, Phase, Reading, Record, Stored};
pub use recorder::Recorder;
pub use replay::Replay;
pub use state::Session;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not a clferry session: it does not start with {{\"clferry_session\": 1}}", path.display())]
    NotASession { path: PathBuf },
    #[error("{} exists and is not a clferry session; record to another file", path.display())]
    Occupied { path: PathBuf },
    #[error("{} is being recorded by another process", path.display())]
    InUse { path: PathBuf },
    #[error("there is no session file, run or workbench session called {name:?}; see `clferry sessions`")]
    Unknown { name: String },
}

impl SessionError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        |cause| Self::Io { path: path.to_owned(), cause }
    }
}
