//! Making an array, asking where its elements are, and syncing it.

use std::any::type_name;
use std::hash::Hash;
use std::rc::Rc;

use super::distribution::{Distribution, Share};
use super::members::Members;
use super::mirror::Need;
use super::store::Store;
use super::window::Window;
use super::{Element, Group, Layout, Patch, Result};
use crate::BlockMemory;

/// A dense array of `N` dimensions, of which each rank of a group owns one block or none.
///
/// A rank may drop it at any time. Its block stays there for the others, and the memory is freed in the group's first
/// collective call after all have dropped it.
pub struct GlobalArray<'run, T, const N: usize> {
    pub(super) group: Group<'run>,
    pub(super) distribution: Distribution<N>,
    pub(super) store: Rc<Store<T>>,
}

impl<'run, T: Element, const N: usize> GlobalArray<'run, T, N> {
    /// Collective. All elements are zero.
    pub fn new(group: &Group<'run>, layout: &Layout<N>) -> Result<Self> {
        let members = &group.members;
        members.meet(("new", type_name::<T>(), layout))?;
        let distribution = Distribution::new(layout, group.topology())?;
        let window = Window::new(members, distribution.shares.iter().map(Share::stored_len).collect())?;
        let store = members.hold(Store::new(members.serial(), window));
        members.meet("zeroed")?;
        Ok(Self { group: group.clone(), distribution, store })
    }

    pub fn group(&self) -> &Group<'run> {
        &self.group
    }

    /// Another array of this layout and group has the same blocks on the same ranks.
    pub fn layout(&self) -> &Layout<N> {
        &self.distribution.layout
    }

    pub fn extents(&self) -> [usize; N] {
        self.layout().extents
    }

    /// What this rank owns. It is empty if the rank has no block.
    pub fn block(&self) -> Patch<N> {
        self.share().patch
    }

    /// What that rank owns. It is empty if the rank has no block, or is not in the group.
    pub fn block_of(&self, rank: usize) -> Patch<N> {
        self.distribution.shares.get(rank).map_or(Patch::EMPTY, |share| share.patch)
    }

    pub fn owner_of(&self, index: [usize; N]) -> Result<usize> {
        self.locate(index).map(|(rank, _)| rank)
    }

    /// The extents of this rank's block with its ghost cells, or zeros if it has no block.
    pub fn stored_extents(&self) -> [usize; N] {
        self.share().stored
    }

    /// The size of this rank's block with its ghost cells.
    pub fn stored_bytes(&self) -> usize {
        self.share().stored_len() * size_of::<T>()
    }

    /// Collective. Afterwards every rank, and every block's device, sees all that was written before.
    pub fn sync(&self) -> Result<()> {
        self.sync_for("sync")
    }

    /// Collective. From now on this rank's block lives in `memory`, which has [`Self::stored_bytes`], or with `None` on
    /// the host alone. It keeps its values.
    ///
    /// Between two syncs, a block may be written either by kernels or from hosts.
    pub fn attach(&mut self, memory: Option<impl BlockMemory + 'static>) -> Result<()> {
        self.sync_for("attach")?;
        self.store.attach(self.members(), memory.map(|memory| Box::new(memory) as _))
    }

    pub(super) fn sync_for(&self, purpose: impl Hash) -> Result<()> {
        self.members().meet((purpose, self.store.id))?;
        self.store.reconcile_for(self.members(), Need::Whole)
    }

    pub(super) fn members(&self) -> &Members {
        &self.group.members
    }

    pub(super) fn share(&self) -> &Share<N> {
        &self.distribution.shares[self.group.rank()]
    }

    /// An element's owner, and its offset there.
    pub(super) fn locate(&self, index: [usize; N]) -> Result<(usize, usize)> {
        let patch = Patch::at(index);
        self.distribution.check(&patch)?;
        let transfer = self.distribution.transfers(patch, 0).next().expect("the blocks cover the array");
        Ok((transfer.rank, transfer.block.offset))
    }
}
