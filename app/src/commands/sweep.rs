//! `sweep`: a workload over sizes and devices. Each run is a process of its own, in a home of its own.

use std::fs::{self, File};
use std::iter::successors;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, bail, ensure};
use clferry_engine::device::{DeviceInfo, DeviceKind};
use clferry_engine::event::{Event, Outcome};
use clferry_engine::probe::{Curve, End, Point, Probe, Test, round_trip};
use clferry_engine::runs::Home;
use clferry_engine::workload::Workload;
use clferry_sessions::{Reader, Record, probe};
use serde_json::{Value, json};

use super::probe::{Format, devices_to_time, keep};
use super::{Result, signals};
use crate::cli::WorkloadArgs;
use crate::exit::Status;
use crate::output::Output;
use crate::progress::Progress;

const MOST_VALUES: usize = 64;
/// A run that is over sooner is done twice, since the first fills the driver's cache.
const SHORT_S: f64 = 3.0;
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: WorkloadArgs,
    /// The param that sets the size, and its values: n=256..4096 doubles, and class=S,W,A lists them
    #[arg(long, value_name = "NAME=VALUES", value_parser = values)]
    over: (String, Vec<String>),
    /// A device to run on; give it again for more [default: all but emulated ones]
    #[arg(short, long, value_delimiter = ',')]
    device: Vec<String>,
    /// A device gets no larger size after one that took it this long
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    give_up: humantime::Duration,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// One run that has ended well.
struct Trial {
    setting: String,
    computing_s: f64,
    elapsed_s: f64,
    buffers: Vec<u64>,
}

pub fn sweep(home: &Home, args: &Args, out: &mut Output) -> Result {
    let interrupt = Arc::new(AtomicBool::new(false));
    let raised = interrupt.clone();
    signals::hold(false)?.each(move |_, _| raised.store(true, Ordering::Relaxed));
    args.format.settle(out)?;
    let (WorkloadArgs { workload, set }, (param, values)) = (&args.workload, &args.over);
    // A mistake in any value shows before the first run.
    let mut name = String::new();
    for value in values {
        name =
            Workload::load(workload, &[&set[..], &[(param.clone(), value.clone())]].concat())?.name().into();
    }
    let mut devices = devices_to_time(home, &args.device)?;
    devices.retain(|device| !device.emulated || !args.device.is_empty());
    let mut result = Probe::begin(devices.clone(), false);
    Progress::during("sweeping", |progress| {
        for device in &devices {
            let (mut trials, mut errors) = (Vec::<Trial>::new(), Vec::new());
            for setting in values.iter().map(|value| format!("{param}={value}")) {
                progress.show("sweeping", None, &format!("{setting} on {}", device.id));
                let trial = best_trial(|| attempt(&args.workload, &setting, device, &interrupt));
                ensure!(!interrupt.load(Ordering::Relaxed), "the sweep was interrupted");
                match trial.context(setting) {
                    Ok(trial) => trials.push(trial),
                    Err(error) => errors.push(error),
                }
                if trials.last().is_some_and(|last| last.elapsed_s >= args.give_up.as_secs_f64()) {
                    break;
                }
            }
            errors.extend(curves(&name, device, &trials).map(|curves| result.curves.extend(curves)).err());
            for problem in errors.iter().map(|error| format!("{}: {error:#}", device.id)) {
                progress.note(&format!("error: {problem}"));
                result.problems.push(problem);
            }
        }
        Ok(())
    })?;
    ensure!(!result.curves.is_empty(), "no run of the sweep succeeded");
    keep(&result, home);
    match args.format {
        Format::Osu => out.line(&probe::osu(&result.curves))?,
        Format::Csv => out.bytes(&probe::csv(&result.curves, None)?)?,
        Format::Text | Format::Json => {
            let mut value = json!(result);
            value["verdicts"] = json!(probe::verdicts(&result.curves));
            out.result(&value, || probe::sweep_table(&result.curves))?;
        }
    }
    Ok(Status::passed(result.problems.is_empty()))
}

fn best_trial(attempt: impl Fn() -> anyhow::Result<Trial>) -> anyhow::Result<Trial> {
    let first = attempt()?;
    let second = (first.elapsed_s < SHORT_S).then(attempt).transpose()?;
    Ok(second.filter(|second| second.computing_s < first.computing_s).unwrap_or(first))
}

fn attempt(
    WorkloadArgs { workload, set }: &WorkloadArgs,
    setting: &str,
    device: &DeviceInfo,
    interrupt: &AtomicBool,
) -> anyhow::Result<Trial> {
    let folder = tempfile::tempdir()?;
    let (home, mut command) = (Home::at(folder.path())?, Command::new(env::current_exe()?));
    command.args(["run", "--json", "--name", "trial", "--device", &device.uuid, "--out"]);
    command
        .arg(folder.path().join("out"))
        .args(set.iter().map(|(name, value)| format!("--set={name}={value}")))
        .arg(format!("--set={setting}"));
    let workload = if workload.exists() { Path::new(".").join(workload) } else { workload.clone() };
    let answer = folder.path().join("answer");
    command.arg(workload).env("CLFERRY_HOME", folder.path());
    command.stdin(Stdio::null()).stdout(File::create(&answer)?).stderr(Stdio::null());
    let status = run_unless(interrupt, &mut command)?;
    let answer: Value = serde_json::from_slice(&fs::read(answer)?).unwrap_or_default();
    if !status.success() {
        bail!(
            ["error", "cause"]
                .iter()
                .find_map(|it| answer[it].as_str())
                .map_or(status.to_string(), str::to_owned)
        );
    }
    let (Outcome { kernels, elapsed_s, .. }, mut buffers) = (serde_json::from_value(answer)?, Vec::new());
    for record in Reader::open(&home.run("trial")?.log_path())?.flatten() {
        let Record::Run(entry) = record else { continue };
        match entry.event {
            Event::Started(start) => buffers = start.buffers.iter().map(|buffer| buffer.bytes).collect(),
            Event::Tick(tick) => {
                ensure!(tick.kernels_by_device.is_empty(), "some of its steps run on another device");
            }
            _ => {}
        }
    }
    let computing_s = kernels.values().map(|it| it.total_s).sum();
    Ok(Trial { setting: setting.into(), computing_s, elapsed_s, buffers })
}

fn run_unless(interrupt: &AtomicBool, command: &mut Command) -> std::io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    loop {
        if interrupt.load(Ordering::Relaxed) {
            child.kill()?;
        }
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None => thread::sleep(POLL),
        }
    }
}

/// `cpu` computes where the data is, so it has no transfers.
fn curves(workload: &str, device: &DeviceInfo, trials: &[Trial]) -> anyhow::Result<Vec<Curve>> {
    let curve = |test, seconds: Vec<f64>| {
        let point = |(trial, seconds): (&Trial, f64)| {
            let mut point = Point::of_times(trial.buffers.iter().sum(), vec![seconds]);
            point.setting = Some(trial.setting.clone());
            point
        };
        let mut curve = Curve::new(test, End::of(device), trials.iter().zip(seconds).map(point).collect());
        curve.workload = Some(workload.into());
        curve
    };
    let mut curves = vec![curve(Test::Computing, trials.iter().map(|trial| trial.computing_s).collect())];
    if device.kind != DeviceKind::Cpu {
        let sizes = Vec::from_iter(trials.iter().map(|trial| trial.buffers.clone()));
        curves.push(curve(Test::Transfer, round_trip(device, &sizes)?));
    }
    curves.retain(|curve| !curve.points.is_empty());
    Ok(curves)
}

fn values(text: &str) -> std::result::Result<(String, Vec<String>), String> {
    let (name, values) = text.split_once('=').ok_or("it is NAME=FROM..TO or NAME=ONE,ANOTHER")?;
    let values: Vec<_> = match values
        .split_once("..")
        .map(|(from, to)| [from, to].map(|it| it.trim().parse::<u64>()))
    {
        None => {
            values.split(',').map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()).collect()
        }
        Some([Ok(from @ 1..), Ok(to)]) if from <= to => {
            let doubled =
                successors(Some(from), |&value| (value < to).then(|| value.saturating_mul(2).min(to)));
            doubled.map(|value| value.to_string()).collect()
        }
        Some(_) => return Err("a range goes from a whole number above 0 up to another".into()),
    };
    let is_repeated = values.iter().enumerate().any(|(index, value)| values[..index].contains(value));
    match values.len() {
        1..=MOST_VALUES if !is_repeated => Ok((name.trim().into(), values)),
        _ => Err(format!("it takes 1 to {MOST_VALUES} different values")),
    }
}
