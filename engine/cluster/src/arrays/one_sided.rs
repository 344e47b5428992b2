//! The operations in which the owner of an element takes no part.
//!
//! A buffer holds exactly the elements of its patch, with the last dimension varying fastest.

use super::transfer::Transfer;
use super::{Element, Error, GlobalArray, Integer, Patch, Result};

/// The most elements of one accumulate. It bounds the scaled copy, and how long other ranks wait for a block.
const SLAB: usize = 1 << 16;

impl<T: Element, const N: usize> GlobalArray<'_, T, N> {
    /// Reads a patch. It sees this rank's earlier writes, and those of others from before the last sync.
    pub fn get(&self, patch: impl Into<Patch<N>>, into: &mut [T]) -> Result<()> {
        self.store.window.get(self.of_patch(patch.into(), into.len())?, into);
        Ok(())
    }

    /// Writes a patch. Ranks may do so at the same time if their patches do not overlap.
    pub fn put(&self, patch: impl Into<Patch<N>>, values: &[T]) -> Result<()> {
        self.store.window.put(self.noted(self.of_patch(patch.into(), values.len())?), values);
        Ok(())
    }

    /// Adds `scale` times the values to a patch, atomically for each element.
    pub fn accumulate(&self, patch: impl Into<Patch<N>>, scale: T, values: &[T]) -> Result<()> {
        let (patch, window, mut rest) = (patch.into(), &self.store.window, values);
        let transfers = self.of_patch(patch, values.len())?;
        if values.len() <= SLAB {
            window.accumulate(self.noted(transfers), scale, values);
            return Ok(());
        }
        for slab in patch.slabs(SLAB) {
            window.accumulate(self.noted(self.distribution.transfers(slab, 0)), scale, &rest[..slab.len()]);
            rest = &rest[slab.len()..];
        }
        Ok(())
    }

    /// As [`Self::get`], for single elements.
    pub fn gather(&self, indices: &[[usize; N]], into: &mut [T]) -> Result<()> {
        self.store.window.get(self.of_elements(indices, into.len())?, into);
        Ok(())
    }

    /// As [`Self::put`], for single elements. One that is named twice gets either value.
    pub fn scatter(&self, indices: &[[usize; N]], values: &[T]) -> Result<()> {
        self.store.window.put(self.noted(self.of_elements(indices, values.len())?), values);
        Ok(())
    }

    /// As [`Self::accumulate`], for single elements. One that is named twice gets both values.
    pub fn scatter_accumulate(&self, indices: &[[usize; N]], scale: T, values: &[T]) -> Result<()> {
        self.store.window.accumulate(self.noted(self.of_elements(indices, values.len())?), scale, values);
        Ok(())
    }

    /// Waits until this rank's writes have reached their blocks. It waits for no call by another rank.
    pub fn fence(&self) {
        self.store.window.complete();
    }

    #[inline]
    fn of_patch(&self, patch: Patch<N>, buffer: usize) -> Result<impl Iterator<Item = Transfer<N>>> {
        self.distribution.check(&patch)?;
        check_length(patch.len(), buffer)?;
        Ok(self.distribution.transfers(patch, 0))
    }

    fn of_elements(
        &self,
        indices: &[[usize; N]],
        buffer: usize,
    ) -> Result<impl Iterator<Item = Transfer<N>>> {
        check_length(indices.len(), buffer)?;
        let patches = indices.iter().copied().map(Patch::at);
        patches.clone().try_for_each(|patch| self.distribution.check(&patch))?;
        Ok(patches.enumerate().flat_map(|(offset, patch)| self.distribution.transfers(patch, offset)))
    }

    #[inline]
    fn noted(&self, writes: impl Iterator<Item = Transfer<N>>) -> impl Iterator<Item = Transfer<N>> {
        writes.inspect(|it| self.store.note_write(it.rank, it.block_span()))
    }
}

impl<T: Integer, const N: usize> GlobalArray<'_, T, N> {
    /// Adds to an element and gives its old value. It is atomic against other increments and against accumulates.
    pub fn read_increment(&self, index: [usize; N], increment: T) -> Result<T> {
        let (rank, offset) = self.locate(index)?;
        self.store.note_write(rank, offset..offset + 1);
        Ok(self.store.window.fetch_add(rank, offset, increment))
    }
}

#[inline]
fn check_length(needed: usize, given: usize) -> Result<()> {
    if needed == given { Ok(()) } else { Err(Error::Length { needed, given }) }
}
