//! One chunk: how it is encoded, and its entry in a manifest's table.

use super::CHUNK;

/// The start of a BLAKE3 hash, which guards against accidents only.
pub(super) type Check = [u8; 8];

pub(super) fn check(hash: &blake3::Hash) -> Check {
    std::array::from_fn(|i| hash.as_bytes()[i])
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Codec {
    /// All zeros; nothing is stored.
    Zero = 0,
    Raw = 1,
    Lz4 = 2,
}

/// Where a chunk is stored, and what must be found there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Chunk {
    pub codec: Codec,
    /// An index into the manifest's packs.
    pub pack: u32,
    pub offset: u64,
    pub length: u32,
    /// Of the content, so equal chunks are recognised before they are compressed.
    pub hash: blake3::Hash,
    /// Of the stored bytes, since an altered LZ4 block can still decode to the right content.
    pub check: Check,
}

impl Chunk {
    pub const ENTRY_BYTES: usize = 57;
    pub const ZERO: Self = Self {
        codec: Codec::Zero,
        pack: 0,
        offset: 0,
        length: 0,
        hash: blake3::Hash::from_bytes([0; 32]),
        check: [0; 8],
    };

    /// Gives an entry that has no place yet, and the bytes to store.
    pub fn encode<'a>(content: &'a [u8], hash: blake3::Hash, scratch: &'a mut Vec<u8>) -> (Self, &'a [u8]) {
        let (codec, stored, check) = match compress(content, scratch) {
            Some(block) => (Codec::Lz4, block, check(&blake3::hash(block))),
            None => (Codec::Raw, content, check(&hash)),
        };
        (Self { codec, length: stored.len() as u32, hash, check, ..Self::ZERO }, stored)
    }

    pub fn has_content(&self, content: &[u8]) -> bool {
        blake3::hash(content) == self.hash
    }

    /// Whether `block` is intact and fills `content` exactly.
    pub fn decompress(&self, block: &[u8], content: &mut [u8]) -> bool {
        check(&blake3::hash(block)) == self.check
            && lz4_flex::block::decompress_into(block, content).is_ok_and(|size| size == content.len())
    }

    pub fn write_entry(&self, table: &mut Vec<u8>) {
        table.push(self.codec as u8);
        table.extend(self.pack.to_le_bytes());
        table.extend(self.offset.to_le_bytes());
        table.extend(self.length.to_le_bytes());
        table.extend(self.hash.as_bytes());
        table.extend(self.check);
    }

    pub fn read_entry(entry: &[u8]) -> Option<Self> {
        let (codec, entry) = entry.split_first()?;
        let (pack, entry) = entry.split_first_chunk()?;
        let (offset, entry) = entry.split_first_chunk()?;
        let (length, entry) = entry.split_first_chunk()?;
        let (hash, check) = entry.split_first_chunk()?;
        Some(Self {
            codec: [Codec::Zero, Codec::Raw, Codec::Lz4].into_iter().find(|known| *known as u8 == *codec)?,
            pack: u32::from_le_bytes(*pack),
            offset: u64::from_le_bytes(*offset),
            length: u32::from_le_bytes(*length),
            hash: blake3::Hash::from_bytes(*hash),
            check: check.try_into().ok()?,
        })
    }
}

/// The sizes of the chunks of a blob.
pub(super) fn sizes(blob_size: u64) -> impl Iterator<Item = usize> {
    (0..blob_size.div_ceil(CHUNK)).map(move |index| (blob_size - index * CHUNK).min(CHUNK) as usize)
}

/// The index of the first chunk of a range, if the range is whole chunks of a blob of this size.
pub(super) fn first_of_range(blob_size: u64, offset: u64, length: usize) -> Option<usize> {
    let end = offset.checked_add(length as u64)?;
    let whole = offset.is_multiple_of(CHUNK) && (end == blob_size || end.is_multiple_of(CHUNK));
    (whole && end <= blob_size).then_some((offset / CHUNK) as usize)
}

pub(super) fn is_zero(content: &[u8]) -> bool {
    static ZEROS: [u8; 4096] = [0; 4096];
    content.chunks(ZEROS.len()).all(|page| *page == ZEROS[..page.len()])
}

/// Compresses `content` if that saves an eighth. A few samples are tried first, because noisy numbers are the
/// usual content.
fn compress<'a>(content: &[u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    const SAMPLE: usize = 8 << 10;
    const STRIDE: usize = CHUNK as usize / 4;

    let room = lz4_flex::block::get_maximum_output_size(content.len());
    if scratch.len() < room {
        *scratch = vec![0; room];
    }
    let mut shrink = |bytes: &[u8]| {
        lz4_flex::block::compress_into(bytes, scratch).ok().filter(|size| size * 8 <= bytes.len() * 7)
    };
    let mut samples = content.chunks(STRIDE).map(|part| &part[part.len().saturating_sub(SAMPLE)..]);
    samples.find_map(&mut shrink)?;
    let size = shrink(content)?;
    Some(&scratch[..size])
}
