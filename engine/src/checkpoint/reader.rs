//! An open checkpoint. No byte leaves it unchecked.

use std::collections::HashMap;
use std::fs::{self, File};
use std::num::NonZero;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;

use super::chunk::{self, Chunk, Codec};
use super::error::Result;
use super::manifest::{BlobEntry, Header, Manifest, PackEntry};
use super::{CHUNK, CheckpointError, Summary, durable};

const MAX_VERIFY_THREADS: usize = 8;

/// Holds its files open, so it stays readable if they are deleted meanwhile.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub(super) path: PathBuf,
    pub(super) manifest: Manifest,
    file: File,
    version: u32,
    packs: Vec<Pack>,
    /// Each blob's place in the manifest. A program can have very many.
    places: HashMap<String, usize>,
}

impl Checkpoint {
    /// Opens an exported file, or a manifest in a store's folder. Chunks are checked only as they are read.
    pub(crate) fn open_file(path: &Path) -> Result<Self> {
        let file = open_regular(path)?;
        let (header, manifest) = Manifest::read(&file, path)?;
        let open_pack = |entry| Pack::open(entry, &file, path, &header);
        let packs = manifest.packs.iter().map(open_pack).collect::<Result<_>>()?;
        let places = manifest.blobs.iter().map(|blob| blob.name.clone()).zip(0..).collect();
        Ok(Self { path: path.to_owned(), manifest, file, version: header.version, packs, places })
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.manifest.summary
    }

    pub(crate) fn state(&self) -> &serde_json::Value {
        &self.manifest.state
    }

    pub(crate) fn format_version(&self) -> u32 {
        self.version
    }

    /// The name and the size of each.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = (&str, u64)> {
        self.manifest.blobs.iter().map(|blob| (blob.name.as_str(), blob.size))
    }

    pub(crate) fn blob(&self, name: &str) -> Result<Blob<'_>> {
        match self.entry(name) {
            Some(entry) => Ok(Blob { checkpoint: self, entry }),
            None => Err(CheckpointError::NoSuchBlob { name: name.to_owned() }),
        }
    }

    pub(super) fn entry(&self, name: &str) -> Option<&BlobEntry> {
        self.places.get(name).map(|&place| &self.manifest.blobs[place])
    }

    /// The manifest or exported file, then the packs that it points into.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone()];
        files.extend(self.packs.iter().map(|pack| pack.path.clone()));
        files.dedup();
        files
    }

    /// Each pack, with the state that it was opened in.
    pub(super) fn stamps(&self) -> impl Iterator<Item = (&PackEntry, Stamp)> {
        self.manifest.packs.iter().zip(self.packs.iter().map(|pack| pack.stamp))
    }

    /// Reads and checks every byte.
    pub(crate) fn verify(&self) -> Result<()> {
        Manifest::read(&self.file, &self.path)?;
        let chunks = self.manifest.stored_chunks();
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_VERIFY_THREADS);
        let verify_share = |share: &[(Chunk, usize)]| {
            let (mut content, mut scratch) = (vec![0; CHUNK as usize], Vec::new());
            share
                .iter()
                .try_for_each(|(chunk, size)| self.load(chunk, &mut content[..*size], &mut scratch).map(drop))
        };
        thread::scope(|scope| {
            let shares = chunks.chunks(chunks.len().div_ceil(threads).max(1));
            let workers: Vec<_> = shares.map(|share| scope.spawn(move || verify_share(share))).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Fills `content` with a chunk, checks it, and gives the bytes as they are stored.
    pub(super) fn load<'a>(
        &self,
        chunk: &Chunk,
        content: &'a mut [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        if chunk.codec == Codec::Zero {
            content.fill(0);
            return Ok(&[]);
        }
        let pack = &self.packs[chunk.pack as usize];
        let intact = if chunk.codec == Codec::Raw {
            pack.read(chunk.offset, content)?;
            chunk.has_content(content).then_some(&*content)
        } else {
            scratch.resize(chunk.length as usize, 0);
            pack.read(chunk.offset, scratch)?;
            (chunk.decompress(scratch, content) && chunk.has_content(content)).then_some(&scratch[..])
        };
        intact.ok_or_else(|| {
            let problem = format!("the chunk at byte {} fails its checksum", pack.start + chunk.offset);
            CheckpointError::damaged(&pack.path, problem)
        })
    }
}

/// One named run of bytes in a checkpoint.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Blob<'a> {
    checkpoint: &'a Checkpoint,
    entry: &'a BlobEntry,
}

impl Blob<'_> {
    pub(crate) fn size(&self) -> u64 {
        self.entry.size
    }

    /// Fills `into` from `offset`, a multiple of [`CHUNK`]. After an error, `into` holds nothing of use.
    pub(crate) fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let inside = offset.checked_add(into.len() as u64).is_some_and(|end| end <= self.size());
        if !inside || !offset.is_multiple_of(CHUNK) {
            let problem = format!("{:?} has no range of {} bytes at {offset}", self.entry.name, into.len());
            return Err(CheckpointError::invalid(problem));
        }
        let chunks =
            self.entry.chunks[(offset / CHUNK) as usize..].iter().zip(chunk::sizes(self.size() - offset));
        let mut scratch = Vec::new();
        for (part, (chunk, size)) in into.chunks_mut(CHUNK as usize).zip(chunks) {
            if part.len() == size {
                self.checkpoint.load(chunk, part, &mut scratch)?;
            } else {
                let mut whole = vec![0; size];
                self.checkpoint.load(chunk, &mut whole, &mut scratch)?;
                part.copy_from_slice(&whole[..part.len()]);
            }
        }
        Ok(())
    }
}

/// Differs once a file has been written to or replaced.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    changed: (i64, i64),
}

#[derive(Debug)]
struct Pack {
    path: PathBuf,
    file: File,
    /// Where in the file the pack begins.
    start: u64,
    stamp: Stamp,
}

impl Pack {
    fn open(entry: &PackEntry, manifest: &File, manifest_path: &Path, header: &Header) -> Result<Self> {
        let Some(name) = &entry.file else {
            let file = manifest.try_clone().map_err(CheckpointError::reading(manifest_path))?;
            let (start, stamp) = (header.manifest_bytes(), Stamp::default());
            return Ok(Self { path: manifest_path.to_owned(), file, start, stamp });
        };
        let path = durable::folder_of(manifest_path).join(name);
        let file = open_regular(&path).map_err(|error| {
            if error.is_missing_file() || matches!(error, CheckpointError::NotACheckpoint { .. }) {
                CheckpointError::damaged(manifest_path, format!("its pack {name} is missing"))
            } else {
                error
            }
        })?;
        let metadata = file.metadata().map_err(CheckpointError::reading(&path))?;
        let size = metadata.len();
        if size != entry.size {
            return Err(CheckpointError::damaged(&path, format!("it has {size} bytes, not {}", entry.size)));
        }
        let stamp = Stamp { inode: metadata.ino(), changed: (metadata.ctime(), metadata.ctime_nsec()) };
        Ok(Self { path, file, start: 0, stamp })
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(into, self.start + offset).map_err(CheckpointError::reading(&self.path))
    }
}

/// Looks before it opens, because opening a pipe would wait for a writer.
pub(super) fn open_regular(path: &Path) -> Result<File> {
    if !fs::metadata(path).map_err(CheckpointError::reading(path))?.is_file() {
        return Err(CheckpointError::NotACheckpoint { path: path.to_owned() });
    }
    File::open(path).map_err(CheckpointError::reading(path))
}
