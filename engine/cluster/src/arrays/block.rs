//! Direct access to a rank's own block.

use std::cell::RefMut;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use super::distribution::Share;
use super::run::end_job;
use super::transfer::Strided;
use super::{Element, Error, GlobalArray, Patch, Result};

/// A rank's block with its ghost cells, as it lies in memory.
pub struct Block<'a, T, const N: usize> {
    share: &'a Share<N>,
    cells: RefMut<'a, [T]>,
    is_written: bool,
}

impl<T: Element, const N: usize> Block<'_, T, N> {
    /// The elements that it owns.
    pub fn patch(&self) -> Patch<N> {
        self.share.patch
    }

    /// How far apart neighbours in each dimension are in [`Self::cells`].
    pub fn strides(&self) -> [usize; N] {
        self.share.owned.strides
    }

    /// The global index of each element that it owns, with its place in [`Self::cells`].
    pub fn elements(&self) -> impl Iterator<Item = ([usize; N], usize)> + use<T, N> {
        self.patch().indices().zip(self.rows(self.patch()).flatten())
    }

    /// Ghost cells included.
    pub fn cells(&self) -> &[T] {
        &self.cells
    }

    pub fn cells_mut(&mut self) -> &mut [T] {
        self.is_written = true;
        &mut self.cells
    }

    /// Where the rows of a part of its patch are in [`Self::cells`].
    pub(super) fn rows(&self, part: Patch<N>) -> impl Iterator<Item = Range<usize>> + use<T, N> {
        Strided::rows(self.share.locate(&part), Patch::whole(part.extents()))
    }

    /// Has `update` change each element of a part of its patch, given the value at the same place in a buffer.
    pub(super) fn merge(&mut self, part: Patch<N>, buffer: &[T], update: impl Fn(T, T) -> T) {
        for (row, values) in self.rows(part).zip(buffer.chunks(part.extents()[N - 1])) {
            self.cells_mut()[row]
                .iter_mut()
                .zip(values)
                .for_each(|(cell, &value)| *cell = update(*cell, value));
        }
    }
}

impl<T: Element, const N: usize> GlobalArray<'_, T, N> {
    /// Collective, with a sync before and after. Lends each rank its own block, which nothing else touches meanwhile.
    /// `work` may use other arrays.
    pub fn with_block<R>(&mut self, work: impl FnOnce(&mut Block<T, N>) -> R) -> Result<R> {
        self.sync_for("with block")?;
        self.lend(work)
    }

    /// Collective, right after a sync, and it ends with one.
    pub(super) fn lend<R>(&mut self, work: impl FnOnce(&mut Block<T, N>) -> R) -> Result<R> {
        let mut block = Block { share: self.share(), cells: self.store.window.own()?, is_written: false };
        // A rank that left early could write into a block that its owner has still borrowed.
        let made = panic::catch_unwind(AssertUnwindSafe(|| work(&mut block)))
            .unwrap_or_else(|_| end_job("it has panicked"));
        if block.is_written {
            self.store.note_write(self.group.rank(), 0..block.cells.len());
        }
        drop(block);
        match self.sync_for("lent") {
            Err(error @ Error::OutOfStep) => end_job(error),
            synced => synced.map(|()| made),
        }
    }
}
