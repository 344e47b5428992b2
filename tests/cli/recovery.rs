//! `--recover` carries a run through the death of its process and the loss of its device.

use std::fs;
use std::os::unix::process::CommandExt;

use clferry_engine::control::Request;
use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::runs::Home;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::churn::{self, ENDLESS, SPIN, UNHELD};
use crate::support::{Running, Sandbox, binary, send, wait_until};

fn number(value: &Value) -> u32 {
    value.as_u64().unwrap() as u32
}

impl Sandbox {
    fn live(&self, run: &str) -> Value {
        self.wait_for_status(run, |status| status["state"] == "running" || status["state"] == "paused")
    }

    /// Signals the run's process, and gives the run's status in the next one.
    #[track_caller]
    fn crash(&self, run: &str, signal: Signal) -> Value {
        let pid = self.live(run)["pid"].clone();
        send(signal, number(&pid));
        let status = self.wait_for_status(run, |it| it["pid"] != pid || it["supervisor"].is_null());
        assert_ne!(status["pid"], pid, "{}", self.ok(&format!("logs {run}")));
        status
    }

    /// Kills the run's process while its supervisor is suspended, which is left to the caller to continue.
    fn open_gap(&self, run: &str) -> u32 {
        // It has stopped waiting for its supervisor once it answers.
        self.live(run);
        self.ok(&format!("pause {run}"));
        let status = self.status(run);
        send(Signal::SIGSTOP, number(&status["supervisor"]));
        self.kill(run);
        assert_eq!(self.status(run)["recovering"], true);
        number(&status["supervisor"])
    }
}

#[test]
fn a_killed_run_goes_on_from_its_beginning_or_its_checkpoint_and_has_one_result() {
    let sandbox = churn::sandbox();
    let run = sandbox.spawn("run churn.json --recover --device cl:1 --record copy.jsonl --json");
    sandbox.live("churn");
    let waiter = sandbox.spawn("wait churn --json");
    sandbox.crash("churn", Signal::SIGKILL);
    for thirds in [1, 2] {
        sandbox.wait_for_thirds("churn", thirds);
        sandbox.ok("checkpoint churn");
        // The checkpoint holds all that is needed.
        sandbox.write("churn.cl", "no longer a kernel");
        if thirds == 1 {
            assert_eq!(sandbox.crash("churn", Signal::SIGKILL)["device"], "cl:1");
        }
    }
    send(Signal::SIGKILL, number(&sandbox.status("churn")["pid"]));
    let ended = run.wait().exits(0).says("recovery 1 of 5 begins").says("so it starts over");
    assert_eq!(ended.json(), waiter.wait().exits(0).json());
    assert_eq!(ended.json(), sandbox.finishes("wait churn"));
    let told = "recovery 3 of 5, after its process on cl:1 was killed by SIGKILL";
    assert_eq!(sandbox.ok("logs churn").says(told).stdout.matches("was lost").count(), 3);
    assert_eq!(sandbox.ok("report copy.jsonl --format json").says(told).json()["runs"][0]["restarts"], 3);
}

#[test]
fn a_run_whose_checkpoints_are_all_damaged_starts_over() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json --recover", 1);
    sandbox.ok("checkpoint churn");
    fs::write(sandbox.json("checkpoints churn")[0]["files"][0].as_str().unwrap(), "damage").unwrap();
    sandbox.crash("churn", Signal::SIGKILL);
    sandbox.wait_for_thirds("churn", 1);
    sandbox.ok("stop churn");
    sandbox.ok("logs churn").says("checkpoint 1 was not restored").says("so it starts over");
    assert_eq!(sandbox.audit("churn"), 60);
}

#[test]
fn a_lost_device_is_replaced_and_a_paused_run_stays_paused() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json --recover --device cl:0", 1);
    sandbox.ok("checkpoint churn");
    sandbox.ok("pause churn");
    let devices: Vec<DeviceInfo> = serde_json::from_value(sandbox.json("devices")).unwrap();
    let (device, home) =
        (devices.iter().find(|it| it.id == "cl:0").unwrap(), Home::at(&sandbox.home()).unwrap());
    home.gate().close(device, Closure::Lost).unwrap();
    home.run("churn").unwrap().request(&Request::Revoke { uuid: device.uuid.clone() }, &mut |_| {}).unwrap();
    // A request waits for the run to be back.
    sandbox.ok("checkpoint churn");
    let status = sandbox.status("churn");
    assert_eq!([&status["state"], &status["device"]], ["paused", "cl:1"]);
    assert_eq!(sandbox.audit("churn"), 60);
    sandbox
        .ok("logs churn")
        .says("recovery 1 of 5, after cl:0 failed while it ran the job: it was taken away");
}

#[test]
fn a_kernel_that_always_faults_is_tried_elsewhere_and_fails_with_its_own_message() {
    let sandbox = churn::sandbox();
    sandbox.write("wild.cl", "kernel void wild(ulong address) { *(volatile global int *)address = 1; }");
    sandbox.write(
        "wild.json",
        r#"{"source": "wild.cl", "steps": [{"kernel": "wild", "global": [1], "args": [8]}]}"#,
    );
    let run = sandbox.shell("ulimit -c 0 && exec \"$CLFERRY\" run wild.json -d cpu --recoveries 2 --json");
    let outcome = run.wait().exits(1).json();
    assert_eq!([&outcome["state"], &outcome["device"]], ["failed", "cl:0"]);
    let ended = sandbox.run("wait wild").exits(1).says("the kernel wild").says("gave up after 2 recoveries");
    ended.says("its process on cl:0 was killed by SIGSEGV");
    assert_eq!(sandbox.ok("logs wild").stdout.matches("started on cpu").count(), 2);
}

#[test]
fn bad_input_and_a_wrong_answer_are_not_tried_again() {
    let sandbox = churn::sandbox();
    for detach in ["", "--detach"] {
        let refused = sandbox.run(&format!("run churn.json --set nope=1 --recover --json {detach}")).exits(2);
        assert!(refused.json()["error"].as_str().unwrap().contains("nope"));
    }
    sandbox.write("expected.npy", sandbox.read("start.npy"));
    let outcome = sandbox.run(&format!("run churn.json {UNHELD} --recover --json")).exits(1).json();
    assert_eq!(outcome["verified"], false);
    assert!(!sandbox.ok("logs churn").stdout.contains("recovery"));
}

#[test]
fn between_attempts_a_run_is_in_use_and_can_be_stopped_or_kept_off_a_device() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json --recover --device cl:0 --final last", 1);
    sandbox.ok("checkpoint churn");
    let supervisor = sandbox.open_gap("churn");
    sandbox.ok("ps").says("recovering");
    for refused in ["rm churn", "restart churn"].map(|line| sandbox.spawn(line)) {
        refused.wait().exits(1).says("stop the run first");
    }
    sandbox.ok("evacuate cl:0");
    send(Signal::SIGCONT, supervisor);
    assert_eq!(sandbox.live("churn")["device"], "cl:1");

    let supervisor = sandbox.open_gap("churn");
    let stop = sandbox.spawn("stop churn");
    wait_until("the stop's mark", || sandbox.home().join("runs/churn/supervisor/stop").exists());
    send(Signal::SIGCONT, supervisor);
    stop.wait().exits(0).says("stopped at checkpoint 1");
    sandbox.run("wait churn").exits(75);
    assert_eq!(sandbox.audit("last"), 60);
    sandbox.ok("rm churn");
}

#[test]
fn a_signal_means_stop_whichever_process_gets_it_and_also_between_attempts() {
    let sandbox = churn::sandbox();
    for whom in ["pid", "supervisor"] {
        let run = sandbox.spawn(&format!("run churn.json {ENDLESS} --name job --resume --recover --json"));
        send(Signal::SIGTERM, number(&sandbox.live("job")[whom]));
        assert_eq!(run.wait().exits(75).json()["cause"], "SIGTERM");
    }
    let run = sandbox.spawn("restart job --json");
    let supervisor = sandbox.open_gap("job");
    send(Signal::SIGUSR1, supervisor);
    send(Signal::SIGCONT, supervisor);
    let outcome = run.wait().exits(75).json();
    assert_eq!([&outcome["cause"], &outcome["checkpoint"]], [&json!("SIGUSR1"), &json!(2)]);
}

#[test]
fn ctrl_c_reaches_both_processes_and_counts_once() {
    let sandbox = churn::sandbox();
    let interrupt = |run: &Running| killpg(Pid::from_raw(run.pid() as i32), Signal::SIGINT).unwrap();
    let start = |job| {
        Running::start(sandbox.program(binary()).args(["run", job, "--recover", "--json"]).process_group(0))
    };
    let run = start("churn.json");
    sandbox.wait_for_thirds("churn", 1);
    interrupt(&run);
    assert_eq!(run.wait().exits(75).json()["cause"], "Ctrl-C");

    let run = start(SPIN);
    sandbox.wait_for_status("spin", |status| status["kernel"] == "spin");
    wait_until("the abort", || {
        interrupt(&run);
        sandbox.status("spin")["state"] != "running"
    });
    assert_eq!(run.wait().json()["state"], "stopped");
}

#[test]
fn a_run_outlives_its_supervisor_and_gives_its_result_itself() {
    let sandbox = churn::sandbox();
    let run = sandbox
        .shell(&format!("exec \"$CLFERRY\" run churn.json {UNHELD} --recover --paused --json >result"));
    sandbox.live("churn");
    run.signal(Signal::SIGKILL);
    sandbox.wait_for_status("churn", |status| status["supervisor"].is_null());
    sandbox.ok("resume churn");
    let outcome = sandbox.finishes("wait churn");
    wait_until("the result", || {
        serde_json::from_slice(&sandbox.read("result")).ok() == Some(outcome.clone())
    });
}

#[test]
fn a_restart_remembers_to_recover_and_goes_back_to_where_it_began() {
    let sandbox = churn::stopped("--recoveries 1 --final last");
    sandbox.shell("\"$CLFERRY\" restart - --name piped --paused --detach <last").wait().exits(0);
    assert_eq!(sandbox.crash("piped", Signal::SIGKILL)["state"], "paused");
    assert_eq!(sandbox.audit("piped"), 60);
    send(Signal::SIGKILL, number(&sandbox.status("piped")["pid"]));
    sandbox.run("wait piped").exits(1).says("gave up after 1 recovery");
    fs::remove_file(sandbox.path("last")).unwrap();

    sandbox.second_third("");
    sandbox.ok("restart churn --from 1 --paused --detach");
    assert!(sandbox.crash("churn", Signal::SIGKILL)["progress"].as_f64() < Some(0.5));
    sandbox.ok("stop churn --discard");
    sandbox.ok("restart churn --recoveries 0 --paused --detach");
    sandbox.kill("churn");
    sandbox.run("wait churn").exits(1).says("was lost");
}

#[test]
fn a_time_limit_counts_from_the_first_attempt() {
    let sandbox = churn::sandbox();
    let mut run = sandbox.spawn("run churn.json --recoveries 1000 --for 3s --json");
    // No single attempt lives to see the limit.
    wait_until("the time limit", || {
        let status = sandbox.status("churn");
        if status["state"] == "running" {
            let _ = nix::sys::signal::kill(Pid::from_raw(number(&status["pid"]) as i32), Signal::SIGKILL);
        }
        run.has_ended()
    });
    assert_eq!(run.wait().json()["cause"], "time limit");
}
