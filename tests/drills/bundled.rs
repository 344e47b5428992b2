//! The drills that come with clferry.

use serde_json::{Value, json};

use crate::fixtures::{assert_clean, column, sandbox};
use crate::support::Sandbox;

const NAMES: [&str; 6] =
    ["corrupt-checkpoint", "crash", "device-loss", "evacuation", "preemption", "round-trip"];

/// For each drill, the devices that it used and how many steps it left out.
fn play_all(sandbox: &Sandbox) -> Value {
    let played = NAMES.map(|name| {
        let verdict = sandbox.json(&format!("drill {name}"));
        assert_eq!((&verdict["passed"], &verdict["runs"][0]["identical"]), (&json!(true), &json!(true)));
        let standings = column(&verdict, "standing");
        let skipped = standings.as_array().unwrap().iter().filter(|&standing| standing == "skipped");
        json!([verdict["devices"].as_array().unwrap().len(), skipped.count()])
    });
    assert_clean(sandbox);
    played.into()
}

#[test]
fn without_a_drill_the_bundled_ones_are_listed() {
    let listed = sandbox().json("drill");
    assert_eq!(listed.as_array().unwrap().iter().map(|drill| &drill["name"]).collect::<Vec<_>>(), NAMES);
}

#[test]
fn all_pass_with_several_devices() {
    assert_eq!(play_all(&sandbox()), json!([[1, 0], [1, 0], [2, 0], [2, 0], [2, 0], [3, 0]]));
}

#[test]
fn all_pass_with_one_device_and_say_what_they_left_out() {
    let sandbox = sandbox();
    sandbox.remove_drivers();
    sandbox.ok("evacuate ve");
    assert_eq!(play_all(&sandbox), json!([[1, 0], [1, 0], [1, 2], [1, 1], [1, 1], [1, 3]]));
    sandbox.ok("drill round-trip").says("left out: there is no spare device").says("the main device");
}

#[test]
fn the_main_device_can_be_chosen_and_is_never_an_evacuated_one() {
    let sandbox = sandbox();
    let route = |line| sandbox.json(line)["runs"][0]["devices"].clone();
    assert_eq!(route("drill round-trip --device cl:0"), json!(["cl:0", "cpu", "ve:emu", "cl:0"]));
    sandbox.ok("evacuate cpu");
    assert_eq!(route("drill round-trip"), json!(["cl:0", "ve:emu", "cl:0"]));
    sandbox.run("drill round-trip --device cpu").exits(2).says("cpu is evacuated");
}
