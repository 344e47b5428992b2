//! A copy of a segment in host memory.

use std::convert::Infallible;
use std::io;

use memmap2::{Advice, MmapMut};

use crate::device::{PIECE, transfer};

/// A mapping of its own, so that dropping it gives the pages to the system and not to an allocator.
pub struct Spool(MmapMut);

impl Spool {
    /// Touches every page, which takes several times as long as the copy will.
    pub fn new(size: u64) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(size as usize)?;
        // A system without huge pages refuses the advice.
        let _ = pages.advise(Advice::HugePage);
        let page = procfs::page_size() as usize;
        let Ok(_) = transfer::in_parallel(pages.chunks_mut(PIECE as usize), |piece| {
            piece.iter_mut().step_by(page).for_each(|byte| *byte = 1);
            Ok::<_, Infallible>(())
        });
        Ok(Self(pages))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
