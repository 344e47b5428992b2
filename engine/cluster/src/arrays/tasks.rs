//! Sharing irregular work through a global counter.

use std::iter::FusedIterator;

use super::{GlobalArray, Group, Layout, Result};

/// The numbers of the tasks that fall to this rank. Each goes to the rank that asks first.
pub struct Tasks<'run> {
    counter: GlobalArray<'run, i64, 1>,
    count: usize,
}

impl<'run> Group<'run> {
    /// Collective. Between them, the ranks' iterators give each number below `count` once.
    pub fn share(&self, count: usize) -> Result<Tasks<'run>> {
        self.members.meet(("share", count))?;
        Ok(Tasks { counter: GlobalArray::new(self, &Layout::regular([1]))?, count })
    }
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let task = self.counter.read_increment([0], 1).expect("the counter has an element");
        Some(task as usize).filter(|&task| task < self.count)
    }
}

impl FusedIterator for Tasks<'_> {}
