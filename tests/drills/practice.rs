//! Drills in the workbench, on a pseudo-terminal.

use serde_json::json;

use crate::console::{Console, ENTER};
use crate::fixtures::{assert_clean, sandbox, write_drill};
use crate::support::Sandbox;

fn open(sandbox: &Sandbox, line: &str) -> Console {
    Console::open(sandbox, line, (200, 40))
}

fn reclaim(sandbox: &Sandbox) {
    let steps = json!([{"do": "checkpoint"}, {"at": "10%", "do": "evacuate", "to": "spare"}]);
    write_drill(sandbox, json!({"steps": steps}));
}

#[test]
fn a_move_before_the_deadline_passes_with_no_work_lost() {
    let sandbox = sandbox();
    reclaim(&sandbox);
    let mut operator = open(&sandbox, "drill d.json --practice --notice 10s --record practice.jsonl");
    operator.sees("DRILL INCIDENT  cpu is reclaimed in 10 s").sees("s left").sees("mix on cpu");
    operator.press("m").sees("Migrate mix").press(ENTER).sees("DRILL PASSED  score");
    operator
        .press("q")
        .exits(0)
        .sees("safe on cl:0")
        .sees("answered in")
        .sees("identical to the undisturbed run");
    assert_clean(&sandbox);

    open(&sandbox, "replay practice.jsonl --follow").sees("DRILL PASSED").press("q").exits(0);
}

#[test]
fn without_an_answer_the_device_is_really_lost_and_a_restart_saves_only_the_output() {
    let sandbox = sandbox();
    reclaim(&sandbox);
    let mut operator = open(&sandbox, "drill d.json --practice --notice 10s");
    operator.sees("DRILL INCIDENT  restart mix within 10 s").sees("it was taken away");
    operator.press("r").sees("Restart mix").press(ENTER).sees("DRILL FAILED").press("q").exits(1);
    operator
        .sees("no answer came before the deadline")
        .sees("on cl:0 from checkpoint 1")
        .sees("score 0 of 100");
    operator.sees("identical to the undisturbed run");
    assert_clean(&sandbox);
}

#[test]
fn the_only_device_is_evacuated_by_key_and_given_back_for_the_restart() {
    let sandbox = sandbox();
    sandbox.remove_drivers();
    sandbox.ok("evacuate ve:emu");
    write_drill(&sandbox, json!({"steps": [{"at": "10%", "do": "evacuate"}]}));
    let mut operator = open(&sandbox, "drill d.json --practice --notice 10s");
    operator.sees("cpu is reclaimed").sees("mix on cpu").press("2e").sees("Evacuate cpu?").press("y");
    operator.sees("cpu is back; restart mix").press("1r").sees("Restart mix").press(ENTER);
    operator.sees("DRILL PASSED").press("q").exits(0).sees("on cpu from checkpoint 1").sees("answered in");
}

#[test]
fn a_kill_without_a_checkpoint_loses_everything() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"steps": [{"at": "1%", "do": "kill"}, {"do": "restart"}]}));
    let mut operator = open(&sandbox, "drill d.json --practice --notice 1s");
    operator.sees("DRILL FAILED").sees("all its work is lost").press("q").exits(1);
}

#[test]
fn a_watched_drill_plays_by_itself_and_quitting_early_fails_it() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"steps": [{"at": "10%", "do": "migrate", "to": "spare"}]}));
    open(&sandbox, "drill d.json --watch").sees("DRILL PASSED").press("q").exits(0).sees("drill d passed");

    write_drill(&sandbox, json!({"steps": [{"do": "pause"}, {"after": "1h", "do": "resume"}]}));
    open(&sandbox, "drill d.json --watch").sees("pause: paused").press("q").exits(1).sees("interrupted");
    assert_clean(&sandbox);
}

#[test]
fn a_drill_without_a_fault_has_nothing_to_practise() {
    open(&sandbox(), "drill round-trip --practice").exits(2).sees("no incident to practise");
}
