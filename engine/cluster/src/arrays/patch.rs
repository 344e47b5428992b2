//! Boxes of indices.

use std::ops::Range;
use std::{array, iter};

/// A box of indices, written as one half-open range for each dimension: `[0..4, 2..6]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Patch<const N: usize> {
    pub start: [usize; N],
    pub end: [usize; N],
}

impl<const N: usize> Patch<N> {
    pub(super) const EMPTY: Self = Self::whole([0; N]);

    pub(super) const fn whole(extents: [usize; N]) -> Self {
        Self { start: [0; N], end: extents }
    }

    pub(super) fn at(index: [usize; N]) -> Self {
        Self { start: index, end: index.map(|it| it.saturating_add(1)) }
    }

    pub fn ranges(&self) -> [Range<usize>; N] {
        array::from_fn(|axis| self.start[axis]..self.end[axis])
    }

    pub fn extents(&self) -> [usize; N] {
        self.ranges().map(|range| range.len())
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.extents().into_iter().fold(1, usize::saturating_mul)
    }

    pub fn is_empty(&self) -> bool {
        self.extents().contains(&0)
    }

    /// In the order of a buffer, in which the last dimension varies fastest.
    pub fn indices(self) -> impl Iterator<Item = [usize; N]> {
        let mut next = (!self.is_empty()).then_some(self.start);
        iter::from_fn(move || {
            let index = next?;
            next = self.after(index);
            Some(index)
        })
    }

    fn after(&self, mut index: [usize; N]) -> Option<[usize; N]> {
        for axis in (0..N).rev() {
            index[axis] += 1;
            if index[axis] < self.end[axis] {
                return Some(index);
            }
            index[axis] = self.start[axis];
        }
        None
    }

    pub(super) fn intersect(&self, other: &Self) -> Self {
        Self {
            start: array::from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: array::from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// Cuts it into patches of `most` elements or fewer, which follow each other in a buffer.
    pub(super) fn slabs(self, most: usize) -> impl Iterator<Item = Self> {
        let (extents, mut steps, mut room) = (self.extents(), [1; N], most);
        for axis in (0..N).rev() {
            steps[axis] = extents[axis].min(room).max(1);
            room /= steps[axis];
        }
        let counts = array::from_fn(|axis| extents[axis].div_ceil(steps[axis]));
        Self::whole(counts).indices().map(move |slab| {
            let start = array::from_fn(|axis| self.start[axis] + slab[axis] * steps[axis]);
            self.intersect(&Self { start, end: array::from_fn(|axis| start[axis] + steps[axis]) })
        })
    }
}

impl<const N: usize> From<[Range<usize>; N]> for Patch<N> {
    fn from(ranges: [Range<usize>; N]) -> Self {
        Self { start: ranges.each_ref().map(|it| it.start), end: ranges.map(|it| it.end) }
    }
}

impl From<Range<usize>> for Patch<1> {
    fn from(range: Range<usize>) -> Self {
        [range].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_keep_the_order_and_their_limit() {
        let patch = Patch::from([1..4, 2..7, 3..7]);
        for most in 1..70 {
            assert!(patch.slabs(most).flat_map(Patch::indices).eq(patch.indices()));
            assert!(patch.slabs(most).all(|slab| (1..=most).contains(&slab.len())));
        }
        assert_eq!(Patch::<2>::EMPTY.slabs(4).count(), 0);
    }
}
