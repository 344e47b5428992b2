//! Finds the caches in a curve of latency over working-set size. Each is a plateau, and ends at a step.

use super::{Level, Point};

/// Latency grows by less than this between neighbours on a plateau, where only the TLB adds to it.
const FLAT: f64 = 1.18;
/// A level is at least this much slower than the one before.
const STEP: f64 = 1.7;
/// A working set that just fills a cache misses often. It counts as served while its latency is within this part of
/// the way to the next level, and this multiple of its own.
const EDGE: f64 = 0.7;
const MOST_AT_EDGE: f64 = 2.7;

pub fn find(points: &[Point]) -> Vec<Level> {
    // Other work only ever slows a chase, and no working set is slower than a larger one.
    let mut latencies = Vec::from_iter(points.iter().map(|point| point.best));
    (1..latencies.len()).rev().for_each(|at| latencies[at - 1] = latencies[at - 1].min(latencies[at]));

    // Each with its number of points. Of two that are too close, the longer is the level.
    let mut plateaus: Vec<(f64, usize)> = Vec::new();
    let runs = Vec::from_iter(latencies.chunk_by(|before, after| *after < before * FLAT));
    for (index, run) in runs.iter().enumerate() {
        // One point is enough only for the last, which the largest working set may barely reach.
        let (plateau, is_last) = ((run[run.len() / 2], run.len()), index + 1 == runs.len());
        match plateaus.last_mut() {
            Some(last) if plateau.0 < last.0 * STEP => {
                *last = if plateau.1 > last.1 { plateau } else { *last }
            }
            _ => plateaus.extend((run.len() > 1 || is_last).then_some(plateau)),
        }
    }
    let level = |(index, &(latency_s, _)): (usize, &(f64, usize))| {
        let edge = |&(slower, _): &(f64, usize)| {
            (latency_s + (slower - latency_s) * EDGE).min(latency_s * MOST_AT_EDGE)
        };
        let edge = plateaus.get(index + 1).map(edge);
        let served =
            edge.and_then(|edge| points.get(latencies.iter().rposition(|&latency| latency <= edge)?));
        let name = if edge.is_some() { format!("L{}", index + 1) } else { "beyond".into() };
        Level { name, latency_s, bytes: served.map(|point| point.bytes), stated_bytes: None }
    };
    plateaus.iter().enumerate().map(level).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::chase;

    fn found(nanoseconds: &[f64]) -> Vec<(String, Option<u64>)> {
        let points = chase::sizes(u64::MAX / 4)
            .zip(nanoseconds)
            .map(|(size, &ns)| Point::of_times(size, vec![ns * 1e-9]));
        find(&Vec::from_iter(points))
            .into_iter()
            .map(|level| (level.name, level.bytes.map(|it| it >> 10)))
            .collect()
    }

    #[test]
    fn steps_are_caches_and_noise_and_the_tlb_are_not() {
        let first = [1.2, 1.2, 3.9, 1.2, 1.2, 1.2, 1.3];
        let second = [3.6, 3.7, 3.7, 3.7, 3.8, 3.8, 4.6, 6.0];
        let third = [10.5, 12.0, 13.0, 13.5, 14.0, 14.2, 14.5, 17.5, 18.0, 19.0, 31.0];
        let beyond = [70.0, 95.0, 105.0, 110.0, 118.0];
        let expected = [("L1", Some(32)), ("L2", Some(512)), ("L3", Some(24 << 10)), ("beyond", None)];
        assert_eq!(
            found(&[&first[..], &second, &third, &beyond].concat()),
            expected.map(|it| (it.0.into(), it.1))
        );
        // A guest's share of a large third cache can be hardly more than its second.
        let shared =
            [&[2.1; 7][..], &[5.0], &[6.4; 10], &[8.2, 43.7, 44.5, 63.4, 143.6, 141.9, 150.2]].concat();
        assert_eq!(
            Vec::from_iter(found(&shared).iter().map(|it| it.1)),
            [Some(48), Some(2048), Some(6144), None]
        );
        assert_eq!(found(&[30.0; 9]), [("beyond".into(), None)]);
        assert_eq!(found(&[]), []);
    }
}
