//! What a drill expects, and the forms that its verdict takes.

use clferry_engine::event::State;
use clferry_sessions::{DrillKind, Reader, Session};
use serde_json::{Value, json};

use crate::fixtures::{column, drill, sandbox, write_drill};

#[test]
fn output_is_judged_against_the_undisturbed_run() {
    let sandbox = sandbox();
    let play = |one: f64, expect: Value| {
        let steps = json!([{"at": "50%", "do": "migrate", "to": "spare"}]);
        drill(
            &sandbox,
            json!({"workload": "tell.json", "set": {"one": one}, "steps": steps, "expect": expect}),
        )
    };
    play(1.000_001, json!({"output": "identical"})).exits(1).says("of 64 elements differ");
    play(1.000_001, json!({"output": {"rtol": 1e-5}})).exits(0).says("all within rtol 1e-5");
    play(1.001, json!({"output": {"rtol": 1e-5}})).exits(1).says("beyond rtol 1e-5: bits[");
    play(-1.0, json!({"output": {"rtol": 1e30}})).exits(1).says("NaN");
    assert_eq!(play(1.001, json!({})).exits(0).json()["runs"][0]["identical"], false);
}

#[test]
fn each_limit_fails_its_step_and_the_drill_goes_on() {
    let sandbox = sandbox();
    let steps = json!([{"at": "20%", "do": "checkpoint"}, {"at": "50%", "do": "kill"}, {"do": "restart"}]);
    for (key, limit, passed) in [
        ("max_pause", "1ns", [false, true, true]),
        ("max_lost", "25%", [true, true, false]),
        ("max_recovery", "1ms", [true, true, false]),
    ] {
        let ended = drill(&sandbox, json!({"steps": steps, "expect": {key: limit}}));
        let verdict = ended.exits(1).says(&format!("is over the `{key}` of {limit}")).json();
        assert_eq!(
            (column(&verdict, "passed"), &verdict["runs"][0]["identical"]),
            (json!(passed), &json!(true))
        );
    }
    let generous = json!({"max_pause": "1h", "max_lost": "30%", "max_recovery": "1h"});
    drill(&sandbox, json!({"steps": steps, "expect": generous})).exits(0);
}

#[test]
fn junit_and_text_keep_a_users_names_as_text() {
    let sandbox = sandbox();
    let steps = json!([{"do": "checkpoint"}, {"after": "1h", "do": "kill"}, {"do": "restart"}]);
    let runs = json!([{"name": "<a&b> \"é\"", "workload": "mix.json"}]);
    write_drill(&sandbox, json!({"name": "]]><x/>\u{1b}[2J\u{7}", "runs": runs, "steps": steps}));
    let ended = sandbox.run("drill d.json --junit 'the report.xml'").exits(1).says("FAILED");
    assert!(!ended.stdout.contains(['\u{1b}', '\u{7}']), "{ended}");

    let xml = String::from_utf8(sandbox.read("the report.xml")).unwrap();
    let report = quick_junit::Report::deserialize_from_str(&xml).unwrap();
    assert_eq!((report.tests, report.failures, report.test_suites[0].name.as_str()), (4, 2, "]]><x/>"));
    let names: Vec<_> = report.test_suites[0].test_cases.iter().map(|case| case.name.as_str()).collect();
    assert_eq!(names, ["1. checkpoint", "2. after 1h kill", "3. restart", "output of <a&b> \"é\""]);
}

#[test]
fn a_recording_folds_into_what_the_verdict_says() {
    let sandbox = sandbox();
    let verdict = sandbox.json("drill round-trip --record drill.jsonl");
    let (mut reader, mut session) = (Reader::open(&sandbox.path("drill.jsonl")).unwrap(), Session::default());
    reader.by_ref().for_each(|record| session.apply(&record.unwrap()));
    assert!(reader.skipped().is_empty());

    let (run, word) = (&session.runs["demo"], session.drill.as_ref().unwrap());
    assert_eq!((run.state, word.kind, word.passed), (State::Finished, DrillKind::Verdict, Some(true)));
    let pauses: Vec<_> = run.migrations.iter().map(|migration| json!(migration.pause_s)).collect();
    assert_eq!(pauses, column(&verdict, "pause_s").as_array().unwrap()[..3]);
    assert_eq!(session.devices.len(), 3);
}
