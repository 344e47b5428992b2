//! What is kept of a run's ticks: sums for tables and histograms, and a sample of each for charts.

use std::collections::BTreeMap;

use clferry_engine::event::{Direction, Histogram, KernelTimes, Tick, Transfers};

/// Ticks, added up.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// When the first tick began.
    pub since: Option<f64>,
    pub kernels: BTreeMap<String, KernelTimes>,
    pub transfers: BTreeMap<Direction, Transfers>,
}

impl Totals {
    pub(crate) fn add(&mut self, t: f64, tick: &Tick) {
        self.add_kernels(&tick.kernels);
        self.add_all_but_kernels(t, tick);
    }

    pub(crate) fn add_kernels(&mut self, kernels: &BTreeMap<String, KernelTimes>) {
        for (name, times) in kernels {
            self.kernels.entry(name.clone()).or_default().merge(times);
        }
    }

    pub(crate) fn add_all_but_kernels(&mut self, t: f64, tick: &Tick) {
        self.since.get_or_insert(t - tick.span_s);
        for (&direction, transfers) in &tick.transfers {
            let total = self.transfers.entry(direction).or_default();
            total.bytes = total.bytes.saturating_add(transfers.bytes);
            total.busy_s += transfers.busy_s;
            total.latency.merge(&transfers.latency);
        }
    }

    pub fn all_kernels(&self) -> KernelTimes {
        together(&self.kernels)
    }

    /// In bytes a second, while transferring.
    pub fn bandwidth(&self, direction: Direction) -> Option<f64> {
        let transfers = self.transfers.get(&direction).filter(|transfers| transfers.busy_s > 0.0)?;
        Some(transfers.bytes as f64 / transfers.busy_s)
    }
}

/// The times of all kernels over the last half minute to minute in which any ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lately {
    earlier: KernelTimes,
    current: KernelTimes,
    current_since: f64,
}

impl Lately {
    const HALF_S: f64 = 30.0;

    pub(super) fn add(&mut self, t: f64, times: &KernelTimes) {
        if times.run.count() > 0 && t - self.current_since >= Self::HALF_S {
            (self.earlier, self.current_since) = (std::mem::take(&mut self.current), t);
        }
        self.current.merge(times);
    }

    pub fn times(&self) -> KernelTimes {
        let mut times = self.earlier.clone();
        times.merge(&self.current);
        times
    }
}

pub(super) fn together(kernels: &BTreeMap<String, KernelTimes>) -> KernelTimes {
    let mut total = KernelTimes::default();
    kernels.values().for_each(|times| total.merge(times));
    total
}

/// In seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Percentiles {
    pub p50: f32,
    pub p95: f32,
    pub p99: f32,
}

impl Percentiles {
    /// `None` for an empty histogram.
    pub fn of(histogram: &Histogram) -> Option<Self> {
        let at = |fraction| histogram.quantile(fraction).map(|seconds| seconds as f32);
        Some(Self { p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)? })
    }
}

/// One tick, over all kernels and directions.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The end of the tick.
    pub t: f64,
    pub span_s: f32,
    pub progress: Option<f64>,
    pub queue_depth: u32,
    /// The execution time of the launches that ended in it.
    pub busy_s: f32,
    pub wait: Option<Percentiles>,
    pub run: Option<Percentiles>,
    pub transfer: Option<Percentiles>,
}

impl Sample {
    /// `kernels` are those of the tick, together.
    pub(super) fn of(t: f64, tick: &Tick, kernels: &KernelTimes) -> Self {
        let mut transfers = Histogram::default();
        tick.transfers.values().for_each(|each| transfers.merge(&each.latency));
        Self {
            t,
            span_s: tick.span_s as f32,
            progress: tick.progress,
            queue_depth: tick.queue_depth,
            busy_s: kernels.run.sum_s() as f32,
            wait: Percentiles::of(&kernels.wait),
            run: Percentiles::of(&kernels.run),
            transfer: Percentiles::of(&transfers),
        }
    }
}
