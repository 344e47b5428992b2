//! A sweep as a table, and from which size each device beats the host's cores.

use std::fmt;

use clferry_engine::probe::{Curve, End, Point, Test};
use serde::Serialize;

use super::{caveats, size};
use crate::text;

const BAR: usize = 30;

/// How one device compares with another.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub device: End,
    pub against: End,
    /// The setting from which on it is faster at every size that both ran.
    pub wins_from: Option<String>,
    /// The same if its buffers are there already.
    pub wins_without_transfer_from: Option<String>,
}

/// One device at one size.
struct Row<'a> {
    device: &'a End,
    computing: &'a Point,
    transfer_s: f64,
}

impl Row<'_> {
    fn total_s(&self) -> f64 {
        self.computing.p50 + self.transfer_s
    }
}

/// By device, then in the order of the settings.
fn rows(curves: &[Curve]) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for Curve { from: device, points, .. } in curves.iter().filter(|curve| curve.test == Test::Computing) {
        let transfers = curves.iter().find(|it| it.test == Test::Transfer && it.from == *device);
        for computing in points {
            let transfer =
                transfers.and_then(|it| it.points.iter().find(|it| it.setting == computing.setting));
            rows.push(Row { device, computing, transfer_s: transfer.map_or(0.0, |it| it.p50) });
        }
    }
    rows
}

/// Each device against `cpu`, or else against the first.
pub fn verdicts(curves: &[Curve]) -> Vec<Verdict> {
    let rows = rows(curves);
    let devices = Vec::from_iter(rows.chunk_by(|one, other| one.device == other.device));
    let Some(base) = devices.iter().find(|rows| rows[0].device.id == "cpu").or(devices.first()) else {
        return Vec::new();
    };
    let verdict = |own: &&[Row]| {
        let wins_from = |time: &dyn Fn(&Row) -> f64| {
            let rival =
                |row: &Row| base.iter().find(|it| it.computing.setting == row.computing.setting).map(time);
            let contests = own.iter().rev().filter_map(|row| Some((row, time(row) < rival(row)?)));
            contests.take_while(|&(_, wins)| wins).last().and_then(|(row, _)| row.computing.setting.clone())
        };
        Verdict {
            device: own[0].device.clone(),
            against: base[0].device.clone(),
            wins_from: wins_from(&|row| row.total_s()),
            wins_without_transfer_from: wins_from(&|row| row.computing.p50),
        }
    };
    devices.iter().filter(|rows| rows[0].device != base[0].device).map(verdict).collect()
}

pub fn sweep_table(curves: &[Curve]) -> String {
    let rows = rows(curves);
    let rivals =
        |row: &Row| Vec::from_iter(rows.iter().filter(|it| it.computing.setting == row.computing.setting));
    let mut ordered = Vec::from_iter(&rows);
    ordered.sort_by_key(|row| rows.iter().position(|it| it.computing.setting == row.computing.setting));
    let lines = ordered.into_iter().map(|row| {
        let (rivals, total_s) = (rivals(row), row.total_s());
        let longest = rivals.iter().map(|it| it.total_s()).fold(f64::MIN_POSITIVE, f64::max);
        let cells = |seconds: f64| (seconds / longest * BAR as f64).round().clamp(0.0, BAR as f64) as usize;
        let bar = "#".repeat(cells(row.computing.p50))
            + &"-".repeat(cells(total_s).max(1).saturating_sub(cells(row.computing.p50)));
        let is_first = std::ptr::eq(rivals[0], row);
        let problem = [row.computing.setting.clone().unwrap_or_default(), size(row.computing.bytes)];
        let is_fastest = rivals.len() > 1 && rivals.iter().all(|it| it.total_s() >= total_s);
        let times = [row.computing.p50, row.transfer_s, total_s].map(text::seconds);
        let mut line = Vec::from(if is_first { problem } else { Default::default() });
        line.extend(
            [row.device.id.clone()]
                .into_iter()
                .chain(times)
                .chain([if is_fastest { "fastest" } else { "" }.into(), bar]),
        );
        line
    });
    let table =
        text::table(&["SETTING", "BUFFERS", "DEVICE", "COMPUTING #", "TRANSFER -", "TOTAL", "", ""], lines);
    let sentences = verdicts(curves).into_iter().map(|verdict| verdict.to_string()).chain(caveats(curves));
    [table, Vec::from_iter(sentences).join("\n")].join("\n\n").trim_end().into()
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (device, against) = (&self.device.id, &self.against.id);
        match (&self.wins_from, &self.wins_without_transfer_from) {
            (Some(with), Some(without)) if with != without => {
                write!(
                    f,
                    "{device} beats {against} from {with} on, and from {without} if its buffers are there already"
                )
            }
            (Some(with), _) => write!(f, "{device} beats {against} from {with} on"),
            (None, Some(without)) => {
                write!(f, "{device} beats {against} only if its buffers are there already, from {without} on")
            }
            (None, None) => write!(f, "{device} does not beat {against} at the largest of these sizes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_wins_from_where_it_stays_ahead() {
        let curve = |test, id: &str, seconds: [f64; 4]| {
            let mut end = End::host();
            end.id = id.into();
            let point = |(n, seconds)| {
                let mut point = Point::of_times(n, vec![seconds]);
                point.setting = Some(format!("n={n}"));
                point
            };
            Curve::new(test, end, (1..).zip(seconds).map(point).collect())
        };
        let curves = [
            curve(Test::Computing, "gpu:0", [1.0, 3.0, 3.0, 3.0]),
            curve(Test::Transfer, "gpu:0", [0.0, 1.0, 2.0, 4.0]),
            curve(Test::Computing, "cpu", [2.0, 2.0, 4.0, 8.0]),
        ];
        let said = Vec::from_iter(verdicts(&curves).iter().map(Verdict::to_string));
        assert_eq!(said, ["gpu:0 beats cpu from n=4 on, and from n=3 if its buffers are there already"]);
        let table = sweep_table(&curves);
        let last = Vec::from_iter(table.lines().nth(7).unwrap().split_whitespace()).join(" ");
        assert_eq!(last, "n=4 4 B gpu:0 3.00 s 4.00 s 7.00 s fastest ###########---------------");
    }
}
