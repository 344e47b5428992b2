//! A pack that is being written.
//!
//! Left alone, Linux gathers gigabytes of dirty pages while the disk idles, and the final sync pays for all of
//! them. So the disk is set to work at once, and pages that it has taken are let go.

// Neither std nor nix has sync_file_range.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use nix::errno::Errno;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::libc;
use tempfile::TempPath;

use super::listing;
use super::manifest::PackEntry;

/// The disk is given this much at a time.
const STRIPE: u64 = 8 << 20;
/// How far writers may get ahead of the disk.
const LEAD: u64 = 256 << 20;

/// Dropping it removes its file, unless it was kept.
#[derive(Debug)]
pub(super) struct NewPack {
    pub file: File,
    path: TempPath,
    size: AtomicU64,
    /// Whether it is about to be read again.
    pub stays_cached: bool,
}

impl NewPack {
    pub fn create(folder: &Path, id: u64) -> io::Result<Self> {
        let (file, path) = listing::create_pack(folder, id)?.into_parts();
        Ok(Self { file, path, size: 0.into(), stays_cached: false })
    }

    /// Gives the offset of the next place. Places leave no gaps, so every byte is under some checksum.
    pub fn reserve(&self, length: u32) -> u64 {
        self.size.fetch_add(length.into(), Relaxed)
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)?;
        let whole_stripes = (offset + bytes.len() as u64) / STRIPE * STRIPE;
        if whole_stripes > offset {
            self.sync_start(whole_stripes, libc::SYNC_FILE_RANGE_WRITE)?;
        }
        if whole_stripes > offset.max(LEAD) {
            self.sync_start(whole_stripes - LEAD, libc::SYNC_FILE_RANGE_WAIT_BEFORE)?;
            self.uncache_start(whole_stripes - LEAD);
        }
        Ok(())
    }

    pub fn entry(&self) -> PackEntry {
        let file = self.path.file_name().map(|name| name.to_string_lossy().into_owned());
        PackEntry { file, size: self.size.load(Relaxed) }
    }

    pub fn keep(&mut self) {
        self.path.disable_cleanup(true);
    }

    /// A failed write is reported once only, so one that shows here would pass the final sync.
    fn sync_start(&self, bytes: u64, how: libc::c_uint) -> io::Result<()> {
        // SAFETY: the call takes no pointer, and the descriptor is open.
        match Errno::result(unsafe { libc::sync_file_range(self.file.as_raw_fd(), 0, bytes as i64, how) }) {
            Ok(_) | Err(Errno::ENOSYS | Errno::EOPNOTSUPP | Errno::EINVAL | Errno::EPERM) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn uncache_start(&self, bytes: u64) {
        if !self.stays_cached {
            let _ = posix_fadvise(&self.file, 0, bytes as i64, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        }
    }
}
