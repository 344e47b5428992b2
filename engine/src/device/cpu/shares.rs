//! Deals the units of a task to workers.
//!
//! Each worker starts on a share of its own, so that launch after launch it meets the data that is in
//! its cache, and then helps with the others' shares. Ranges shrink towards the end of a share, so
//! that workers end together. Every share is taken from its front: a group that waits for an earlier
//! one never waits for ever.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct Shares(Box<[Share]>);

/// Aligned, so that no two are in one cache line or pair of lines.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
    longest_range: u64,
}

impl Shares {
    pub fn new(units: u64, workers: usize) -> Self {
        let count = units.min(workers as u64);
        let bound = |index: u64| (u128::from(units) * u128::from(index) / u128::from(count)) as u64;
        let share = |index| {
            let (start, end) = (bound(index), bound(index + 1));
            Share { next: start.into(), end, longest_range: (end - start).div_ceil(8) }
        };
        Self((0..count).map(share).collect())
    }

    /// How many workers are of use.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Claims each range as it is asked for.
    pub fn ranges(&self, worker: usize) -> impl Iterator<Item = Range<u64>> {
        let (others, own) = self.0.split_at(worker % self.len());
        own.iter().chain(others).flat_map(|share| std::iter::from_fn(|| share.claim()))
    }
}

impl Share {
    fn claim(&self) -> Option<Range<u64>> {
        let end_from = |start: u64| start + (self.end - start).div_ceil(3).min(self.longest_range);
        let start =
            self.next.fetch_update(Relaxed, Relaxed, |next| (next < self.end).then(|| end_from(next)));
        start.ok().map(|start| start..end_from(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_worker_alone_gets_every_unit_once_in_few_ranges() {
        for (units, workers) in [(1, 16), (7, 2), (1009, 16), (u64::MAX, 3)] {
            let mut ranges: Vec<_> = Shares::new(units, workers).ranges(5).collect();
            assert!(ranges.len() <= 120 * workers);
            ranges.sort_by_key(|range| range.start);
            let end = ranges.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end));
            assert_eq!(end, Some(units));
        }
    }
}
