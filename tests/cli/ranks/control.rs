//! Checkpoints, restarts, signals and migrations of a run on several ranks.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::column;
use crate::support::{EVERY_MARK, Journey, Sandbox, send, wait_for};

const HEAT: &str = "--set n=256 --set launches=200";
const ENDLESS: &str = "run heat-cluster -n r --set n=256 --set launches=1000000000";

/// Has the undisturbed result in `alone`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("run heat {HEAT} --out alone"));
    sandbox
}

impl Sandbox {
    #[track_caller]
    fn has_the_heat_of_one_process(&self, folder: &str) {
        assert!(self.read(&format!("{folder}/now.npy")) == self.read("alone/now.npy"));
    }

    /// Of the last rank.
    fn follower(&self, run: &str) -> u32 {
        let leader = procfs::process::Process::new(self.status(run)["pid"].as_i64().unwrap() as i32).unwrap();
        let all = procfs::process::all_processes().unwrap().filter_map(|it| it.ok()?.stat().ok());
        let parent = leader.stat().unwrap().ppid;
        all.filter(|it| it.ppid == parent && it.pid != leader.pid).map(|it| it.pid).last().unwrap() as u32
    }

    /// As the run last logged them.
    fn ranks(&self, run: &str) -> Value {
        let log =
            fs::read_to_string(self.home().join(format!("runs/{run}/events.jsonl"))).unwrap_or_default();
        let mut events = log.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find(|event| event["event"] == "ranks").unwrap_or_default()
    }
}

#[test]
fn a_checkpoint_of_four_ranks_outlives_one_and_restarts_on_two() {
    let sandbox = sandbox();
    let job = sandbox.on_ranks(4, &format!("run heat-cluster {HEAT} -n r --paused"));
    sandbox.lead_to("r", 0.3);
    assert_eq!(sandbox.status("r")["ranks"], 4);
    let taken = sandbox.json("checkpoint r -o copy");
    assert_eq!((&taken["in_kernel"], &taken["bytes"]), (&json!(false), &json!(2 * 4 * 256 * 256)));
    sandbox.lead_to("r", 0.6);

    // Without this rank, a second checkpoint cannot commit on any.
    let follower = sandbox.follower("r");
    send(Signal::SIGSTOP, follower);
    let second = sandbox.spawn("checkpoint r");
    send(Signal::SIGKILL, follower);
    assert_ne!(job.wait().code, Some(0));
    second.wait().exits(1);
    sandbox.wait_for_status("r", |status| status["state"] == "lost");
    assert_eq!(sandbox.checkpoint_ids("r"), [1]);

    assert_eq!(column(&sandbox.json_on_ranks(2, "restart r --out two"), "/rank"), [0, 1]);
    sandbox.has_the_heat_of_one_process("two");
    sandbox.ok("restart copy -n alone --out one -d cl");
    sandbox.has_the_heat_of_one_process("one");
}

#[test]
fn a_signal_to_the_launcher_or_to_any_rank_stops_all() {
    let mut sandbox = Sandbox::new();
    // Otherwise `mpirun` loads PoCL, which takes its handler of SIGUSR1.
    sandbox.set_env("HWLOC_COMPONENTS", "-opencl");
    for (ranks, signal, to_launcher) in [(3, Signal::SIGUSR1, true), (2, Signal::SIGUSR2, false)] {
        let job = sandbox.on_ranks(ranks, &format!("{ENDLESS} --resume"));
        sandbox.wait_for_status("r", |status| {
            status["state"] == "running" && status["progress"].as_f64() > Some(0.0)
        });
        send(signal, if to_launcher { job.pid() } else { sandbox.follower("r") });
        let outcome = job.wait().exits(75).json();
        assert_eq!((&outcome["state"], &outcome["cause"]), (&json!("stopped"), &json!(signal.as_str())));
    }
    let launches = sandbox.json("inspect r")["launches"].as_u64().unwrap() - 1;
    sandbox.ok(&format!("run heat --set n=256 --set launches={launches} --out alone"));
    let saved = ["now", "next"].map(|name| {
        sandbox.ok(&format!("inspect r --buffer {name} -o {name}.npy"));
        sandbox.read(&format!("{name}.npy"))
    });
    assert!(saved[0] == sandbox.read("alone/now.npy") && saved[1] != saved[0]);
}

#[test]
fn ranks_take_devices_of_their_own_and_migrate_one_by_one() {
    let sandbox = sandbox();
    let job = sandbox.on_ranks(2, &format!("run heat-cluster {HEAT} -n r -d cl --paused"));
    sandbox.lead_to("r", 0.2);
    let moved = sandbox.json("migrate r cpu --rank 1");
    assert_eq!([&moved["rank"], &moved["from"], &moved["to"]], [&json!(1), &json!("cl:1"), &json!("cpu")]);
    sandbox.run("migrate r gpu --rank 1").exits(1).says("stays on cpu: there is no device");
    sandbox.run("migrate r cpu --rank 2").exits(1).says("there is no rank 2");
    sandbox.lead_to("r", 0.5);
    assert_eq!(sandbox.json("migrate r cpu")["rank"], 0);
    sandbox.lead_to("r", 0.7);
    sandbox.ok("evacuate cpu --to cl:1");
    sandbox.release("r");
    assert_eq!(column(&job.wait().exits(0).json(), "/device"), ["cl:1", "cl:1"]);
    sandbox.has_the_heat_of_one_process(".");
}

#[test]
fn a_rank_that_moves_to_a_slow_device_gives_rows_away() {
    let sandbox = Sandbox::new();
    let slow = sandbox.add_oclgrind();
    let job = sandbox.on_ranks(2, &ENDLESS.replace("256", "128"));
    sandbox.wait_for_status("r", |status| status["state"] == "running");
    // It interprets kernels, so it is slower on any machine and under any load.
    sandbox.ok(&format!("migrate r {slow} --rank 1"));
    wait_for("smaller blocks", || {
        let ranks = sandbox.ranks("r");
        (ranks["ranks"][1]["device"] == *slow && ranks["ranks"][1]["share"].as_f64() < Some(0.2))
            .then_some(())
    });
    sandbox.ok("stop r");
    job.wait().exits(75);
    let launches = sandbox.json("inspect r")["launches"].as_u64().unwrap() - 1;
    sandbox.ok(&format!("run heat --set n=128 --set launches={launches} --out alone"));
    sandbox.ok("inspect r --buffer now -o now.npy");
    sandbox.has_the_heat_of_one_process(".");
}

#[test]
fn a_launch_that_one_process_has_cut_is_ended_before_the_ranks_go_on() {
    let mut sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global uint *a) { for (uint i = 0; i < 9; i++) a[get_global_id(0)] = a[get_global_id(0)] * 3 + get_group_id(0) + i; }");
    let launch = json!({"kernel": "k", "global": [256], "local": [16], "args": ["a"]});
    let buffers = json!({"a": {"type": "uint", "count": 256, "distributed": true, "save": "a.npy"}});
    sandbox.write(
        "k.json",
        json!({"source": "k.cl", "buffers": buffers, "steps": [launch, launch]}).to_string(),
    );
    sandbox.ok("run k.json --out alone");
    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    Journey::begin(&sandbox, "k.json", "cpu").advance(EVERY_MARK);
    assert_eq!(sandbox.json("checkpoint journey --stop")["in_kernel"], true);
    assert_eq!(column(&sandbox.json_on_ranks(2, "restart journey"), "/rank"), [0, 1]);
    assert_eq!(sandbox.read("journey/a.npy"), sandbox.read("alone/a.npy"));
}

#[test]
fn ranks_migrate_and_pause_in_mid_kernel_while_a_checkpoint_waits_for_its_end() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "kernel void k(global uint *a) { for (;;) a[get_global_id(0)] += a[get_global_id(0) ^ 1] | 1; }",
    );
    let buffers = json!({"a": {"type": "uint", "count": 256, "distributed": true}});
    let launch = json!({"kernel": "k", "global": [256], "local": [16], "args": ["a"]});
    sandbox.write("k.json", json!({"source": "k.cl", "buffers": buffers, "steps": [launch]}).to_string());
    let job = sandbox.on_ranks(2, "run k.json -n r --every 50ms");
    wait_for("rank 1's kernel", || {
        (sandbox.ranks("r")["ranks"][1]["compute_s"].as_f64() > Some(0.0)).then_some(())
    });
    assert_eq!(sandbox.json("migrate r cl --rank 1")["in_kernel"], true);
    assert_eq!(sandbox.json("migrate r cl")["in_kernel"], true);
    assert_eq!(
        ["pause r", "resume r"].map(|line| sandbox.json(line)["state"].clone()),
        ["paused", "running"]
    );
    sandbox.ok("stop r --discard");
    job.wait().exits(1);
}
