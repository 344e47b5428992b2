//! Which groups of a launch are still to run. All others have finished.

use std::collections::VecDeque;
use std::ops::Range;

use clferry_compiler::stop::abi::FRESH;
use serde::{Deserialize, Serialize};

/// Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    /// In order, and with gaps between.
    pub unstarted: VecDeque<Range<u64>>,
    /// In the order of their next turns.
    pub suspended: VecDeque<Parked>,
}

/// A group that has a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parked {
    pub group: u32,
    pub slot: u32,
    pub station: u32,
    /// Passed since it began.
    pub marks: u64,
}

impl Groups {
    pub fn all(count: u64) -> Self {
        Self { unstarted: std::iter::once(0..count).collect(), suspended: VecDeque::new() }
    }

    /// Whether each is one of `count` groups, and is named once. The other methods rely on it.
    pub fn are_among(&self, count: u64) -> bool {
        let parked = self.suspended.iter().map(|it| u64::from(it.group)).map(|group| group..group + 1);
        let mut ranges = Vec::from_iter(self.unstarted.iter().cloned().chain(parked));
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.iter().all(|range| range.start < range.end && range.end <= count)
            && ranges.windows(2).all(|pair| pair[0].end <= pair[1].start)
    }

    pub fn left(&self) -> u64 {
        self.unstarted.iter().map(|range| range.end - range.start).sum::<u64>() + self.suspended.len() as u64
    }

    /// How many of `count` groups are done. A suspended one counts in part, if a whole one's `marks` are known.
    pub fn done(&self, count: u64, marks: Option<u64>) -> f64 {
        let begun =
            |parked: &Parked| marks.map_or(0.0, |all| parked.marks.min(all) as f64 / (all as f64 + 1.0));
        count.saturating_sub(self.left()) as f64 + self.suspended.iter().map(begun).sum::<f64>()
    }

    /// The first unstarted groups that follow each other, `most` at most.
    pub fn take(&mut self, most: u64) -> Range<u64> {
        let Some(first) = self.unstarted.front_mut() else { return 0..0 };
        let taken = first.start..first.end.min(first.start.saturating_add(most));
        first.start = taken.end;
        self.unstarted.retain(|range| !range.is_empty());
        taken
    }

    /// Takes back the groups that a slice has not finished: those with a slot, and ranges that it skipped.
    pub fn put_back(&mut self, parked: Vec<Parked>, mut ranges: Vec<Range<u64>>) {
        let (fresh, suspended): (Vec<_>, Vec<_>) =
            parked.into_iter().partition(|parked| parked.station == FRESH);
        self.suspended.extend(suspended);
        let numbers = fresh.into_iter().map(|parked| u64::from(parked.group));
        ranges.extend(numbers.map(|number| number..number + 1).chain(self.unstarted.drain(..)));
        ranges.sort_by_key(|range| range.start);
        for range in ranges {
            match self.unstarted.back_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => self.unstarted.push_back(range),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_that_come_back_join_their_neighbours() {
        let mut groups = Groups::all(100);
        assert_eq!(groups.take(20), 0..20);
        let parked = |group, station| Parked { group, slot: 0, station, marks: 1 };
        groups.put_back(vec![parked(3, 2), parked(17, FRESH)], vec![5..7, 18..20]);
        assert_eq!(groups.unstarted, [5..7, 17..100]);
        assert_eq!((groups.left(), groups.done(100, Some(3))), (86, 14.25));
        assert_eq!([groups.take(9), groups.take(9)], [5..7, 17..26]);
    }
}
