//! Bytes that are only ever appended to. A copy shares nearly all of them, so a checkpoint takes one in no time.

use std::mem;
use std::sync::Arc;

use serde::Serialize;

const LONGEST_TAIL: usize = 256 << 10;

#[derive(Clone, Default)]
pub struct Tape {
    /// Each with the offset of its end.
    segments: Vec<(u64, Arc<Vec<u8>>)>,
    tail: Vec<u8>,
}

impl Tape {
    pub fn of(bytes: Arc<Vec<u8>>) -> Self {
        Self { segments: vec![(bytes.len() as u64, bytes)], tail: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.sealed() + self.tail.len() as u64
    }

    pub fn append(&mut self, bytes: Vec<u8>) {
        if bytes.len() < LONGEST_TAIL {
            self.tail.extend(bytes);
            self.seal(LONGEST_TAIL);
        } else {
            self.seal(1);
            self.tail = bytes;
            self.seal(1);
        }
    }

    pub fn push(&mut self, entry: &impl Serialize) {
        // No entry can fail to serialise.
        self.tail = postcard::to_extend(entry, mem::take(&mut self.tail)).unwrap_or_default();
        self.seal(LONGEST_TAIL);
    }

    /// The range must be on the tape.
    pub fn read(&self, mut offset: u64, mut into: &mut [u8]) {
        let first = self.segments.partition_point(|&(end, _)| end <= offset);
        let segments = self.segments[first..].iter().map(|(end, bytes)| (*end, &**bytes));
        for (end, bytes) in segments.chain([(self.len(), &self.tail)]) {
            let rest = &bytes[bytes.len() - (end - offset) as usize..];
            let count = rest.len().min(into.len());
            into[..count].copy_from_slice(&rest[..count]);
            (offset, into) = (end, &mut into[count..]);
            if into.is_empty() {
                return;
            }
        }
    }

    fn sealed(&self) -> u64 {
        self.segments.last().map_or(0, |&(end, _)| end)
    }

    fn seal(&mut self, from_length: usize) {
        if self.tail.len() >= from_length {
            self.tail.shrink_to_fit();
            self.segments.push((self.len(), Arc::new(mem::take(&mut self.tail))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_reads_as_it_was_appended() {
        let (mut tape, mut plain) = (Tape::of(Arc::default()), Vec::<u8>::new());
        for length in [3, LONGEST_TAIL + 1, 0, LONGEST_TAIL - 1, 5, LONGEST_TAIL, 7] {
            let bytes = Vec::from_iter((plain.len()..).take(length).map(|index| (index % 251) as u8));
            plain.extend(&bytes);
            tape.append(bytes);
        }
        assert_eq!(tape.len(), plain.len() as u64);
        for range in [0..plain.len(), 2..4, LONGEST_TAIL + 4..3 * LONGEST_TAIL, plain.len() - 3..plain.len()]
        {
            let mut read = vec![0; range.len()];
            tape.read(range.start as u64, &mut read);
            assert!(read == plain[range]);
        }
    }
}
