//! What a new checkpoint may share with earlier ones.
//!
//! A chunk is shared only if this process has lately written or checked it, so a new checkpoint never
//! inherits damage that was there to be found.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Checkpoint;
use super::chunk::{Chunk, Codec};
use super::manifest::PackEntry;
use super::reader::Stamp;

/// How many of the newest intact checkpoints are searched for a chunk.
pub(super) const REACH: usize = 3;
/// A reader holds every pack open.
pub(super) const MOST_SHARED_PACKS: usize = 30;
/// Disks rot without changing a file's times.
const TRUST_LASTS: Duration = Duration::from_secs(3600);

/// What this process knows of the last checkpoint that it wrote.
#[derive(Debug, Default)]
pub(super) struct Witness {
    id: u64,
    /// The state of each pack, and since when the checkpoint's chunks in it have been known to be good.
    packs: HashMap<PackEntry, (Stamp, Instant)>,
    /// Of the blobs that were given one.
    versions: HashMap<String, u64>,
}

#[derive(Debug, Default)]
pub(super) struct Base {
    /// Newest first.
    checkpoints: Vec<Checkpoint>,
    /// Those worth sharing. A chunk that this module gives out counts its pack among these.
    packs: Vec<PackEntry>,
    chunks: HashMap<blake3::Hash, Found>,
    /// With only the packs that are still trusted.
    witness: Witness,
    damaged: Mutex<HashSet<blake3::Hash>>,
}

#[derive(Debug, Clone, Copy)]
struct Found {
    checkpoint: usize,
    /// As that checkpoint has it.
    chunk: Chunk,
    /// Its place among the shared packs.
    pack: Option<u32>,
    is_trusted: bool,
}

pub(super) enum Offer {
    Shared(Chunk),
    /// The content has lasted, and has to be stored anew.
    Stranded,
    Unknown,
}

impl Base {
    /// `checkpoints` are newest first.
    pub fn new(checkpoints: Vec<Checkpoint>, witness: &Witness) -> Self {
        let seen = checkpoints.iter().find(|checkpoint| checkpoint.summary().id == witness.id);
        let trusted = seen.into_iter().flat_map(Checkpoint::stamps).filter_map(|(pack, stamp)| {
            let &(then, since) = witness.packs.get(pack)?;
            (then == stamp && since.elapsed() < TRUST_LASTS).then(|| (pack.clone(), (stamp, since)))
        });
        let witness =
            Witness { id: witness.id, packs: trusted.collect(), versions: witness.versions.clone() };

        let mut chunks = HashMap::new();
        let mut live_bytes = HashMap::<_, u64>::new();
        for (index, checkpoint) in checkpoints.iter().enumerate() {
            for (chunk, _) in checkpoint.manifest.stored_chunks() {
                let pack = &checkpoint.manifest.packs[chunk.pack as usize];
                chunks.entry(chunk.hash).or_insert_with(|| {
                    *live_bytes.entry(pack).or_default() += u64::from(chunk.length);
                    let is_trusted =
                        checkpoint.summary().id == witness.id && witness.packs.contains_key(pack);
                    Found { checkpoint: index, chunk, pack: None, is_trusted }
                });
            }
        }
        let packs = worth_sharing(live_bytes);
        for found in chunks.values_mut() {
            let pack = &checkpoints[found.checkpoint].manifest.packs[found.chunk.pack as usize];
            found.pack = packs.iter().position(|shared| shared == pack).map(|index| index as u32);
        }
        Self { checkpoints, packs, chunks, witness, damaged: Mutex::default() }
    }

    pub fn packs(&self) -> &[PackEntry] {
        &self.packs
    }

    /// The chunks of a blob that this process last wrote at this version, if all can be shared unread.
    pub fn unchanged(&self, name: &str, version: u64) -> Option<Vec<Chunk>> {
        self.witness.versions.get(name).filter(|written| **written == version)?;
        let last = self.checkpoints.iter().find(|checkpoint| checkpoint.summary().id == self.witness.id)?;
        let share = |chunk: &Chunk| match chunk.codec {
            Codec::Zero => Some(*chunk),
            _ => self.chunks.get(&chunk.hash).filter(|found| found.is_trusted)?.shared(),
        };
        last.entry(name)?.chunks.iter().map(share).collect()
    }

    /// Looks for content of this hash and size.
    pub fn offer(&self, hash: &blake3::Hash, size: usize, scratch: &mut Vec<u8>) -> Offer {
        let Some(found) = self.chunks.get(hash) else { return Offer::Unknown };
        let Some(shared) = found.shared() else { return Offer::Stranded };
        if !found.is_trusted
            && let Err(error) =
                self.checkpoints[found.checkpoint].load(&found.chunk, &mut vec![0; size], scratch)
        {
            self.damaged.lock().extend(error.is_damage().then_some(*hash));
            return Offer::Stranded;
        }
        Offer::Shared(shared)
    }

    /// The checkpoints that hold a chunk which has failed its check.
    pub fn damaged_ids(&self) -> Vec<u64> {
        let place = |checkpoint: &Checkpoint, chunk: &Chunk| {
            (checkpoint.manifest.packs[chunk.pack as usize].clone(), chunk.offset)
        };
        let damaged = self.damaged.lock();
        let is_damaged = |checkpoint: &&Checkpoint| {
            checkpoint.manifest.chunks().filter(|(chunk, _)| damaged.contains(&chunk.hash)).any(
                |(chunk, _)| {
                    let found = self.chunks[&chunk.hash];
                    place(checkpoint, &chunk) == place(&self.checkpoints[found.checkpoint], &found.chunk)
                },
            )
        };
        self.checkpoints.iter().filter(is_damaged).map(|checkpoint| checkpoint.summary().id).collect()
    }

    /// Vouches for a checkpoint that was just built on this base.
    pub fn witness(&self, checkpoint: &Checkpoint, versions: HashMap<String, u64>) -> Witness {
        // An older pack is trusted as it was found, before its chunks were checked.
        let found: HashMap<_, _> = self.checkpoints.iter().flat_map(Checkpoint::stamps).collect();
        let packs = checkpoint.stamps().map(|(pack, stamp)| {
            let checked_now = (found.get(pack).copied().unwrap_or(stamp), Instant::now());
            (pack.clone(), self.witness.packs.get(pack).copied().unwrap_or(checked_now))
        });
        Witness { id: checkpoint.summary().id, packs: packs.collect(), versions }
    }
}

impl Found {
    fn shared(&self) -> Option<Chunk> {
        Some(Chunk { pack: self.pack?, ..self.chunk })
    }
}

/// One shared chunk keeps its whole pack on the disk, so a pack that is mostly dead is left to go.
fn worth_sharing(live_bytes: HashMap<&PackEntry, u64>) -> Vec<PackEntry> {
    let is_dense = |(pack, live): &(&PackEntry, u64)| pack.file.is_some() && live * 2 >= pack.size;
    let mut packs: Vec<_> = live_bytes.into_iter().filter(is_dense).collect();
    packs.sort_by_key(|&(pack, live)| (Reverse(live), &pack.file));
    packs.into_iter().take(MOST_SHARED_PACKS).map(|(pack, _)| pack.clone()).collect()
}
