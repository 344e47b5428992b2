//! A sparse, mergeable histogram of durations, small enough to sit in a log line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A bucket is 0.5% wide.
const BUCKETS_PER_OCTAVE: f64 = 128.0;
/// A coarse bucket is 9% wide.
const COARSE_STEP: u16 = 16;
/// That of 2^64 ns, where the sum ends too. A later one is damage, and would give a chart an endless scale.
const LAST_BUCKET: u16 = 64 * BUCKETS_PER_OCTAVE as u16;

/// Bucket `b` counts the durations nearest to 2^(b/128) nanoseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Histogram {
    buckets: BTreeMap<u16, u64>,
    sum_ns: u64,
}

/// Pairs instead of a map, because JSON would turn the keys into strings.
#[derive(Serialize, Deserialize)]
struct Stored {
    sum_ns: u64,
    buckets: Vec<(u16, u64)>,
}

impl From<Stored> for Histogram {
    fn from(stored: Stored) -> Self {
        Self::collect(stored.sum_ns, stored.buckets)
    }
}

impl From<Histogram> for Stored {
    fn from(histogram: Histogram) -> Self {
        Self { sum_ns: histogram.sum_ns, buckets: histogram.buckets.into_iter().collect() }
    }
}

impl Histogram {
    fn collect(sum_ns: u64, buckets: impl IntoIterator<Item = (u16, u64)>) -> Self {
        let mut histogram = Self { buckets: BTreeMap::new(), sum_ns };
        buckets.into_iter().for_each(|(bucket, count)| histogram.add(bucket, count));
        histogram
    }

    fn add(&mut self, bucket: u16, count: u64) {
        let total = self.buckets.entry(bucket.min(LAST_BUCKET)).or_default();
        *total = total.saturating_add(count);
    }

    pub fn record(&mut self, seconds: f64) {
        let nanoseconds = (seconds * 1e9).round();
        self.add((nanoseconds.max(1.0).log2() * BUCKETS_PER_OCTAVE).round() as u16, 1);
        self.sum_ns = self.sum_ns.saturating_add(nanoseconds as u64);
    }

    pub fn merge(&mut self, other: &Self) {
        other.buckets.iter().for_each(|(&bucket, &count)| self.add(bucket, count));
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
    }

    /// The same durations in a sixteenth of the buckets.
    pub(crate) fn coarse(&self) -> Self {
        let nearest = |bucket: u16| bucket.saturating_add(COARSE_STEP / 2) / COARSE_STEP * COARSE_STEP;
        Self::collect(self.sum_ns, self.buckets.iter().map(|(&bucket, &count)| (nearest(bucket), count)))
    }

    pub fn count(&self) -> u64 {
        self.buckets.values().fold(0, |total, &count| total.saturating_add(count))
    }

    pub fn sum_s(&self) -> f64 {
        self.sum_ns as f64 / 1e9
    }

    /// The duration in seconds that `fraction` of the samples do not exceed.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let mut left = ((fraction * self.count() as f64).ceil() as u64).max(1);
        self.buckets().find_map(|(seconds, count)| {
            left = left.saturating_sub(count);
            (left == 0).then_some(seconds)
        })
    }

    /// Each duration in seconds with how often it was seen, shortest first.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> + '_ {
        self.buckets
            .iter()
            .map(|(&bucket, &count)| ((f64::from(bucket) / BUCKETS_PER_OCTAVE).exp2() / 1e9, count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn milliseconds(range: std::ops::RangeInclusive<u32>) -> Histogram {
        let mut histogram = Histogram::default();
        range.for_each(|ms| histogram.record(f64::from(ms) / 1e3));
        histogram
    }

    #[test]
    fn quantiles_are_within_half_a_bucket() {
        let histogram = milliseconds(1..=100);
        for (fraction, exact) in [(0.0, 0.001), (0.5, 0.050), (0.99, 0.099), (1.0, 0.1)] {
            assert!((histogram.quantile(fraction).unwrap() / exact - 1.0).abs() < 0.003);
            assert!((histogram.coarse().quantile(fraction).unwrap() / exact - 1.0).abs() < 0.05);
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }

    #[test]
    fn merging_equals_recording_together() {
        let mut merged = milliseconds(1..=40);
        merged.merge(&milliseconds(41..=100));
        assert_eq!(merged, milliseconds(1..=100));
        assert_eq!((merged.count(), merged.sum_s()), (100, 5.05));
    }

    #[test]
    fn a_stored_duration_has_a_limit() {
        let histogram: Histogram = serde_json::from_str(r#"{"sum_ns": 1, "buckets": [[65535, 1]]}"#).unwrap();
        assert_eq!(histogram.quantile(1.0), Some(u64::MAX as f64 / 1e9));
    }

    #[test]
    fn it_survives_json() {
        let histogram = milliseconds(1..=100);
        let text = serde_json::to_string(&histogram).unwrap();
        assert_eq!(serde_json::from_str::<Histogram>(&text).unwrap(), histogram);
    }
}
