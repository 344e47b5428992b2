//! Moving a job between devices, and steps that are pinned to one.

use procfs::process::Process;
use serde_json::json;

use crate::churn::{self, ENDLESS};
use crate::support::Sandbox;

/// Moves a busy run, and checks that it goes on there with its buffers right.
#[track_caller]
pub fn hop(sandbox: &Sandbox, from: &str, to: &str) {
    let moved = sandbox.json(&format!("migrate churn {to}"));
    assert_eq!(
        [&moved["from"], &moved["to"], &moved["in_kernel"]],
        [&json!(from), &json!(to), &json!(false)]
    );
    assert!(moved["pause_s"].as_f64() > Some(0.0), "{moved}");
    assert_eq!(sandbox.status("churn")["device"], to);
    sandbox.goes_on("churn");
    sandbox.ok("checkpoint churn");
    sandbox.audit("churn");
}

fn pinned() -> Sandbox {
    let (sandbox, mut workload) = (churn::sandbox(), churn::workload());
    workload["steps"][0]["steps"][1]["on"] = "cl:1".into();
    sandbox.write("churn.json", workload.to_string());
    sandbox
}

#[test]
fn a_busy_run_moves_there_and_back() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --device cl:0 --detach"));
    hop(&sandbox, "cl:0", "cl:1");
    hop(&sandbox, "cl:1", "cl:0");
    sandbox.ok("migrate churn cl:0").says("already on cl:0");
    sandbox.run("migrate churn gpu").exits(2).says("cl:1");
}

#[test]
fn the_source_s_memory_is_given_back() {
    const BALLAST: u64 = 256 << 20;
    let (sandbox, mut workload) = (churn::sandbox(), churn::workload());
    workload["buffers"]["ballast"] = json!({"type": "uchar", "count": BALLAST});
    sandbox.write("churn.json", workload.to_string());
    sandbox.ok("run churn.json --paused --detach");
    let process = Process::new(sandbox.status("churn")["pid"].as_i64().unwrap() as i32).unwrap();
    let resident = || process.status().unwrap().rssanon.unwrap() * 1024;
    let before = resident();
    assert!(before > BALLAST);
    for device in ["cl:1", "cl:0", "cpu"] {
        sandbox.ok(&format!("migrate churn {device}"));
        assert!(resident() < before + BALLAST / 2, "{} bytes, from {before}", resident());
    }
}

#[test]
fn a_job_moves_to_another_driver_and_ends_there() {
    let sandbox = churn::sandbox();
    let (oclgrind, pocl) = (sandbox.add_oclgrind(), sandbox.device_of("Portable"));
    sandbox.hold(&format!("run churn.json --device {pocl}"), 1);
    sandbox.ok("stop churn");
    sandbox.second_third("");
    sandbox.ok("restart churn --paused --detach");
    assert_eq!(sandbox.json(&format!("migrate churn {oclgrind}"))["bytes"], 3 * 4 * 4096);
    assert_eq!(sandbox.status("churn")["state"], "paused");
    sandbox.ok("resume churn");
    assert_eq!(sandbox.finishes("wait churn")["device"], oclgrind);
}

#[test]
fn a_request_names_its_device_whatever_the_asker_s_numbers() {
    let sandbox = churn::sandbox();
    sandbox.ok("run churn.json --paused --detach");
    // The run has not seen this driver, and may know its number as another device.
    let oclgrind = sandbox.add_oclgrind();
    sandbox.run(&format!("migrate churn {oclgrind}")).exits(1).says("stays on cpu");
}

#[test]
fn pinned_steps_survive_a_restart() {
    let sandbox = pinned();
    sandbox.hold("run churn.json", 1);
    assert_eq!(sandbox.status("churn")["device_uuids"].as_array().unwrap().len(), 2);
    sandbox.ok("checkpoint churn");
    sandbox.kill("churn");
    sandbox.hold("restart churn", 2);
    assert_eq!(sandbox.status("churn")["device_uuids"].as_array().unwrap().len(), 2);
    sandbox.ok("stop churn");
    assert_eq!(sandbox.finishes("restart churn --device cl:1")["device"], "cl:1");
}

#[test]
fn a_run_moves_beside_its_pinned_steps_and_onto_their_device() {
    let sandbox = pinned();
    sandbox.ok(&format!("run churn.json {ENDLESS} --detach"));
    for (from, to, devices) in [("cpu", "cl:0", 2), ("cl:0", "cl:1", 1), ("cl:1", "cpu", 1)] {
        hop(&sandbox, from, to);
        assert_eq!(sandbox.status("churn")["device_uuids"].as_array().unwrap().len(), devices);
    }
}
