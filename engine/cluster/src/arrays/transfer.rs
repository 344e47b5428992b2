//! The geometry of one copy between a buffer and a block. Everything counts elements.

use std::ops::Range;

use super::Patch;

/// MPI counts in an `int`.
pub const LONGEST_RUN: usize = i32::MAX as usize;

/// Where the elements of a box lie in flat memory.
#[derive(Debug, Clone, Copy)]
pub struct Strided<const N: usize> {
    pub offset: usize,
    /// The last is 1.
    pub strides: [usize; N],
}

/// A box that is not empty, with its place on both sides.
#[derive(Debug, Clone, Copy)]
pub struct Transfer<const N: usize> {
    /// Whose block it is.
    pub rank: usize,
    pub extents: [usize; N],
    pub block: Strided<N>,
    pub buffer: Strided<N>,
}

impl<const N: usize> Strided<N> {
    pub fn dense(extents: [usize; N]) -> Self {
        let mut strides = [1; N];
        (1..N).rev().for_each(|axis| strides[axis - 1] = strides[axis] * extents[axis]);
        Self { offset: 0, strides }
    }

    pub fn offset_of(&self, index: [usize; N]) -> usize {
        self.offset + (0..N).map(|axis| index[axis] * self.strides[axis]).sum::<usize>()
    }

    /// Of the box that begins at `index`.
    pub fn at(self, index: [usize; N]) -> Self {
        Self { offset: self.offset_of(index), ..self }
    }

    /// From the first element of such a box to its last.
    pub fn span(&self, extents: [usize; N]) -> Range<usize> {
        self.offset..self.offset_of(extents.map(|extent| extent - 1)) + 1
    }

    /// The rows of a patch, which run along its last dimension.
    pub fn rows(self, patch: Patch<N>) -> impl Iterator<Item = Range<usize>> {
        let (length, mut heads) = (patch.extents()[N - 1], patch);
        heads.end[N - 1] = heads.start[N - 1] + length.min(1);
        heads.indices().map(move |head| self.offset_of(head)).map(move |start| start..start + length)
    }
}

impl<const N: usize> Transfer<N> {
    /// How many dimensions lie outside a run that is contiguous on both sides, and the length of that run.
    pub fn run(&self) -> (usize, usize) {
        let (mut outer, mut length) = (N - 1, self.extents[N - 1]);
        while outer > 0
            && [self.block, self.buffer].iter().all(|side| side.strides[outer - 1] == length)
            && length * self.extents[outer - 1] <= LONGEST_RUN
        {
            outer -= 1;
            length *= self.extents[outer];
        }
        (outer, length)
    }

    /// Gives each run's offset in the block, its offset in the buffer, and its length.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let (outer, length) = self.run();
        let Some(inner) = outer.checked_sub(1) else {
            return visit(self.block.offset, self.buffer.offset, length);
        };
        let (block_stride, buffer_stride) = (self.block.strides[inner], self.buffer.strides[inner]);
        let mut planes = Patch::whole(self.extents);
        planes.end[inner..].fill(1);
        for plane in planes.indices() {
            let (block, buffer) = (self.block.offset_of(plane), self.buffer.offset_of(plane));
            for row in 0..self.extents[inner] {
                visit(block + row * block_stride, buffer + row * buffer_stride, length);
            }
        }
    }

    pub fn block_span(&self) -> Range<usize> {
        self.block.span(self.extents)
    }
}

/// The least range that holds both. An empty one holds nothing.
pub fn hull(one: &Range<usize>, other: Range<usize>) -> Range<usize> {
    if one.is_empty() { other } else { one.start.min(other.start)..one.end.max(other.end) }
}
