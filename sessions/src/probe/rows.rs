//! Every point, as a row of CSV.

use std::io;

use clferry_engine::probe::{Curve, Distance, End, Unit};
use serde::Serialize;

use super::memory;
use crate::report::cell;
use crate::state::Measures;

#[derive(Serialize)]
struct Row {
    test: String,
    from: String,
    to: Option<String>,
    emulated: bool,
    memory: &'static str,
    workload: Option<String>,
    setting: Option<String>,
    bytes: u64,
    /// The cache that serves this working set.
    level: Option<String>,
    unit: &'static str,
    samples: u32,
    mean: f64,
    best: f64,
    p50: f64,
    p90: f64,
    p99: f64,
    earlier_p50: Option<f64>,
    distance: Option<Distance>,
    from_rank: Option<usize>,
    from_node: Option<String>,
    to_rank: Option<usize>,
    to_node: Option<String>,
}

pub fn csv(curves: &[Curve], earlier: Option<&Measures>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for curve in curves {
        let then = earlier.and_then(|earlier| earlier.latest().find(|it| it.is_like(curve)));
        let [(from_rank, from_node), (to_rank, to_node)] = [Some(&curve.from), curve.to.as_ref()].map(rank);
        for point in &curve.points {
            let level = curve.levels.iter().find(|level| level.bytes.is_none_or(|most| point.bytes <= most));
            writer.serialize(Row {
                test: curve.test.name(),
                from: cell(&curve.from.id),
                to: curve.to.as_ref().map(|to| cell(&to.id)),
                emulated: curve.to.iter().chain([&curve.from]).any(|end| end.emulated),
                memory: memory(curve),
                workload: curve.workload.as_deref().map(cell),
                setting: point.setting.as_deref().map(cell),
                bytes: point.bytes,
                level: level.map(|level| cell(&level.name)),
                unit: match curve.test.unit() {
                    Unit::BytesPerSecond => "B/s",
                    Unit::FlopsPerSecond => "flop/s",
                    _ => "s",
                },
                samples: point.samples,
                mean: point.mean,
                best: point.best,
                p50: point.p50,
                p90: point.p90,
                p99: point.p99,
                earlier_p50: then.and_then(|then| then.at(point.bytes)).map(|it| it.p50),
                distance: curve.distance,
                from_rank,
                from_node: from_node.clone(),
                to_rank,
                to_node: to_node.clone(),
            })?;
        }
    }
    writer.into_inner().map_err(|error| error.into_error())
}

fn rank(end: Option<&End>) -> (Option<usize>, Option<String>) {
    end.and_then(|end| end.rank.as_ref()).map(|rank| (rank.number, cell(&rank.node))).unzip()
}
