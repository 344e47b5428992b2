//! One table: a row for each sample and incident in time order, then a row for each kernel on each device.

use std::io::{self, Write};

use serde::Serialize;

use super::summary::Summary;
use super::{History, Report};
use crate::state::{Percentiles, Sample};
use crate::text;

const HEADER: [&str; 18] = [
    "time",
    "seconds",
    "kind",
    "run",
    "device",
    "text",
    "progress",
    "queue_depth",
    "launches",
    "execution_p50_s",
    "execution_p95_s",
    "execution_p99_s",
    "wait_p50_s",
    "wait_p95_s",
    "wait_p99_s",
    "transfer_p50_s",
    "transfer_p95_s",
    "transfer_p99_s",
];

#[derive(Default, Serialize)]
struct Row {
    time: String,
    seconds: f64,
    kind: String,
    run: String,
    device: String,
    text: String,
    progress: Option<f64>,
    queue_depth: Option<u32>,
    launches: Option<u64>,
    execution: [Option<f32>; 3],
    wait: [Option<f32>; 3],
    transfer: [Option<f32>; 3],
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = Summary::of(report);
    let at = |t: f64, kind: &str| Row {
        time: text::timestamp(t),
        seconds: ((t - summary.began) * 1e3).round() / 1e3,
        kind: kind.to_owned(),
        ..Row::default()
    };
    let sample = |run: &History, sample: &Sample| Row {
        run: cell(&run.state.name),
        device: cell(run.device_at(sample.t)),
        progress: sample.progress,
        queue_depth: Some(sample.queue_depth),
        execution: spread(sample.run),
        wait: spread(sample.wait),
        transfer: spread(sample.transfer),
        ..at(sample.t, "sample")
    };
    let mut rows: Vec<_> =
        report.runs.iter().flat_map(|run| run.samples.iter().map(move |each| sample(run, each))).collect();
    rows.extend(summary.incidents.iter().map(|incident| Row {
        run: cell(incident.run.unwrap_or_default()),
        text: cell(incident.text),
        ..at(incident.t, &format!("{:?}", incident.kind).to_lowercase())
    }));
    rows.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    for run in &summary.runs {
        rows.extend(run.kernels.iter().map(|kernel| Row {
            run: cell(run.name),
            device: cell(kernel.device),
            text: cell(kernel.kernel),
            launches: Some(kernel.launches),
            execution: kernel.execution.values().map(|seconds| Some(seconds? as f32)),
            wait: kernel.wait.values().map(|seconds| Some(seconds? as f32)),
            ..at(summary.ended, "kernel")
        }));
    }

    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    writer.write_record(HEADER)?;
    rows.iter().try_for_each(|row| writer.serialize(row)).map_err(|error| match error.into_kind() {
        // Unwrapped, so that a reader who has left is seen as one.
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })?;
    writer.flush()
}

fn spread(percentiles: Option<Percentiles>) -> [Option<f32>; 3] {
    percentiles.map_or([None; 3], |Percentiles { p50, p95, p99 }| [p50, p95, p99].map(Some))
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
pub(crate) fn cell(users_text: &str) -> String {
    let text = text::plain(users_text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into_owned() }
}
