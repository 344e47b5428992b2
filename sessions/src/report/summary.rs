//! A report in numbers. It is the JSON format, and the tables of the others are made from it.

use clferry_engine::event::{Direction, Histogram, Rank, State};
use clferry_engine::workload::{Params, Rate};
use serde::Serialize;

use super::{History, Report};
use crate::state::{IncidentKind, Totals};

#[derive(Serialize)]
pub struct Summary<'a> {
    pub began: f64,
    pub ended: f64,
    pub host: Option<&'a str>,
    /// What the reader passed over.
    pub skipped: Option<String>,
    pub runs: Vec<RunSummary<'a>>,
    pub incidents: Vec<IncidentSummary<'a>>,
}

#[derive(Serialize)]
pub struct RunSummary<'a> {
    pub name: &'a str,
    pub workload: &'a str,
    pub params: &'a Params,
    /// The command line, if the job is a program.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub program: &'a [String],
    pub state: State,
    pub verified: Option<bool>,
    pub progress: Option<f64>,
    pub devices: Vec<&'a str>,
    /// The time in which it had a process and was not paused.
    pub running_s: f64,
    pub checkpoints: usize,
    pub migrations: usize,
    pub restarts: usize,
    /// Of all checkpoints and migrations together.
    pub pause_s: f64,
    pub longest_pause_s: f64,
    pub kernels: Vec<KernelSummary<'a>>,
    pub transfers: Vec<TransferSummary<'a>>,
    /// If there are several. The devices, kernels and transfers are then those of rank 0.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub ranks: &'a [Rank],
    pub rates: &'a [Rate],
}

#[derive(Serialize)]
pub struct KernelSummary<'a> {
    pub device: &'a str,
    pub kernel: &'a str,
    pub launches: u64,
    pub total_s: f64,
    pub execution: Spread,
    pub wait: Spread,
}

#[derive(Serialize)]
pub struct TransferSummary<'a> {
    pub device: &'a str,
    pub direction: Direction,
    pub bytes: u64,
    pub bytes_per_s: Option<f64>,
    pub latency: Spread,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub p50_s: Option<f64>,
    pub p95_s: Option<f64>,
    pub p99_s: Option<f64>,
}

#[derive(Serialize)]
pub struct IncidentSummary<'a> {
    pub t: f64,
    pub kind: IncidentKind,
    pub run: Option<&'a str>,
    pub text: &'a str,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report) -> Self {
        let (began, ended) = report.span();
        let incidents = report.incidents.iter().map(|incident| IncidentSummary {
            t: incident.t,
            kind: incident.kind,
            run: incident.run.as_deref(),
            text: &incident.text,
        });
        Self {
            began,
            ended,
            host: report.session.host.as_deref().or(report.runs.first().map(|run| &*run.state.start.host)),
            skipped: (!report.skipped.is_empty()).then(|| report.skipped.to_string()),
            runs: report.runs.iter().map(|run| RunSummary::of(run, ended)).collect(),
            incidents: incidents.collect(),
        }
    }
}

impl<'a> RunSummary<'a> {
    fn of(run: &'a History, ended: f64) -> Self {
        let running = run.stints_until(ended).filter(|(stint, _)| !stint.paused);
        let migrations = run.pauses.iter().filter(|pause| pause.is_migration).count();
        let pauses = run.pauses.iter().map(|pause| pause.seconds);
        let own = run.devices();
        let others = run
            .totals
            .iter()
            .filter(|(id, totals)| !totals.kernels.is_empty() && !own.contains(&id.as_str()));
        Self {
            name: &run.state.name,
            workload: &run.state.start.workload,
            params: &run.state.start.params,
            program: &run.state.start.program,
            state: run.state.state,
            verified: run.state.outcome.as_ref().and_then(|outcome| outcome.verified),
            progress: run.state.progress,
            devices: own.iter().copied().chain(others.map(|(id, _)| id.as_str())).collect(),
            running_s: running.fold(0.0, |total, (stint, to)| total + to - stint.from),
            checkpoints: run.pauses.len() - migrations,
            migrations,
            restarts: run.incidents.iter().filter(|incident| incident.kind == IncidentKind::Restart).count(),
            pause_s: pauses.clone().fold(0.0, |total, pause| total + pause),
            longest_pause_s: pauses.fold(0.0, f64::max),
            kernels: run.totals.iter().flat_map(|(device, totals)| kernels(device, totals)).collect(),
            transfers: run.totals.iter().flat_map(|(device, totals)| transfers(device, totals)).collect(),
            ranks: &run.state.ranks,
            rates: run.state.outcome.as_ref().map_or(&[], |outcome| &outcome.results.rates),
        }
    }
}

fn kernels<'a>(device: &'a str, totals: &'a Totals) -> impl Iterator<Item = KernelSummary<'a>> {
    totals.kernels.iter().map(move |(kernel, times)| KernelSummary {
        device,
        kernel,
        launches: times.run.count(),
        total_s: times.run.sum_s(),
        execution: Spread::of(&times.run),
        wait: Spread::of(&times.wait),
    })
}

fn transfers<'a>(device: &'a str, totals: &'a Totals) -> impl Iterator<Item = TransferSummary<'a>> {
    totals.transfers.iter().map(move |(&direction, transfers)| TransferSummary {
        device,
        direction,
        bytes: transfers.bytes,
        bytes_per_s: totals.bandwidth(direction),
        latency: Spread::of(&transfers.latency),
    })
}

impl Spread {
    fn of(histogram: &Histogram) -> Self {
        let [p50_s, p95_s, p99_s] = [0.5, 0.95, 0.99].map(|fraction| histogram.quantile(fraction));
        Self { p50_s, p95_s, p99_s }
    }

    pub fn values(self) -> [Option<f64>; 3] {
        [self.p50_s, self.p95_s, self.p99_s]
    }
}
