//! A session file of a watcher's own.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use clferry_engine::event::Log;

use crate::{Record, SessionError};

/// Holds a lock on its file, which tells the store not to prune it.
pub struct Recorder {
    path: PathBuf,
    log: Log,
    _lock: File,
}

impl Recorder {
    /// Replaces an earlier session at `path`, but no other kind of file.
    pub fn create(path: &Path) -> Result<Self, SessionError> {
        let lock = File::options().append(true).create(true).open(path).map_err(SessionError::at(path))?;
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(SessionError::InUse { path: path.to_owned() });
        }
        if Log::would_destroy(path) {
            return Err(SessionError::Occupied { path: path.to_owned() });
        }
        let log = Log::open(path, false).map_err(SessionError::at(path))?;
        Ok(Self { path: path.to_owned(), log, _lock: lock })
    }

    /// Readers of the file see the records as soon as this returns.
    pub fn append(&mut self, records: &[Record]) -> Result<(), SessionError> {
        self.log.append(records).map(drop).map_err(SessionError::at(&self.path))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.log.size()
    }
}
