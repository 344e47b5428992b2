//! Which sizes to take, and how many samples of each.

use std::iter::successors;
use std::time::{Duration, Instant};

use super::{Plan, Point, Test};
use crate::device::DeviceError;

/// No plan's limit counts as lower.
pub const LEAST_LIMIT: u64 = 64 << 10;
/// OSU's sizes end here, and take fewer rounds above the other.
pub const OSU_LARGEST: u64 = 4 << 20;
const OSU_SMALL: u64 = 8192;
const OSU_WINDOW: u64 = 64;
/// A quick probe spends this long on a point, but takes its least number of samples in any case.
const PATIENCE: Duration = Duration::from_millis(6);
const LEAST_SAMPLES: usize = 3;

/// The untimed rounds, and the timed ones.
#[derive(Clone, Copy)]
pub struct Rounds(pub usize, pub usize);

impl Rounds {
    pub fn of_latency(bytes: u64) -> Self {
        if bytes <= OSU_SMALL { Self(100, 10_000) } else { Self(10, 1000) }
    }

    pub fn of_bandwidth(bytes: u64) -> Self {
        if bytes <= OSU_SMALL { Self(10, 100) } else { Self(2, 20) }
    }
}

impl Plan {
    /// From 1 byte, doubling or, in a quick probe, in steps of `quick_factor`.
    pub(super) fn sizes(&self, largest: u64, quick_factor: u64) -> impl Iterator<Item = u64> + use<> {
        let factor = if self.is_full { 2 } else { quick_factor };
        successors(Some(1), move |&size| (size < largest).then(|| largest.min(size * factor)))
    }

    /// How many messages go at a time: OSU's 64, unless they would take too long.
    fn window(&self, bytes: u64) -> u32 {
        let most_bytes = if self.is_full { OSU_WINDOW * OSU_LARGEST } else { 4 * OSU_LARGEST };
        (most_bytes / bytes).clamp(1, OSU_WINDOW) as u32
    }

    /// How many messages a round of a link's test has, each way.
    pub(super) fn messages(&self, test: Test, bytes: u64) -> u32 {
        if test == Test::Latency { 1 } else { self.window(bytes) }
    }

    /// `send` does a round of so many messages. In a round of latency, the message makes `trips` trips.
    pub(super) fn link_point(
        &self,
        test: Test,
        bytes: u64,
        trips: u32,
        mut send: impl FnMut(u32) -> Result<(), DeviceError>,
    ) -> Result<Point, DeviceError> {
        let count = self.messages(test, bytes);
        if test == Test::Latency {
            let seconds = self.time(Rounds::of_latency(bytes), || send(count))?;
            return Ok(Point::of_times(bytes, seconds.iter().map(|it| it / f64::from(trips)).collect()));
        }
        let ways = if test == Test::Bandwidth { 1.0 } else { 2.0 };
        let seconds = self.time(Rounds::of_bandwidth(bytes), || send(count))?;
        Ok(Point::of_rates(bytes, ways * bytes as f64 * f64::from(count), seconds))
    }

    /// What `round` gives in each timed round.
    pub(super) fn sample<T>(
        &self,
        Rounds(untimed, timed): Rounds,
        mut round: impl FnMut() -> Result<T, DeviceError>,
    ) -> Result<Vec<T>, DeviceError> {
        let mut rounds = |most: usize, least: usize, patience: Duration| {
            let began = Instant::now();
            let goes_on = |&done: &usize| self.is_full || done < least || began.elapsed() < patience;
            (0..most).take_while(goes_on).map(|_| round()).collect::<Result<Vec<_>, _>>()
        };
        rounds(untimed, 1, PATIENCE / 4)?;
        rounds(timed, LEAST_SAMPLES, PATIENCE)
    }

    /// The seconds that each timed round takes.
    pub(super) fn time(
        &self,
        rounds: Rounds,
        mut round: impl FnMut() -> Result<(), DeviceError>,
    ) -> Result<Vec<f64>, DeviceError> {
        self.sample(rounds, || {
            let began = Instant::now();
            round().map(|()| began.elapsed().as_secs_f64())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_probe_has_the_sizes_and_counts_of_osu() {
        let (plan, mut calls) = (Plan { is_full: true, ..Plan::new(Vec::new()) }, 0);
        assert_eq!(Vec::from_iter(plan.sizes(OSU_LARGEST, 4)), Vec::from_iter((0..23).map(|log| 1 << log)));
        assert_eq!([1, OSU_LARGEST, 1 << 30].map(|bytes| plan.window(bytes)), [64, 64, 1]);
        let samples = plan.sample(Rounds::of_latency(8193), || {
            calls += 1;
            Ok(calls)
        });
        assert_eq!(samples.unwrap(), Vec::from_iter(11..=1010));
        assert_eq!(Vec::from_iter(Plan::new(Vec::new()).sizes(128, 16)), [1, 16, 128]);
    }
}
