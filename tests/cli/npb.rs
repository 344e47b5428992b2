//! IS and FT of the NAS Parallel Benchmarks.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Journey, Running, Sandbox};

const WORKLOADS: [&str; 2] = ["npb-is", "npb-ft"];

/// Of a run that has verified.
#[track_caller]
fn rate(outcome: &Value) -> &Value {
    assert_eq!(outcome["verified"], true, "{outcome}");
    let rate = &outcome["rates"][0];
    let [operations, elapsed, mops] =
        ["operations", "elapsed_s", "mop_per_s"].map(|key| rate[key].as_f64().unwrap());
    assert!((mops * 1e6 * elapsed / operations - 1.0).abs() < 1e-9, "{rate}");
    rate
}

fn verify(sandbox: &Sandbox, device: &str, classes: &[&str]) {
    for workload in WORKLOADS {
        for class in classes {
            let outcome = sandbox.json(&format!("run {workload} --set class={class} --device {device}"));
            assert_eq!(rate(&outcome)["devices"], json!([device]));
        }
    }
}

#[test]
fn the_small_classes_verify_on_the_cpu() {
    verify(&Sandbox::new(), "cpu", &["S", "W"]);
}

#[test]
fn the_small_classes_verify_on_a_driver() {
    verify(&Sandbox::new(), "cl:0", &["S", "W"]);
}

#[test]
fn the_small_classes_verify_on_the_emulated_ve() {
    verify(&Sandbox::new(), "ve:emu", &["S", "W"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_large_classes_verify_on_the_gpu() {
    verify(&Sandbox::with_every_device(), "gpu:0", &["A", "B", "C"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_large_classes_verify_when_they_leave_the_gpu_half_way() {
    let sandbox = Sandbox::with_every_device();
    for workload in WORKLOADS {
        for class in ["A", "B", "C"] {
            let mut journey = Journey::begin(&sandbox, &format!("{workload} --set class={class}"), "gpu:0");
            journey.advance(0.5);
            journey.migrate("cpu");
            journey.advance(0.7);
            journey.migrate("gpu:0");
            assert_eq!(rate(&journey.finish())["devices"], json!(["gpu:0", "cpu"]));
            sandbox.ok("rm journey");
        }
    }
}

#[test]
fn the_rate_spans_a_migration_and_a_restart_but_not_their_pauses() {
    for workload in WORKLOADS {
        let sandbox = Sandbox::new();
        let mut journey = Journey::begin(&sandbox, workload, "cpu");
        let began = Instant::now();
        journey.advance(0.5);
        journey.migrate("cl:0");
        journey.advance(0.7);
        sandbox.ok("pause journey");
        let before = began.elapsed();
        // A rate that counted this would have taken longer than the job has run.
        std::thread::sleep(before.min(Duration::from_secs(2)) + Duration::from_millis(500));
        journey.restart("ve:emu");
        let resumed = Instant::now();
        let outcome = journey.finish();
        let (rate, running) = (rate(&outcome), before + resumed.elapsed());
        assert_eq!(rate["devices"], json!(["cpu", "cl:0", "ve:emu"]));
        assert!(rate["elapsed_s"].as_f64().unwrap() < running.as_secs_f64(), "{rate} in {running:?}");
    }
}

#[test]
fn outputs_and_operation_counts_are_the_official_ones() {
    let sandbox = Sandbox::new();
    sandbox.ok("run npb-is").says("Mop/s (keys ranked)").says("the sum 51.0 matches");
    sandbox.ok("run npb-ft").says("Mop/s (floating point)");
    let [ranked, floating] =
        WORKLOADS.map(|name| rate(&sandbox.json(&format!("wait {name}")))["operations"].as_f64().unwrap());
    assert_eq!([ranked, floating.round()], [655_360.0, 177_166_956.0]);

    let script = "import numpy as np
keys, sums = np.load('keys.npy'), np.load('checksums.npy')
assert keys.dtype == np.int32 and keys.shape == (65536,) and (np.diff(keys) >= 0).all()
assert list(keys.searchsorted([50, 158, 310, 1697, 1855])) == [10, 28, 356, 64907, 65453]
assert sums.shape == (6, 2) and np.allclose(sums[5], [554.2683411902, 493.2597244941], rtol=1e-12, atol=0)";
    Running::start(sandbox.program("/usr/bin/python3").args(["-c", script])).wait().exits(0);
}

#[test]
fn a_wrong_class_is_told_the_right_ones() {
    for workload in WORKLOADS {
        let run = Sandbox::new().run(&format!("run {workload} --set class=D")).exits(2);
        run.says("`class` cannot be `D`: choose from `S`, `W`, `A`, `B`, `C`");
    }
}

/// Runs a workload with `step` put before the last step of a kernel, and gives the buffers whose checks fail.
fn failures_with(workload: &str, step: Value, before: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/workloads");
    let read = |extension| std::fs::read_to_string(format!("{folder}/{workload}.{extension}")).unwrap();
    let (text, launch) = (read("json"), format!("{{\"kernel\": \"{before}\""));
    let (plain, _) = text.split_once("\"cluster\"").unwrap();
    let (head, tail) = text.split_at(plain.rfind(&launch).unwrap());
    sandbox.write("corrupt.json", format!("{head}{step}, {tail}"));
    sandbox.write(&format!("{workload}.cl"), read("cl"));
    let outcome = sandbox.run("run corrupt.json --json").exits(1).json();
    assert_eq!([&outcome["state"], &outcome["verified"]], [&json!("failed"), &json!(false)]);
    let failed = outcome["checks"].as_array().unwrap().iter().filter(|check| check["passed"] == false);
    failed.map(|check| check["buffer"].clone()).collect()
}

#[test]
fn corrupted_keys_fail_verification() {
    let alter = |buffer| json!({"kernel": "alter", "global": [1], "args": [buffer, 30, "bound"]});
    // Wrong ranks, a descent, and a result that is in order but has lost its keys.
    assert_eq!(failures_with("npb-is", alter("keys"), "count"), ["passes", "sorted"]);
    assert_eq!(failures_with("npb-is", alter("sorted"), "test_order"), ["passes", "sorted"]);
    assert_eq!(failures_with("npb-is", json!({"fill": "sorted", "value": 7}), "test_order"), ["sorted"]);
}

#[test]
fn a_corrupted_field_fails_verification() {
    let four_lines_again = json!({
        "kernel": "transform_yz", "global": [4, "ny/8", 1], "local": [4, "ny/8", 1],
        "args": ["field", "roots", "row", "plane"]
    });
    assert_eq!(failures_with("npb-ft", four_lines_again, "checksum"), ["checksums"]);
    // Transforming infinities gives NaNs.
    let infinities = json!({"fill": "field", "value": "inf"});
    assert_eq!(failures_with("npb-ft", infinities, "transform_yz"), ["checksums"]);
}
