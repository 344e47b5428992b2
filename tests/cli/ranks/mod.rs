//! Runs under `mpirun`. How fast they are is for `engine/benches/ranks.py`.

mod control;
mod gpu;
mod mergers;
mod probe;
mod programs;
mod steps;

use clferry_engine::control::Request;
use serde_json::Value;

use crate::support::{Ended, Running, Sandbox};

/// Otherwise `mpirun` lingers for seconds after a failure.
const BRISK: &str = "--mca odls_base_sigkill_timeout 0";

#[track_caller]
fn says_once(ended: &Ended, words: &str) {
    assert_eq!(format!("{}{}", ended.stdout, ended.stderr).matches(words).count(), 1, "{words:?} in {ended}");
}

/// Each rank's value of a field.
fn column(outcome: &Value, field: &str) -> Vec<Value> {
    outcome["ranks"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|rank| rank.pointer(field).unwrap().clone())
        .collect()
}

impl Sandbox {
    fn on_ranks(&self, ranks: usize, line: &str) -> Running {
        self.mpirun(&format!("{BRISK} -n {ranks} clferry --json {line}"))
    }

    /// The outcome of a command that succeeds.
    #[track_caller]
    fn json_on_ranks(&self, ranks: usize, line: &str) -> Value {
        self.on_ranks(ranks, line).wait().exits(0).json()
    }

    /// Waits for the run to be there, and lets it go on until rank 0 is so far.
    #[track_caller]
    fn lead_to(&self, run: &str, mark: f64) {
        self.wait_for_status(run, |status| status["state"] == "paused" || status["state"] == "running");
        self.advance(run, mark);
    }

    #[track_caller]
    fn release(&self, run: &str) {
        self.request(run, &Request::Hold { at: None, then: None });
    }
}
