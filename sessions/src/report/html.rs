//! A page with charts that has no script and loads nothing. maud escapes all that goes into it.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{self, Axis, MARKS};
use super::summary::{RunSummary, Summary};
use super::tables::{self, Table};
use super::{History, Report};
use crate::text::{self, plain};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = Summary::of(report);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "clferry session " (text::timestamp(summary.began)) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { "clferry session" }
                p.lead { (plain(&tables::headline(&summary))) }
                @for (history, run) in report.runs.iter().zip(&summary.runs) {
                    @let to = if run.state.is_live() { summary.ended } else { history.state.last_heard };
                    (section(history, run, Axis { origin: summary.began, from: history.state.began, to }))
                }
                section { h2 { "Incidents" } (table(&tables::incidents(&summary))) }
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn section(history: &History, run: &RunSummary, axis: Axis) -> Markup {
    let deepest = history.samples.iter().map(|sample| sample.queue_depth).max().unwrap_or_default().max(1);
    let latencies = [
        chart::latency(history, axis, "Execution time", |sample| sample.run),
        chart::latency(history, axis, "Queue wait", |sample| sample.wait),
        chart::latency(history, axis, "Transfer latency", |sample| sample.transfer),
    ];
    html! {
        section {
            h2 { (plain(run.name)) }
            dl { @for (name, value) in tables::facts(run) { dt { (name) } dd { (plain(&value)) } } }
            figure {
                figcaption { "Timeline" @for (_, mark, name) in MARKS { span.key { (mark) " " (name) } } }
                (chart::timeline(history, axis))
            }
            @if run.progress.is_some() {
                (chart::linear(history, axis, "Progress", (1.0, "100%".into()), |sample| sample.progress))
            }
            @for figure in latencies.into_iter().flatten() { (figure) }
            (chart::linear(history, axis, "Queue depth", (deepest.into(), deepest.to_string()), |sample| {
                Some(sample.queue_depth.into())
            }))
            (table(&tables::kernels(run)))
            (table(&tables::transfers(run)))
        }
    }
}

fn table(Table { header, rows }: &Table) -> Markup {
    html! {
        @if !rows.is_empty() {
            table {
                thead { tr { @for title in *header { th scope="col" { (title) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (plain(cell)) } } } } }
            }
        }
    }
}
