//! A folder of one run's checkpoints.
//!
//! Removal has two steps. Withdrawing a manifest is one rename and is safe at any time. Deleting the packs that
//! no manifest needs waits until no writer is at work, since a writer may be about to point into them.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::base::{Base, REACH, Witness};
use super::error::Result;
use super::listing::{self, Kind, LOCK_FILE, Name};
use super::manifest::Manifest;
use super::{Checkpoint, CheckpointError, Writer, durable, reader};
use crate::ownership::FileLock;

/// Long enough for a killed writer to let go, or for another process to decide what it can delete.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) struct Store {
    folder: PathBuf,
    /// New checkpoints get ids above this one.
    floor: u64,
    pub(super) witness: Arc<Mutex<Witness>>,
}

impl Store {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder, floor: 0, witness: Arc::default() }
    }

    /// Keeps ids growing for a job that comes from checkpoint `id` of another store, or of a file.
    pub(crate) fn above(self, id: u64) -> Self {
        // An id out of a file must leave room to count on.
        Self { floor: id.min(u32::MAX.into()), ..self }
    }

    /// A store in another folder, whose ids go on from this one's.
    pub(crate) fn successor_at(&self, folder: PathBuf) -> Self {
        Self::at(folder).above(newest_published(&self.list().unwrap_or_default()).max(self.floor))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Oldest first, damaged ones included.
    pub(crate) fn ids(&self) -> Result<Vec<u64>> {
        Ok(manifests(&self.list()?).collect())
    }

    pub(crate) fn open(&self, id: u64) -> Result<Checkpoint> {
        let path = self.path(id, Kind::Manifest);
        let damaged = |problem| Err(CheckpointError::damaged(&path, problem));
        match Checkpoint::open_file(&path) {
            // Also when it was removed between reading its manifest and opening its packs.
            Err(_) if matches!(path.try_exists(), Ok(false)) => Err(self.not_found(id)),
            Err(CheckpointError::NotACheckpoint { .. }) => damaged("it does not begin like a checkpoint"),
            Ok(checkpoint) if checkpoint.summary().id != id => damaged("it belongs to another checkpoint"),
            Ok(_) if self.path(id, Kind::Damaged).exists() => damaged("bad data was found in it earlier"),
            opened => opened,
        }
    }

    /// Starts the next checkpoint, after clearing away what interrupted writers have left.
    pub(crate) fn begin(&self) -> Result<Writer> {
        durable::create_folder(&self.folder).map_err(CheckpointError::writing_in(&self.folder))?;
        let lock = self.lock()?;
        // Drafts go first: a writer that no lock kept out cannot publish once its draft is gone.
        self.delete(self.list()?.iter().filter(|name| matches!(name.kind, Kind::Draft(_))))?;
        let names = self.list()?;
        self.delete(&self.garbage(&names))?;
        Writer::create(self.clone(), names.last().map_or(0, |name| name.id).max(self.floor) + 1, lock)
    }

    /// The newest checkpoints that are not known to be damaged, for a writer to build on.
    pub(super) fn base(&self) -> Result<Base> {
        let intact = self.ids()?.into_iter().rev().filter_map(|id| self.open(id).ok());
        Ok(Base::new(intact.take(REACH).collect(), &self.witness.lock()))
    }

    /// Keeps the `newest` checkpoints that are not known to be damaged, and gives the ids it removed.
    ///
    /// Up to as many damaged ones stay among them. One that cannot be judged, because a newer version wrote it
    /// or it cannot be read, neither counts nor is removed.
    pub(crate) fn retain(&self, newest: usize) -> Result<Vec<u64>> {
        let (mut intact, mut damaged) = (0, 0);
        let mut removed = Vec::new();
        for id in self.ids()?.into_iter().rev() {
            let is_damaged = match self.open(id) {
                Ok(_) => false,
                Err(error) if error.is_damage() => true,
                Err(_) => continue,
            };
            if intact == newest || (is_damaged && damaged == newest) {
                removed.push(id);
            } else if is_damaged {
                damaged += 1;
            } else {
                intact += 1;
            }
        }
        removed.reverse();
        for &id in &removed {
            match self.withdraw(id) {
                Err(CheckpointError::NotFound { .. }) => {}
                withdrawn => withdrawn?,
            }
        }
        self.collect_garbage()?;
        Ok(removed)
    }

    /// Records that a checkpoint has bad chunks, which opening it would not notice.
    pub(crate) fn mark_damaged(&self, id: u64) -> Result<()> {
        if !self.ids()?.contains(&id) {
            return Err(self.not_found(id));
        }
        let marker = self.path(id, Kind::Damaged);
        let created = OpenOptions::new().append(true).create(true).mode(0o600).open(&marker);
        created
            .and_then(|_| durable::sync_folder(&self.folder))
            .map_err(CheckpointError::io("create", &marker))
    }

    /// If a checkpoint is being written, the room comes free only at the next `retain` or `begin`.
    pub(crate) fn remove(&self, id: u64) -> Result<()> {
        self.withdraw(id)?;
        self.collect_garbage()
    }

    /// Deletes our files, and then the folder if nothing else is in it.
    pub(crate) fn remove_all(&self) -> Result<()> {
        if matches!(self.folder.try_exists(), Ok(false)) {
            return Ok(());
        }
        let lock = self.lock()?;
        let (manifests, rest): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|name| name.kind == Kind::Manifest);
        self.delete(manifests.iter().chain(&rest))?;
        delete_file(&self.folder.join(LOCK_FILE))?;
        drop(lock);
        // It may hold the user's files, or be a link or a mount point.
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }

    fn withdraw(&self, id: u64) -> Result<()> {
        let manifest = self.path(id, Kind::Manifest);
        let renamed = fs::rename(&manifest, self.path(id, Kind::Removed));
        // Even a rename can need room, and removing is how the user makes some.
        match renamed.or_else(|_| fs::remove_file(&manifest)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(self.not_found(id)),
            withdrawn => withdrawn.map_err(CheckpointError::io("delete", &manifest)),
        }
    }

    fn collect_garbage(&self) -> Result<()> {
        if self.list()?.is_empty() {
            return Ok(());
        }
        let Some(lock) = self.try_lock()? else { return Ok(()) };
        let names = self.list()?;
        let mut garbage = self.garbage(&names);
        // Deleting large files is slow, and no later writer can come to need these.
        drop(lock);
        // The lock may not reach other nodes, but a writer's id is always above every published one.
        let published = newest_published(&names);
        let is_pack = |name: &Name| matches!(name.kind, Kind::Pack(_));
        let may_be_written = names.iter().any(|name| is_pack(name) && name.id > published);
        garbage.retain(|name| name.id <= published && !(may_be_written && is_pack(name)));
        if !garbage.is_empty() {
            // Otherwise a power cut could bring a manifest back without its pack.
            durable::sync_folder(&self.folder).map_err(CheckpointError::io("sync", &self.folder))?;
        }
        self.delete(&garbage)
    }

    /// The packs and markers that no published checkpoint needs.
    fn garbage(&self, names: &[Name]) -> Vec<Name> {
        let is_published = |id| names.binary_search(&Name { id, kind: Kind::Manifest }).is_ok();
        let is_pack = |name: &&Name| matches!(name.kind, Kind::Pack(_));
        let has_rival =
            |pack: &Name| names.iter().filter(is_pack).any(|other| other.id == pack.id && other != pack);
        let published = newest_published(names);
        let is_candidate = |name: &&Name| match name.kind {
            Kind::Manifest | Kind::Draft(_) => false,
            Kind::Pack(_) => !is_published(name.id) || has_rival(name),
            Kind::Damaged => !is_published(name.id),
            Kind::Removed => name.id < published,
        };
        let mut garbage: Vec<_> = names.iter().filter(is_candidate).cloned().collect();
        for id in manifests(names) {
            let in_reach = |name: &Name| is_pack(&name) && name.id <= id;
            if garbage.iter().any(in_reach) {
                match self.packs_of(id) {
                    Ok(needed) => garbage.retain(|name| !needed.contains(name)),
                    Err(_) => garbage.retain(|name| !in_reach(name)),
                }
            }
        }
        garbage
    }

    fn packs_of(&self, id: u64) -> Result<Vec<Name>> {
        let path = self.path(id, Kind::Manifest);
        let (_, manifest) = Manifest::read(&reader::open_regular(&path)?, &path)?;
        Ok(manifest.packs.iter().filter_map(|pack| Name::parse(pack.file.as_ref()?)).collect())
    }

    fn lock(&self) -> Result<FileLock> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match self.try_lock()? {
                Some(lock) => return Ok(lock),
                None if Instant::now() < deadline => sleep(Duration::from_millis(5)),
                None => return Err(CheckpointError::Busy { folder: self.folder.clone() }),
            }
        }
    }

    fn try_lock(&self) -> Result<Option<FileLock>> {
        FileLock::try_take(&self.folder.join(LOCK_FILE))
            .map_err(CheckpointError::io("write in", &self.folder))
    }

    fn list(&self) -> Result<Vec<Name>> {
        listing::list(&self.folder)
    }

    fn delete<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
        names.into_iter().try_for_each(|name| delete_file(&self.folder.join(name.to_string())))
    }

    pub(super) fn path(&self, id: u64, kind: Kind) -> PathBuf {
        self.folder.join(Name { id, kind }.to_string())
    }

    fn not_found(&self, id: u64) -> CheckpointError {
        CheckpointError::NotFound { id, folder: self.folder.clone() }
    }
}

fn manifests(names: &[Name]) -> impl Iterator<Item = u64> {
    names.iter().filter(|name| name.kind == Kind::Manifest).map(|name| name.id)
}

fn newest_published(names: &[Name]) -> u64 {
    names.iter().rfind(|name| matches!(name.kind, Kind::Manifest | Kind::Removed)).map_or(0, |name| name.id)
}

fn delete_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        deleted => deleted.map_err(CheckpointError::io("delete", path)),
    }
}
