//! Deals the units of a task to workers.
//!
//! Each worker starts on a share of its own, so that launch after launch it meets the data that is in
//! its cache, and then helps with the others' shares. Ranges shrink towards the end of a share, so
//! that workers end together. Every share is taken from its front: a group that waits for an earlier
//! one never waits for ever.
//!
//! A worker with a head start takes growing ranges from the front of the whole task, until another comes.

use std::iter;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Marks the end of the head start.
const JOINED: u64 = 1 << 63;

/// Keeps what threads write to apart from all else, by a pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
pub struct OwnLine<T>(pub T);

pub struct Shares {
    units: u64,
    /// How many units were taken in the head start, and perhaps [`JOINED`].
    head: AtomicU64,
    shares: Box<[OwnLine<Share>]>,
}

struct Share {
    next: AtomicU64,
    end: u64,
    longest_range: u64,
}

impl Shares {
    pub fn new(units: u64, workers: usize) -> Self {
        let count = units.min(workers as u64);
        let (each, rest) = (units / count, units % count);
        let bound = |index: u64| index * each + index.min(rest);
        let share = |index| {
            let (start, end) = (bound(index), bound(index + 1));
            OwnLine(Share { next: start.into(), end, longest_range: (end - start).div_ceil(8) })
        };
        Self { units, head: 0.into(), shares: (0..count).map(share).collect() }
    }

    /// How many workers are of use.
    pub fn len(&self) -> usize {
        self.shares.len()
    }

    /// Claims each range as it is asked for.
    pub fn ranges(&self, worker: usize, has_head_start: bool) -> impl Iterator<Item = Range<u64>> {
        let head = iter::from_fn(move || has_head_start.then(|| self.claim_ahead()).flatten());
        head.chain(iter::once_with(|| self.join()).filter(|&head| head < self.units).flat_map(move |head| {
            let (others, own) = self.shares.split_at(worker % self.len());
            own.iter().chain(others).flat_map(move |share| iter::from_fn(move || share.0.claim(head)))
        }))
    }

    /// No range is longer than a quarter, in case the work is all in a few units.
    fn claim_ahead(&self) -> Option<Range<u64>> {
        let (longest, end) = (self.units.div_ceil(4), self.units.min(JOINED - 1));
        let end_from = |start: u64| start + (start + 1).min(longest).min(end - start);
        let start = self.head.fetch_update(Relaxed, Relaxed, |next| (next < end).then(|| end_from(next)));
        start.ok().map(|start| start..end_from(start))
    }

    /// Ends the head start, and gives the number of units that were taken in it.
    fn join(&self) -> u64 {
        let close = |head| (head < JOINED).then_some(head | JOINED);
        let (Ok(head) | Err(head)) = self.head.fetch_update(Relaxed, Relaxed, close);
        head & !JOINED
    }
}

impl Share {
    fn claim(&self, head: u64) -> Option<Range<u64>> {
        let range = |next: u64| {
            let start = next.max(head);
            (start < self.end).then(|| start..start + (self.end - start).div_ceil(3).min(self.longest_range))
        };
        self.next.fetch_update(Relaxed, Relaxed, |next| Some(range(next)?.end)).ok().and_then(range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_dealt_once_in_few_ranges_whenever_the_head_start_ends() {
        for (units, workers) in [(1, 16), (7, 2), (1009, 16), (u64::MAX, 3)] {
            for head_start in [0, 1, 2, 9, 1000] {
                let shares = Shares::new(units, workers);
                let mut leader = shares.ranges(1, true);
                let mut ranges: Vec<_> = leader.by_ref().take(head_start).collect();
                ranges.extend(shares.ranges(5, false).take(3).chain(leader));
                assert!(ranges.len() <= 120 * workers);
                ranges.sort_by_key(|range| range.start);
                let end = ranges.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end));
                assert_eq!(end, Some(units));
            }
        }
    }
}
