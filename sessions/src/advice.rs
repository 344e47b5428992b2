//! What a migration would cost a run and what it would bring, by what has been measured.

use std::fmt;

use clferry_engine::device::DeviceInfo;
use clferry_engine::event::{Direction, Migration};
use clferry_engine::probe::{Curve, Test};
use serde::Serialize;

use crate::state::RunState;
use crate::{Session, text};

/// About what a driver reaches with pageable memory.
const GUESSED_BYTES_PER_S: f64 = 5e9;
/// What a pause takes without any bytes.
const FIXED_S: f64 = 1e-3;
/// Less than this measures latency and not bandwidth.
const ENOUGH_BYTES: u64 = 1 << 20;
/// A sweep's point stands for a job whose buffers are within this factor of its own.
const SIZE_SLACK: u64 = 2;

/// What a figure rests on, the best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// This run has moved between the same two devices, or has been on both.
    ThisRun,
    /// Another run of the same job has been on the target.
    SameJob,
    Sweep,
    Probe,
    /// Transfers out of the source and into the target were timed.
    Transfers,
    Guess,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    pub from: String,
    pub to: String,
    pub bytes: u64,
    /// The part of `bytes` that keeps changing, and so moves in the pause.
    pub changing_bytes: u64,
    pub pause_s: f64,
    pub pause_basis: Basis,
    /// The time there over the time here, at the least and at the most.
    pub time_ratio: Option<[f64; 2]>,
    pub time_basis: Option<Basis>,
    pub left_here_s: Option<f64>,
    /// With the pause.
    pub left_there_s: Option<[f64; 2]>,
}

impl Advice {
    pub fn new(session: &Session, run: &RunState, target: &DeviceInfo) -> Self {
        let bytes = run.resident_bytes();
        let changing_bytes = run.changing_bytes.map_or(bytes, |changing| changing.min(bytes));
        let stays = run.device.uuid == target.uuid;
        let (pause_s, pause_basis) =
            if stays { (0.0, Basis::ThisRun) } else { pause(session, run, target, changing_bytes) };
        let (time_ratio, time_basis) = time_ratio(session, run, target).unzip();
        let left_here_s = run.time_left();
        Self {
            from: run.device.id.clone(),
            to: target.id.clone(),
            bytes,
            changing_bytes,
            pause_s,
            pause_basis,
            time_ratio,
            time_basis,
            left_here_s,
            left_there_s: time_ratio
                .zip(left_here_s)
                .map(|(ratios, left)| ratios.map(|ratio| pause_s + left * ratio)),
        }
    }

    /// The time left there or, for a job that tells no progress, its speed there.
    pub fn outlook(&self) -> Option<String> {
        let span =
            |[least, most]: [String; 2]| if least == most { least } else { format!("{least} to {most}") };
        let by_speed = |[least, most]: [f64; 2]| {
            let times = |ratio: f64| {
                format!("{:.*}x", if ratio < 1.0 { 2 } else { usize::from(ratio < 10.0) }, ratio)
            };
            format!("{} the time", span([least, most].map(times)))
        };
        self.left_there_s.map(|left| span(left.map(text::seconds))).or(self.time_ratio.map(by_speed))
    }

    /// Whether the job would end sooner, if that is clear.
    pub fn pays(&self) -> Option<bool> {
        let [least, most] = self
            .left_there_s
            .zip(self.left_here_s)
            .map(|(there, here)| there.map(|it| it / here))
            .or(self.time_ratio)?;
        ((least < 1.0) == (most < 1.0)).then_some(most < 1.0)
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ThisRun => "as before",
            Self::SameJob => "as another run",
            Self::Sweep => "by a sweep",
            Self::Probe => "by a probe",
            Self::Transfers => "by its transfers",
            Self::Guess => "a guess",
        })
    }
}

fn pause(session: &Session, run: &RunState, target: &DeviceInfo, bytes: u64) -> (f64, Basis) {
    let as_before = |from: &DeviceInfo, to: &DeviceInfo| {
        let Migration { pause_s, bytes: all, live_bytes, .. } =
            run.migrations.iter().rfind(|earlier| earlier.from == from.id && earlier.to == to.id)?;
        let is_alike = (0.8..1.25).contains(
            &((bytes + ENOUGH_BYTES) as f64 / (all.saturating_sub(*live_bytes) as f64 + ENOUGH_BYTES as f64)),
        );
        is_alike.then_some((*pause_s, Basis::ThisRun))
    };
    let by_probe = || {
        let rate =
            session.measures.link(Test::Migration, &run.device.uuid, &target.uuid)?.nearest(bytes)?.p50;
        (rate > 0.0).then(|| (FIXED_S + bytes as f64 / rate, Basis::Probe))
    };
    let by_transfers = || {
        let rates =
            [rate(session, &run.device, Direction::ToHost), rate(session, target, Direction::ToDevice)];
        let moving = rates.iter().map(|rate| bytes as f64 / rate.unwrap_or(GUESSED_BYTES_PER_S));
        (FIXED_S + moving.sum::<f64>(), if rates.contains(&None) { Basis::Guess } else { Basis::Transfers })
    };
    as_before(&run.device, target)
        .or_else(by_probe)
        .or_else(|| as_before(target, &run.device))
        .unwrap_or_else(by_transfers)
}

/// From the run that has moved the most bytes that way on the device.
fn rate(session: &Session, device: &DeviceInfo, direction: Direction) -> Option<f64> {
    let there = session.runs.values().filter(|run| run.device.uuid == device.uuid);
    let moved = there
        .filter_map(|run| Some((run.here.transfers.get(&direction)?.bytes, run.here.bandwidth(direction)?)));
    moved.filter(|(bytes, _)| *bytes >= ENOUGH_BYTES).max_by_key(|(bytes, _)| *bytes).map(|(_, rate)| rate)
}

fn time_ratio(session: &Session, run: &RunState, target: &DeviceInfo) -> Option<([f64; 2], Basis)> {
    let ends = [&run.device.uuid, &target.uuid];
    let by_pace = |other: &RunState| Some([run.pace_on(ends[0])? / other.pace_on(ends[1])?; 2]);
    let by_same_job = || {
        let job = |run: &RunState| {
            (run.start.workload.clone(), run.start.params.clone(), run.start.program.clone())
        };
        session.runs.values().filter(|other| job(other) == job(run)).find_map(|other| by_pace(other))
    };
    let bytes = run.resident_bytes();
    // Both devices' values of one test, at the size that is nearest to the job's.
    let values = |test, workload: Option<&String>| {
        let value = |uuid: &String| {
            let is_it =
                |it: &&Curve| it.test == test && it.from.uuid == *uuid && it.workload.as_ref() == workload;
            let curve = session.measures.latest().find(is_it)?;
            let point = curve.nearest(bytes)?;
            // A sweep over a param that changes no buffer does not tell which point is the job's.
            let is_clear = curve.points.iter().filter(|it| it.bytes == point.bytes).count() == 1;
            (is_clear && point.p50 > 0.0).then_some((point.bytes, point.p50))
        };
        value(ends[0]).zip(value(ends[1]))
    };
    // Only the kernels' part of the time changes.
    let overall = |ratio: f64| run.busy().map_or(ratio, |busy| 1.0 - busy + busy * ratio);
    let by_sweep = || {
        let ((size, here), (same_size, there)) = values(Test::Computing, Some(&run.start.workload))?;
        let is_near = size.max(bytes) <= size.min(bytes).saturating_mul(SIZE_SLACK);
        (size == same_size && is_near).then(|| [overall(there / here); 2])
    };
    // A kernel is bound by memory, by arithmetic, or by something in between.
    let by_probe = || {
        let ratio = |test| values(test, None).map(|((_, here), (_, there))| overall(here / there));
        let (one, other) = ratio(Test::MemoryBandwidth).zip(ratio(Test::Arithmetic))?;
        Some([one.min(other), one.max(other)])
    };
    let ratios = [
        (by_pace(run), Basis::ThisRun),
        (by_same_job(), Basis::SameJob),
        (by_sweep(), Basis::Sweep),
        (by_probe(), Basis::Probe),
    ];
    // With several devices, nothing but its own past tells which part of its time would change.
    let usable = if run.has_one_device() { ratios.len() } else { 1 };
    ratios.into_iter().take(usable).find_map(|(ratios, basis)| Some((ratios?, basis)))
}
