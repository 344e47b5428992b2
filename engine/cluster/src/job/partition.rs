//! How the units of a job are shared among the ranks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each rank has one run of units.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition(Vec<Range<u64>>);

impl Partition {
    /// The partition whose slowest rank is done soonest. Runs follow each other in `order`, which has every rank. While
    /// there are enough units, every rank gets one, so that its speed stays known. None gets more than its `room`, unless
    /// they have too little together.
    pub fn by_speed(units: u64, speeds: &[f64], room: &[u64], order: &[usize]) -> Self {
        let fits = room.iter().fold(0, |sum: u64, &room| sum.saturating_add(room)) >= units;
        let least = u64::from(units >= order.len() as u64);
        let most = |rank: usize| if fits { room[rank].clamp(least, units) } else { units };
        let fastest = speeds.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let speed = |rank: usize| (speeds[rank] / fastest).max(1e-9);
        let within = |time: f64| -> Vec<u64> {
            (0..order.len()).map(|rank| ((time * speed(rank)) as u64).clamp(least, most(rank))).collect()
        };
        let total = |counts: &[u64]| counts.iter().fold(0, |sum: u64, &count| sum.saturating_add(count));

        let (mut enough, mut too_long) = (0.0, units as f64 * 2e9);
        for _ in 0..128 {
            let time = f64::midpoint(enough, too_long);
            *if total(&within(time)) <= units { &mut enough } else { &mut too_long } = time;
        }
        let mut counts = within(enough);
        for _ in total(&counts)..units {
            let time_with_more = |&rank: &usize| (counts[rank] + 1) as f64 / speed(rank);
            let takers = order.iter().copied().filter(|&rank| counts[rank] < most(rank));
            let taker = takers.min_by(|one, other| time_with_more(one).total_cmp(&time_with_more(other)));
            taker.into_iter().for_each(|rank| counts[rank] += 1);
        }

        let (mut runs, mut next) = (vec![0..0; order.len()], 0);
        for &rank in order {
            runs[rank] = next..next + counts[rank];
            next += counts[rank];
        }
        Self(runs)
    }

    pub fn ranks(&self) -> usize {
        self.0.len()
    }

    pub fn of(&self, rank: usize) -> Range<u64> {
        self.0.get(rank).cloned().unwrap_or(0..0)
    }

    pub fn count(&self, rank: usize) -> u64 {
        self.of(rank).end - self.of(rank).start
    }

    pub fn units(&self) -> u64 {
        (0..self.ranks()).map(|rank| self.count(rank)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANY: [u64; 3] = [u64::MAX; 3];

    #[test]
    fn shares_follow_speed_room_and_order() {
        let runs = |units, speeds: [f64; 3], room: [u64; 3]| {
            Partition::by_speed(units, &speeds, &room, &[0, 2, 1]).0
        };
        assert_eq!(runs(70, [3.0, 3.0, 1.0], ANY), [0..30, 40..70, 30..40]);
        assert_eq!(runs(70, [3.0, 3.0, 1.0], [10, 99, 99]), [0..10, 25..70, 10..25]);
        assert_eq!(runs(70, [1e6, 0.0, 1.0], ANY), [0..68, 69..70, 68..69]);
        assert_eq!(runs(2, [1.0; 3], ANY), [0..1, 2..2, 1..2]);
        assert_eq!(runs(9, [1.0; 3], [1; 3]), [0..3, 6..9, 3..6]);
    }

    #[test]
    fn every_unit_is_given_once() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let bits = random.u32(1..44);
            let units = random.u64(1..1 << bits);
            let speeds = [(); 3].map(|()| random.f64().powi(8));
            let room = [(); 3].map(|()| random.u64(0..=2 * units));
            let partition = Partition::by_speed(units, &speeds, &room, &[0, 1, 2]);
            assert_eq!((partition.units(), partition.of(2).end), (units, units), "{speeds:?} {room:?}");
        }
    }
}
