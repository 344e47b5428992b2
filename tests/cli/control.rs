//! Looking at a live run, and asking things of it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::churn::{self, ENDLESS, SPIN, UNHELD};
use crate::support::Sandbox;

fn socket_of(sandbox: &Sandbox, run: &str) -> PathBuf {
    let record = fs::read(sandbox.home().join("runs").join(run).join("run.json")).unwrap();
    serde_json::from_slice::<Value>(&record).unwrap()["socket"].as_str().unwrap().into()
}

#[test]
fn a_run_that_starts_paused_does_nothing_until_resumed() {
    let sandbox = churn::sandbox();
    assert_eq!(sandbox.json(&format!("run churn.json {UNHELD} --paused --detach"))["state"], "paused");
    sandbox.ok("checkpoint churn");
    assert_eq!(sandbox.audit("churn"), 0);
    let waiting = sandbox.spawn("wait churn");
    let following = sandbox.spawn("logs churn --follow");
    sandbox.ok("resume churn");
    waiting.wait().exits(0).says("verified now");
    following.wait().exits(0).says("resumed").says("finished on cpu");
    sandbox.finishes("wait churn");
    sandbox.run("pause churn").exits(1).says("finished");
}

#[test]
fn requests_are_served_with_a_billion_launches_left() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --detach"));
    sandbox.goes_on("churn");
    assert_eq!(sandbox.json("pause churn")["state"], "paused");
    let [first, second] = [(); 2].map(|()| {
        sandbox.ok("checkpoint churn");
        sandbox.audit("churn")
    });
    assert_eq!(first, second, "a paused run stands still");

    assert_eq!(sandbox.json("resume churn")["state"], "running");
    sandbox.goes_on("churn");
    let checkpoint = sandbox.json("checkpoint churn --stop");
    assert_eq!([&checkpoint["id"], &checkpoint["in_kernel"]], [&json!(3), &json!(false)]);
    assert!(checkpoint["pause_s"].as_f64() > Some(0.0) && checkpoint["stored_bytes"].as_u64() > Some(0));
    assert!(checkpoint["bytes"].as_u64() >= Some(3 * 4 * 4096));
    assert!(sandbox.audit("churn") > second);
    assert_eq!(sandbox.run("wait churn --json").exits(75).json()["state"], "stopped");
}

#[test]
fn many_requests_at_once_are_all_answered() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --detach --every 10ms"));
    let lines = ["checkpoint churn", "pause churn", "migrate churn cl:1", "resume churn", "checkpoint churn"];
    for request in lines.map(|line| sandbox.spawn(line)) {
        request.wait().exits(0);
    }
    sandbox.ok("stop churn");
    sandbox.audit("churn");
}

#[test]
fn ps_names_the_kernel_and_discard_does_not_wait_for_it() {
    let sandbox = churn::sandbox();
    let run = sandbox.spawn(&format!("run {SPIN}"));
    let status = sandbox.wait_for_status("spin", |status| status["kernel"] == "spin");
    assert_eq!([&status["state"], &status["device"]], ["running", "cpu"]);
    assert_eq!([&status["pid"], &status["progress"]], [&json!(run.pid()), &json!(0.0)]);
    assert_eq!(status["host"].as_str(), nix::unistd::gethostname().unwrap().to_str());
    sandbox.ok("resume spin");
    sandbox.ok(&format!("run churn.json {UNHELD}"));
    sandbox.run("rm spin churn").exits(1).says("removed churn").says("stop it first");

    sandbox.ok("stop spin --discard");
    run.wait().exits(1).says("without a checkpoint");
    let status = sandbox.status("spin");
    assert_eq!([&status["state"], &status["kernel"]], [&json!("stopped"), &Value::Null]);
    sandbox.run("restart spin").exits(1).says("no checkpoint");
}

#[test]
fn a_killed_run_is_lost() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json", 1);
    let waiting = sandbox.spawn("wait churn --json");
    sandbox.kill("churn");
    assert_eq!(waiting.wait().exits(1).json()["state"], "lost");
    sandbox.ok("ps").says("lost").says("33%");
    sandbox.ok("report churn").says("when last heard of");
    sandbox.run("checkpoint churn").exits(1).says("lost");
}

#[test]
fn logs_tell_the_story_across_restarts() {
    let sandbox = churn::sandbox();
    sandbox.hold("run churn.json --record session.jsonl", 1);
    for line in ["pause churn", "checkpoint churn", "migrate churn cl:1", "resume churn"] {
        sandbox.ok(line);
    }
    sandbox.kill("churn");
    sandbox.second_third("");
    let story = [
        "started",
        "paused",
        "checkpointed",
        "migrated",
        "resumed",
        "lost",
        "started",
        "checkpointed",
        "ended",
    ];
    let logs = sandbox.json("logs churn");
    assert_eq!(logs.as_array().unwrap().iter().map(|entry| &entry["event"]).collect::<Vec<_>>(), story);
    sandbox.ok("logs churn").says("moved from cpu to cl:1").says("restarted from checkpoint 1");

    let session = sandbox.read("session.jsonl");
    let entries = session.lines().skip(1).map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let events = entries.map(|entry| entry["event"].clone());
    assert_eq!(events.filter(|event| event != "tick").collect::<Vec<_>>(), story);
}

#[test]
fn a_run_is_private_to_its_owner() {
    let sandbox = churn::sandbox();
    sandbox.shell("umask 0 && \"$CLFERRY\" run churn.json --paused --detach").wait().exits(0);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let socket = socket_of(&sandbox, "churn");
    let folder = sandbox.home().join("runs/churn");
    assert_eq!([&socket, socket.parent().unwrap(), &folder].map(mode), [0o600, 0o700, 0o700]);
    sandbox.ok("stop churn");
    assert!(!socket.exists());
}

#[test]
fn garbage_and_silence_on_the_socket_harm_nobody() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    let connect = || UnixStream::connect(socket_of(&sandbox, "churn")).unwrap();
    let _silent: Vec<_> = (0..20).map(|_| connect()).collect();
    for garbage in [
        &b"\xff\0\n"[..],
        b"{\"request\": \"dance\"}\n",
        b"{\"request\": \"migrate\", \"uuid\": \"\"}\n",
        &[b'['; 1 << 20],
    ] {
        let mut client = connect();
        client.write_all(garbage).unwrap();
        let answer = BufReader::new(client).lines().next().unwrap().unwrap();
        assert!(answer.starts_with("{\"refused\""), "{answer}");
    }
    connect().write_all(b"{\"request\": \"sto").unwrap();
    // This one leaves before its answer.
    connect().write_all(b"{\"request\": \"checkpoint\"}\n").unwrap();
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}

#[test]
fn a_run_whose_folder_is_gone_gives_way_to_its_successor() {
    let sandbox = churn::sandbox();
    let mut first = sandbox.spawn("run churn.json --paused");
    first.wait_to_say("started");
    first.signal(Signal::SIGSTOP);
    fs::rename(sandbox.home(), sandbox.path("trash")).unwrap();
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    first.signal(Signal::SIGCONT);
    first.wait().exits(1).says("taken the run over");
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}
