//! What a probe finds. Files and sessions hold these types, so they only gain variants and optional fields.

use serde::{Deserialize, Serialize};

use crate::device::DeviceInfo;
use crate::event;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Test {
    /// Of one transfer, until it is known to have arrived.
    #[default]
    Latency,
    /// Of a window of transfers.
    Bandwidth,
    /// Of a window each way at once.
    BidirectionalBandwidth,
    /// The rate at which a migration moves a buffer.
    Migration,
    /// Of one dependent load from the host's memory or a device's global memory.
    GlobalLatency,
    LocalLatency,
    /// The rate at which a kernel reads global memory.
    MemoryBandwidth,
    /// From queued to started, by the device's clock.
    LaunchLatency,
    /// Of an empty launch, until the host knows that it has ended.
    LaunchRoundTrip,
    /// Multiplications and additions of floats.
    Arithmetic,
    /// In a sweep, the time in a workload's kernels.
    Computing,
    /// In a sweep, the time that a workload's buffers take to the device and back.
    Transfer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    Seconds,
    BytesPerSecond,
    FlopsPerSecond,
}

/// The host memory that a transfer goes from, to or through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostMemory {
    Pinned,
    Pageable,
}

/// What lies between two ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Distance {
    WithinNode,
    BetweenNodes,
    BetweenSites,
}

/// A process of an MPI job, and where it ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rank {
    pub number: usize,
    pub node: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub site: String,
}

/// A device, or the host.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct End {
    pub id: String,
    /// Empty for the host.
    pub uuid: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    /// Whose it is, in a link between ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Box<Rank>>,
}

/// One test on one device or link, over sizes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Curve {
    pub test: Test,
    pub from: End,
    /// Absent unless it is of a link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<End>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<HostMemory>,
    /// Absent unless the link is between ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distance: Option<Distance>,
    /// Of a sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// In seconds since 1970.
    pub taken: f64,
    /// The smallest first.
    pub points: Vec<Point>,
    /// The plateaus of a chase, the fastest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Level>,
}

/// In the test's unit. Percentiles are of the time, so those of a rate fall.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Point {
    pub bytes: u64,
    pub samples: u32,
    /// Of a rate: all the work over all the time.
    pub mean: f64,
    pub best: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    /// In a sweep, as `NAME=VALUE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Level {
    /// `L1`, `L2` and so on. The last is `beyond`, which is the memory if the working sets were large enough.
    pub name: String,
    pub latency_s: f64,
    /// The largest working set that it served. The last level has none.
    pub bytes: Option<u64>,
    /// The size that the system gives for the host's cache of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated_bytes: Option<u64>,
}

impl Test {
    /// Those of a probe, as opposed to a sweep.
    pub const PROBED: [Self; 10] = [
        Self::Latency,
        Self::Bandwidth,
        Self::BidirectionalBandwidth,
        Self::Migration,
        Self::GlobalLatency,
        Self::LocalLatency,
        Self::MemoryBandwidth,
        Self::LaunchLatency,
        Self::LaunchRoundTrip,
        Self::Arithmetic,
    ];

    pub const BETWEEN_RANKS: [Self; 3] = [Self::Latency, Self::Bandwidth, Self::BidirectionalBandwidth];

    /// As files have it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Bandwidth | Self::BidirectionalBandwidth | Self::Migration | Self::MemoryBandwidth => {
                Unit::BytesPerSecond
            }
            Self::Arithmetic => Unit::FlopsPerSecond,
            _ => Unit::Seconds,
        }
    }

    pub(super) fn is_of_a_link(self) -> bool {
        self <= Self::Migration
    }
}

impl Distance {
    pub fn words(self) -> &'static str {
        match self {
            Self::WithinNode => "within a node",
            Self::BetweenNodes => "between nodes",
            Self::BetweenSites => "between sites",
        }
    }
}

impl From<clferry_cluster::Distance> for Distance {
    fn from(distance: clferry_cluster::Distance) -> Self {
        match distance {
            clferry_cluster::Distance::WithinNode => Self::WithinNode,
            clferry_cluster::Distance::BetweenNodes => Self::BetweenNodes,
            clferry_cluster::Distance::BetweenSites => Self::BetweenSites,
        }
    }
}

impl End {
    pub fn host() -> Self {
        Self { id: "host".into(), ..Self::default() }
    }

    pub fn of(device: &DeviceInfo) -> Self {
        Self { id: device.id.clone(), uuid: device.uuid.clone(), emulated: device.emulated, rank: None }
    }

    pub fn is_host(&self) -> bool {
        self.uuid.is_empty()
    }
}

impl Curve {
    pub fn new(test: Test, from: End, points: Vec<Point>) -> Self {
        Self { test, from, points, taken: event::now(), ..Self::default() }
    }

    /// Whether both measure the same thing, perhaps at different times. Ids may have changed between them.
    pub fn is_like(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| {
            // A pair of ranks stands for its distance, whichever node the other one was given.
            let to = it.to.as_ref().filter(|_| it.distance.is_none()).map(|to| &to.uuid);
            (it.test, it.memory, it.distance, &it.from.uuid, to, &it.workload)
        });
        own == others
    }

    /// The point that is quoted: the smallest of a link's latency, and otherwise the largest.
    pub fn headline(&self) -> Option<&Point> {
        if self.test == Test::Latency { self.points.first() } else { self.points.last() }
    }

    pub fn at(&self, bytes: u64) -> Option<&Point> {
        self.points.iter().find(|point| point.bytes == bytes)
    }

    /// On a logarithmic scale.
    pub fn nearest(&self, bytes: u64) -> Option<&Point> {
        let distance = |point: &Point| (point.bytes.max(1) as f64 / bytes.max(1) as f64).ln().abs();
        self.points.iter().min_by(|one, other| distance(one).total_cmp(&distance(other)))
    }
}

impl Point {
    /// Of samples in seconds.
    pub fn of_times(bytes: u64, seconds: Vec<f64>) -> Self {
        Self::of(bytes, seconds, |seconds| seconds)
    }

    /// Of samples in seconds, in each of which `work` was done.
    pub(super) fn of_rates(bytes: u64, work: f64, seconds: Vec<f64>) -> Self {
        Self::of(bytes, seconds, |seconds| work / seconds.max(1e-9))
    }

    fn of(bytes: u64, mut seconds: Vec<f64>, value: impl Fn(f64) -> f64) -> Self {
        seconds.sort_by(f64::total_cmp);
        let count = seconds.len();
        // More digits would only lengthen files.
        let value = |seconds| format!("{:.4e}", value(seconds)).parse().unwrap_or_default();
        let at = |percent: usize| {
            value(seconds.get((count * percent).div_ceil(100).max(1) - 1).copied().unwrap_or(0.0))
        };
        let mean = value(seconds.iter().sum::<f64>() / count.max(1) as f64);
        Self {
            bytes,
            samples: count as u32,
            mean,
            best: at(0),
            p50: at(50),
            p90: at(90),
            p99: at(99),
            setting: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_all_work_over_all_time_and_its_percentiles_are_those_of_the_time() {
        let seconds = || (1..=100).rev().map(f64::from).collect();
        let Point { samples, mean, best, p50, p90, p99, .. } = Point::of_times(8, seconds());
        assert_eq!((samples, [mean, best, p50, p90, p99]), (100, [50.5, 1.0, 50.0, 90.0, 99.0]));
        let Point { mean, best, p50, .. } = Point::of_rates(8, 101.0, seconds());
        assert_eq!([mean, best, p50], [2.0, 101.0, 2.02]);
    }
}
