//! A summary as sentences and tables, which the text format prints and the HTML page shows.

use std::io::{self, Write};

use clferry_engine::event::Direction;
use clferry_engine::probe::Unit;

use super::summary::{RunSummary, Spread, Summary};
use crate::probe;
use crate::text::{self, plain};

pub struct Table {
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", plain(&headline(summary)))?;
    for run in &summary.runs {
        writeln!(
            out,
            "\n{}\n{}",
            plain(run.name),
            text::table(&[], facts(run).map(|(name, value)| [name.to_owned(), value]))
        )?;
        [kernels(run), transfers(run)].iter().try_for_each(|table| table.write(out))?;
    }
    incidents(summary).write(out)
}

impl Table {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let header: Vec<_> = self.header.iter().map(|title| title.to_uppercase()).collect();
        writeln!(out, "\n{}", text::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), &self.rows))
    }
}

pub fn headline(summary: &Summary) -> String {
    let host = summary.host.map(|host| format!(" on {host}")).unwrap_or_default();
    let skipped = summary.skipped.as_ref().map(|skipped| format!("; {skipped}")).unwrap_or_default();
    format!(
        "{} from {}{host}{skipped}",
        text::seconds(summary.ended - summary.began),
        text::timestamp(summary.began)
    )
}

pub fn facts(run: &RunSummary) -> impl Iterator<Item = (&'static str, String)> {
    let verdict = run.verified.map_or("", |passed| if passed { ", verified" } else { ", a check failed" });
    let pauses =
        format!("{} in all, {} at most", text::seconds(run.pause_s), text::seconds(run.longest_pause_s));
    let counts = [(run.checkpoints, "checkpoint"), (run.migrations, "migration"), (run.restarts, "restart")];
    let counts = counts.map(|(count, what)| format!("{count} {what}{}", if count == 1 { "" } else { "s" }));
    // A run that was killed has written no ending.
    let caveat = if run.state.is_live() { " when last heard of" } else { "" };
    let job = match run.program {
        [] => ("workload", format!("{} {}", run.workload, text::params(run.params))),
        command => ("program", command.join(" ")),
    };
    let at = run.progress.map(|part| format!(" at {}", text::percent(Some(part)))).unwrap_or_default();
    let rank =
        if run.ranks.is_empty() { String::new() } else { format!(", as rank 0 of {}", run.ranks.len()) };
    let facts = [
        job,
        ("state", format!("{}{at}{verdict}{caveat}", run.state)),
        ("ran", format!("{} on {}{rank}", text::seconds(run.running_s), run.devices.join(", "))),
        ("had", counts.join(", ")),
        ("pauses", pauses),
    ];
    facts.into_iter().chain(run.rates.iter().map(|rate| ("rate", text::rate(rate))))
}

pub fn kernels(run: &RunSummary) -> Table {
    let rows = run.kernels.iter().map(|kernel| {
        let first = [
            kernel.kernel.into(),
            kernel.device.into(),
            kernel.launches.to_string(),
            text::seconds(kernel.total_s),
        ];
        [&first[..], &durations(kernel.execution), &durations(kernel.wait)].concat()
    });
    let header = &["Kernel", "Device", "Launches", "Total", "p50", "p95", "p99", "Wait p50", "p95", "p99"];
    Table { header, rows: rows.collect() }
}

pub fn transfers(run: &RunSummary) -> Table {
    let rows = run.transfers.iter().map(|moved| {
        let direction = match moved.direction {
            Direction::ToDevice => "to device",
            Direction::ToHost => "to host",
            Direction::OnDevice => "on device",
        };
        let rate = moved.bytes_per_s.map_or("-".into(), |rate| probe::value(Unit::BytesPerSecond, rate));
        [
            &[direction.into(), moved.device.into(), text::bytes(moved.bytes), rate][..],
            &durations(moved.latency),
        ]
        .concat()
    });
    Table { header: &["Transfer", "Device", "Size", "Rate", "p50", "p95", "p99"], rows: rows.collect() }
}

pub fn incidents(summary: &Summary) -> Table {
    let rows = summary.incidents.iter().map(|incident| {
        vec![clock(incident.t - summary.began), incident.run.unwrap_or("-").into(), incident.text.into()]
    });
    Table { header: &["At", "Run", "Incident"], rows: rows.collect() }
}

/// Such as `1:02:03.4`.
pub fn clock(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    format!("{}:{:02}:{:02}.{}", tenths / 36_000, tenths / 600 % 60, tenths / 10 % 60, tenths % 10)
}

fn durations(spread: Spread) -> [String; 3] {
    spread.values().map(|seconds| seconds.map_or("-".into(), text::seconds))
}
