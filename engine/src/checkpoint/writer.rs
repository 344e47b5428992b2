//! Writing one checkpoint. Nothing of it is visible until `commit` publishes its manifest.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;
use tempfile::TempPath;

use super::chunk::{self, Chunk};
use super::error::Result;
use super::listing::{self, Kind, Name};
use super::manifest::{BlobEntry, Manifest, PackEntry};
use super::{CHUNK, Checkpoint, CheckpointError, Summary, durable};
use crate::ownership::{FileLock, OwnershipError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlobId(usize);

/// A checkpoint in the making. Dropping it removes its files.
#[derive(Debug)]
pub(crate) struct Writer {
    folder: PathBuf,
    id: u64,
    blobs: Vec<PendingBlob>,
    layout: Mutex<Layout>,
    /// Buffers to compress into, kept because fresh ones would be faulted in on every call.
    scratch: Mutex<Vec<Vec<u8>>>,
    /// The first failed write. Other chunks may already share the bytes that it lost.
    failure: OnceLock<io::Error>,
    pub(super) pack: File,
    pack_path: TempPath,
    _lock: FileLock,
}

#[derive(Debug)]
struct PendingBlob {
    name: String,
    size: u64,
    chunks: Vec<OnceLock<Chunk>>,
}

/// The places given out in the pack. They leave no gaps, so every byte of a pack is under some checksum.
#[derive(Debug, Default)]
struct Layout {
    size: u64,
    placed: HashMap<blake3::Hash, Chunk>,
}

impl Writer {
    pub(super) fn create(folder: PathBuf, id: u64, lock: FileLock) -> Result<Self> {
        let (pack, pack_path) =
            listing::create_pack(&folder, id).map_err(CheckpointError::writing_in(&folder))?.into_parts();
        Ok(Self {
            folder,
            id,
            blobs: Vec::new(),
            layout: Mutex::default(),
            scratch: Mutex::default(),
            failure: OnceLock::new(),
            pack,
            pack_path,
            _lock: lock,
        })
    }

    pub(crate) fn add_blob(&mut self, name: &str, size: u64) -> BlobId {
        let chunks = chunk::sizes(size).map(|_| OnceLock::new()).collect();
        self.blobs.push(PendingBlob { name: name.to_owned(), size, chunks });
        BlobId(self.blobs.len() - 1)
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
            if slot.get().is_some() || slot.set(self.store(content, &mut scratch)?).is_err() {
                return Err(CheckpointError::invalid(format!(
                    "a chunk of {:?} was written twice",
                    blob.name
                )));
            }
        }
        self.scratch.lock().push(scratch);
        Ok(())
    }

    /// Makes the checkpoint durable, then visible if `fence` agrees. Fills in the summary's id and sizes.
    pub(crate) fn commit(
        mut self,
        summary: Summary,
        state: &serde_json::Value,
        fence: &dyn Fn() -> std::result::Result<(), OwnershipError>,
    ) -> Result<Checkpoint> {
        self.ensure_no_failure()?;
        let failed = CheckpointError::writing_in(&self.folder);
        let manifest = self.manifest(summary, state)?.encode()?;
        self.pack.sync_all().map_err(&failed)?;
        let mut draft = listing::create_draft(&self.folder, self.id).map_err(&failed)?;
        draft.as_file_mut().write_all(&manifest).map_err(&failed)?;
        draft.as_file().sync_all().map_err(&failed)?;
        // What cannot be read back is never published, where it would push out a good checkpoint.
        let readable = Checkpoint::open_file(draft.path());
        fence()?;
        let mut checkpoint = readable?;

        checkpoint.path = self.folder.join(Name { id: self.id, kind: Kind::Manifest }.to_string());
        draft.persist_noclobber(&checkpoint.path).map_err(|refusal| failed(refusal.error))?;
        if let Err(cause) = durable::sync_folder(&self.folder) {
            let withdrawn = fs::remove_file(&checkpoint.path).is_ok();
            self.pack_path.disable_cleanup(!withdrawn);
            return Err(failed(cause));
        }
        self.pack_path.disable_cleanup(true);
        Ok(checkpoint)
    }

    fn store(&self, content: &[u8], scratch: &mut Vec<u8>) -> Result<Chunk> {
        self.ensure_no_failure()?;
        if chunk::is_zero(content) {
            return Ok(Chunk::ZERO);
        }
        let hash = blake3::hash(content);
        if let Some(equal) = self.layout.lock().placed.get(&hash) {
            return Ok(*equal);
        }
        let (mut chunk, stored) = Chunk::encode(content, hash, scratch);
        {
            let mut layout = self.layout.lock();
            // Another thread may have placed the same content while this one compressed it.
            if let Some(equal) = layout.placed.get(&hash) {
                return Ok(*equal);
            }
            chunk.offset = layout.size;
            layout.size += u64::from(chunk.length);
            layout.placed.insert(hash, chunk);
        }
        if let Err(cause) = self.pack.write_all_at(stored, chunk.offset) {
            self.failure.get_or_init(|| cause);
        }
        self.ensure_no_failure().map(|()| chunk)
    }

    fn ensure_no_failure(&self) -> Result<()> {
        let Some(cause) = self.failure.get() else { return Ok(()) };
        Err(CheckpointError::writing_in(&self.folder)(io::Error::new(cause.kind(), cause.to_string())))
    }

    fn manifest(&self, summary: Summary, state: &serde_json::Value) -> Result<Manifest> {
        let finish = |blob: &PendingBlob| match blob.chunks.iter().map(|slot| slot.get().copied()).collect() {
            Some(chunks) => Ok(BlobEntry { name: blob.name.clone(), size: blob.size, chunks }),
            None => Err(CheckpointError::invalid(format!("a chunk of {:?} was never written", blob.name))),
        };
        let bytes = self.blobs.iter().map(|blob| blob.size).sum();
        let stored_bytes = self.layout.lock().size;
        let file = self.pack_path.file_name().map(|name| name.to_string_lossy().into_owned());
        Ok(Manifest {
            requires: Vec::new(),
            summary: Summary { id: self.id, bytes, stored_bytes, ..summary },
            packs: vec![PackEntry { file, size: stored_bytes }],
            blobs: self.blobs.iter().map(finish).collect::<Result<_>>()?,
            state: state.clone(),
        })
    }
}
