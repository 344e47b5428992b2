//! A probe on one page: the point of each curve that is quoted, the caches, and the links between devices and ranks.

use clferry_engine::probe::{Curve, End, Probe, Test};

use super::{caveats, change, memory, pair, place, size, title, value};
use crate::state::Measures;
use crate::text;

/// With the change since `earlier`, if that is given.
pub fn summary(probe: &Probe, earlier: Option<&Measures>) -> String {
    let depth = if probe.full { "full" } else { "quick" };
    let ranks = probe.ranks.map(|ranks| format!(" with {ranks} ranks")).unwrap_or_default();
    let taken = text::timestamp(probe.taken);
    let head = format!("{depth} probe {} of {}{ranks}, {taken}", probe.name, probe.host);
    let measures = Measures::from_iter(&probe.curves);
    let matrices = [Test::Latency, Test::Bandwidth, Test::Migration].into_iter().filter_map(|test| {
        let ends = ends(&measures, test);
        let header = Vec::from_iter(
            [format!("{} to", title(test))].into_iter().chain(ends.iter().map(|end| end.id.clone())),
        );
        let rows = matrix(&measures, test, &ends);
        (!rows.is_empty()).then(|| text::table(&Vec::from_iter(header.iter().map(String::as_str)), rows))
    });
    // Between two devices the matrices say enough, unless there is a change to show.
    let is_listed = |curve: &&Curve| {
        earlier.is_some()
            || curve.to.as_ref().is_none_or(|to| to.is_host() || curve.from.is_host() || *to == curve.from)
    };
    let (mut listed, of_ranks): (Vec<_>, Vec<_>) = probe.curves.iter().partition(|it| it.distance.is_none());
    listed.retain(is_listed);
    let pairs = of_ranks
        .chunk_by(|one, other| one.distance == other.distance)
        .map(|curves| format!("{}\n{}", pair(curves[0]).unwrap_or_default(), headlines(curves, earlier)));
    let parts = [head, headlines(&listed, earlier), caches(probe)]
        .into_iter()
        .chain(matrices)
        .chain(pairs)
        .chain(caveats(&probe.curves));
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
}

/// A row for each of `ends`: its name, and the quoted median of the link from it to each.
pub fn matrix(measures: &Measures, test: Test, ends: &[End]) -> Vec<Vec<String>> {
    let cell = |from: &End, to: &End| {
        let point = measures.link(test, &from.uuid, &to.uuid).and_then(Curve::headline);
        point.map_or("-".into(), |point| value(test.unit(), point.p50))
    };
    ends.iter()
        .map(|from| [from.id.clone()].into_iter().chain(ends.iter().map(|to| cell(from, to))).collect())
        .collect()
}

/// In the order of their first link.
fn ends(measures: &Measures, test: Test) -> Vec<End> {
    let mut ends = Vec::new();
    for end in measures.local().filter(|curve| curve.test == test).map(|curve| &curve.from) {
        ends.extend((!ends.contains(end)).then(|| end.clone()));
    }
    ends
}

fn headlines(curves: &[&Curve], earlier: Option<&Measures>) -> String {
    let header = ["TEST", "OF", "MEMORY", "AT", "MEAN", "P50", "P90", "P99", "EARLIER P50", "CHANGE"];
    let row = |curve: &&Curve| {
        let (point, unit) = (curve.headline()?, curve.test.unit());
        let at = if point.bytes == 0 { String::new() } else { size(point.bytes) };
        let mut row = vec![title(curve.test), place(curve), memory(curve).into(), at];
        row.extend([point.mean, point.p50, point.p90, point.p99].map(|it| value(unit, it)));
        if let Some(earlier) = earlier {
            let then = earlier.latest().find(|it| it.is_like(curve)).and_then(|it| it.at(point.bytes));
            row.extend(then.map_or(["-".into(), String::new()], |it| {
                [value(unit, it.p50), change(unit, it.p50, point.p50)]
            }));
        }
        Some(row)
    };
    if curves.is_empty() {
        return String::new();
    }
    text::table(&header[..if earlier.is_some() { 10 } else { 8 }], curves.iter().filter_map(row))
}

fn caches(probe: &Probe) -> String {
    let levels = probe.curves.iter().flat_map(|curve| curve.levels.iter().map(move |level| (curve, level)));
    let rows = Vec::from_iter(levels.map(|(curve, level)| {
        let [found, stated] =
            [level.bytes, level.stated_bytes].map(|bytes| bytes.map(size).unwrap_or_default());
        let is_shared = level.bytes.zip(level.stated_bytes).is_some_and(|(found, stated)| found < stated / 2);
        let remark = if is_shared { "far less: it may be shared, as in a virtual machine" } else { "" };
        [place(curve), level.name.clone(), text::seconds(level.latency_s), found, stated, remark.into()]
    }));
    if rows.is_empty() {
        String::new()
    } else {
        text::table(&["MEMORY OF", "LEVEL", "LATENCY", "UP TO", "SYSTEM SAYS", ""], rows)
    }
}
