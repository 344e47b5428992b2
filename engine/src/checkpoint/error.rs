use std::io;
use std::path::{Path, PathBuf};

use super::manifest::VERSION;
use crate::ownership::OwnershipError;

/// Why a checkpoint could not be written, read or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    #[error("there is no checkpoint {id} in {}", .folder.display())]
    NotFound { id: u64, folder: PathBuf },
    #[error("{} is not a clferry checkpoint", .path.display())]
    NotACheckpoint { path: PathBuf },
    #[error("{} is damaged: {problem}", .path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{} needs a newer clferry: it has format version {version}, and this one reads up to {VERSION}",
        .path.display()
    )]
    NewerVersion { path: PathBuf, version: u32 },
    #[error("{} needs a newer clferry: it uses the feature {feature:?}", .path.display())]
    UnknownFeature { path: PathBuf, feature: String },
    #[error("the checkpoint holds nothing named {name:?}")]
    NoSuchBlob { name: String },
    #[error("another checkpoint is being written in {}", .folder.display())]
    Busy { folder: PathBuf },
    /// The caller broke a rule of the store, such as leaving a chunk unwritten.
    #[error("invalid checkpoint: {problem}")]
    Invalid { problem: String },
    #[error("cannot {action} {}: {cause}", .path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot write the checkpoint: {cause}")]
    Stream { cause: io::Error },
    #[error(transparent)]
    Ownership(#[from] OwnershipError),
}

impl CheckpointError {
    /// Whether the stored bytes are wrong or missing, so that no later attempt and no other version can succeed.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }

    /// Whether the disk could not give the bytes, which may or may not pass.
    pub(crate) fn is_media_fault(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.raw_os_error() == Some(nix::libc::EIO))
    }

    pub(super) fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.into() }
    }

    pub(super) fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid { problem: problem.into() }
    }

    pub(super) fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(super) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::damaged(path, "it is cut short"),
            _ => Self::io("read", path)(cause),
        }
    }

    pub(super) fn writing_in(folder: &Path) -> impl Fn(io::Error) -> Self {
        Self::io("write a checkpoint in", folder)
    }

    pub(super) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

pub(super) type Result<T> = std::result::Result<T, CheckpointError>;
