//! The real binary on a 160x48 pseudo-terminal: how fast it answers, and what it costs to leave open.
//!
//! Runs are real ones on PoCL. The day-long sessions are made up, with four ticks a second.

#[path = "../../tests/workbench/console.rs"]
pub mod console;
#[path = "../../tests/support/mod.rs"]
pub mod support;
#[path = "../../tests/workbench/synthetic.rs"]
pub mod synthetic;

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use clferry_engine::runs::Home;
use console::Console;
use procfs::process::Process;
use support::Sandbox;
use synthetic::{HEADER, Script, TICK_S};

const SIZE: (u16, u16) = (160, 48);
const RUNS: usize = 50;
const LIGHT_RUN: &str = "run demo --detach --set n=32 --set turns=1000000";
const CPU_SAMPLE: Duration = Duration::from_secs(20);
/// Long enough for the charts to be full.
const WARM_UP: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Report {
    misses: u32,
}

impl Report {
    fn line(&mut self, what: &str, value: f64, unit: &str, target: Option<f64>) {
        let is_missed = target.is_some_and(|target| value > target);
        self.misses += u32::from(is_missed);
        let verdict = if is_missed { "MISSED" } else { "met" };
        let target = target.map(|target| format!("target {target} {unit}: {verdict}")).unwrap_or_default();
        println!("{what:<52}{value:>8.2} {unit:<4}{target}");
    }

    /// The target applies to the given quantile.
    fn times(&mut self, what: &str, mut times: Vec<Duration>, (quantile, target_ms): (f64, f64)) {
        times.sort();
        for (name, at) in [("median", 0.5), ("p99", 0.99), ("worst", 1.0)] {
            let time = times[(at * times.len() as f64).ceil() as usize - 1];
            if at != 0.99 || times.len() >= 100 {
                let what = format!("{what}, {name} of {}", times.len());
                self.line(&what, time.as_secs_f64() * 1e3, "ms", (at == quantile).then_some(target_ms));
            }
        }
    }
}

fn main() -> Result<ExitCode> {
    let mut report = Report::default();
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts =
        [("cpu", cpu as fn(&mut Report) -> Result<()>), ("keys", keys), ("seek", seek), ("memory", memory)];
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part(&mut report)?;
        }
    }
    Ok(if report.misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn process(console: &Console) -> Result<Process> {
    Ok(Process::new(console.pid().try_into()?)?)
}

/// In percent of one core, over all its threads.
fn cpu_share(console: &Console) -> Result<f64> {
    let ticks = || Ok::<_, anyhow::Error>(process(console)?.stat().map(|stat| stat.utime + stat.stime)?);
    let before = ticks()?;
    sleep(CPU_SAMPLE);
    Ok((ticks()? - before) as f64 / procfs::ticks_per_second() as f64 / CPU_SAMPLE.as_secs_f64() * 100.0)
}

fn resident_mib(console: &Console) -> Result<f64> {
    Ok((process(console)?.stat()?.rss * procfs::page_size()) as f64 / f64::from(1 << 20))
}

fn cpu(report: &mut Report) -> Result<()> {
    let sandbox = Sandbox::new();
    let mut bench = Console::open(&sandbox, "", SIZE);
    report.line("processor, idle", cpu_share(bench.sees("cl:1"))?, "%", Some(1.0));
    sandbox.ok(LIGHT_RUN);
    sleep(WARM_UP);
    report.line("processor, watching a run", cpu_share(bench.sees("● running"))?, "%", Some(5.0));
    Ok(())
}

fn keys(report: &mut Report) -> Result<()> {
    let sandbox = Sandbox::new();
    (0..RUNS).for_each(|_| _ = sandbox.ok(&format!("{LIGHT_RUN} --set pace=0.25")));
    sleep(WARM_UP);
    let all = format!(" of {RUNS} ");
    let start = |_| {
        let began = Instant::now();
        let mut bench = Console::open(&sandbox, "", SIZE);
        let first = bench.until("a frame", |screen| screen.contains("q quit"));
        let full = bench.until("all runs", |screen| screen.contains(&all));
        bench.sees("cl:1").press("q").exits(0);
        (first - began, full - began)
    };
    let (first, full): (Vec<_>, Vec<_>) = (0..20).map(start).unzip();
    report.times("first frame, 50 runs", first, (1.0, 100.0));
    report.times("all 50 runs listed", full, (f64::NAN, 0.0));

    let mut bench = Console::open(&sandbox, "", SIZE);
    bench.sees(&all).sees("cl:1").press("g");
    let mut times = Vec::new();
    for _ in 0..5 {
        for (key, row) in (2..=RUNS).map(|row| ("j", row)).chain((1..RUNS).rev().map(|row| ("k", row))) {
            sleep(Duration::from_millis(23));
            let (shown, pressed) = (format!(" {row}{all}"), Instant::now());
            times.push(bench.press(key).until(&shown, |screen| screen.contains(&shown)) - pressed);
        }
    }
    report.times("key to frame, 50 runs", times, (0.99, 16.0));
    report.line("processor, watching 50 runs", cpu_share(&bench)?, "%", None);
    report.line("memory, watching 50 runs", resident_mib(&bench)?, "MiB", None);
    Ok(())
}

/// The lines of one hour of a run called `demo`, with a checkpoint every half minute.
fn hour(index: u32) -> String {
    let mut script = Script::new();
    for tick in 0..14_400 {
        let t = f64::from(index) * 3600.0 + f64::from(tick) * TICK_S;
        script.tick(t, "demo", t / 200_000.0, 1e-3);
        if tick % 120 == 0 {
            script.checkpointed(t, "demo", "gpu:0", t as u64 / 30, t / 200_000.0);
        }
    }
    script.text.split_off(HEADER.len())
}

fn seek(report: &mut Report) -> Result<()> {
    let sandbox = Sandbox::new();
    let mut script = Script::new();
    script.started(0.0, "demo", "gpu:0", None);
    let day: String = [script.text].into_iter().chain((0..24).map(hour)).collect();
    sandbox.write("day.jsonl", &day);
    report.line("a session of 24 hours", day.len() as f64 / 1e6, "MB", None);

    let began = Instant::now();
    let mut replay = Console::open(&sandbox, "replay day.jsonl --paused --mouse", SIZE);
    let first = replay.until("a frame", |screen| screen.contains("q quit")) - began;
    let indexed = replay.until("its length", |screen| screen.contains("/ 23:59:59")) - began;
    report.line("its first frame", first.as_secs_f64() * 1e3, "ms", Some(100.0));
    report.line("reading it through, once", indexed.as_secs_f64(), "s", None);
    let clock = |screen: &str| screen.lines().next().map(str::to_owned);
    // Clicks all over the replay's bar, never twice in a row on the same cell.
    let jump = |count: u16| {
        let (before, click) =
            (clock(&replay.text()), format!("\x1b[<0;{};{}M", 19 + count * 47 % 121, SIZE.1 - 2));
        let pressed = Instant::now();
        replay.press(&click).until("another time", |screen| clock(screen) != before) - pressed
    };
    report.times("seek in it", (1..=242).map(jump).collect(), (1.0, 100.0));
    report.line("memory, replaying it", resident_mib(&replay)?, "MiB", None);
    Ok(())
}

/// Hours of telemetry are added to a paused run's log as fast as the workbench takes them.
fn memory(report: &mut Report) -> Result<()> {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{LIGHT_RUN} --paused"));
    let mut log = File::options().append(true).open(Home::at(&sandbox.home())?.run("demo")?.log_path())?;
    let mut bench = Console::open(&sandbox, "", SIZE);
    bench.sees("‖ paused");
    let mut resident = Vec::new();
    for index in 0..48 {
        log.write_all(hour(index).as_bytes())?;
        bench.sees(&format!(" {}% ", ((index + 1) * 3600 - 1) / 2000));
        resident.push(resident_mib(&bench)?);
    }
    for hours in [1, 12, 24, 48] {
        report.line(&format!("memory after {hours} h of a run's events"), resident[hours - 1], "MiB", None);
    }
    report.line("growth from 12 h to 48 h", resident[47] - resident[11], "MiB", Some(2.0));
    Ok(())
}
