//! What fails around a job does not cost its work.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::churn::{self, ENDLESS, UNHELD};
use crate::support::Sandbox;

#[track_caller]
fn refuses_to_move_to_oclgrind(sandbox: &Sandbox, cause: &str) {
    let (oclgrind, pocl) = (sandbox.add_oclgrind(), sandbox.device_of("Portable"));
    sandbox.ok(&format!("run churn.json {UNHELD} --device {pocl} --paused --detach"));
    sandbox.run(&format!("migrate churn {oclgrind}")).exits(1).says(&format!("stays on {pocl}")).says(cause);
    sandbox.ok("resume churn");
    assert_eq!(sandbox.finishes("wait churn")["device"], pocl);
    sandbox.ok("logs churn").says(cause);
}

#[test]
fn a_target_that_is_too_small_is_refused() {
    let (sandbox, mut workload) = (churn::sandbox(), churn::workload());
    workload["buffers"]["ballast"] = json!({"type": "uchar", "count": 130 << 20});
    sandbox.write("churn.json", workload.to_string());
    refuses_to_move_to_oclgrind(&sandbox, "128.0 MiB");
}

#[test]
fn a_target_that_cannot_build_the_source_is_refused() {
    let sandbox = churn::sandbox();
    let header = String::from_utf8(sandbox.read("mix.h")).unwrap();
    sandbox
        .write("mix.h", format!("#ifndef POCL_DEVICE_ADDRESS_BITS\n#error only for PoCL\n#endif\n{header}"));
    refuses_to_move_to_oclgrind(&sandbox, "only for PoCL");
}

#[test]
fn a_full_disk_fails_the_checkpoint_and_not_the_run() {
    let (sandbox, mut workload) = (churn::sandbox(), churn::workload());
    let noise: Vec<_> = (0..3 << 20).map(churn::mix32).collect();
    sandbox.write("noise.npy", crate::npy::encode(&noise));
    workload["buffers"]["noise"] = json!({"type": "uint", "from": "noise.npy"});
    sandbox.write("churn.json", workload.to_string());
    // In blocks of 512 bytes, which leaves the driver room for its cache.
    let mut run =
        sandbox.shell(&format!("ulimit -f 16000 && exec \"$CLFERRY\" run churn.json {UNHELD} --paused"));
    run.wait_to_say("started");
    run.signal(Signal::SIGTERM);
    run.wait_to_say("the checkpoint failed");
    for line in ["checkpoint churn", "stop churn"] {
        sandbox.run(line).exits(1).says("the run goes on").says("File too large");
    }
    let files = sandbox.home().join("runs/churn/checkpoints").read_dir().unwrap();
    assert_eq!(files.count(), 1, "only the lock takes up room");
    sandbox.ok("resume churn");
    run.wait().exits(0).says("verified now");
}

#[test]
fn checkpoints_go_on_once_the_store_is_back() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --store scratch --detach"));
    fs::remove_dir_all(sandbox.path("scratch")).unwrap();
    sandbox.write("scratch", "");
    sandbox.run("checkpoint churn").exits(1).says("scratch");
    sandbox.goes_on("churn");
    fs::remove_file(sandbox.path("scratch")).unwrap();
    sandbox.ok("stop churn");
    sandbox.audit("churn");
}

#[test]
fn a_run_does_not_stop_without_its_final_copy() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json --final safe/last", 1);
    fs::remove_dir(sandbox.path("safe")).unwrap();
    sandbox.run("stop churn").exits(1).says("the final copy of checkpoint 1 failed");
    let status = sandbox.status("churn");
    assert_eq!([&status["state"], &status["checkpoint"]], [&json!("running"), &json!(1)]);
    fs::create_dir(sandbox.path("safe")).unwrap();
    sandbox.ok("stop churn");
    assert_eq!(sandbox.audit("safe/last"), 60);
}

#[test]
fn a_failed_save_keeps_a_checkpoint_of_the_end() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    fs::create_dir(sandbox.path("end.npy")).unwrap();
    sandbox.ok("resume churn");
    sandbox
        .run("wait churn")
        .exits(1)
        .says("cannot save")
        .says("`clferry restart churn` goes on from checkpoint 1");
    assert_eq!(sandbox.audit("churn"), 180);
    sandbox.finishes("restart churn --out elsewhere");
}

#[test]
fn a_wild_pointer_ends_only_its_own_run() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    sandbox.write("wild.cl", "kernel void wild(ulong address) { *(volatile global int *)address = 1; }");
    sandbox.write(
        "wild.json",
        r#"{"source": "wild.cl", "steps": [{"kernel": "wild", "global": [1], "args": [8]}]}"#,
    );
    for (device, end) in [("cl", "lost"), ("cpu", "the kernel wild")] {
        let start =
            format!("ulimit -c 0 && \"$CLFERRY\" run wild.json --device {device} --name {device} --detach");
        sandbox.shell(&start).wait().exits(0);
        sandbox.run(&format!("wait {device}")).exits(1).says(end);
    }
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}

#[test]
fn the_final_copy_stands_in_for_a_store_that_fails() {
    let sandbox = churn::stopped("--store scratch --final last");
    sandbox.hold("restart churn", 2);
    let lock = sandbox.path("scratch/churn/clferry-store.lock");
    fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
    sandbox.ok("stop churn").says("checkpoint 2");
    sandbox.run("wait churn").exits(75);
    sandbox.ok("logs churn").says("only the final copy");
    assert_eq!(sandbox.checkpoint_ids("churn"), [1, 2]);
    sandbox.ok("checkpoints churn").says("only in");
    sandbox.ok("verify churn").says("checkpoint 2 is intact");
    assert_eq!(["last", "churn", "churn --from 1"].map(|source| sandbox.audit(source)), [120, 120, 60]);
    assert!(!sandbox.path("last.clferry-store").exists());
    fs::remove_dir(lock).unwrap();
    sandbox.ok("restart churn --paused --detach").says("restarted from checkpoint 2");
}

#[test]
fn a_run_tells_its_true_state_when_its_home_is_full() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    std::os::unix::fs::symlink("/dev/full", sandbox.home().join("runs/churn/run.draft")).unwrap();
    sandbox.ok("migrate churn cl:1");
    assert_eq!(sandbox.status("churn")["device"], "cl:1");
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}

#[test]
fn a_reader_that_leaves_fails_nothing_and_keeps_nothing_waiting() {
    let sandbox = churn::sandbox();
    let script = r#"{ "$CLFERRY" run churn.json --detach; echo "run: $?" >&2; } | true
                    { "$CLFERRY" logs churn --follow; echo "logs: $?" >&2; } | head -1"#;
    sandbox.shell(script).wait().exits(0).says("run: 0").says("logs: 0");
}
