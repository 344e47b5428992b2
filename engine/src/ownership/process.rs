//! The identity of a process, which stays unique across hosts, reboots and reused pids.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use super::OwnershipError;

/// One process on one boot of one host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    pub host: String,
    pub boot_id: String,
    pub pid: u32,
    /// When it started, in clock ticks since boot.
    pub start_ticks: u64,
    /// The inode of the namespace that `pid` belongs to.
    #[serde(default)]
    pub pid_namespace: Option<u64>,
}

impl Process {
    /// A word that no other process has.
    pub fn token(&self) -> String {
        blake3::hash(serde_json::json!(self).to_string().as_bytes()).to_hex()[..32].into()
    }

    /// The calling process.
    pub fn current() -> Result<Self, OwnershipError> {
        let stat = procfs::process::Process::myself().and_then(|me| me.stat()).map_err(unidentified)?;
        Ok(Self {
            host: nix::unistd::gethostname().map_err(unidentified)?.to_string_lossy().into_owned(),
            boot_id: procfs::sys::kernel::random::boot_id().map_err(unidentified)?.trim().to_owned(),
            pid: std::process::id(),
            start_ticks: stat.starttime,
            pid_namespace: fs::metadata("/proc/self/ns/pid").ok().map(|namespace| namespace.ino()),
        })
    }

    /// Whether it was started on this host since the last boot, so that its pid means something here.
    pub fn is_local(&self) -> bool {
        Self::current().is_ok_and(|me| me.boot_id == self.boot_id && me.host == self.host)
    }

    /// Stands for an owner whose record cannot be understood. It is local nowhere.
    pub(super) fn unknown() -> Self {
        Self {
            host: "an unknown host".into(),
            boot_id: String::new(),
            pid: 0,
            start_ticks: 0,
            pid_namespace: None,
        }
    }

    /// Whether each of the two surely sees the other while it lives.
    pub(super) fn shares_pids_with(&self, other: &Self) -> bool {
        self.pid_namespace.is_some()
            && (&self.boot_id, self.pid_namespace) == (&other.boot_id, other.pid_namespace)
    }

    /// Meaningful only for a process of this boot.
    pub(super) fn is_running(&self) -> bool {
        let Ok(pid) = i32::try_from(self.pid) else { return false };
        procfs::process::Process::new(pid)
            .and_then(|process| process.stat())
            .is_ok_and(|stat| stat.starttime == self.start_ticks && !matches!(stat.state, 'Z' | 'X'))
    }
}

fn unidentified(cause: impl ToString) -> OwnershipError {
    OwnershipError::Unidentified { cause: cause.to_string() }
}
