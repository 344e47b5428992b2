//! A drill touches no other run, and leaves nothing behind however it ends.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::fixtures::{assert_clean, drill, drill_folders, drill_processes, sandbox, write_drill};
use crate::support::{Running, Sandbox, wait_until};

/// A drill whose run is paused for an hour.
fn stalled(sandbox: &Sandbox) -> Running {
    write_drill(sandbox, json!({"steps": [{"at": "10%", "do": "pause"}, {"after": "1h", "do": "resume"}]}));
    let drill = sandbox.spawn("drill d.json --json --record session.jsonl");
    let recorded = || std::fs::read_to_string(sandbox.path("session.jsonl")).unwrap_or_default();
    wait_until("the pause", || recorded().contains("pause: paused"));
    assert_eq!(drill_processes(sandbox).len(), 1);
    drill
}

#[test]
fn an_interrupted_drill_cleans_up_and_gives_its_verdict() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = sandbox();
        let drill = stalled(&sandbox);
        drill.signal(signal);
        let verdict = drill.wait().exits(1).says("the drill was interrupted").json();
        assert_eq!(verdict["steps"][0]["passed"], true);
        assert_clean(&sandbox);
    }
}

#[test]
fn an_interruption_ends_the_undisturbed_run_too() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"set": {"pace": 60}, "steps": [{"do": "checkpoint"}]}));
    let drill = sandbox.spawn("drill d.json");
    wait_until("the run", || {
        drill_folders(&sandbox).iter().any(|folder| folder.join("home/runs/mix/run.json").exists())
    });
    drill.signal(Signal::SIGINT);
    drill.wait().exits(1).says("interrupted");
    assert_clean(&sandbox);
}

#[test]
fn not_even_a_killed_drill_leaves_runs_or_files() {
    let sandbox = sandbox();
    let drill = stalled(&sandbox);
    drill.signal(Signal::SIGKILL);
    assert_eq!(drill.wait().code, None);
    wait_until("the clean-up", || drill_folders(&sandbox).is_empty() && drill_processes(&sandbox).is_empty());
}

#[test]
fn the_users_run_of_the_same_name_and_device_is_left_alone() {
    let sandbox = sandbox();
    sandbox.ok("run mix.json --name mix --paused --detach");
    let before = (sandbox.json("ps"), sandbox.json("devices"));
    let steps = json!([
        {"at": "10%", "do": "checkpoint"}, {"do": "kill"}, {"do": "restart"}, {"at": "50%", "do": "evacuate"},
    ]);
    drill(&sandbox, json!({"steps": steps})).exits(0);
    assert_eq!((sandbox.json("ps"), sandbox.json("devices")), before);
    assert!(!sandbox.path("state.npy").exists());
}
