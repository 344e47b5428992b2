//! `doctor --self-test`: real work on one device. Each trial is a process of its own, in a home of its own.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use clferry_engine::device::{self, DeviceInfo};
use serde_json::Value;

use super::Result;
use super::doctor::{Finding, Verdict, finding, report};
use crate::output::Output;
use crate::progress::Progress;

const FILES: [(&str, &str); 3] = [
    ("cut.json", include_str!("../../../assets/self-test/cut.json")),
    ("task.json", include_str!("../../../assets/self-test/task.json")),
    ("task.c", include_str!("../../../assets/self-test/task.c")),
];

/// What each tries, and the bundled workload that does.
const WORKLOADS: [(&str, &str); 5] = [
    ("atomics", "histogram"),
    ("divergent loops", "mandelbrot"),
    ("barriers and square roots", "nbody"),
    ("built-in functions", "options"),
    ("gathers", "spmv"),
];

pub fn run(wanted: &str, out: &mut Output) -> Result {
    let (device, folder) = (device::select(&device::discover().devices, Some(wanted))?, tempfile::tempdir()?);
    FILES.into_iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    let mut trials = Vec::from_iter(WORKLOADS.map(|(what, name)| (what, vec!["run", name])));
    trials.push(("a launch that is cut", vec!["drill", "cut.json"]));
    trials.extend(device.runs_tasks().then(|| ("a task", vec!["run", "task.json"])));
    let findings = Progress::during(&format!("testing {}", device.id), |_| {
        trials.iter().map(|(what, command)| attempt(device, folder.path(), what, command)).collect()
    });
    report(findings, out)
}

fn attempt(device: &DeviceInfo, folder: &Path, what: &str, words: &[&str]) -> Finding {
    let output = env::current_exe().and_then(|clferry| {
        let mut command = Command::new(clferry);
        command.args(words).args(["--json", "--device", &device.uuid]).current_dir(folder);
        command.env("CLFERRY_HOME", folder.join("home")).stdin(Stdio::null()).output()
    });
    let failure = output.map_or_else(
        |error| Some(error.to_string()),
        |output| {
            let result: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            let reason = ["error", "cause", "failure"].into_iter().find_map(|field| result[field].as_str());
            let is_right = result["verified"] == true || result["passed"] == true;
            (!is_right).then(|| reason.map_or(output.status.to_string(), str::to_owned))
        },
    );
    match failure {
        None => finding(&device.id, Verdict::Ok, format!("{what}: the result is right")),
        Some(reason) => finding(&device.id, Verdict::Error, format!("{what}: {reason}")),
    }
}
