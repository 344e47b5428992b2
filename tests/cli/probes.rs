//! `probe`, `sweep` and `migrate --dry-run`. How close their figures come is for `engine/benches/probes.py`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::churn;
use crate::support::{Sandbox, wait_for, wait_until};

const SMALL: &str = "--max-size 256KiB";

fn curves(probe: &Value) -> &[Value] {
    probe["curves"].as_array().unwrap()
}

/// Such as `latency host cl:0 pinned`.
fn subject(curve: &Value) -> String {
    let words = [&curve["test"], &curve["from"]["id"], &curve["to"]["id"], &curve["memory"]];
    Vec::from_iter(words.into_iter().filter_map(Value::as_str)).join(" ")
}

fn column(curve: &Value, field: &str) -> Vec<Value> {
    curve["points"].as_array().unwrap().iter().map(|point| point[field].clone()).collect()
}

#[test]
fn every_link_and_memory_is_measured_and_shown_in_every_format() {
    let sandbox = Sandbox::new();
    let probe = sandbox.json(&format!("probe -d cl:0 -d ve:emu {SMALL}"));
    let subjects = Vec::from_iter(curves(&probe).iter().map(subject));
    for expected in [
        "global_latency host",
        "global_latency cl:0",
        "local_latency ve:emu",
        "launch_latency cl:0",
        "memory_bandwidth ve:emu",
        "latency host cl:0 pinned",
        "bandwidth cl:0 host pageable",
        "bidirectional_bandwidth host ve:emu pageable",
        "bandwidth cl:0 cl:0",
        "latency ve:emu cl:0 pinned",
        "bidirectional_bandwidth cl:0 ve:emu pageable",
        "migration cpu cl:0",
    ] {
        assert!(subjects.contains(&expected.into()), "no {expected} in {subjects:?}");
    }
    assert!(!subjects.contains(&"launch_latency cpu".into()), "`cpu` was not asked for");
    for curve in
        curves(&probe).iter().filter(|curve| curve["test"] == "latency" || curve["test"] == "bandwidth")
    {
        for point in curve["points"].as_array().unwrap() {
            let mut values = ["best", "p50", "p90", "p99"].map(|field| point[field].as_f64().unwrap());
            (curve["test"] == "bandwidth").then(|| values.reverse());
            assert!(values[0] > 0.0 && values.is_sorted(), "{}: {point}", subject(curve));
        }
    }

    assert_eq!(sandbox.json("probe --show"), probe);
    let text = sandbox.ok("probe --show").stdout;
    assert!(
        text.contains("ve:emu is emulated") && text.contains("migration to") && text.contains("P99"),
        "{text}"
    );
    let points: usize = curves(&probe).iter().map(|curve| column(curve, "bytes").len()).sum();
    let csv = sandbox.ok("probe --show --format csv").stdout;
    assert_eq!(csv.lines().count(), 1 + points);
    assert!(csv.contains("\nlatency,host,ve:emu,true,pageable,,,1,,s,"), "{csv}");

    let osu = sandbox.ok("probe --show --format osu").stdout;
    let block = osu.split("# clferry bandwidth test\n# host -> cl:0, pinned\n").nth(1).unwrap();
    let measured =
        &curves(&probe)[subjects.iter().position(|it| it == "bandwidth host cl:0 pinned").unwrap()];
    let row = format!("1         {:18.2}", column(measured, "mean")[0].as_f64().unwrap() * 1e-6);
    assert!(
        block.starts_with("# Size      Bandwidth (MB/s)") && block.lines().nth(1).unwrap().starts_with(&row),
        "{block}"
    );
}

#[test]
fn a_full_probe_has_the_sizes_and_rounds_of_osu() {
    let probe = Sandbox::new().json("probe -d cpu --full --only latency --max-size 64KiB");
    let curve = &curves(&probe)[0];
    assert_eq!(subject(curve), "latency host cpu pageable");
    assert_eq!(column(curve, "bytes"), Vec::from_iter((0..=16).map(|log| json!(1 << log))));
    assert_eq!(column(curve, "samples")[13..15], [10_000, 1000]);
}

#[test]
fn probes_are_stored_and_compared_also_with_another_machines() {
    let (sandbox, probe) = (Sandbox::new(), format!("probe -d cpu --only bandwidth {SMALL}"));
    sandbox.run("probe --show").exits(2).says("`clferry probe --list`");
    let first = sandbox.ok(&format!("{probe} --compare --json")).says("no earlier result").json();
    let second = sandbox.json(&format!("{probe} --compare"));
    assert_eq!(second["earlier"], first["curves"]);
    let listed = sandbox.json("probe --list");
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], [&second["name"], &first["name"]]);

    let mut other: Value = serde_json::from_str(
        &second.to_string().replace(second["devices"][0]["uuid"].as_str().unwrap(), "other"),
    )
    .unwrap();
    for point in other["curves"][0]["points"].as_array_mut().unwrap() {
        point["p50"] = json!(point["p50"].as_f64().unwrap() * 2.0);
    }
    sandbox.write("other.json", format!("\u{feff}{other:#}").replace('\n', "\r\n"));
    let text = sandbox.ok("probe --show --compare other.json").stdout;
    assert_eq!((text.matches("-50% slower").count(), text.matches("+0%").count()), (1, 2), "{text}");

    sandbox.write("cut.json", &other.to_string()[..200]);
    sandbox.run("probe --show cut.json").exits(2).says("cut.json is not a probe");
    sandbox.write("newer.json", r#"{"clferry_probe": 2}"#);
    sandbox.run(&format!("{probe} --compare newer.json")).exits(2).says("newer clferry");
    sandbox.run("probe --only speed").exits(2).says("launch_latency");
    sandbox.run("probe -d cpu --only migration").exits(2).says("two devices");
    sandbox.run("probe -d gpu").exits(2).says("cl:1");
    assert_eq!(sandbox.json("probe --list"), listed);
}

#[test]
fn a_sweep_splits_each_size_into_computing_and_transfer() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.json("sweep sgemm --over n=32..100 --set launches=1 -d cpu -d cl:0 --give-up 0s");
    assert_eq!(
        Vec::from_iter(curves(&sweep).iter().map(subject)),
        ["computing cpu", "computing cl:0", "transfer cl:0"]
    );
    assert_eq!(column(&curves(&sweep)[2], "setting"), ["n=32"]);
    assert_eq!(
        (&sweep["verdicts"][0]["device"]["id"], &sweep["verdicts"][0]["against"]["id"]),
        (&"cl:0".into(), &"cpu".into())
    );

    let sweep = sandbox.json("sweep sgemm --over n=32..128 --set launches=1 -d cpu --give-up 1h");
    assert_eq!(column(&curves(&sweep)[0], "bytes"), [32, 64, 128].map(|n| 3 * 4 * n * n));
    assert!(sandbox.ok("probe --show").stdout.contains("n=128"));
    assert_eq!(sandbox.json("ps"), json!([]));
    let partial =
        sandbox.run("sweep heat --over n=32,64 --set launches=1 -d cpu --json").exits(1).says("cpu: n=32:");
    assert_eq!(column(&curves(&partial.json())[0], "setting"), ["n=64"]);
    sandbox.run("probe --show --compare").exits(2).says("no column for --compare");
    sandbox
        .run("sweep phases --over n=64 --set turns=1 --set serial=cl:0 --set parallel=cpu -d cpu")
        .exits(1)
        .says("steps run on another device");
    sandbox.run("sweep sgemm --over size=1..4").exits(2).says("size");
    sandbox.run("sweep sgemm --over n=64..32").exits(2).says("a range goes");
}

#[test]
fn advice_rests_on_the_best_that_is_known_and_moves_nothing() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json -n r -d cpu --detach {}", churn::ENDLESS));
    let advice = |device: &str, holds: &dyn Fn(&Value) -> bool| {
        wait_for("the advice", || Some(sandbox.json(&format!("migrate r {device} --dry-run"))).filter(holds))
    };
    let guess = advice("cl:0", &|it| it["left_here_s"].is_number());
    assert_eq!((&guess["pause_basis"], &guess["left_there_s"]), (&"guess".into(), &Value::Null));
    assert_eq!((&guess["bytes"], &guess["changing_bytes"]), (&(3 * 4 * 4096).into(), &guess["bytes"]));
    assert!(
        sandbox.ok("migrate r cl:0 --dry-run").stdout.contains("`clferry probe --device cpu --device cl:0`")
    );

    sandbox
        .ok(&format!("probe -d cpu,cl:0 --only migration,arithmetic,memory-bandwidth {SMALL}"))
        .says("r is running on cpu");
    let probed = advice("cl:0", &|it| it["left_there_s"].is_array());
    assert_eq!((&probed["pause_basis"], &probed["time_basis"]), (&"probe".into(), &"probe".into()));
    assert_eq!(sandbox.status("r")["device"], "cpu");

    sandbox.ok("migrate r cl:0");
    let timed = advice("cpu", &|it| it["time_basis"] == "this_run");
    assert_eq!(timed["time_ratio"][0], timed["time_ratio"][1]);
    sandbox.ok("pause r");
    assert_eq!(sandbox.json("migrate r cpu --dry-run")["changing_bytes"], 0);
    sandbox.ok("stop r --discard");
    sandbox.run("migrate r cpu --dry-run").exits(1).says("r is stopped");
}

#[test]
fn a_sweep_that_is_ended_leaves_nothing_behind() {
    let mut sandbox = churn::sandbox();
    let scratch = sandbox.path("scratch");
    std::fs::create_dir(&scratch).unwrap();
    sandbox.set_env("TMPDIR", &scratch);
    let sweep = sandbox.spawn("sweep churn.json --over turns=1000000000 --set hold=0 -d cpu");
    let trials =
        || std::fs::read_dir(&scratch).unwrap().flatten().map(|entry| entry.path().join("runs/trial"));
    wait_until("the trial", || trials().any(|run| run.exists()));
    sweep.signal(Signal::SIGTERM);
    sweep.wait().exits(1).says("interrupted");
    assert!(!trials().any(|run| run.exists()));
}

#[test]
fn a_sweep_advises_only_jobs_of_about_its_sizes() {
    let sandbox = Sandbox::new();
    sandbox.ok("sweep sgemm --over n=32,64 --set launches=1 -d cpu,cl:0");
    for (size, basis) in [(64, json!("sweep")), (256, Value::Null)] {
        sandbox.ok(&format!("run sgemm -n r{size} -d cpu --set n={size} --paused --detach"));
        assert_eq!(sandbox.json(&format!("migrate r{size} cl:0 --dry-run"))["time_basis"], basis);
    }
}

#[test]
fn what_a_cut_launch_writes_counts_for_the_pause() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run {} -n r -d cpu --detach", churn::SPIN));
    sandbox.wait_for_status("r", |status| status["kernel"].is_string());
    sandbox.ok("pause r");
    assert!(sandbox.json("migrate r cl:0 --dry-run")["changing_bytes"].as_u64() > Some(0));
}
