//! `--store`, `--keep` and `--final`.

use std::fs;

use crate::churn;
use crate::support::Sandbox;

const BATCH: &str = "run churn.json --name churn --resume --store scratch";

fn forget_home(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.home()).unwrap();
}

#[test]
fn only_the_newest_are_kept() {
    let sandbox = churn::stopped("");
    let mut newest = 1;
    for (option, kept) in [("", vec![3, 4, 5]), ("--keep 2", vec![8, 9])] {
        sandbox.ok(&format!("restart churn --paused --detach {option}"));
        for stop in ["", "", "", "--stop"] {
            newest += 1;
            assert_eq!(sandbox.json(&format!("checkpoint churn {stop}"))["id"], newest);
        }
        assert_eq!(sandbox.checkpoint_ids("churn"), kept);
    }
}

#[test]
fn a_store_outlives_the_home() {
    let sandbox = churn::stopped("--store scratch");
    assert!(!sandbox.home().join("runs/churn/checkpoints").exists());
    forget_home(&sandbox);
    sandbox
        .run("run churn.json --name churn --store scratch")
        .exits(2)
        .says("scratch/churn")
        .says("--resume");
    sandbox.run(&format!("{BATCH} --set turns=91")).exits(2).says("another workload");
    sandbox.hold(BATCH, 2);
    sandbox.ok("stop churn");
    sandbox.finishes(BATCH);
}

#[test]
fn a_restart_can_change_the_store() {
    let sandbox = churn::stopped("--store old");
    sandbox.ok("restart churn --store new --paused --detach");
    sandbox.kill("churn");
    assert!(!sandbox.path("old/churn").exists());
    assert_eq!(sandbox.checkpoint_ids("churn"), [2]);

    fs::rename(sandbox.path("new"), sandbox.path("moved by hand")).unwrap();
    sandbox.second_third("--store 'moved by hand'");
    sandbox.finishes("restart churn");
}

#[test]
fn a_restart_leaves_another_job_s_store_alone() {
    let (mine, theirs) = (churn::stopped(""), churn::stopped("--store shared --set hold=3601"));
    let line = format!("restart churn --keep 1 --store '{}'", theirs.path("shared").display());
    mine.run(&line).exits(2).says("another run");
    fs::remove_dir_all(mine.home().join("runs/churn/checkpoints")).unwrap();
    mine.run(&line).exits(2).says("another run");
    assert_eq!(theirs.checkpoint_ids("churn"), [1]);
}

#[test]
fn the_final_copy_carries_a_job_from_one_scratch_disk_to_the_next() {
    let batch = format!("{BATCH} --final last");
    let sandbox = churn::stopped("--store scratch --final last");
    fs::rename(sandbox.path("scratch"), sandbox.path("first node")).unwrap();
    assert!(sandbox.hold(&batch, 2).contains("the final copy"));
    assert_eq!(sandbox.json("checkpoint churn --stop")["id"], 2);

    // Back on the first node, whose checkpoint is older than the copy.
    fs::remove_dir_all(sandbox.path("scratch")).unwrap();
    fs::rename(sandbox.path("first node"), sandbox.path("scratch")).unwrap();
    sandbox.ok(&format!("{batch} --paused --detach")).says("restarted from checkpoint 2");
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}

#[test]
fn an_earlier_run_s_final_copy_is_neither_trusted_nor_lost() {
    let batch = format!("{BATCH} --final last");
    let sandbox = churn::stopped("--store scratch --final last");
    sandbox.ok("rm churn");
    sandbox.run(&batch).exits(2).says("last").says("clferry restart");
    assert_eq!(sandbox.audit("last"), 60);

    sandbox.hold("run churn.json --store scratch --final last", 1);
    sandbox.kill("churn");
    assert!(sandbox.hold(&batch, 1).contains("starts over"));
}
