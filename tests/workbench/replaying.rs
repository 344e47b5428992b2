//! Sessions on screen.

use crate::ENDLESS;
use crate::console::{Console, ESC, RIGHT};
use crate::support::Sandbox;
use crate::synthetic::story;

#[test]
fn a_replay_needs_no_device_and_moves_both_ways() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OCL_ICD_VENDORS", sandbox.path("nothing"));
    sandbox.write("story.jsonl", story());
    let mut replay = Console::open(&sandbox, "replay story.jsonl --paused", (80, 24));
    replay.sees("0:00.0 / 1:30.0").press("]]]]").sees("moved from gpu:0 to cl:0").sees("0:40.0");
    replay.press(",").sees("0:39.7").sees("sgemm: finished").press(RIGHT).sees("0:44.7");
    replay
        .press("c")
        .sees("this is a replay")
        .press(">>>>> ")
        .sees("at end 32x")
        .sees("restarted from checkpoint 2 on gpu:0");
    replay.press("q").exits(0);
}

#[test]
fn a_damaged_session_says_what_was_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.jsonl", story() + "{\"t\":1,\"event\":\"warp\"}\n{\"t\":17");
    let mut replay = Console::open(&sandbox, "replay cut.jsonl --follow", (80, 24));
    replay.sees("skipped 1 unknown event (\"warp\"), a cut-off last line").sees("! stalled");
}

#[test]
fn a_run_is_replayed_by_name_as_it_goes_on_across_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.ok(ENDLESS);
    let mut replay = Console::open(&sandbox, "replay demo --follow", (80, 24));
    replay.sees("● running");
    sandbox.ok("stop demo");
    replay.sees("■ stopped");
    sandbox.ok("restart demo --detach --device cl:1");
    replay.sees("restarted from checkpoint 1 on cl:1").press("0").sees("demo: started on cpu");
}

#[test]
fn the_workbench_rewinds_its_own_session_and_keeps_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(ENDLESS);
    let mut bench = Console::open(&sandbox, "", (80, 24));
    bench
        .sees("● running")
        .press("c")
        .sees("checkpoint 1 is durable")
        .press("s")
        .sees("Stop demo?")
        .press("y")
        .sees("■ stopped");
    bench.press("b").sees("REWIND").press("0]").sees("checkpoint 1 is durable").sees("● running");
    bench.press(ESC).sees("■ stopped").press("q").exits(0);

    let sessions = sandbox.json("sessions");
    let origins: Vec<_> = sessions.as_array().unwrap().iter().map(|session| &session["origin"]).collect();
    assert_eq!(origins, ["run", "workbench"]);
    Console::open(&sandbox, "replay last --follow", (80, 24)).press("4").sees("asked to stop");
}

#[test]
fn what_is_no_session_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "hello\n");
    sandbox.run("replay notes.txt").exits(2).says("notes.txt is not a clferry session");
    sandbox.run("replay nowhere").exits(2).says("see `clferry sessions`");
    sandbox.run("replay notes.txt --speed 0").exits(2).says("from 0.125 to 4096");
    Console::open(&sandbox, "--record notes.txt", (120, 24)).exits(2).sees("record to another file");
    assert_eq!(sandbox.read("notes.txt"), b"hello\n");
}

/// It is also the fixture of format version 1, and is never recorded anew.
#[test]
fn the_bundled_sample_opens_whole() {
    let sandbox = Sandbox::new();
    let report = sandbox.ok("report sample --json").json();
    assert_eq!(report["skipped"], serde_json::Value::Null);
    let facts = ["name", "verified", "devices", "migrations", "restarts"];
    let runs = [0, 1].map(|run| facts.map(|fact| &report["runs"][run][fact]));
    assert_eq!(
        serde_json::json!(runs),
        serde_json::json!([["demo", true, ["gpu:0"], 0, 1], ["nbody", true, ["gpu:0", "cl:0"], 2, 0]])
    );
    Console::open(&sandbox, "replay sample --follow", (160, 48))
        .sees("finished on gpu:0 in 29.6 s")
        .press("q")
        .exits(0);
}
