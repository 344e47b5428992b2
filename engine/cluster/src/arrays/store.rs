//! An array's elements: in a window on the hosts, and perhaps on devices too.
//!
//! One-sided operations see only the window. While any block has a mirror, each rank notes what it writes, and the owners
//! learn of it at the next sync.

use std::cell::RefCell;
use std::ops::Range;

use mpi::collective::SystemOperation;

use super::members::{Joint, Members};
use super::mirror::{Mirror, Need};
use super::transfer::hull;
use super::window::{Window, bytes_of, bytes_of_mut};
use super::{Element, Error, Result};
use crate::BlockMemory;

pub struct Store<T> {
    /// The same on all ranks.
    pub id: u64,
    pub window: Window<T>,
    mirror: RefCell<Option<Mirror>>,
    /// By rank, what this one has written since the last sync. Empty if no rank has a mirror.
    written: RefCell<Vec<Range<usize>>>,
}

impl<T: Element> Store<T> {
    pub fn new(id: u64, window: Window<T>) -> Self {
        Self { id, window, mirror: RefCell::default(), written: RefCell::default() }
    }

    /// Whether any rank has a mirror.
    pub fn is_mirrored(&self) -> bool {
        !self.written.borrow().is_empty()
    }

    #[inline]
    pub fn note_write(&self, rank: usize, span: Range<usize>) {
        if let Some(written) = self.written.borrow_mut().get_mut(rank) {
            *written = hull(written, span);
        }
    }

    /// Collective, right after a sync. If it fails on any rank, all keep what they had.
    pub fn attach(&self, members: &Members, memory: Option<Box<dyn BlockMemory>>) -> Result<()> {
        let mirror = memory.map(|memory| Mirror::new(memory, bytes_of(&self.window.own()?))).transpose();
        let mirror = members.agree("attached", mirror)?;
        let mut any = [i32::from(mirror.is_some())];
        members.levels.reduce(&mut any, SystemOperation::max());
        self.written.replace(vec![0..0; if any == [0] { 0 } else { members.topology.places().len() }]);
        self.mirror.replace(mirror);
        Ok(())
    }

    /// Collective, right after a meeting. Devices get what hosts have written, and hosts get what they need.
    pub fn reconcile_for(&self, members: &Members, need: Need) -> Result<()> {
        if !self.is_mirrored() {
            return Ok(());
        }
        let written = self.collect_writes(members);
        let outcome = self.with_mirror(|mirror| {
            mirror.reconcile(bytes_of_mut(&mut self.window.own()?), in_bytes::<T>(written.clone()), need)
        });
        if matches!(outcome, Err(Error::Device(_) | Error::Lent)) && !written.is_empty() {
            // The next sync tries again.
            self.note_write(members.rank, written);
        }
        members.agree("reconciled", outcome)
    }

    pub fn with_mirror(&self, work: impl FnOnce(&mut Mirror) -> Result<()>) -> Result<()> {
        self.mirror.borrow_mut().as_mut().map_or(Ok(()), work)
    }

    /// Collective. Gives a span that holds all that any rank has written to this one's block.
    fn collect_writes(&self, members: &Members) -> Range<usize> {
        let mut written = self.written.borrow_mut();
        // Starts are negated, so that one maximum finds both ends.
        let ends = |span: &Range<usize>| {
            if span.is_empty() { [-i64::MAX, 0] } else { [-(span.start as i64), span.end as i64] }
        };
        let mut all = Vec::from_iter(written.iter().flat_map(ends));
        written.fill(0..0);
        members.levels.reduce(&mut all, SystemOperation::max());
        let (start, end) = (-all[2 * members.rank], all[2 * members.rank + 1]);
        start.min(end) as usize..end as usize
    }
}

impl<T: Element> Joint for Store<T> {
    fn complete(&self) {
        self.window.complete();
    }

    fn reconcile(&self, members: &Members) -> Result<()> {
        self.reconcile_for(members, Need::Whole)
    }
}

pub fn in_bytes<T>(elements: Range<usize>) -> Range<usize> {
    elements.start * size_of::<T>()..elements.end * size_of::<T>()
}
