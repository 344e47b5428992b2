//! Open-file-description locks, on file systems that may not have them.
//!
//! Unlike `flock` they can be queried without being taken, and unlike classic `fcntl` locks they survive
//! another thread opening and closing the same file.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LockState {
    Free,
    Held,
    Unsupported,
}

/// An exclusive lock on a file, until dropped.
#[derive(Debug)]
pub(crate) struct FileLock(File);

impl FileLock {
    /// Gives `None` if somebody else holds the lock. Where the file system has no locks, everybody gets one.
    pub(crate) fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&whole_file(libc::F_WRLCK))) {
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(errno) if !means_unsupported(errno) => Err(errno.into()),
            _ => Ok(Some(Self(file))),
        }
    }

    pub(super) fn state(path: &Path) -> io::Result<LockState> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(LockState::Free),
            opened => opened?,
        };
        let mut conflict = whole_file(libc::F_RDLCK);
        match fcntl(&file, FcntlArg::F_OFD_GETLK(&mut conflict)) {
            Ok(_) if libc::c_int::from(conflict.l_type) == libc::F_UNLCK => Ok(LockState::Free),
            Ok(_) => Ok(LockState::Held),
            Err(errno) if means_unsupported(errno) => Ok(LockState::Unsupported),
            Err(errno) => Err(errno.into()),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the description.
        let _ = fcntl(&self.0, FcntlArg::F_OFD_SETLK(&whole_file(libc::F_UNLCK)));
    }
}

fn whole_file(kind: libc::c_int) -> libc::flock {
    libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

fn means_unsupported(errno: Errno) -> bool {
    matches!(errno, Errno::ENOLCK | Errno::ENOSYS | Errno::EOPNOTSUPP | Errno::EINVAL)
}
