//! Writing a session file.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clferry_engine::event::Header;
use serde::Serialize;

use crate::{Reader, Record, SessionError};

/// Holds a lock on its file, which tells the store not to prune it.
pub struct Recorder {
    path: PathBuf,
    file: File,
    size: u64,
}

impl Recorder {
    /// Replaces an earlier session at `path`, but no other kind of file.
    pub fn create(path: &Path) -> Result<Self, SessionError> {
        let file = File::options().append(true).create(true).open(path).map_err(SessionError::at(path))?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(SessionError::InUse { path: path.to_owned() });
        }
        if file.metadata().map_err(SessionError::at(path))?.len() > 0 {
            Reader::open(path).map_err(|_| SessionError::Occupied { path: path.to_owned() })?;
            file.set_len(0).map_err(SessionError::at(path))?;
        }
        let mut recorder = Self { path: path.to_owned(), file, size: 0 };
        recorder.write_lines(&[Header::CURRENT]).map_err(SessionError::at(path))?;
        Ok(recorder)
    }

    /// Readers of the file see the records as soon as this returns.
    pub fn append(&mut self, records: &[Record]) -> Result<(), SessionError> {
        self.write_lines(records).map_err(SessionError::at(&self.path))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    fn write_lines(&mut self, values: &[impl Serialize]) -> io::Result<()> {
        let mut lines = Vec::new();
        for value in values {
            serde_json::to_writer(&mut lines, value)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines)?;
        self.size += lines.len() as u64;
        Ok(())
    }
}
