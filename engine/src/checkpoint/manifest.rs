//! The manifest: a header, a JSON index, the table of chunks, and a hash of all three.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::chunk::{self, Chunk, Codec};
use super::error::Result;
use super::listing::{Kind, Name};
use super::{CHUNK, CheckpointError, Summary};

pub(super) const VERSION: u32 = 1;
/// A reader that took no notice of a cut launch would run its first part twice.
pub(super) const IN_KERNEL: &str = "in_kernel";
/// The same goes for launches before the position, which such a reader would take to have ended.
pub(crate) const OVERLAP: &str = "overlap";
/// Such a reader would take `auto`, a list or a param for the name of a device.
pub(crate) const PLACEMENT: &str = "placement";
/// Such a reader would find unknown keys in the workload.
pub(crate) const CLUSTER: &str = "cluster";
/// The job is a program, and the state names no workload.
pub(crate) const PROGRAM: &str = "program";
const MAGIC: [u8; 8] = *b"\x89CLFERRY";
pub(super) const HEADER_BYTES: usize = 32;
/// Enough for 4 TiB of blobs.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Features that a reader must know.
    pub requires: Vec<String>,
    pub summary: Summary,
    pub packs: Vec<PackEntry>,
    pub blobs: Vec<BlobEntry>,
    pub state: serde_json::Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PackEntry {
    /// A file beside the manifest, or `None` for the rest of the manifest's own file.
    pub file: Option<String>,
    pub size: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct BlobEntry {
    pub name: String,
    pub size: u64,
    #[serde(skip)]
    pub chunks: Vec<Chunk>,
}

/// The start of a manifest. The magic, the version and the check keep their places in every version.
#[derive(Debug, Clone, Copy)]
pub(super) struct Header {
    pub version: u32,
    pub index_bytes: u32,
    pub table_bytes: u64,
}

impl Header {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(self.version.to_le_bytes());
        bytes.extend(self.index_bytes.to_le_bytes());
        bytes.extend(self.table_bytes.to_le_bytes());
        bytes.extend(chunk::check(&blake3::hash(&bytes)));
        bytes
    }

    /// Refuses a header that no manifest which this version reads can follow.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let damaged = |problem| Err(CheckpointError::damaged(path, problem));
        match Self::decode(bytes) {
            None if !bytes.starts_with(&MAGIC) => {
                Err(CheckpointError::NotACheckpoint { path: path.to_owned() })
            }
            None if bytes.len() < HEADER_BYTES => damaged("it is cut short"),
            None => damaged("its header fails its checksum"),
            Some(Self { version, .. }) if version > VERSION => {
                Err(CheckpointError::NewerVersion { path: path.to_owned(), version })
            }
            Some(header) if header.version == 0 || header.manifest_bytes() > MAX_BYTES => {
                damaged("its header is impossible")
            }
            Some(header) => Ok(header),
        }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (version, rest) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
        let (index_bytes, rest) = rest.split_first_chunk()?;
        let header = Self {
            version: u32::from_le_bytes(*version),
            index_bytes: u32::from_le_bytes(*index_bytes),
            table_bytes: u64::from_le_bytes(*rest.first_chunk()?),
        };
        (header.encode() == bytes).then_some(header)
    }

    /// The size of the whole manifest.
    pub fn manifest_bytes(&self) -> u64 {
        self.table_bytes.saturating_add(u64::from(self.index_bytes) + (HEADER_BYTES + blake3::OUT_LEN) as u64)
    }
}

impl Manifest {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let index = serde_json::to_vec(self).map_err(|error| CheckpointError::invalid(error.to_string()))?;
        let mut table = Vec::new();
        self.chunks().for_each(|(chunk, _)| chunk.write_entry(&mut table));
        let header = Header {
            version: VERSION,
            index_bytes: u32::try_from(index.len()).unwrap_or(u32::MAX),
            table_bytes: table.len() as u64,
        };
        if header.manifest_bytes() > MAX_BYTES {
            return Err(CheckpointError::invalid(format!("its manifest exceeds {} MiB", MAX_BYTES >> 20)));
        }
        let mut bytes = [header.encode(), index, table].concat();
        bytes.extend(blake3::hash(&bytes).as_bytes());
        Ok(bytes)
    }

    pub fn read(file: &File, path: &Path) -> Result<(Header, Self)> {
        let damaged = |problem| CheckpointError::damaged(path, problem);
        let file_size = file.metadata().map_err(CheckpointError::reading(path))?.len();
        let read_start = |size: u64| {
            let mut bytes = vec![0; size as usize];
            file.read_exact_at(&mut bytes, 0).map(|()| bytes).map_err(CheckpointError::reading(path))
        };
        let header = Header::parse(&read_start(file_size.min(HEADER_BYTES as u64))?, path)?;
        if header.manifest_bytes() > file_size {
            return Err(damaged("it is cut short"));
        }
        let bytes = read_start(header.manifest_bytes())?;
        let (hashed, hash) = bytes.split_at(bytes.len() - blake3::OUT_LEN);
        if blake3::hash(hashed) != *hash {
            return Err(damaged("its manifest fails its checksum"));
        }
        let (index, table) = hashed[HEADER_BYTES..].split_at(header.index_bytes as usize);
        let mut manifest = Self::parse_index(index, path)?;
        manifest.attach(table).and_then(|()| manifest.validate()).map_err(damaged)?;
        if file_size - header.manifest_bytes() != manifest.embedded_bytes() {
            let short = file_size - header.manifest_bytes() < manifest.embedded_bytes();
            return Err(damaged(if short { "it is cut short" } else { "it has extra bytes at its end" }));
        }
        Ok((header, manifest))
    }

    /// Every chunk of every blob in table order, with the size of its content.
    pub fn chunks(&self) -> impl Iterator<Item = (Chunk, usize)> {
        self.blobs.iter().flat_map(|blob| blob.chunks.iter().copied().zip(chunk::sizes(blob.size)))
    }

    /// The chunks that take room, each once.
    pub fn stored_chunks(&self) -> Vec<(Chunk, usize)> {
        let mut seen = HashSet::new();
        self.chunks().filter(|entry| entry.0.codec != Codec::Zero && seen.insert(*entry)).collect()
    }

    fn parse_index(index: &[u8], path: &Path) -> Result<Self> {
        // Read by itself first, since an unknown feature may change the shape of the rest.
        #[derive(Deserialize)]
        struct Features {
            requires: Vec<String>,
        }
        let malformed = |error| CheckpointError::damaged(path, format!("its index is malformed: {error}"));
        let Features { requires } = serde_json::from_slice(index).map_err(malformed)?;
        match requires
            .into_iter()
            .find(|feature| ![CLUSTER, IN_KERNEL, OVERLAP, PLACEMENT, PROGRAM].contains(&feature.as_str()))
        {
            Some(feature) => Err(CheckpointError::UnknownFeature { path: path.to_owned(), feature }),
            None => serde_json::from_slice(index).map_err(malformed),
        }
    }

    fn attach(&mut self, table: &[u8]) -> std::result::Result<(), &'static str> {
        const MISFIT: &str = "its table of chunks does not fit its blobs";
        let mut entries = table.chunks(Chunk::ENTRY_BYTES);
        for blob in &mut self.blobs {
            for _ in 0..blob.size.div_ceil(CHUNK) {
                blob.chunks.push(entries.next().and_then(Chunk::read_entry).ok_or(MISFIT)?);
            }
        }
        entries.next().map_or(Ok(()), |_| Err(MISFIT))
    }

    /// A checksum only shows that a manifest is as it was written, by whomever.
    fn validate(&self) -> std::result::Result<(), &'static str> {
        let is_older_pack = |name: Name| matches!(name.kind, Kind::Pack(_)) && name.id <= self.summary.id;
        let is_valid = |pack: &PackEntry| match &pack.file {
            Some(file) => Name::parse(file).is_some_and(is_older_pack),
            None => self.packs.len() == 1,
        };
        if !self.packs.iter().all(is_valid) {
            return Err("it names an impossible pack");
        }
        let mut names = HashSet::new();
        if !self.blobs.iter().all(|blob| names.insert(&blob.name)) {
            return Err("two blobs have the same name");
        }
        let lies_in_pack = |chunk: &Chunk| {
            let end = chunk.offset.checked_add(chunk.length.into());
            self.packs.get(chunk.pack as usize).zip(end).is_some_and(|(pack, end)| end <= pack.size)
        };
        let is_possible = |(chunk, size): (Chunk, usize)| match chunk.codec {
            Codec::Zero => chunk == Chunk::ZERO,
            Codec::Raw => chunk.length as usize == size && lies_in_pack(&chunk),
            Codec::Lz4 => chunk.length as usize <= size && lies_in_pack(&chunk),
        };
        if self.chunks().all(is_possible) { Ok(()) } else { Err("a chunk has an impossible place or length") }
    }

    fn embedded_bytes(&self) -> u64 {
        self.packs.iter().find(|pack| pack.file.is_none()).map_or(0, |pack| pack.size)
    }
}
