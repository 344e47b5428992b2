//! Every way of asking gets a kernel to stop, also one that would never end.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Journey, Sandbox};

const ENDLESS: &str = "chain --set n=262144 --set rounds=4000000000";

fn is_in_kernel(sandbox: &Sandbox) -> bool {
    sandbox.json("inspect chain")["kernel"]["name"] == "chain"
}

#[test]
fn commands_do_not_wait_for_the_kernel() {
    for (stops, devices) in [("flag", ["cpu", "cl:0"]), ("budget", ["cl:0", "cpu"])] {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_STOPS", stops);
        sandbox.ok(&format!("run {ENDLESS} --device {} --detach", devices[0]));
        sandbox.wait_for_status("chain", |status| status["kernel"] == "chain");
        sandbox.ok("pause chain");
        sandbox.ok("resume chain");
        assert_eq!(sandbox.json("checkpoint chain")["in_kernel"], true);
        assert_eq!(sandbox.json(&format!("migrate chain {}", devices[1]))["in_kernel"], true);
        sandbox.goes_on("chain");
        sandbox.ok("stop chain");
        sandbox.ok("inspect chain").says("chain.cl:9");
    }
}

#[test]
fn timers_and_signals_do_not_wait_for_the_kernel() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(&format!("run {ENDLESS} --every 100ms"));
    run.wait_to_say("checkpoint 2, in mid-kernel, is durable");
    assert!(is_in_kernel(&sandbox));
    run.signal(Signal::SIGTERM);
    run.wait().exits(75);
    let progress = || sandbox.json("inspect chain")["kernel"]["progress"].as_f64().unwrap();
    let before = progress();
    sandbox.run("restart chain --for 2s").exits(75);
    assert!(is_in_kernel(&sandbox) && progress() >= before);
}

#[test]
fn a_drill_cuts_a_launch() {
    let sandbox = Sandbox::new();
    let drill = json!({
        "name": "cut", "workload": "chain", "set": { "n": 64, "rounds": 400_000, "launches": 1 }, "device": "cpu",
        "steps": [
            { "at": "20%", "do": "checkpoint" },
            { "at": "40%", "do": "migrate", "to": "cl" },
            { "at": "60%", "do": "kill" },
            { "do": "restart", "on": "cpu" },
        ],
        "expect": { "output": "identical" },
    });
    sandbox.write("cut.json", drill.to_string());
    assert_eq!(sandbox.json("drill cut.json --record cut.session")["passed"], true);
    let session = String::from_utf8(sandbox.read("cut.session")).unwrap();
    assert!(session.contains(r#""in_kernel":true"#) && !session.contains(r#""in_kernel":false"#));
}

#[test]
fn a_driver_takes_up_a_cut_launch_without_clang() {
    let mut sandbox = Sandbox::new();
    Journey::begin(&sandbox, "chain --set launches=1", "cpu").advance(0.5);
    assert_eq!(sandbox.json("checkpoint journey --stop")["in_kernel"], true);
    sandbox.set_env("CLFERRY_CLANG", "/nonexistent");
    assert_eq!(sandbox.json("restart journey --device cl")["verified"], true);
}

/// The file stands for checkpoints that users have. Never write it anew.
#[test]
fn a_launch_that_was_cut_with_version_1_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("stored", include_bytes!("version-1.checkpoint"));
    assert_ne!(sandbox.json("inspect stored")["kernel"]["places"][0], Value::Null);
    for (name, device) in [("first", "cpu"), ("second", "cl")] {
        let outcome = sandbox.json(&format!("restart stored --name {name} --device {device} --out ."));
        assert_eq!(outcome["verified"], true);
    }
}
