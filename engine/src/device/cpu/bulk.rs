//! Fills and copies, in blocks that the workers share.

use std::ops::Range;

use super::memory::Span;
use super::queue::Task;
use super::workspace::Workspace;
use crate::device::calling;

/// A multiple of every pattern's length.
const BLOCK: usize = 256 << 10;

pub struct Fill {
    to: Span,
    /// The pattern, repeated until copying it is quick.
    tile: Vec<u8>,
}

impl Fill {
    const TILE: usize = 4096;

    /// `None` unless the pattern [divides](calling::divides) the span.
    pub fn new(to: Span, pattern: &[u8]) -> Option<Self> {
        let fits = calling::divides(pattern, to.size() as u64);
        fits.then(|| Self { tile: pattern.repeat(to.size().clamp(128, Self::TILE) / pattern.len()), to })
    }
}

impl Task for Fill {
    fn name(&self) -> String {
        "a fill".into()
    }

    fn units(&self) -> u64 {
        self.to.size().div_ceil(BLOCK) as u64
    }

    fn run(&self, blocks: Range<u64>, _: &mut Workspace) -> Result<(), String> {
        part(&self.to, &blocks).write(|bytes| {
            for piece in bytes.chunks_mut(self.tile.len()) {
                piece.copy_from_slice(&self.tile[..piece.len()]);
            }
        });
        Ok(())
    }
}

pub struct Copy {
    from: Span,
    to: Span,
}

impl Copy {
    /// `None` if the spans overlap or differ in size.
    pub fn new(from: Span, to: Span) -> Option<Self> {
        (from.size() == to.size() && !from.overlaps(&to)).then_some(Self { from, to })
    }
}

impl Task for Copy {
    fn name(&self) -> String {
        "a copy".into()
    }

    fn units(&self) -> u64 {
        self.to.size().div_ceil(BLOCK) as u64
    }

    fn run(&self, blocks: Range<u64>, _: &mut Workspace) -> Result<(), String> {
        part(&self.from, &blocks).read(|from| part(&self.to, &blocks).write(|to| to.copy_from_slice(from)));
        Ok(())
    }
}

fn part(span: &Span, blocks: &Range<u64>) -> Span {
    span.part(blocks.start as usize * BLOCK..blocks.end as usize * BLOCK)
}
