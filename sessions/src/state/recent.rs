//! The newest items of an endless series.

use std::collections::VecDeque;
use std::sync::Arc;

const CHUNK: usize = 32;

/// Keeps at least the last `N` items, and few more. Copies share them, which makes a replay's keyframes small.
#[derive(Debug, Clone, PartialEq)]
pub struct Recent<T, const N: usize> {
    chunks: VecDeque<Arc<Vec<T>>>,
    total: u64,
}

impl<T, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), total: 0 }
    }
}

impl<T: Clone, const N: usize> Recent<T, N> {
    pub(crate) fn push(&mut self, item: T) {
        self.total += 1;
        match self.chunks.back_mut().filter(|chunk| chunk.len() < CHUNK) {
            Some(chunk) => Arc::make_mut(chunk).push(item),
            None => self.chunks.push_back(Arc::new(vec![item])),
        }
        if self.chunks.len() > N.div_ceil(CHUNK) + 1 {
            self.chunks.pop_front();
        }
    }

    pub(crate) fn last_mut(&mut self) -> Option<&mut T> {
        Arc::make_mut(self.chunks.back_mut()?).last_mut()
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.back()?.last()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    /// How many items there have ever been.
    pub fn total(&self) -> u64 {
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_newest_and_leaves_copies_alone() {
        let mut recent = Recent::<u32, 100>::default();
        (0..10).for_each(|item| recent.push(item));
        let copy = recent.clone();
        (10..1000).for_each(|item| recent.push(item));
        assert!(copy.iter().copied().eq(0..10));
        assert!(recent.iter().rev().take(100).copied().eq((900..1000).rev()));
        assert!(recent.iter().count() <= 100 + 2 * CHUNK);
        assert_eq!((recent.last(), recent.total()), (Some(&999), 1000));
    }
}
