//! Every point, in the layout of the OSU micro-benchmarks, which scripts for those can read.

use clferry_engine::probe::{Curve, Test, Unit};

use super::{caveats, level, memory, pair, place, title};
use crate::text;

pub fn osu(curves: &[Curve]) -> String {
    curves.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn block(curve: &Curve) -> String {
    let (scale, name, unit) = match (curve.test, curve.test.unit()) {
        (Test::GlobalLatency | Test::LocalLatency, _) => (1e9, "Latency", "ns"),
        (_, Unit::BytesPerSecond) => (1e-6, "Bandwidth", "MB/s"),
        (_, Unit::FlopsPerSecond) => (1e-9, "Rate", "Gflop/s"),
        _ => (1e6, "Latency", "us"),
    };
    let subject = [place(curve), memory(curve).into(), curve.workload.clone().unwrap_or_default()];
    let subject = Vec::from_iter(subject.into_iter().filter(|part| !part.is_empty())).join(", ");
    let mut lines = vec![String::new(), format!("# clferry {} test", title(curve.test))];
    lines.extend(
        [subject]
            .into_iter()
            .chain(pair(curve))
            .chain(caveats(std::slice::from_ref(curve)))
            .chain(curve.levels.iter().map(level))
            .map(|it| format!("# {}", text::plain(&it))),
    );
    let titles = [name, "P50", "P90", "P99"].map(|title| format!("{:>18}", format!("{title} ({unit})")));
    lines.push(format!("{:<10}{}", "# Size", titles.concat()));
    for point in &curve.points {
        let values =
            [point.mean, point.p50, point.p90, point.p99].map(|value| format!("{:>18.2}", value * scale));
        lines.push(format!("{:<10}{}", point.bytes, values.concat()));
    }
    lines.join("\n")
}
