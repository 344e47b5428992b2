//! The files `epochs/1`, `epochs/2`, ... of a run's folder, one for each owner it has had.
//!
//! A file holds its owner's identity, its modification time is the heartbeat, and an empty file is a released
//! one. None is ever deleted, or a slow claimant could win an epoch for the second time.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;

use super::Process;

const MAX_RECORD_BYTES: u64 = 64 << 10;

/// What the newest epoch file says. Epoch 0 is a folder that nobody has claimed yet.
pub(super) struct Record {
    pub epoch: u64,
    /// `None` once released.
    pub process: Option<Process>,
    pub heartbeat: SystemTime,
}

impl Record {
    pub fn newest(folder: &Path) -> io::Result<Self> {
        let epoch = newest_number(folder)?;
        if epoch == 0 {
            return Ok(Self { epoch, process: None, heartbeat: SystemTime::UNIX_EPOCH });
        }
        // Opening makes NFS ask the server; a bare `stat` could be answered from its cache for a minute.
        let file = File::open(path(folder, epoch))?;
        let heartbeat = file.metadata()?.modified()?;
        let mut text = Vec::new();
        file.take(MAX_RECORD_BYTES).read_to_end(&mut text)?;
        let process =
            (!text.is_empty()).then(|| serde_json::from_slice(&text).unwrap_or_else(|_| Process::unknown()));
        Ok(Self { epoch, process, heartbeat })
    }

    /// By this node's clock, which may disagree with the one that stamped the file.
    pub fn silence(&self) -> Duration {
        self.heartbeat.elapsed().unwrap_or_default()
    }
}

/// An epoch that this process has won. It beats until dropped, which releases it.
#[derive(Debug)]
pub(super) struct Epoch {
    pub number: u64,
    file: Arc<File>,
    stop: mpsc::Sender<()>,
    heart: Option<JoinHandle<()>>,
}

impl Epoch {
    /// Gives `None` if somebody else has published that number first.
    pub fn publish(folder: &Path, number: u64, owner: &Process, beat: Duration) -> io::Result<Option<Self>> {
        match DirBuilder::new().mode(0o700).create(epochs(folder)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created?,
        }
        let mut draft = tempfile::Builder::new().prefix("claim-").tempfile_in(epochs(folder))?;
        draft.write_all(&serde_json::to_vec(owner)?)?;
        draft.as_file().sync_all()?;
        let ours = draft.as_file().metadata()?;
        let path = path(folder, number);
        if let Err(refusal) = draft.into_temp_path().persist_noclobber(&path) {
            if refusal.error.kind() != ErrorKind::AlreadyExists {
                return Err(refusal.error);
            }
            // NFS also says "exists" to a link that it made and whose reply was lost.
            if fs::metadata(&path)?.ino() != ours.ino() {
                return Ok(None);
            }
        }
        let file = Arc::new(OpenOptions::new().write(true).open(&path)?);
        let (stop, stopped) = mpsc::channel();
        let mut epoch = Self { number, file: Arc::clone(&file), stop, heart: None };
        epoch.heart = Some(thread::Builder::new().name("heartbeat".into()).spawn(move || {
            while stopped.recv_timeout(beat) == Err(mpsc::RecvTimeoutError::Timeout) {
                // Missed beats can only cost the lease, and then the fence says so.
                let _ = futimens(&*file, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW);
            }
        })?);
        Ok(Some(epoch))
    }

    /// False also if the folder was deleted, even if another run has since reached this number in its place.
    pub fn is_newest(&self, folder: &Path) -> io::Result<bool> {
        let compare = || {
            Ok(newest_number(folder)? == self.number
                && fs::metadata(path(folder, self.number))?.ino() == self.file.metadata()?.ino())
        };
        compare().or_else(|error| if is_gone(&error) { Ok(false) } else { Err(error) })
    }
}

impl Drop for Epoch {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        if let Some(heart) = self.heart.take() {
            let _ = heart.join();
        }
        // Truncating needs no new block, so it works on a full disk. If it fails, the lease runs out instead.
        let _ = self.file.set_len(0);
    }
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}

fn newest_number(folder: &Path) -> io::Result<u64> {
    let mut entries = match fs::read_dir(epochs(folder)) {
        Err(error) if is_gone(&error) => return Ok(0),
        listed => listed?,
    };
    entries.try_fold(0, |newest, entry| {
        let number = entry?.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        Ok(number.map_or(newest, |number| newest.max(number.into())))
    })
}

fn epochs(folder: &Path) -> PathBuf {
    folder.join("epochs")
}

fn path(folder: &Path, epoch: u64) -> PathBuf {
    epochs(folder).join(epoch.to_string())
}
