//! Real runs, worked by keys.

use std::fs;

use nix::sys::signal::Signal;

use crate::ENDLESS;
use crate::console::{Console, DOWN, ENTER, ESC};
use crate::support::{Sandbox, send};

/// The panels of the runs screen, without the ages that change from second to second.
fn panels(screen: &str) -> Vec<&str> {
    let body =
        screen.lines().skip(1).take_while(|line| !line.contains(" at end ") && !line.contains("✓ demo: "));
    body.filter(|line| !line.contains(" ago ")).collect()
}

#[test]
fn a_job_is_launched_checkpointed_migrated_killed_restarted_and_replayed() {
    let sandbox = Sandbox::new();
    sandbox.ok("run demo --name undisturbed --out undisturbed --set n=64 --set turns=600 --set pace=0");
    sandbox.ok("rm undisturbed");

    let mut bench = Console::open(&sandbox, "--record live.jsonl", (160, 48));
    bench.sees("No runs yet").sees("cl:1").press("n").sees("Workloads").press(ENTER).sees("Launch demo");
    bench.press(&format!("{DOWN}64{DOWN}600")).sees("it builds for cpu").press(ENTER);
    bench.sees("● running").sees("diffuse").press("p").sees("‖ paused");
    bench.press("c").sees("checkpoint 1 is durable");
    bench.press("m").sees("it is there now").sees("✓ about").press(ENTER).sees("moved from cpu to cl:0");
    bench.sees("│ to dev").sees("│ to host").press("c").sees("checkpoint 2 is durable");
    bench.press("X").sees("Kill demo?").press("y").sees("checkpoint 2 can restart it");
    assert_eq!(sandbox.status("demo")["state"], "lost");
    bench.press("r").sees("it ran here").press("k").press(ENTER).sees("restarted from checkpoint 2 on cpu");
    bench.sees("✓ demo: finished");
    for saved in fs::read_dir(sandbox.path("undisturbed")).unwrap() {
        let name = saved.unwrap().file_name().into_string().unwrap();
        assert!(sandbox.read(&name) == sandbox.read(&format!("undisturbed/{name}")), "{name} differs");
    }

    let libraries = fs::read_to_string(format!("/proc/{}/maps", bench.pid())).unwrap();
    assert!(!libraries.contains("OpenCL") && !libraries.contains("pocl"), "the workbench loaded a driver");
    let live = bench.text();
    bench.press("q").exits(0);
    // One row more makes room for the replay's bar.
    let mut replay = Console::open(&sandbox, "replay live.jsonl --follow", (160, 49));
    assert_eq!(panels(&replay.sees("✓ demo: finished").text()), panels(&live));
    replay.press("4").sees("asked to migrate to cl:0").sees("was lost: its process").press("q").exits(0);
}

#[test]
fn runs_from_other_shells_come_and_go_and_outlive_the_workbench() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{ENDLESS} --name before"));
    let mut bench = Console::open(&sandbox, "", (80, 24));
    bench.sees("before  ● running");
    sandbox.ok(&format!("{ENDLESS} --name 'été 2'"));
    bench.sees("été 2   ● running").press("js").sees("Stop été 2?").press("y").sees("■ stopped");
    bench.press("D").sees("Type \"delete\"").press("delete").press(ENTER).sees("été 2: removed");
    bench.press("q").exits(0);
    assert_eq!(sandbox.json("ps").as_array().unwrap().len(), 1);
    assert_eq!(sandbox.status("before")["state"], "running");
}

#[test]
fn a_frozen_run_is_flagged_and_holds_up_no_key() {
    let sandbox = Sandbox::new();
    sandbox.ok(ENDLESS);
    let pid = sandbox.status("demo")["pid"].as_u64().unwrap() as u32;
    let mut bench = Console::open(&sandbox, "", (80, 24));
    bench.sees("● running");
    send(Signal::SIGSTOP, pid);
    bench.press("c").sees("asked to checkpoint").press("?").sees("Keys: Runs").press(ESC);
    bench.sees("! stalled").sees("its process is silent");
    send(Signal::SIGCONT, pid);
    bench.sees("checkpoint 1 is durable").sees("● running");
}

#[test]
fn a_checkpoint_is_previewed_verified_exported_and_deleted() {
    let sandbox = Sandbox::new();
    sandbox.ok(ENDLESS);
    sandbox.ok("checkpoint demo");
    sandbox.ok("checkpoint demo --stop");
    let mut bench = Console::open(&sandbox, "", (100, 30));
    bench.sees("■ stopped").press("3").sees("Checkpoint 2 of demo");
    bench.press(ENTER).sees("uint[32, 32]").sees("NaN  0").press(ENTER).sees("2 of 3");
    bench.press("v").sees("✓ intact");
    bench.press("w").press(ENTER).sees("checkpoint 2 exported");
    sandbox.ok("verify demo-2.clferry");
    bench.press("w").press(ENTER).sees("could not export");
    bench.press("Dy").sees("Checkpoint 1 of demo");

    let left = sandbox.json("checkpoints demo");
    assert_eq!(left.as_array().unwrap().len(), 1);
    let files = left[0]["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
    files.for_each(|file| fs::write(file, "damage").unwrap());
    bench.press("v").sees("! damaged");
}

#[test]
fn a_saved_kernel_is_built_again_and_its_diagnostics_shown() {
    let sandbox = Sandbox::new();
    let kernel =
        |value: &str| format!("kernel void fill(global int *out) {{ out[get_global_id(0)] = {value}; }}");
    sandbox.write("my jobs/fill.cl", kernel("undefined_name"));
    let workload = r#"{"name": "fill", "source": "fill.cl", "params": {"n": 8},
        "buffers": {"out": {"type": "int", "count": "n", "save": "out.npy"}},
        "steps": [{"kernel": "fill", "global": ["n"], "args": ["out"]}]}"#;
    sandbox.write("my jobs/fill.json", workload);
    let mut bench = Console::open(&sandbox, "", (80, 24));
    bench
        .sees("cl:1")
        .press("n")
        .sees("my jobs/")
        .press("G")
        .press(ENTER)
        .sees("fill.json")
        .press("G")
        .press(ENTER);
    bench.sees("it does not build").sees("undefined_name");
    bench.press(ENTER).sees("it was not launched");
    sandbox.write("my jobs/fill.cl", kernel("7"));
    bench.sees("it builds for cpu");
    sandbox.write("my jobs/fill.json", workload.replace("{\"n\": 8}", "{\"n\": 8, \"added\": 1}"));
    bench.sees("added").press(ENTER).sees("✓ finished");
    assert!(sandbox.read("out.npy").ends_with(&7i32.to_le_bytes().repeat(8)));
}

#[test]
fn devices_show_their_latency_and_are_evacuated() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{ENDLESS} --device cpu"));
    let mut bench = Console::open(&sandbox, "", (160, 40));
    bench.sees("● running").press("2");
    bench.until("the latency of the busy and the idle devices", |screen| {
        screen.matches(" chase ").count() == 3
    });
    bench.press("e").sees("This moves demo.").press("y").sees("cpu is evacuated");
    assert_eq!(sandbox.status("demo")["device"], "cl:0");
    bench.press("1m").sees("✕ evacuated").press(ESC).press("2u").sees("cpu takes runs again");
}

#[test]
fn a_read_only_workbench_refuses() {
    let sandbox = Sandbox::new();
    sandbox.ok(ENDLESS);
    let mut bench = Console::open(&sandbox, "--read-only", (80, 24));
    bench.sees("● running").press("Xyc").sees("the workbench is read-only").press("q").exits(0);
    assert_eq!(sandbox.status("demo")["state"], "running");
    assert_eq!(sandbox.json("checkpoints demo"), serde_json::json!([]));
}

#[test]
fn a_program_is_launched_by_its_command_line() {
    let sandbox = Sandbox::new();
    let mut bench = Console::open(&sandbox, "", (120, 40));
    // The folder above is the last entry, and comes only once the folder is read.
    bench.sees("No runs yet").sees("cl:1").press("n").sees("../").press("Gk").press(ENTER);
    bench
        .sees("Launch a program")
        .press("sh -c 'clinfo > \"all devices\"'")
        .press(ENTER)
        .sees("✓ sh: finished");
    assert!(String::from_utf8(sandbox.read("all devices")).unwrap().contains("OpenCL C 1.2 clferry"));
    bench.press("q").exits(0);

    sandbox.write("sh", "stands for the program's own file");
    let report = sandbox.ok("report sh").says("program  sh -c clinfo");
    assert!(report.stdout.lines().any(|line| line == "state    finished"), "{report}");
}

#[test]
fn stored_probes_are_shown_and_a_key_takes_a_new_one() {
    let sandbox = Sandbox::new();
    sandbox.remove_drivers();
    sandbox.ok("probe -d cpu --only latency --max-size 64KiB");
    let mut bench = Console::open(&sandbox, "--record live.jsonl", (160, 48));
    bench.sees("No runs yet").sees("ve:emu").press("6").sees("Latency with the host").sees("in pageable");
    bench
        .press("j")
        .sees("Not probed yet")
        .press("kp")
        .sees("probing…")
        .sees("Memory latency, by working set");
    bench.press("q").exits(0);
    Console::open(&sandbox, "replay live.jsonl --follow", (160, 48))
        .press("6")
        .sees("Memory latency")
        .press("q")
        .exits(0);
}
