//! A job whose result shows any launch that was lost, repeated or reordered.
//!
//! Its pace holds it for an hour after each third. A restart does not owe that hour, so a test finds the job
//! at a known place however slow the machine is. [`ENDLESS`] keeps it busy instead.

use serde_json::{Value, json};

use crate::npy;
use crate::support::Sandbox;

pub const UNHELD: &str = "--set hold=0";
pub const ENDLESS: &str = "--set hold=0 --set turns=1000000000";
/// A kernel that never ends.
pub const SPIN: &str = "spin.json";

const COUNT: u32 = 4096;
const TURNS: u32 = 90;

pub const HEADER: &str = "uint mix32(uint x) { x ^= x >> 16; x *= 0x7feb352du; return x ^ (x >> 15); }\n";
const SOURCE: &str = r#"#include "mix.h"
kernel void churn(global const uint *now, global uint *next, uint t) {
    next[get_global_id(0)] = mix32(now[get_global_id(0)] + t);
}
kernel void stir(global uint *next, global float *chaos) {
    size_t i = get_global_id(0);
    next[i] += 1;
    chaos[i] = sin(3.7f * chaos[i] + i);
}
kernel void spin(volatile global uint *flag) { while (!*flag); }
"#;

pub fn mix32(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x ^ (x >> 15)
}

/// Element `index` after so many launches.
fn element(index: u32, launches: u32) -> u32 {
    let launch =
        |x: u32, n: u32| if n.is_multiple_of(2) { mix32(x.wrapping_add(n / 2)) } else { x.wrapping_add(1) };
    (0..launches).fold(mix32(index), launch)
}

fn array(launches: u32) -> Vec<u32> {
    (0..COUNT).map(|index| element(index, launches)).collect()
}

pub fn workload() -> Value {
    json!({
        "source": "churn.cl",
        "params": {"turns": TURNS, "hold": 3600},
        "buffers": {
            "now": {"type": "uint", "from": "start.npy", "save": "end.npy"},
            "next": {"type": "uint", "count": COUNT},
            "chaos": {"type": "float", "count": COUNT, "save": "chaos.npy"}
        },
        "steps": [{"repeat": "turns", "index": "t", "pace": "hold * max(0, 1 - (t + 1) % 30)", "steps": [
            {"kernel": "churn", "global": [COUNT], "local": [64], "args": ["now", "next", "t"]},
            {"kernel": "stir", "global": [COUNT], "local": [64], "args": ["next", "chaos"]},
            {"swap": ["now", "next"]}
        ]}],
        "checks": [{"buffer": "now", "equals": "expected.npy"}]
    })
}

/// Has `churn.json` and [`SPIN`] in its working folder.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_churn();
    sandbox
}

/// A sandbox whose run `churn` was stopped after its first third, with checkpoint 1.
pub fn stopped(options: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.hold(&format!("run churn.json {options}"), 1);
    sandbox.ok("stop churn");
    sandbox
}

impl Sandbox {
    pub fn write_churn(&self) {
        self.write("mix.h", HEADER);
        self.write("churn.cl", SOURCE);
        self.write("churn.json", workload().to_string());
        self.write("start.npy", npy::encode(&array(0)));
        self.write("expected.npy", npy::encode(&array(2 * TURNS)));
        let spin = json!({
            "source": "churn.cl",
            "buffers": {"flag": {"type": "uint", "count": 1}},
            "steps": [{"kernel": "spin", "global": [1], "args": ["flag"]}]
        });
        self.write(SPIN, spin.to_string());
    }

    /// Detaches `line`, and waits until the run has done so many thirds. Gives what the command said.
    #[track_caller]
    pub fn hold(&self, line: &str, thirds: u32) -> String {
        let started = self.ok(&format!("{line} --detach --json"));
        self.wait_for_thirds(started.json()["name"].as_str().unwrap(), thirds);
        started.stderr
    }

    #[track_caller]
    pub fn wait_for_thirds(&self, run: &str, thirds: u32) {
        let status = self.wait_for_status(run, |status| {
            let is_there = status["progress"].as_f64() > Some(f64::from(thirds) / 3.0 - 1e-3);
            !status.is_null() && (is_there || status["state"] != "running")
        });
        assert_eq!(status["state"], "running", "{status}");
        assert!(status["progress"].as_f64() < Some(f64::from(thirds) / 3.0 + 0.02), "{status}");
    }

    /// Restarts `churn` from its first third, and stops it after its second.
    #[track_caller]
    pub fn second_third(&self, options: &str) -> String {
        let said = self.hold(&format!("restart churn {options}"), 2);
        self.ok("stop churn");
        said
    }

    /// Runs `line`, which must bring the job to its right end with each launch done once.
    #[track_caller]
    pub fn finishes(&self, line: &str) -> Value {
        let outcome = self.json(line);
        assert_eq!([&outcome["state"], &outcome["verified"]], [&json!("finished"), &json!(true)]);
        assert_eq!(
            [&outcome["kernels"]["churn"]["launches"], &outcome["kernels"]["stir"]["launches"]],
            [TURNS; 2]
        );
        let saved = std::fs::read(self.work().join(outcome["saved"][0]["path"].as_str().unwrap())).unwrap();
        assert!(npy::decode(&saved) == array(2 * TURNS));
        outcome
    }

    /// Checks that a checkpoint's buffers agree with its place in the job. Gives its launches.
    #[track_caller]
    pub fn audit(&self, source: &str) -> u32 {
        let launches = self.json(&format!("inspect {source}"))["launches"].as_u64().unwrap() as u32;
        let newest = if launches.is_multiple_of(2) { "now" } else { "next" };
        self.ok(&format!("inspect {source} --buffer {newest} -o audit.npy"));
        let held = npy::decode(&self.read("audit.npy"));
        for index in [0, COUNT / 2, COUNT - 1] {
            assert_eq!(held[index as usize], element(index, launches), "after {launches} launches");
        }
        launches
    }

    #[track_caller]
    pub fn checkpoint_ids(&self, run: &str) -> Vec<u64> {
        let listed = self.json(&format!("checkpoints {run}"));
        listed.as_array().unwrap().iter().map(|checkpoint| checkpoint["id"].as_u64().unwrap()).collect()
    }

    /// Waits until the run is seen to have come further than it is now.
    #[track_caller]
    pub fn goes_on(&self, run: &str) {
        let before = self.status(run)["progress"].as_f64();
        let moved = |status: &Value| status["progress"].as_f64() > before || status["state"] != "running";
        assert_eq!(self.wait_for_status(run, moved)["state"], "running");
    }
}
