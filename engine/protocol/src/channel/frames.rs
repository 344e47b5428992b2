//! Messages in a ring: each is its length in four bytes, then its `postcard` form.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shared::Ring;

/// Far above the largest source with all its headers.
const LONGEST: usize = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a message between the program and its run is damaged, or longer than {} MiB", LONGEST >> 20)]
pub struct Malformed;

/// Bytes on their way into a ring or out of one.
#[derive(Default)]
pub struct Frames {
    bytes: Vec<u8>,
    /// How many of them have moved on.
    start: usize,
}

impl Frames {
    pub fn push(&mut self, message: &impl Serialize) {
        let at = self.bytes.len();
        self.bytes.extend([0; 4]);
        // Nothing that is sent can fail to serialise.
        self.bytes = postcard::to_extend(message, std::mem::take(&mut self.bytes)).unwrap_or_default();
        let length = u32::try_from(self.bytes.len().saturating_sub(at + 4)).unwrap_or(u32::MAX);
        self.bytes.splice(at..at + 4, length.to_le_bytes());
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.bytes.len()
    }

    /// Tells whether the ring took any.
    pub fn flush(&mut self, ring: &Ring) -> bool {
        let count = if self.is_empty() { 0 } else { ring.put(&self.bytes[self.start..]) };
        self.advance(count);
        count > 0
    }

    /// The next message, if it is whole. Calls `unblock` if the writer may be waiting for room.
    pub fn next<T: DeserializeOwned>(
        &mut self,
        ring: &Ring,
        unblock: impl FnOnce(),
    ) -> Result<Option<T>, Malformed> {
        if self.whole()?.is_none() && ring.take(&mut self.bytes) {
            unblock();
        }
        let Some(frame) = self.whole()? else { return Ok(None) };
        let Ok((message, [])) = postcard::take_from_bytes(frame) else { return Err(Malformed) };
        self.advance(4 + frame.len());
        Ok(Some(message))
    }

    fn whole(&self) -> Result<Option<&[u8]>, Malformed> {
        let Some((&length, rest)) = self.bytes[self.start..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST { Err(Malformed) } else { Ok(rest.get(..length)) }
    }

    fn advance(&mut self, count: usize) {
        self.start += count;
        if self.start * 2 >= self.bytes.len() {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
    }
}
