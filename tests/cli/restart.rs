//! Going on from a checkpoint.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::churn::{self, ENDLESS, UNHELD};
use crate::support::{Sandbox, wait_until};

pub fn survives_kills(sandbox: &Sandbox, device: &str) {
    sandbox.write_churn();
    sandbox.finishes(&format!("run churn.json {UNHELD} --device {device} --name calm --out calm"));
    let start = format!("run churn.json --device {device} --out rough");
    for (line, thirds) in [(start.as_str(), 1), ("restart churn", 2)] {
        sandbox.hold(line, thirds);
        sandbox.ok("checkpoint churn");
        sandbox.kill("churn");
    }
    assert_eq!(sandbox.finishes("restart churn")["device"], device);
    assert!(sandbox.read("rough/chaos.npy") == sandbox.read("calm/chaos.npy"));
}

#[test]
fn a_killed_and_restarted_run_gives_the_same_bits() {
    survives_kills(&Sandbox::new(), "cl:1");
}

#[test]
fn a_kill_at_any_instant_leaves_the_last_checkpoint_usable() {
    let sandbox = churn::sandbox();
    let mut run = sandbox.spawn(&format!("run churn.json {ENDLESS} --every 10ms --keep 1"));
    let mut launches = 0;
    for round in 1..=20 {
        // Every fourth kill may come while the run is still starting.
        if round % 4 != 0 {
            run.wait_to_say("is durable");
        }
        sleep(Duration::from_micros(u64::from(churn::mix32(round) % 60_000)));
        run.signal(Signal::SIGKILL);
        let killed = run.wait();
        assert!(killed.code.is_none() && !killed.stderr.contains("failed"), "{killed}");

        let newest = sandbox.checkpoint_ids("churn").pop().unwrap();
        assert!(!killed.stderr.contains(&format!("checkpoint {} is durable", newest + 1)), "{killed}");
        sandbox.ok("verify churn");
        let now = sandbox.audit("churn");
        assert!(now >= launches);
        launches = now;
        run = sandbox.spawn("restart churn");
    }
    run.wait_to_say("is durable");
    sandbox.ok("stop churn");
    assert_eq!(sandbox.checkpoint_ids("churn").len(), 1);
    let files = sandbox.home().join("runs/churn/checkpoints").read_dir().unwrap();
    for file in Vec::from_iter(files.map(|file| file.unwrap().path()))
        .iter()
        .filter(|it| !it.ends_with("clferry-store.lock"))
    {
        let aside = sandbox.path("aside");
        std::fs::rename(file, &aside).unwrap();
        assert_ne!(sandbox.run("verify churn").code, Some(0), "{file:?} was left behind");
        std::fs::rename(aside, file).unwrap();
    }
}

#[test]
fn from_chooses_a_checkpoint() {
    let sandbox = churn::stopped("");
    sandbox.second_third("");
    assert_eq!([sandbox.audit("churn --from 1"), sandbox.audit("churn")], [60, 120]);
    sandbox.run("restart churn --from 7").exits(2).says("[1, 2]");
    assert!(sandbox.second_third("--from 1").contains("restarted from checkpoint 1"));
    sandbox.finishes("restart churn");
    sandbox.run("restart churn").exits(1).says("has finished");
    sandbox.finishes("restart churn --from 2");
}

#[test]
fn a_restart_remembers_its_options_and_refuses_set() {
    let sandbox = churn::stopped("--device cl:1 --out results --keep 1");
    sandbox.run("restart churn --set turns=5").exits(2).says("--set");
    sandbox.run("restart churn --device gpu").exits(2).says("cl:1");
    sandbox.second_third("");
    assert_eq!(sandbox.checkpoint_ids("churn"), [2]);
    let elsewhere = sandbox.shell("mkdir elsewhere && cd elsewhere && \"$CLFERRY\" restart churn --json");
    assert_eq!(elsewhere.wait().exits(0).json()["device"], "cl:1");
    assert!(sandbox.path("results/end.npy").exists());
}

#[test]
fn a_restart_under_another_name_leaves_the_first_run_alone() {
    let sandbox = churn::stopped("--final last");
    sandbox.hold("restart churn --name fork --out fork", 2);
    sandbox.ok("stop fork");
    sandbox.finishes("restart fork");
    assert_eq!([sandbox.audit("churn"), sandbox.audit("last")], [60, 60]);
}

#[test]
fn of_racing_restarts_exactly_one_wins() {
    let sandbox = churn::stopped("");
    let mut racers: Vec<_> = (0..5).map(|_| sandbox.spawn("restart churn")).collect();
    wait_until("the losers", || {
        racers.iter_mut().map(|racer| racer.has_ended()).filter(|&it| it).count() >= 4
    });
    sandbox.wait_for_status("churn", |status| status["state"] == "running");
    sandbox.wait_for_thirds("churn", 2);
    sandbox.run("restart churn").exits(1).says("in use by process");
    sandbox.ok("stop churn");
    let mut codes: Vec<_> = racers.into_iter().map(|racer| racer.wait().code.unwrap()).collect();
    codes.sort();
    assert_eq!(codes, [1, 1, 1, 1, 75]);
    sandbox.finishes("restart churn");
}

#[test]
fn rm_keeps_outputs_and_frees_the_name() {
    let sandbox = churn::stopped("--store . --out churn --final churn/last");
    sandbox.second_third("");
    sandbox.finishes("restart churn");
    sandbox.run("run churn.json --name churn").exits(2).says("in use");
    sandbox.ok("rm churn");
    assert_eq!(sandbox.json("ps"), json!([]));
    let mut left: Vec<_> =
        sandbox.path("churn").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["chaos.npy", "end.npy", "last"]);
    sandbox.finishes(&format!("run churn.json {UNHELD} --name churn --store ."));
}

#[test]
fn rm_takes_a_name_twice() {
    let sandbox = churn::stopped("");
    sandbox.ok(&format!("run churn.json {UNHELD} --name other"));
    sandbox.ok("rm churn other churn");
    assert_eq!(sandbox.json("ps"), json!([]));
}

#[test]
fn resume_does_not_take_another_job_for_the_one_in_a_checkpoint() {
    let sandbox = churn::stopped("--final last");
    sandbox.ok(&format!("run churn.json {UNHELD} --name other"));
    for source in ["churn", "last"] {
        sandbox.run(&format!("restart {source} --name other --resume")).exits(2).says("another workload");
    }
}

#[test]
fn a_restart_remembers_a_folder_whose_name_is_not_unicode() {
    let sandbox = churn::sandbox();
    let script = format!(
        r#"here=$(printf 'caf\351') && mkdir "$here" && cd "$here" &&
        "$CLFERRY" run ../churn.json {UNHELD} --store scratch --paused --detach && "$CLFERRY" stop churn &&
        (cd .. && "$CLFERRY" restart churn) && test -s end.npy"#
    );
    sandbox.shell(&script).wait().exits(0).says("verified now");
}
