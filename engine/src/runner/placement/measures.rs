//! What the run has measured of its kernel steps, and the costs that follow from it.

use std::collections::HashMap;
use std::time::Duration;

use clferry_protocol::{DeviceSlot, View};

use super::outlook::Costs;
use crate::runner::executor::Executor;
use crate::runner::laps::Laps;

/// What a transfer is taken to cost until one of its size has been made.
const ASSUMED_LATENCY_S: f64 = 20e-6;
const ASSUMED_BYTES_PER_S: f64 = 5e9;
/// A device is tried again once the step has run for this many times what that would cost,
const RETRIAL_PRICE: f64 = 200.0;
/// and this many times as long as at the device's last launch.
const RETRIAL_GROWTH: f64 = 4.0;
/// A first launch that is shorter than this may have been mostly warming up.
const TELLING: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Measures {
    launches: HashMap<(usize, DeviceSlot), Launches>,
    /// By step, in seconds on all devices.
    spent: HashMap<usize, f64>,
}

#[derive(Default)]
struct Launches {
    laps: Laps,
    /// What the step had spent by the last of them.
    as_of: f64,
}

impl Measures {
    pub fn record(&mut self, step: usize, on: DeviceSlot, took: Duration) {
        let (launches, spent) =
            (self.launches.entry((step, on)).or_default(), self.spent.entry(step).or_default());
        *spent += took.as_secs_f64();
        launches.laps.record(took);
        launches.as_of = *spent;
    }

    pub fn kernel(&self, step: usize, on: DeviceSlot) -> Option<f64> {
        Some(self.launches.get(&(step, on))?.laps.best()?.as_secs_f64())
    }

    pub fn needs_second_launch(&self, step: usize, on: DeviceSlot) -> bool {
        self.launches.get(&(step, on)).is_some_and(|it| it.laps.is_first() && it.laps.best() < Some(TELLING))
    }

    /// Whether a device deserves a launch of `step`, whose buffers take `crossing` seconds to get there.
    /// `at_stake` is how long the step's remaining launches take on the best device so far.
    pub fn is_worth_trying(&self, step: usize, on: DeviceSlot, crossing: f64, at_stake: Option<f64>) -> bool {
        let Some((launches, kernel)) = self.launches.get(&(step, on)).zip(self.kernel(step, on)) else {
            return at_stake.is_none_or(|at_stake| crossing < at_stake);
        };
        let due = (RETRIAL_PRICE * (kernel + 2.0 * crossing)).max(RETRIAL_GROWTH * launches.as_of);
        self.spent.get(&step).is_some_and(|&spent| spent > due)
    }
}

pub struct Prices<'a> {
    pub measures: &'a Measures,
    pub executor: &'a Executor,
}

impl Prices<'_> {
    /// For bringing these up to date on a device now.
    pub fn fetching(&self, views: &[View], to: DeviceSlot) -> f64 {
        let stale =
            views.iter().filter(|view| self.executor.holders(view.allocation).all(|holder| holder != to));
        let crossing =
            |view: &View| Some(self.crossing(self.executor.holders(view.allocation).next()?, to, view.size));
        stale.filter_map(crossing).fold(0.0, |sum, crossing| sum + crossing)
    }
}

impl Costs for Prices<'_> {
    fn kernel(&self, step: usize, on: DeviceSlot) -> f64 {
        self.measures.kernel(step, on).unwrap_or(0.0)
    }

    fn crossing(&self, from: DeviceSlot, to: DeviceSlot, bytes: u64) -> f64 {
        let assumed = ASSUMED_LATENCY_S + bytes as f64 / ASSUMED_BYTES_PER_S;
        self.executor.crossing_time(from, to, bytes).map_or(assumed, |took| took.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAST: DeviceSlot = DeviceSlot(0);
    const SLOW: DeviceSlot = DeviceSlot(1);

    #[test]
    fn a_device_is_not_tried_if_getting_there_takes_longer_than_all_that_is_left() {
        let is_tried = |at_stake| Measures::default().is_worth_trying(0, SLOW, 2.0, at_stake);
        assert_eq!([None, Some(3.0), Some(1.0)].map(is_tried), [true, true, false]);
    }

    #[test]
    fn a_slow_device_is_tried_again_ever_more_rarely() {
        let (mut measures, mut retrials) = (Measures::default(), Vec::new());
        measures.record(0, SLOW, Duration::from_secs(10));
        for launch in 0..100_000 {
            measures.record(0, FAST, Duration::from_secs(1));
            assert!(!measures.is_worth_trying(0, FAST, 0.0, Some(1.0)));
            if measures.is_worth_trying(0, SLOW, 0.0, Some(1.0)) {
                measures.record(0, SLOW, Duration::from_secs(10));
                retrials.push(launch / 1000);
            }
        }
        assert_eq!(retrials, [1, 8, 32]);
    }
}
