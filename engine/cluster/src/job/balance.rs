//! Decides when blocks are resized, from how long each rank took over the same steps.

use std::time::Duration;

use super::Partition;

/// Shorter times are mostly noise, so they are added up first.
const ENOUGH: Duration = Duration::from_millis(80);
/// Of the slowest rank's time. Less is not told from noise.
const LEAST_GAIN: f64 = 0.06;
/// A gain that shows only once must be this large.
const PLAIN_GAIN: f64 = 0.25;

pub struct Balancer {
    order: Vec<usize>,
    /// By rank, since the last verdict.
    spent: Vec<Duration>,
    /// The ranks' speeds relative to each other, since the last resizing.
    speeds: Option<Vec<f64>>,
    /// The next times include first launches, for which a driver may compile.
    is_warming: bool,
    /// Whether the last verdict saw a gain too.
    saw_gain: bool,
}

impl Balancer {
    /// Blocks follow each other in this order of the ranks.
    pub fn new(order: Vec<usize>) -> Self {
        let spent = vec![Duration::ZERO; order.len()];
        Self { order, spent, speeds: None, is_warming: true, saw_gain: false }
    }

    /// Before anything is known of the ranks.
    pub fn even(&self, units: u64, room: &[u64]) -> Partition {
        Partition::by_speed(units, &vec![1.0; self.order.len()], room, &self.order)
    }

    /// Since a rank has another device now.
    pub fn forget(&mut self) {
        *self = Self::new(std::mem::take(&mut self.order));
    }

    /// Takes the time that each rank has worked, on the same steps. Gives a better partition, if there is one whose
    /// gain, as a part of the time, is `worthwhile`.
    pub fn consider(
        &mut self,
        now: &Partition,
        worked: &[Duration],
        room: &[u64],
        worthwhile: impl FnOnce(f64) -> bool,
    ) -> Option<Partition> {
        if std::mem::take(&mut self.is_warming) {
            return None;
        }
        self.spent.iter_mut().zip(worked).for_each(|(spent, worked)| *spent += *worked);
        self.spent.iter().max().filter(|&&longest| longest >= ENOUGH)?;
        let speed = |(rank, spent): (usize, &mut Duration)| {
            now.count(rank) as f64 / std::mem::take(spent).as_secs_f64().max(1e-6)
        };
        let latest = Vec::from_iter(self.spent.iter_mut().enumerate().map(speed));
        let total: f64 = latest.iter().sum();
        let earlier = self.speeds.take().unwrap_or_else(|| latest.iter().map(|it| it / total).collect());
        let speeds = self
            .speeds
            .insert(latest.iter().zip(earlier).map(|(new, old)| old.midpoint(new / total)).collect());

        let better = Partition::by_speed(now.units(), speeds, room, &self.order);
        let time = |it: &Partition| {
            (0..it.ranks()).map(|rank| it.count(rank) as f64 / speeds[rank]).fold(0.0, f64::max)
        };
        let gain = 1.0 - time(&better) / time(now);
        let is_sure = std::mem::replace(&mut self.saw_gain, gain >= LEAST_GAIN) || gain >= PLAIN_GAIN;
        (self.saw_gain && is_sure && worthwhile(gain)).then(|| {
            (self.speeds, self.saw_gain) = (None, false);
            better
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The counts after each second of a job in which a unit takes each rank so many milliseconds.
    fn follow(costs: &[[u64; 2]]) -> Vec<u64> {
        let (mut balancer, room) = (Balancer::new(vec![0, 1]), [u64::MAX; 2]);
        let mut partition = balancer.even(120, &room);
        let step = |costs: &[u64; 2]| {
            let worked = [0, 1].map(|rank| Duration::from_millis(partition.count(rank) * costs[rank]));
            partition = balancer.consider(&partition, &worked, &room, |_| true).unwrap_or(partition.clone());
            partition.count(1)
        };
        costs.iter().map(step).collect()
    }

    #[test]
    fn a_slow_rank_gives_work_away_and_takes_it_back() {
        let costs =
            [[10, 90], [10, 30], [10, 30], [10, 10], [10, 10], [10, 10], [10, 10], [10, 10], [10, 10]];
        let counts = follow(&costs);
        assert_eq!(counts[..3], [60, 30, 30]);
        assert!((56..=60).contains(&counts[8]), "{counts:?}");
    }

    #[test]
    fn noise_moves_nothing() {
        assert_eq!(follow(&[[10, 10], [10, 13], [12, 10], [10, 11], [11, 10]]), [60; 5]);
    }
}
