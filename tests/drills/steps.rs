//! What each step does, and when.

use serde_json::{Value, json};

use crate::fixtures::{column, drill, mix, sandbox, twins};

/// The progress of each step, in thousandths of the job.
fn marks(verdict: &Value) -> Vec<Option<u64>> {
    let thousandths = |progress: &Value| progress.as_f64().map(|progress| (progress * 1000.0).round() as u64);
    column(verdict, "progress").as_array().unwrap().iter().map(thousandths).collect()
}

#[test]
fn marks_are_hit_in_a_job_that_is_over_in_milliseconds() {
    let steps = json!([
        {"at": "20%", "do": "checkpoint"},
        {"at": "40%", "do": "migrate", "to": "cl:0"},
        {"do": "checkpoint"},
        {"at": "50%", "do": "pause"},
        {"after": "50ms", "do": "resume"},
        {"at": "70%", "do": "stop"},
        {"do": "restart", "on": "cpu"},
        {"at": "99.9%", "do": "preempt"},
        {"do": "restart"},
    ]);
    let verdict = drill(&sandbox(), json!({"steps": steps})).exits(0).json();
    assert_eq!(marks(&verdict), [200, 400, 400, 500, 500, 700, 700, 999, 999].map(Some));
    assert_eq!(verdict["runs"][0]["devices"], json!(["cpu", "cl:0", "cpu"]));
    assert_eq!(column(&verdict, "launches_lost"), json!([null, null, null, null, null, null, 0, null, 0]));
    assert!(verdict["steps"][1]["pause_s"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_kill_loses_the_work_since_the_checkpoint_and_recovery_counts_from_it() {
    let steps = json!([
        {"at": "20%", "do": "checkpoint"}, {"at": "45%", "do": "kill"}, {"after": "300ms", "do": "restart"},
    ]);
    let verdict = drill(&sandbox(), json!({"steps": steps})).exits(0).json();
    let restart = &verdict["steps"][2];
    // The launch that crosses the mark may still have been running.
    assert!((249..=250).contains(&restart["launches_lost"].as_u64().unwrap()), "{restart}");
    assert!((0.249..=0.25).contains(&restart["work_lost"].as_f64().unwrap()), "{restart}");
    assert!(restart["recovery_s"].as_f64().unwrap() >= 0.3, "{restart}");
}

#[test]
fn a_restart_falls_back_past_every_corrupt_checkpoint_until_none_is_left() {
    let sandbox = sandbox();
    let saves = ["10%", "20%", "30%"].map(|at| json!({"at": at, "do": "checkpoint"}));
    let play = |corrupted| {
        let faults = vec![json!({"do": "corrupt"}); corrupted];
        let steps = [&saves[..], &faults, &[json!({"do": "kill"}), json!({"do": "restart"})]].concat();
        drill(&sandbox, json!({"steps": steps}))
    };
    let verdict = play(2).exits(0).says("from checkpoint 1 at 10%").json();
    assert_eq!(verdict["steps"][6]["launches_lost"], 200);
    play(3).exits(1).says("checkpoint 1 was not restored");
}

#[test]
fn a_lost_device_saves_nothing_and_never_comes_back() {
    let sandbox = twins();
    let after_loss = |rest: Value| {
        let loss = [json!({"at": "20%", "do": "checkpoint"}), json!({"at": "50%", "do": "lose"})];
        let steps = [&loss[..], rest.as_array().unwrap()].concat();
        drill(&sandbox, json!({"steps": steps}))
    };
    let verdict = after_loss(json!([{"do": "restart"}])).exits(0).json();
    assert_eq!(verdict["steps"][2]["detail"], "on cl:1 from checkpoint 1 at 20%");
    after_loss(json!([{"do": "restart", "on": "cl:0"}])).exits(1).says("cl:0 is lost");
    after_loss(json!([{"do": "restart"}, {"do": "migrate", "to": "main"}])).exits(1).says("cl:0 is lost");
    after_loss(json!([{"do": "evacuate", "undo": true}])).exits(1);
}

#[test]
fn a_step_takes_the_runs_that_it_names_and_a_device_takes_all_that_are_on_it() {
    let runs = [("a", "cl:0"), ("b", "cl:0"), ("c", "cl:1")]
        .map(|(name, device)| json!({"name": name, "workload": "mix.json", "device": device}));
    let steps = json!([
        {"at": "10%", "do": "checkpoint"},
        {"at": "30%", "do": "evacuate", "device": "cl:0", "to": "cl"},
        {"do": "kill", "run": "b"},
        {"do": "restart"},
    ]);
    let verdict = drill(&twins(), json!({"runs": runs, "steps": steps})).exits(0).json();
    assert_eq!(verdict["steps"][1]["detail"], "a: moved from cl:0 to cl:1; b: moved from cl:0 to cl:1");
    assert_eq!(verdict["steps"][3]["detail"], "b: on cl:1 from checkpoint 1 at 10%");
    assert_eq!(verdict["steps"][3]["launches_lost"], 200);
}

#[test]
fn a_runs_own_checkpoints_serve_a_restart_and_do_not_move_its_mark() {
    let steps = json!([{"at": "50%", "do": "pause"}, {"after": "2s", "do": "kill"}, {"do": "restart"}]);
    let verdict =
        drill(&sandbox(), json!({"every": "10ms", "set": {"pace": 0.001}, "steps": steps})).exits(0).json();
    assert_eq!(marks(&verdict)[0], Some(500));
    assert!(marks(&verdict)[2] > Some(0), "{verdict}");
}

#[test]
fn a_step_that_the_run_ended_too_early_for_fails_the_drill() {
    let sandbox = sandbox();
    for late in [json!({"after": "1h", "do": "kill"}), json!({"at": "100%", "do": "checkpoint"})] {
        let ended = drill(&sandbox, json!({"steps": [late, {"do": "restart"}]}));
        let verdict = ended.exits(1).says("mix ended too early for this step").json();
        assert_eq!(
            (&verdict["passed"], column(&verdict, "standing")),
            (&json!(false), json!(["failed", "not_reached"]))
        );
    }
}

#[test]
fn a_run_that_has_finished_is_not_blamed_for_anothers_failure() {
    let runs = ["done", "killed"].map(|name| json!({"name": name, "workload": "mix.json"}));
    let steps = json!([{"run": "killed", "at": "10%", "do": "kill"}, {"after": "1s", "do": "restart"}]);
    drill(&sandbox(), json!({"runs": runs, "steps": steps})).exits(1).says("killed has no checkpoint");
}

#[test]
fn a_loop_of_unknown_length_has_no_marks_and_still_counts_lost_work() {
    let sandbox = sandbox();
    let mut workload = mix();
    // The generator's value after two steps from zero.
    workload["steps"][0]["until"] = "state[0] == 1196435762".into();
    workload["steps"][0]["check_every"] = 1.into();
    sandbox.write("mix.json", workload.to_string());
    drill(&sandbox, json!({"steps": [{"at": "50%", "do": "checkpoint"}]}))
        .exits(1)
        .says("a loop with `until`");
    let steps = json!([{"do": "checkpoint"}, {"do": "kill"}, {"do": "restart"}]);
    assert_eq!(drill(&sandbox, json!({"steps": steps})).exits(0).json()["steps"][2]["launches_lost"], 0);
}

#[test]
fn a_step_that_cannot_be_taken_fails_and_says_why() {
    let sandbox = sandbox();
    for (steps, words) in [
        (json!([{"at": "10%", "do": "kill"}, {"do": "restart"}]), "mix has no checkpoint"),
        (json!([{"at": "10%", "do": "corrupt"}]), "no checkpoint to corrupt"),
        (json!([{"do": "restart"}]), "nothing is down to restart"),
        (json!([{"do": "pause"}, {"at": "10%", "do": "kill"}]), "it is paused"),
        (json!([{"do": "stop"}, {"do": "checkpoint"}]), "it is stopped"),
        (json!([{"do": "evacuate", "device": "cl:0"}]), "no run is on cl:0"),
        (json!([{"at": "10%", "do": "pause"}]), "is paused after the last step"),
        (json!([{"at": "10%", "do": "kill"}]), "is lost after the last step"),
    ] {
        drill(&sandbox, json!({"steps": steps})).exits(1).says(words);
    }
}
