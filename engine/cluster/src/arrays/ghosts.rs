//! Filling the cells around each block with the elements that lie there in the array.

use std::array;
use std::ops::Range;

use super::distribution::Share;
use super::mirror::Need;
use super::store::in_bytes;
use super::transfer::{Strided, Transfer};
use super::window::bytes_of;
use super::{Element, GlobalArray, Layout, Patch, Result};

/// A box of ghost cells.
struct Halo<const N: usize> {
    /// By the indices of the stored block.
    cells: Patch<N>,
    /// The elements that it shows.
    source: Patch<N>,
    /// Its place in a buffer of all halos.
    offset: usize,
}

impl<T: Element, const N: usize> GlobalArray<'_, T, N> {
    /// Collective. Fills all ghost cells, corners included. Those beyond an end that is not periodic keep their values.
    ///
    /// Of a block that kernels have written, only the edges come to the host. So one-sided operations need a
    /// [`Self::sync`] first.
    pub fn update_ghosts(&mut self) -> Result<()> {
        let (members, store, share) = (self.members(), &self.store, self.share());
        let stored = Strided::dense(share.stored);
        members.meet(("update ghosts", store.id))?;
        if store.is_mirrored() {
            store.reconcile_for(
                members,
                Need::Edges(&runs::<T, N>(stored, edges(share, self.layout().ghosts))),
            )?;
        }

        let halos = halos(share, self.layout());
        let mut values = vec![T::default(); halos.iter().map(|halo| halo.cells.len()).sum()];
        let sources = halos.iter().flat_map(|halo| self.distribution.transfers(halo.source, halo.offset));
        store.window.get(sources, &mut values);
        let targets = halos.iter().map(|&Halo { cells, offset, .. }| Transfer {
            rank: members.rank,
            extents: cells.extents(),
            block: stored.at(cells.start),
            buffer: Strided { offset, ..Strided::dense(cells.extents()) },
        });
        store.window.put(targets, &values);

        let written = store.with_mirror(|mirror| {
            mirror.write_ghosts(&runs::<T, N>(stored, halos.iter().map(|halo| halo.cells)), bytes_of(&values))
        });
        members.agree("ghosts updated", written)
    }
}

fn halos<const N: usize>(share: &Share<N>, layout: &Layout<N>) -> Vec<Halo<N>> {
    let stretches: [_; N] = array::from_fn(|axis| stretches(share, layout, axis));
    let (mut halos, mut offset) = (Vec::new(), 0);
    // The first combination is the block itself.
    for choice in Patch::whole(stretches.each_ref().map(Vec::len)).indices().skip(1) {
        let chosen: [_; N] = array::from_fn(|axis| stretches[axis][choice[axis]].clone());
        let (cells, source) = (Patch::from(chosen.clone().map(|it| it.0)), chosen.map(|it| it.1).into());
        halos.push(Halo { cells, source, offset });
        offset += cells.len();
    }
    halos
}

/// Along one dimension, ranges of stored cells with the elements that they show. The block's own are the first.
fn stretches<const N: usize>(
    share: &Share<N>,
    layout: &Layout<N>,
    axis: usize,
) -> Vec<(Range<usize>, Range<usize>)> {
    if share.patch.is_empty() {
        return Vec::new();
    }
    // Of three copies of the array in a row, the block is in the second. So no index is negative.
    let (extent, width) = (layout.extents[axis], layout.ghosts[axis]);
    let (start, end) = (extent + share.patch.start[axis], extent + share.patch.end[axis]);
    let (first, copies) = (start - width, if layout.periodic[axis] { 0..3 } else { 1..2 });
    let mut stretches = Vec::new();
    for side in [start..end, first..start, end..end + width] {
        for origin in copies.clone().map(|copy| copy * extent) {
            let (start, end) = (side.start.max(origin), side.end.min(origin + extent));
            stretches
                .extend((start < end).then(|| (start - first..end - first, start - origin..end - origin)));
        }
    }
    stretches
}

/// The owned cells within a ghost's width of the block's faces, each once, by the indices of the stored block.
fn edges<const N: usize>(share: &Share<N>, widths: [usize; N]) -> Vec<Patch<N>> {
    let extents = share.patch.extents();
    let mut core = Patch { start: widths, end: array::from_fn(|axis| widths[axis] + extents[axis]) };
    let mut edges = Vec::new();
    for (axis, width) in widths.into_iter().enumerate() {
        let (mut low, mut high) = (core, core);
        low.end[axis] = core.end[axis].min(core.start[axis] + width);
        high.start[axis] = low.end[axis].max(core.end[axis] - width);
        (core.start[axis], core.end[axis]) = (low.end[axis], high.start[axis]);
        edges.extend([low, high]);
    }
    edges
}

/// In bytes.
fn runs<T, const N: usize>(
    stored: Strided<N>,
    patches: impl IntoIterator<Item = Patch<N>>,
) -> Vec<Range<usize>> {
    patches.into_iter().flat_map(|patch| stored.rows(patch)).map(in_bytes::<T>).collect()
}
