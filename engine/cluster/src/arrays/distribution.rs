//! Where each element of an array is stored. Every rank knows all of it.

use std::array;

use super::layout::require;
use super::transfer::{LONGEST_RUN, Strided, Transfer};
use super::{Error, Layout, Patch, Result, placement};
use crate::Topology;

pub struct Distribution<const N: usize> {
    pub layout: Layout<N>,
    /// For each dimension, where its pieces begin and where the last ends.
    bounds: [Vec<usize>; N],
    /// From a block's pieces to its place in `owners`.
    grid: Strided<N>,
    owners: Vec<usize>,
    /// By rank.
    pub shares: Vec<Share<N>>,
}

/// One rank's part of the array.
#[derive(Debug, Clone, Copy)]
pub struct Share<const N: usize> {
    pub patch: Patch<N>,
    /// The extents with ghost cells, or zeros if the rank has no block.
    pub stored: [usize; N],
    /// The patch within what is stored.
    pub owned: Strided<N>,
}

impl<const N: usize> Share<N> {
    fn new(patch: Patch<N>, ghosts: [usize; N]) -> Self {
        let stored = array::from_fn(|axis| patch.extents()[axis] + 2 * ghosts[axis]);
        Self { patch, stored, owned: Strided::dense(stored).at(ghosts) }
    }

    pub fn stored_len(&self) -> usize {
        self.stored.iter().product()
    }

    /// `part` lies within the patch.
    pub fn locate(&self, part: &Patch<N>) -> Strided<N> {
        self.owned.at(relative(part.start, self.patch.start))
    }
}

impl<const N: usize> Distribution<N> {
    pub fn new(layout: &Layout<N>, topology: &Topology) -> Result<Self> {
        let ranks = topology.places().len();
        let bounds = layout.bounds(ranks)?;
        let pieces = bounds.each_ref().map(|bounds| bounds.len() - 1);
        let block =
            |at: [usize; N]| array::from_fn(|axis| bounds[axis][at[axis]]..bounds[axis][at[axis] + 1]);
        let blocks = Vec::from_iter(Patch::whole(pieces).indices().map(block).map(Patch::from));
        let owners = placement::owners(&blocks, topology);
        let mut shares = vec![Share::new(Patch::EMPTY, [0; N]); ranks];
        owners.iter().zip(blocks).for_each(|(&rank, block)| shares[rank] = Share::new(block, layout.ghosts));
        require(shares.iter().flat_map(|share| share.stored).all(|extent| extent <= LONGEST_RUN), || {
            format!("a block is longer than {LONGEST_RUN} elements in one dimension")
        })?;
        Ok(Self { layout: layout.clone(), bounds, grid: Strided::dense(pieces), owners, shares })
    }

    #[inline]
    pub fn check(&self, patch: &Patch<N>) -> Result<()> {
        let extents = self.layout.extents;
        if (0..N).all(|axis| patch.start[axis] <= patch.end[axis] && patch.end[axis] <= extents[axis]) {
            return Ok(());
        }
        Err(Error::Outside { patch: patch.ranges().into(), extents: extents.into() })
    }

    /// One for each block that a [checked](Self::check) patch meets. It lies densely at `offset` in the buffer.
    #[inline]
    pub fn transfers(&self, patch: Patch<N>, offset: usize) -> impl Iterator<Item = Transfer<N>> {
        let pieces = |axis: usize| {
            let begun_before = |index| self.bounds[axis].partition_point(|&bound| bound < index);
            begun_before(patch.start[axis] + 1) - 1..begun_before(patch.end[axis])
        };
        let blocks = if patch.is_empty() { Patch::EMPTY } else { array::from_fn(pieces).into() };
        let whole = Strided { offset, ..Strided::dense(patch.extents()) };
        blocks.indices().map(move |block| {
            let rank = self.owners[self.grid.offset_of(block)];
            let share = &self.shares[rank];
            let part = share.patch.intersect(&patch);
            let buffer = whole.at(relative(part.start, patch.start));
            Transfer { rank, extents: part.extents(), block: share.locate(&part), buffer }
        })
    }
}

fn relative<const N: usize>(index: [usize; N], origin: [usize; N]) -> [usize; N] {
    array::from_fn(|axis| index[axis] - origin[axis])
}
