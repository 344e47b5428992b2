//! Bytes that are only ever appended to. An [`Excerpt`] shares them, so a checkpoint takes one in no time.
//!
//! The address space is reserved at once and costs only the pages that are used. So a transfer's threads can all
//! write their parts in place, and pages can be made ready before they are needed.

// Readers and the writer share one mapping.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::ops::Deref;
use std::slice;
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw};
use serde::Serialize;

use crate::device::transfer::CREW;

const HUGE_PAGE: usize = 2 << 20;
/// Pages are cleared ahead for another append like the last, within these bounds. A thread does that at a third of the
/// speed at which a program reads, so the least gives work to several.
const READY_AHEAD: [usize; 2] = [8 * HUGE_PAGE, 128 * HUGE_PAGE];

pub struct Tape {
    written: Excerpt,
    /// Up to here the pages are there, or on their way.
    ready: usize,
}

/// What a tape held at one time.
#[derive(Clone)]
pub struct Excerpt {
    memory: Arc<MmapRaw>,
    length: usize,
}

impl Tape {
    pub fn new(capacity: u64) -> io::Result<Self> {
        let memory = MmapOptions::new().len(capacity as usize).no_reserve_swap().map_anon()?;
        // Most tapes stay short. Without huge pages a long one is only slower.
        if let Some(rest) = memory.len().checked_sub(HUGE_PAGE) {
            let _ = memory.advise_range(Advice::HugePage, HUGE_PAGE, rest);
        }
        Ok(Self { written: Excerpt { memory: Arc::new(memory.into()), length: 0 }, ready: 0 })
    }

    pub fn len(&self) -> u64 {
        self.written.length as u64
    }

    pub fn excerpt(&self) -> Excerpt {
        self.written.clone()
    }

    /// Appends what `fill` makes of `count` bytes, unless it fails. `None` if there is no room.
    pub fn append<T, E>(
        &mut self,
        count: u64,
        fill: impl FnOnce(&mut [u8]) -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        let Excerpt { memory, length } = &self.written;
        let end = length.checked_add(count as usize).filter(|&end| end <= memory.len())?;
        // SAFETY: the range is inside the mapping, no excerpt reaches it yet, and a tape has one writer.
        let filled =
            fill(unsafe { slice::from_raw_parts_mut(memory.as_mut_ptr().add(*length), end - length) });
        if filled.is_ok() {
            self.written.length = end;
            self.make_ready((count as usize).clamp(READY_AHEAD[0], READY_AHEAD[1]));
        }
        Some(filled)
    }

    /// `None` if there is no room.
    pub fn push(&mut self, entry: &impl Serialize) -> Option<()> {
        let bytes = postcard::to_allocvec(entry).ok()?;
        self.append(bytes.len() as u64, |mut room| room.write_all(&bytes))?.ok()
    }

    fn make_ready(&mut self, ahead: usize) {
        let Excerpt { memory, length } = &self.written;
        let until = (length + ahead.min(length / HUGE_PAGE * HUGE_PAGE)).min(memory.len());
        self.ready = self.ready.max(length.next_multiple_of(HUGE_PAGE));
        while self.ready + HUGE_PAGE <= until {
            let (memory, start) = (memory.clone(), self.ready);
            CREW.spawn(move || _ = memory.advise_range(Advice::PopulateWrite, start, HUGE_PAGE));
            self.ready += HUGE_PAGE;
        }
    }
}

impl Deref for Excerpt {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is inside the mapping, and the tape never writes there again.
        unsafe { slice::from_raw_parts(self.memory.as_ptr(), self.length) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_what_was_appended_before_it() {
        let mut tape = Tape::new(3 * HUGE_PAGE as u64).unwrap();
        let mut append = |count: usize, byte, outcome: Result<(), ()>| {
            let appended = tape.append(count as u64, |room| {
                room.fill(byte);
                outcome
            });
            (appended, tape.excerpt())
        };
        let (_, first) = append(HUGE_PAGE + 1, 1, Ok(()));
        assert_eq!(append(9, 2, Err(())).0, Some(Err(())));
        assert_eq!(append(2 * HUGE_PAGE, 3, Ok(())).0, None);
        let (_, second) = append(2, 4, Ok(()));
        assert!(*first == vec![1; HUGE_PAGE + 1]);
        assert_eq!(second[HUGE_PAGE..], [1, 4, 4]);
    }
}
