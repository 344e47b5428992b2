//! `clferry evacuate`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::fixtures::{mix, sandbox, twins};
use crate::support::{Sandbox, send, wait_until};

/// A run that lasts for days.
const ENDLESS: &str = "run mix.json --set turns=100000000 --set pace=0.01 --detach";

fn place(sandbox: &Sandbox, run: &str) -> String {
    let status = sandbox.status(run);
    format!("{} on {}", status["state"].as_str().unwrap(), status["device"].as_str().unwrap())
}

fn fates(report: &Value) -> Value {
    report["runs"].as_array().unwrap().iter().map(|run| json!([run["name"], run["fate"]])).collect()
}

#[test]
fn every_run_moves_and_finishes_with_the_same_bits() {
    let sandbox = sandbox();
    sandbox.ok("run mix.json --name reference --out reference");
    sandbox.ok(&format!("{ENDLESS} --name busy"));
    sandbox.ok(&format!("{ENDLESS} --name elsewhere --device cl:0"));
    sandbox.ok("run mix.json --name held --out held --paused --detach");

    let report = sandbox.json("evacuate cpu");
    assert_eq!(fates(&report), json!([["busy", "moved"], ["held", "moved"]]));
    assert_eq!((&report["clear"], &report["other_processes"]), (&json!(true), &Value::Null));
    assert_eq!(["busy", "held"].map(|run| place(&sandbox, run)), ["running on cl:0", "paused on cl:0"]);
    sandbox.ok("resume held");
    sandbox.ok("wait held");
    assert_eq!(sandbox.read("held/state.npy"), sandbox.read("reference/state.npy"));
    sandbox.ok("evacuate cpu").says("other processes on it are unknown");
}

#[test]
fn an_evacuated_device_takes_no_run_until_undo() {
    let sandbox = twins();
    let marks = || {
        sandbox
            .json("devices")
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["evacuated"].clone())
            .collect::<Value>()
    };
    sandbox.ok(&format!("{ENDLESS} --name old"));
    sandbox.ok("stop old");
    sandbox.ok("evacuate cl:0");
    assert_eq!(marks(), json!([true, true, false, false]));
    sandbox.ok("devices").says("evacuated");

    for line in ["run mix.json", "run mix.json --device cl", "restart old --detach"] {
        assert_eq!(sandbox.json(line)["device"], "cl:1", "{line}");
    }
    for line in ["run mix.json --device cl:0", "migrate old cl:0", "evacuate cl:1 --to cl:0"] {
        sandbox.run(line).exits(2).says("`clferry evacuate cl:0 --undo`");
    }
    sandbox.ok("evacuate cl:0 --undo").says("takes runs again");
    assert_eq!(marks(), json!([true, false, false, false]));
    sandbox.ok("migrate old cl:0");
}

#[test]
fn a_bad_target_evacuates_nothing() {
    let sandbox = sandbox();
    sandbox.run("evacuate cpu --to cpu").exits(2).says("the device to evacuate");
    sandbox.run("evacuate cpu --to gpu").exits(2).says("present: cpu");
    sandbox.run("evacuate gpu").exits(2).says("present: cpu");
    assert_eq!(sandbox.json("run mix.json")["device"], "cpu");
}

#[test]
fn a_run_that_fits_nowhere_is_stopped_and_one_that_fits_further_on_goes_there() {
    let sandbox = sandbox();
    let small = sandbox.add_oclgrind();
    let devices = sandbox.json("devices");
    let large: Vec<_> = devices
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["id"].as_str())
        .filter(|id| *id != small)
        .collect();
    // The idle small device is tried before the busy large one.
    sandbox.ok(&format!("{ENDLESS} --name busy --device {}", large[1]));
    sandbox.ok(&format!("{ENDLESS} --name big --set n=40000000 --device {}", large[0]));
    assert_eq!(sandbox.json(&format!("evacuate {}", large[0]))["runs"][0]["to"], large[1]);

    let report = sandbox.json(&format!("evacuate {} --to {small}", large[1]));
    assert_eq!(fates(&report), json!([["big", "stopped"], ["busy", "moved"]]));
    let reason = report["runs"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("too large") && !reason.contains("stays on"), "{report}");
    sandbox.ok("verify big");
}

#[test]
fn a_run_that_only_places_steps_there_is_stopped_and_restarts_elsewhere() {
    let (mut sandbox, mut workload) = (sandbox(), mix());
    sandbox.set_env("POCL_DEVICES", "pthread pthread");
    workload["steps"][0]["steps"][0]["on"] = "cl:1".into();
    sandbox.write("mix.json", workload.to_string());
    sandbox.ok(&format!("{ENDLESS} --name placed"));
    sandbox.ok("evacuate cl:1").says("placed stopped at checkpoint 1: its workload puts steps on cl:1");
    sandbox.run("run mix.json").exits(2).says("cl:1 is evacuated");
    sandbox.ok("restart placed --detach");
    let devices = sandbox.json("devices");
    assert_eq!(sandbox.status("placed")["device_uuids"], json!([devices[0]["uuid"], devices[1]["uuid"]]));

    // With none of that kind left, the steps go where they are told.
    sandbox.ok("evacuate cl:0");
    sandbox.run("restart placed").exits(2).says("choose one with --device");
    sandbox.ok("restart placed --device cpu --detach");
    assert_eq!(sandbox.status("placed")["device_uuids"], json!([devices[0]["uuid"]]));
}

#[test]
fn a_run_that_does_not_leave_in_time_fails_the_evacuation_and_leaves_when_it_can() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{ENDLESS} --name frozen"));
    let pid = sandbox.status("frozen")["pid"].as_u64().unwrap() as u32;
    send(Signal::SIGSTOP, pid);
    let report = sandbox.run("evacuate cpu --within 1s --json").exits(1).says("frozen is still there").json();
    assert_eq!((fates(&report), &report["clear"]), (json!([["frozen", "stuck"]]), &json!(false)));

    // The move and the stop are both waiting for it, and either may come first.
    send(Signal::SIGCONT, pid);
    wait_until("its leaving", || {
        ["stopped on cpu", "running on cl:0"].contains(&&*place(&sandbox, "frozen"))
    });
}

#[test]
fn a_run_that_is_still_starting_is_waited_for() {
    let mut sandbox = sandbox();
    sandbox.use_own_cache();
    let (work, clang) = (sandbox.work(), clferry_engine::Clang::find().unwrap());
    let wait = format!(
        "touch {work:?}/compiling; while [ -d {work:?} ] && [ ! -e {work:?}/go ]; do sleep 0.02; done"
    );
    let slow =
        format!("#!/bin/sh\n[ \"$1\" = --version ] || {{ {wait}; }}\nexec {:?} \"$@\"\n", clang.path());
    sandbox.write("slow-clang", slow);
    fs::set_permissions(sandbox.path("slow-clang"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.set_env("CLFERRY_CLANG", sandbox.path("slow-clang"));
    let starting = sandbox.spawn(&format!("{ENDLESS} --name late"));
    wait_until("the start", || sandbox.path("compiling").exists());

    sandbox.run("evacuate cpu --within 1s").exits(1).says("still on its way there");
    sandbox.ok("evacuate cpu --undo");
    let evacuation = sandbox.spawn("evacuate cpu --within 10m --json");
    wait_until("the mark", || sandbox.json("devices")[0]["evacuated"] == true);
    sandbox.write("go", "");
    starting.wait().exits(0);
    assert_eq!(fates(&evacuation.wait().exits(0).json()), json!([["late", "moved"]]));
    assert_eq!(place(&sandbox, "late"), "running on cl:0");
}
