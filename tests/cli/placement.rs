//! Runs that span devices: buffers that follow steps, steps that overlap, and devices that the run chooses.

use clferry_engine::control::Request;
use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::runs::Home;
use serde_json::{Value, json};

use crate::support::{Journey, Sandbox, wait_for};

const SOURCE: &str = "
uint mix32(uint x) {
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

// Changes its output for good, and reads its input to the last.
kernel void grind(global uint *out, global const uint *in, uint rounds) {
    uint i = get_global_id(0), x = out[i] + i;
    for (uint r = 0; r < rounds; r++) x = mix32(x + in[(i + r) % 64]);
    out[i] = x;
}";
const BUFFERS: [&str; 3] = ["a", "b", "table"];
/// Enough for a launch to run in slices.
const LONG: u32 = 200_000;

fn grind(out: &str, input: &str, rounds: u32, on: impl Into<Value>) -> Value {
    json!({"kernel": "grind", "global": [64], "local": [16], "args": [out, input, rounds], "on": on.into()})
}

/// Has `job.json`, whose buffers have 256 bytes each.
fn sandbox(steps: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let buffer = |name| (name, json!({"type": "uint", "count": 64, "save": format!("{name}.npy")}));
    let buffers = Value::from_iter(BUFFERS.map(buffer));
    sandbox.write("grind.cl", SOURCE);
    sandbox.write("job.json", json!({"source": "grind.cl", "buffers": buffers, "steps": steps}).to_string());
    sandbox
}

/// Compares the outputs in `folder` with those of the same steps on one device.
#[track_caller]
fn assert_same_as_alone(sandbox: &Sandbox, folder: &str) {
    fn unplace(value: &mut Value) {
        value.as_object_mut().and_then(|step| step.remove("on"));
        value.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten().for_each(unplace);
    }
    let mut job = serde_json::from_slice(&sandbox.read("job.json")).unwrap();
    unplace(&mut job);
    sandbox.write("alone.json", job.to_string());
    sandbox.ok("run alone.json --out alone");
    for name in BUFFERS {
        let [alone, spread] = ["alone", folder].map(|folder| sandbox.read(&format!("{folder}/{name}.npy")));
        assert!(alone == spread, "{name} differs");
    }
}

fn events(sandbox: &Sandbox, run: &str, kind: &str) -> Vec<Value> {
    let log = Home::at(&sandbox.home()).unwrap().run(run).unwrap().log_path();
    let log = std::fs::read_to_string(log).unwrap();
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    entries.filter(|entry| entry["event"] == kind).collect()
}

/// The progress of each launch that the run's newest checkpoint has cut.
fn cuts(sandbox: &Sandbox, run: &str) -> Vec<f64> {
    let contents = sandbox.json(&format!("inspect {run}"));
    contents["kernels"].as_array().unwrap().iter().map(|cut| cut["progress"].as_f64().unwrap()).collect()
}

fn requires(sandbox: &Sandbox, run: &str, features: Value) -> bool {
    sandbox.ok(&format!("checkpoint {run} -o copy"));
    String::from_utf8_lossy(&sandbox.read("copy")).contains(&format!("\"requires\":{features}"))
}

fn device(sandbox: &Sandbox, id: &str) -> DeviceInfo {
    let devices: Vec<DeviceInfo> = serde_json::from_value(sandbox.json("devices")).unwrap();
    devices.into_iter().find(|device| device.id == id).unwrap()
}

/// Two long launches that share nothing but an input, between a step that makes it and one that joins them.
fn fork(first: &str, second: &str) -> Sandbox {
    sandbox(json!([
        grind("table", "a", 3, first),
        grind("a", "table", LONG, first),
        grind("b", "table", LONG, second),
        grind("table", "b", 3, first),
    ]))
}

#[test]
fn a_buffer_moves_only_when_it_is_stale() {
    let turn =
        [grind("a", "table", 3, "cpu"), grind("b", "table", 3, "cl:0"), json!({"fill": "b", "value": 7})];
    let sandbox = sandbox(json!([grind("table", "a", 3, "cpu"), {"repeat": 50, "steps": turn}]));
    sandbox.ok("run job.json --out spread");
    let ticks = events(&sandbox, "job", "tick");
    let arrived = ticks.iter().filter_map(|tick| tick["transfers"]["to_device"]["bytes"].as_u64());
    assert_eq!(arrived.sum::<u64>(), 2 * 256, "the table and b go to cl:0, once");
    let residency = ticks.iter().rev().find_map(|tick| tick.get("residency"));
    assert_eq!(residency, Some(&json!({"a": ["cpu"], "b": ["cl:0"], "table": ["cpu", "cl:0"]})));
    assert_same_as_alone(&sandbox, "spread");
}

#[test]
fn any_mix_of_steps_gives_the_result_of_one_device_wherever_it_is_cut() {
    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let step = |_| {
            let (mut names, on) =
                (BUFFERS, ["cpu", "cl:0", "cl:1", "cpu,cl:0"][rng.usize(..4 - seed as usize % 2)]);
            rng.shuffle(&mut names);
            match rng.u32(..12) {
                0 => json!({"swap": [names[0], names[1]]}),
                1 => json!({"copy": names[0], "to": names[1]}),
                2 => json!({"fill": names[0], "value": seed}),
                kind => grind(names[0], names[1], if kind < 7 { 3 } else { LONG / 8 }, on),
            }
        };
        let sandbox = sandbox(json!([{"repeat": 8, "steps": Vec::from_iter((0..16).map(step))}]));
        let mut journey = Journey::begin(&sandbox, "job.json", "cpu");
        journey.tour(&[0.21, 0.43, 0.62], &["cpu", "cl:0", "cl:1"]);
        journey.finish();
        assert_same_as_alone(&sandbox, "journey");
    }
}

#[test]
fn two_long_launches_overlap_and_survive_restarts_and_moves() {
    let sandbox = fork("cpu", "cl:0");
    let mut journey = Journey::begin(&sandbox, "job.json", "cpu");
    journey.advance(0.35);
    assert!(requires(&sandbox, "journey", json!(["in_kernel", "overlap"])));
    assert!(journey.restart("cpu").in_kernel);
    let early = cuts(&sandbox, "journey");
    assert!(early.len() == 2 && early[0] > 0.0, "{early:?}");
    assert_eq!(sandbox.ok("inspect journey").stdout.matches("stopped in").count(), 2);

    assert!(journey.migrate("cl:1").in_kernel);
    journey.advance(0.4);
    // From here on, one device has both.
    assert!(journey.migrate("cl:0").in_kernel);
    journey.advance(0.45);
    journey.restart("cpu");
    let late = cuts(&sandbox, "journey");
    assert!(late.len() == 2 && late[0] > early[0] && late[1] > 0.0, "{late:?}");
    assert_eq!(journey.finish()["kernels"]["grind"]["launches"], 4);
    assert_same_as_alone(&sandbox, "journey");
}

#[test]
fn a_cut_launch_takes_along_a_buffer_that_another_counts_as_writing() {
    let sandbox = fork("cpu", "cl:0");
    let journey = Journey::begin(&sandbox, "job.json", "cpu");
    journey.advance(0.35);
    sandbox.ok("stop journey");
    assert_eq!(cuts(&sandbox, "journey").len(), 2);
    // Nothing is then proven of the kernel.
    sandbox.shell("CLFERRY_STOPS=launches \"$CLFERRY\" restart journey --paused --detach").wait().exits(0);
    sandbox.ok("migrate journey ve");
    journey.finish();
    assert_same_as_alone(&sandbox, "journey");
}

#[test]
fn a_report_lists_kernels_by_the_device_that_ran_them() {
    let turn = [grind("a", "table", 3, "cpu"), grind("b", "a", 3, "ve"), grind("b", "a", LONG, "ve")];
    let sandbox = sandbox(json!([{"repeat": 5, "steps": turn}]));
    sandbox.ok("run job.json");
    let run = &sandbox.ok("report job --format json").json()["runs"][0];
    let rows = run["kernels"].as_array().unwrap().iter().map(|row| json!([row["device"], row["launches"]]));
    assert_eq!(Value::from_iter(rows), json!([["cpu", 5], ["ve:emu", 10]]));
    assert_eq!(run["devices"], json!(["cpu", "ve:emu"]));
}

#[test]
fn a_step_overtakes_a_long_launch_unless_it_writes_what_that_reads() {
    for (written, read, launches) in [("b", "table", 1), ("table", "b", 0)] {
        let steps =
            [grind("a", "table", LONG, "cl:0"), grind(written, read, 3, "cpu"), grind("b", "a", 3, "cpu")];
        let sandbox = sandbox(json!(steps));
        let mut journey = Journey::begin(&sandbox, "job.json", "cpu");
        journey.advance(0.1 + f64::from(launches) / 3.0);
        journey.restart("cpu");
        assert_eq!(cuts(&sandbox, "journey").len(), 1);
        assert_eq!(sandbox.json("inspect journey")["launches"], launches);
        assert_eq!(journey.finish()["kernels"]["grind"]["launches"], 3);
        assert_same_as_alone(&sandbox, "journey");
    }
}

#[test]
fn overlapping_launches_recover_from_the_loss_of_either_device() {
    for lost in ["cl:0", "cl:1"] {
        let sandbox = fork("cl:0", "cl:1");
        let journey = Journey::begin(&sandbox, "job.json --recover", "cl:0");
        journey.advance(0.4);
        sandbox.ok("pause journey");
        sandbox.ok("checkpoint journey");
        let (lost, home) = (device(&sandbox, lost), Home::at(&sandbox.home()).unwrap());
        home.gate().close(&lost, Closure::Lost).unwrap();
        home.run("journey")
            .unwrap()
            .request(&Request::Revoke { uuid: lost.uuid.clone() }, &mut |_| {})
            .unwrap();
        // A request waits for the run to be back.
        sandbox.ok("checkpoint journey");
        assert_eq!(cuts(&sandbox, "journey").len(), 2);
        assert!(!sandbox.status("journey")["device_uuids"].as_array().unwrap().contains(&json!(lost.uuid)));
        assert_eq!(journey.finish()["kernels"]["grind"]["launches"], 4);
        assert_same_as_alone(&sandbox, "journey");
    }
}

#[test]
fn each_candidate_is_tried_and_the_choice_is_explained() {
    let sandbox =
        sandbox(json!([{"repeat": 12, "steps": [grind("a", "table", LONG / 4, json!(["cl", "cpu"]))]}]));
    sandbox.ok("run job.json --out spread").says("WORK AHEAD").says("chosen");
    let decisions = events(&sandbox, "job", "placed");
    let grounds: Vec<_> = decisions[..3].iter().map(|it| &it["grounds"]).collect();
    assert_eq!(grounds, ["trial", "trial", "fastest"]);
    assert_eq!(
        [&decisions[0]["device"], &decisions[1]["device"]],
        ["cpu", "cl:0"],
        "the buffers start on cpu"
    );
    for (index, device) in ["cl:0", "cpu"].into_iter().enumerate() {
        let estimate = &decisions[2]["candidates"][index];
        assert_eq!(estimate["device"], device);
        assert!(["kernel_s", "transfer_s", "ahead_s"].iter().all(|it| estimate[it].is_f64()), "{estimate}");
    }
    let outcome = sandbox.json("wait job");
    assert_eq!(outcome["kernels"]["grind"]["launches"], 12);
    assert_eq!(outcome["placements"][0]["device"], decisions.last().unwrap()["device"]);
    sandbox
        .ok("logs job")
        .says("tries step 1 (grind) on cl:0")
        .says("puts step 1 (grind) on ")
        .says("of transfers");
    assert_same_as_alone(&sandbox, "spread");
}

#[test]
fn params_name_a_device_or_several() {
    let outcome = Sandbox::new().json("run phases --set serial=cl:0 --set 'parallel=cl:1, cpu'");
    assert_eq!(outcome["verified"], true);
    let [stir] = &outcome["placements"].as_array().unwrap()[..] else { panic!("{outcome}") };
    assert_eq!((&stir["step"], &stir["kernel"]), (&json!(2), &json!("stir")));
    assert_eq!([&stir["candidates"][0]["device"], &stir["candidates"][1]["device"]], ["cl:1", "cpu"]);
}

#[test]
fn auto_takes_cpu_on_beside_the_run_s_device_unless_it_is_evacuated() {
    let sandbox = Sandbox::new();
    let candidates = |outcome: Value| {
        assert_eq!(outcome["verified"], true);
        let candidates = outcome["placements"][0]["candidates"].as_array().unwrap().iter();
        candidates.map(|it| it["device"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(candidates(sandbox.json("run phases")), ["cpu"]);
    sandbox.ok("logs phases").says("puts step 1 (walk) on cpu, the only candidate");

    let mut journey = Journey::begin(&sandbox, "phases", "cl:0");
    journey.advance(0.2);
    assert!(requires(&sandbox, "journey", json!(["placement"])));
    journey.migrate("cl:1");
    journey.advance(0.4);
    journey.restart("cl:1");
    assert_eq!(candidates(journey.finish()), ["cl:1", "cpu"]);

    sandbox.ok("evacuate cpu");
    assert_eq!(candidates(sandbox.json("run phases --device cl:0")), ["cl:0"]);
}

#[test]
fn auto_does_without_a_device_that_cannot_take_the_steps() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLFERRY_CPU_STRATEGY", "none");
    sandbox.ok("run phases --device cl:0").says("`auto` leaves cpu out: ").says("verified field");
}

#[test]
fn a_run_chooses_within_a_loop_that_has_no_known_end() {
    let sandbox = Sandbox::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/workloads");
    let read = |name| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
    sandbox.write("solver.cl", read("solver.cl"));
    sandbox
        .write("open.json", read("solver.json").replace("\"args\"", "\"on\": [\"cpu\", \"cl\"], \"args\""));
    let outcome = sandbox.json("run open.json");
    assert_eq!((&outcome["verified"], outcome["placements"].as_array().unwrap().len()), (&json!(true), 7));
}

#[test]
fn the_trial_of_a_long_launch_is_cut_short_and_goes_on_elsewhere() {
    // A stop in every round makes the launch take minutes, however fast the machine is.
    let mut sandbox = sandbox(json!([grind("a", "table", 3_000_000, json!(["cl:0", "cpu"]))]));
    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    sandbox.ok("run job.json --out spread --detach");
    let is_judged = |decisions: &Vec<Value>| decisions.len() >= 3;
    let decisions = wait_for("a choice", || Some(events(&sandbox, "job", "placed")).filter(is_judged));
    let grounds: Vec<_> = decisions.iter().map(|it| &it["grounds"]).collect();
    assert_eq!(grounds, ["trial", "trial", "fastest"]);
    assert_eq!([&decisions[0]["device"], &decisions[1]["device"]], ["cpu", "cl:0"]);
    sandbox.ok("stop job");
    sandbox.set_env("CLFERRY_STOPS", "flag");
    assert_eq!(sandbox.json("restart job")["kernels"]["grind"]["launches"], 1);
    assert_same_as_alone(&sandbox, "spread");
}

#[test]
fn a_bad_on_is_refused_before_anything_runs() {
    for (on, complaint) in [
        (json!([]), "`on` needs a device"),
        (json!("cpu,"), "`on` needs a device"),
        (json!(["cpu", 1]), "found a number"),
        (json!(["auto", "cpu"]), "`auto` cannot stand in a list"),
        (json!("{where}"), "unknown param `where`"),
        (json!(["cpu", "gpu"]), "there is no device \"gpu\" here"),
    ] {
        sandbox(json!([grind("a", "b", 1, on)])).run("run job.json").exits(2).says(complaint);
    }
}
