//! Writing one checkpoint. Nothing of it is visible until `commit` publishes its manifest.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::base::{Base, Offer};
use super::chunk::{self, Chunk, Codec};
use super::error::Result;
use super::listing::{self, Kind};
use super::manifest::{BlobEntry, IN_KERNEL, Manifest};
use super::pack::NewPack;
use super::{CHUNK, Checkpoint, CheckpointError, Store, Summary, durable};
use crate::ownership::{FileLock, OwnershipError};

/// The pack for new content.
const FRESH: u32 = 0;
/// The pack for content out of mostly dead packs. Among fresh chunks it would soon be stranded again.
const LASTING: u32 = 1;
/// The base's packs are numbered from here.
const OWN_PACKS: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlobId(usize);

/// A checkpoint in the making. Dropping it removes its files.
#[derive(Debug)]
pub(crate) struct Writer {
    store: Store,
    id: u64,
    pub(super) base: Base,
    blobs: Vec<PendingBlob>,
    versions: HashMap<String, u64>,
    requires: Vec<&'static str>,
    placed: Mutex<HashMap<blake3::Hash, Chunk>>,
    /// Buffers to compress into, kept because fresh ones would be faulted in on every call.
    scratch: Mutex<Vec<Vec<u8>>>,
    /// The first failed write. Other chunks may already share the bytes that it lost.
    failure: OnceLock<io::Error>,
    pub(super) packs: Vec<NewPack>,
    _lock: FileLock,
}

#[derive(Debug)]
struct PendingBlob {
    name: String,
    size: u64,
    chunks: Vec<OnceLock<Chunk>>,
}

impl Writer {
    pub(super) fn create(store: Store, id: u64, lock: FileLock) -> Result<Self> {
        let packs = (0..OWN_PACKS).map(|_| NewPack::create(store.folder(), id)).collect::<io::Result<_>>();
        let packs = packs.map_err(CheckpointError::writing_in(store.folder()))?;
        // Only now, since the new packs tell a remover that no lock reaches to leave the old ones alone.
        let base = store.base()?;
        let (blobs, versions, requires, placed, scratch, failure) = Default::default();
        Ok(Self { store, id, base, blobs, versions, requires, placed, scratch, failure, packs, _lock: lock })
    }

    /// Leaves what is written in the page cache, for a checkpoint that is read again at once.
    pub(crate) fn stay_cached(&mut self) {
        self.packs.iter_mut().for_each(|pack| pack.stays_cached = true);
    }

    /// Keeps readers out that do not know the feature.
    pub(crate) fn require(&mut self, feature: &'static str) {
        self.requires.push(feature);
    }

    pub(crate) fn add_blob(&mut self, name: &str, size: u64) -> BlobId {
        let chunks = chunk::sizes(size).map(|_| OnceLock::new()).collect();
        self.blobs.push(PendingBlob { name: name.to_owned(), size, chunks });
        BlobId(self.blobs.len() - 1)
    }

    /// Whether [`Self::add_version`] would ask for the content.
    pub(crate) fn needs(&self, name: &str, version: u64) -> bool {
        self.base.unchanged(name, version).is_none()
    }

    /// Adds a blob whose content this process never changes without changing `version`.
    /// Gives `None` if the last checkpoint has supplied it, so that there is nothing to write.
    pub(crate) fn add_version(&mut self, name: &str, size: u64, version: u64) -> Option<BlobId> {
        self.versions.insert(name.to_owned(), version);
        let Some(chunks) = self.base.unchanged(name, version) else { return Some(self.add_blob(name, size)) };
        let chunks = chunks.into_iter().map(|chunk| inherited(chunk).into()).collect();
        self.blobs.push(PendingBlob { name: name.to_owned(), size, chunks });
        None
    }

    /// Stores whole chunks of a blob, each once. Many threads may call this at a time, in any order.
    pub(crate) fn write(&self, blob: BlobId, offset: u64, data: &[u8]) -> Result<()> {
        let blob =
            self.blobs.get(blob.0).ok_or_else(|| CheckpointError::invalid("no such blob was added"))?;
        let first = chunk::first_of_range(blob.size, offset, data.len()).ok_or_else(|| {
            let range = format!("{} bytes at {offset}", data.len());
            CheckpointError::invalid(format!("{range} are not whole chunks of {:?}", blob.name))
        })?;
        let mut scratch = self.scratch.lock().pop().unwrap_or_default();
        for (slot, content) in blob.chunks[first..].iter().zip(data.chunks(CHUNK as usize)) {
            if slot.get().is_some() || slot.set(self.place(content, &mut scratch)?).is_err() {
                return Err(CheckpointError::invalid(format!(
                    "a chunk of {:?} was written twice",
                    blob.name
                )));
            }
        }
        self.scratch.lock().push(scratch);
        Ok(())
    }

    /// The bytes of content so far that lie in the packs of earlier checkpoints.
    pub(crate) fn shared_bytes(&self) -> u64 {
        let chunks = self.blobs.iter().flat_map(|blob| blob.chunks.iter().zip(chunk::sizes(blob.size)));
        let shared = chunks.filter(|(slot, _)| slot.get().is_some_and(|chunk| chunk.pack >= OWN_PACKS));
        shared.map(|(_, size)| size as u64).sum()
    }

    /// Makes the checkpoint durable, then visible if `fence` agrees. Fills in the summary's id and sizes.
    pub(crate) fn commit(
        mut self,
        summary: Summary,
        state: &serde_json::Value,
        fence: &dyn Fn() -> std::result::Result<(), OwnershipError>,
    ) -> Result<Checkpoint> {
        self.ensure_no_failure()?;
        let folder = self.store.folder();
        let failed = CheckpointError::writing_in(folder);
        let manifest = self.manifest(summary, state)?;
        self.packs.retain(|pack| manifest.packs.contains(&pack.entry()));
        self.packs.iter().try_for_each(|pack| pack.file.sync_all()).map_err(&failed)?;
        let mut draft = listing::create_draft(folder, self.id).map_err(&failed)?;
        draft.as_file_mut().write_all(&manifest.encode()?).map_err(&failed)?;
        draft.as_file().sync_all().map_err(&failed)?;
        // What cannot be read back is never published, where it would push out a good checkpoint.
        let readable = Checkpoint::open_file(draft.path());
        fence()?;
        let mut checkpoint = readable?;

        checkpoint.path = self.store.path(self.id, Kind::Manifest);
        draft.persist_noclobber(&checkpoint.path).map_err(|refusal| failed(refusal.error))?;
        let synced = durable::sync_folder(folder);
        if synced.is_ok() || fs::remove_file(&checkpoint.path).is_err() {
            self.packs.iter_mut().for_each(NewPack::keep);
        }
        synced.map_err(failed)?;
        *self.store.witness.lock() = self.base.witness(&checkpoint, self.versions);
        for id in self.base.damaged_ids() {
            // The mark only keeps retention from counting it.
            let _ = self.store.mark_damaged(id);
        }
        Ok(checkpoint)
    }

    fn place(&self, content: &[u8], scratch: &mut Vec<u8>) -> Result<Chunk> {
        self.ensure_no_failure()?;
        if chunk::is_zero(content) {
            return Ok(Chunk::ZERO);
        }
        let hash = blake3::hash(content);
        if let Some(equal) = self.placed.lock().get(&hash) {
            return Ok(*equal);
        }
        let pack = match self.base.offer(&hash, content.len(), scratch) {
            Offer::Shared(chunk) => return Ok(*self.placed.lock().entry(hash).or_insert(inherited(chunk))),
            Offer::Stranded => LASTING,
            Offer::Unknown => FRESH,
        };
        let (mut chunk, stored) = Chunk::encode(content, hash, scratch);
        {
            let mut placed = self.placed.lock();
            // Another thread may have placed the same content while this one compressed it.
            if let Some(equal) = placed.get(&hash) {
                return Ok(*equal);
            }
            chunk = Chunk { pack, offset: self.packs[pack as usize].reserve(chunk.length), ..chunk };
            placed.insert(hash, chunk);
        }
        if let Err(cause) = self.packs[pack as usize].write(stored, chunk.offset) {
            self.failure.get_or_init(|| cause);
        }
        self.ensure_no_failure().map(|()| chunk)
    }

    fn ensure_no_failure(&self) -> Result<()> {
        let Some(cause) = self.failure.get() else { return Ok(()) };
        Err(CheckpointError::writing_in(self.store.folder())(io::Error::new(cause.kind(), cause.to_string())))
    }

    fn manifest(&self, summary: Summary, state: &serde_json::Value) -> Result<Manifest> {
        let finish = |blob: &PendingBlob| match blob.chunks.iter().map(|slot| slot.get().copied()).collect() {
            Some(chunks) => Ok(BlobEntry { name: blob.name.clone(), size: blob.size, chunks }),
            None => Err(CheckpointError::invalid(format!("a chunk of {:?} was never written", blob.name))),
        };
        let mut blobs: Vec<_> = self.blobs.iter().map(finish).collect::<Result<_>>()?;
        let packs: Vec<_> = self.packs.iter().map(NewPack::entry).chain(self.base.packs().to_vec()).collect();

        // The fresh pack is always named, and first, so that an all-zero entry stays one.
        let used = blobs.iter().flat_map(|blob| &blob.chunks).map(|chunk| chunk.pack);
        let used = Vec::from_iter(used.chain([FRESH]).collect::<BTreeSet<_>>());
        for chunk in blobs.iter_mut().flat_map(|blob| &mut blob.chunks) {
            chunk.pack = used.partition_point(|pack| *pack < chunk.pack) as u32;
        }
        let bytes = blobs.iter().map(|blob| blob.size).sum();
        let stored_bytes = packs[..OWN_PACKS as usize].iter().map(|pack| pack.size).sum();
        Ok(Manifest {
            requires: summary
                .in_kernel
                .then_some(&IN_KERNEL)
                .into_iter()
                .chain(&self.requires)
                .map(|&it| it.into())
                .collect(),
            summary: Summary { id: self.id, bytes, stored_bytes, ..summary },
            packs: used.into_iter().map(|pack| packs[pack as usize].clone()).collect(),
            blobs,
            state: state.clone(),
        })
    }
}

/// A chunk of the base, with its pack numbered as the writer does.
fn inherited(chunk: Chunk) -> Chunk {
    if chunk.codec == Codec::Zero { chunk } else { Chunk { pack: chunk.pack + OWN_PACKS, ..chunk } }
}
