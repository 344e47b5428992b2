//! Which process owns a run's folder, also when several nodes share it.
//!
//! A file lock answers quickly, but cluster file systems may have no locks, or locks that hold on one node only.
//! So epochs decide: a claimant that saw epoch N publishes N + 1 without overwriting, which only one can do.
//! An owner that was wrongly taken for dead finds the later epoch at its next fence and commits nothing more.

mod epoch;
mod lock;
mod process;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use epoch::{Epoch, Record};
pub(crate) use lock::FileLock;
use lock::LockState;
pub(crate) use process::Process;

const LOCK_FILE: &str = "lock";

/// Why a run could not be claimed or is no longer ours.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OwnershipError {
    #[error("the run is in use by process {} on {}", .owner.pid, .owner.host)]
    Owned { owner: Process },
    #[error("another process claimed the run at the same moment")]
    Contended,
    #[error("the run in {} was taken over by another process, or deleted", .folder.display())]
    Superseded { folder: PathBuf },
    #[error("cannot identify this process: {cause}")]
    Unidentified { cause: String },
    #[error("cannot establish who owns {}: {cause}", .folder.display())]
    Io { folder: PathBuf, cause: io::Error },
}

/// The right to write a run's folder, until dropped.
#[derive(Debug)]
pub(crate) struct Ownership {
    folder: PathBuf,
    // Dropped in this order, so whoever gets the lock finds the epoch released.
    epoch: Epoch,
    _lock: Option<FileLock>,
}

impl Ownership {
    /// Takes over an existing folder, unless its owner is alive.
    ///
    /// If the last owner vanished on another node, this blocks until its lease has run out: 6 to 30 seconds.
    pub(crate) fn claim(folder: &Path) -> Result<Self, OwnershipError> {
        let node = Node::current(folder)?;
        node.claim(&node.newest()?)
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.number
    }

    /// The fence: call it just before making anything visible to other processes.
    pub(crate) fn check(&self) -> Result<(), OwnershipError> {
        match self.epoch.is_newest(&self.folder) {
            Ok(true) => Ok(()),
            Ok(false) => Err(OwnershipError::Superseded { folder: self.folder.clone() }),
            Err(cause) => Err(OwnershipError::Io { folder: self.folder.clone(), cause }),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Owner {
    pub epoch: u64,
    pub process: Process,
}

/// The folder's live owner. Takes no lock and never waits.
pub(crate) fn owner(folder: &Path) -> Result<Option<Owner>, OwnershipError> {
    Node::current(folder)?.owner()
}

#[derive(Debug, Clone, Copy)]
struct Times {
    /// Between heartbeats.
    beat: Duration,
    /// The age at which a heartbeat no longer proves life.
    lease: Duration,
    /// How long a claimant must itself have seen no beat, since clocks may disagree by more than the lease.
    stillness: Duration,
    /// How long a killed process may take to let go.
    dying: Duration,
    poll: Duration,
}

const TIMES: Times = Times {
    beat: Duration::from_secs(2),
    lease: Duration::from_secs(30),
    stillness: Duration::from_secs(6),
    dying: Duration::from_secs(2),
    poll: Duration::from_millis(20),
};

/// A run's folder as one process sees it.
struct Node<'a> {
    folder: &'a Path,
    me: Process,
    times: Times,
    /// Without locks, one machine behaves like several nodes.
    uses_locks: bool,
}

impl<'a> Node<'a> {
    fn current(folder: &'a Path) -> Result<Self, OwnershipError> {
        Ok(Self { folder, me: Process::current()?, times: TIMES, uses_locks: true })
    }

    fn owner(&self) -> Result<Option<Owner>, OwnershipError> {
        let record = match Record::newest(self.folder) {
            Err(error) if epoch::is_gone(&error) => return Ok(None),
            read => read.map_err(|cause| self.io(cause))?,
        };
        let silence = record.silence();
        let Some(process) = record.process else { return Ok(None) };
        let lock = self.lock_state()?;
        // A claimant holds the lock for a moment before it publishes its own epoch.
        let alive = (lock == LockState::Held && !process.shares_pids_with(&self.me))
            || self.sees_running(&process)
            || (self.is_out_of_sight(&process, lock) && silence < self.times.lease);
        Ok(alive.then_some(Owner { epoch: record.epoch, process }))
    }

    /// Succeeds only as the direct successor of `seen`.
    fn claim(&self, seen: &Record) -> Result<Ownership, OwnershipError> {
        if let Some(process) = &seen.process
            && self.is_out_of_sight(process, self.lock_state()?)
        {
            self.outwait_lease(seen)?;
        }
        let lock = self.outwait_dying_owner(seen)?;
        match Epoch::publish(self.folder, seen.epoch + 1, &self.me, self.times.beat) {
            Ok(Some(epoch)) => Ok(Ownership { folder: self.folder.to_owned(), epoch, _lock: lock }),
            Ok(None) => Err(refusal(self.newest()?)),
            Err(cause) => Err(self.io(cause)),
        }
    }

    fn outwait_lease(&self, seen: &Record) -> Result<(), OwnershipError> {
        let start = Instant::now();
        loop {
            // Measured before looking, so that a claimant which is itself suspended here concludes nothing.
            let watched = start.elapsed();
            let now = self.newest()?;
            if now.epoch == seen.epoch && now.process.is_none() {
                return Ok(());
            }
            if now.epoch != seen.epoch || now.heartbeat != seen.heartbeat {
                return Err(refusal(now));
            }
            if watched >= self.times.stillness && now.silence().max(watched) >= self.times.lease {
                return Ok(());
            }
            sleep(self.times.poll);
        }
    }

    fn outwait_dying_owner(&self, seen: &Record) -> Result<Option<FileLock>, OwnershipError> {
        let deadline = Instant::now() + self.times.dying;
        loop {
            let now = self.newest()?;
            if now.epoch != seen.epoch {
                return Err(refusal(now));
            }
            if !now.process.as_ref().is_some_and(|process| self.sees_running(process)) {
                if !self.uses_locks {
                    return Ok(None);
                }
                let lock =
                    FileLock::try_take(&self.folder.join(LOCK_FILE)).map_err(|cause| self.io(cause))?;
                if lock.is_some() {
                    return Ok(lock);
                }
            }
            if Instant::now() >= deadline {
                return Err(refusal(now));
            }
            sleep(self.times.poll);
        }
    }

    fn sees_running(&self, process: &Process) -> bool {
        process.boot_id == self.me.boot_id && process.is_running()
    }

    /// Whether only its heartbeat can tell that `process` lives. Another container on this machine has its own
    /// pids, but shares the kernel's locks.
    fn is_out_of_sight(&self, process: &Process, lock: LockState) -> bool {
        process.boot_id != self.me.boot_id || (process.host != self.me.host && lock == LockState::Unsupported)
    }

    fn lock_state(&self) -> Result<LockState, OwnershipError> {
        if !self.uses_locks {
            return Ok(LockState::Unsupported);
        }
        FileLock::state(&self.folder.join(LOCK_FILE)).map_err(|cause| self.io(cause))
    }

    fn newest(&self) -> Result<Record, OwnershipError> {
        Record::newest(self.folder).map_err(|cause| self.io(cause))
    }

    fn io(&self, cause: io::Error) -> OwnershipError {
        OwnershipError::Io { folder: self.folder.to_owned(), cause }
    }
}

fn refusal(winner: Record) -> OwnershipError {
    winner.process.map_or(OwnershipError::Contended, |owner| OwnershipError::Owned { owner })
}
