//! `ve:emu`, which every machine has.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::churn::{self, ENDLESS};
use crate::npy;
use crate::stops::same_bits;
use crate::support::{Sandbox, send, wait_for};
use crate::workloads::verify_bundled;

/// The process of the run's emulated engine.
fn engine_of(sandbox: &Sandbox, run: &str) -> u32 {
    let pid = sandbox.status(run)["pid"].clone();
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let children =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok());
    let is_engine = |child: &&str| {
        std::fs::read_to_string(format!("/proc/{child}/comm"))
            .is_ok_and(|name| name.trim() == "clferry-ve-emu")
    };
    children.collect::<String>().split_whitespace().find(is_engine).expect("an engine").parse().unwrap()
}

fn run_kernel(sandbox: &Sandbox, source: &str, launch: Value) -> crate::support::Ended {
    let buffers = json!({ "a": { "type": "uint", "count": 1024, "save": "a.npy" } });
    sandbox.write("k.cl", source);
    sandbox.write("k.json", json!({ "source": "k.cl", "buffers": buffers, "steps": [launch] }).to_string());
    sandbox.run("run k.json --device ve")
}

#[test]
fn bundled_workloads_verify() {
    verify_bundled(&Sandbox::new(), "ve:emu");
}

#[test]
fn a_spin_lock_lets_every_work_item_through() {
    let sandbox = Sandbox::new();
    let source = "kernel void k(volatile global uint *a) { while (atomic_cmpxchg(a, 0, 1)); a[1]++; atomic_xchg(a, 0); }";
    run_kernel(&sandbox, source, json!({ "kernel": "k", "global": [600], "args": ["a"] })).exits(0);
    assert_eq!(npy::decode(&sandbox.read("a.npy"))[..2], [0, 600]);
}

#[test]
fn it_comes_last_and_says_that_it_is_emulated() {
    let sandbox = Sandbox::new();
    let devices = sandbox.json("devices");
    let last = devices.as_array().unwrap().last().unwrap();
    assert_eq!(
        [&last["id"], &last["kind"], &last["emulated"]],
        [&json!("ve:emu"), &json!("ve"), &json!(true)]
    );
    sandbox.ok("run chain --device ve --set launches=1").says("finished on ve:emu").says("emulated");
    sandbox.ok("doctor").says("no /dev/veslot*").says("libveo.so.1").says("ncc");
}

#[test]
fn one_launch_hops_through_it() {
    let workload = "chain --set n=128 --set rounds=400000";
    same_bits(&Sandbox::new(), workload, 0, &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6], &["cl:0", "ve:emu", "cpu"]);
}

#[test]
fn a_run_recovers_from_the_death_of_its_process() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --device ve:emu --recover --detach"));
    sandbox.goes_on("churn");
    sandbox.ok("checkpoint churn");
    let before = sandbox.audit("churn");
    send(Signal::SIGKILL, engine_of(&sandbox, "churn"));
    wait_for("the recovery", || {
        sandbox.ok("logs churn").stdout.contains("restarted from checkpoint 1").then_some(())
    });
    sandbox.ok("logs churn").says("ve:emu failed").says("SIGKILL");
    sandbox.goes_on("churn");
    sandbox.ok("stop churn");
    assert!(sandbox.audit("churn") > before);
}

#[test]
fn a_paused_run_learns_of_that_death_from_a_checkpoint() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --device ve:emu --paused --detach"));
    send(Signal::SIGKILL, engine_of(&sandbox, "churn"));
    sandbox.run("checkpoint churn").exits(1).says("ve:emu failed");
    assert_eq!(sandbox.run("wait churn --json").exits(1).json()["state"], "failed");
}

#[test]
fn remquo_gives_seven_bits_of_the_quotient() {
    let sandbox = Sandbox::new();
    let source = "kernel void k(global uint *a) {
        int i = get_global_id(0), q;
        remquo((i - 512) * 1.25f, i % 3 ? 0.5f : -2.5f, &q);
        a[i] = q;
    }";
    run_kernel(&sandbox, source, json!({ "kernel": "k", "global": [1024], "args": ["a"] })).exits(0);
    let quotient = |i: i32| f64::from(i - 512) * 1.25 / if i % 3 == 0 { -2.5 } else { 0.5 };
    let expected = (0..1024).map(|i| (quotient(i).round_ties_even() as i32 % 128) as u32);
    assert_eq!(npy::decode(&sandbox.read("a.npy")), Vec::from_iter(expected));
}

#[test]
fn a_long_chain_of_indices_that_may_wrap_gives_short_code() {
    let (sandbox, chain) = (Sandbox::new(), "x += y; y += x;".repeat(20));
    let source = format!(
        "kernel void k(global uint *a) {{ int i = get_global_id(0); long x = i, y = i + 1; {chain} a[i] = y >> 8; }}"
    );
    run_kernel(&sandbox, &source, json!({ "kernel": "k", "global": [1024], "args": ["a"] })).exits(0);
    let last = |i: i64| (0..20).fold((i, i + 1), |(x, y), _| (x + y, x + 2 * y)).1;
    assert_eq!(npy::decode(&sandbox.read("a.npy")), Vec::from_iter((0..1024).map(|i| (last(i) >> 8) as u32)));
    assert!(sandbox.ok("compile k.cl --emit ve").stdout.len() < 64 << 10);
}

#[test]
fn a_preemption_that_signals_every_process_leaves_a_checkpoint_and_no_process() {
    let sandbox = churn::sandbox();
    let run = sandbox.spawn(&format!("run churn.json {ENDLESS} --device ve:emu"));
    sandbox.wait_for_status("churn", |status| status["progress"].as_f64() > Some(0.0));
    let engine = engine_of(&sandbox, "churn");
    send(Signal::SIGTERM, engine);
    run.signal(Signal::SIGTERM);
    run.wait().exits(75);
    sandbox.audit("churn");
    assert!(!std::path::Path::new(&format!("/proc/{engine}")).exists());
}

#[test]
fn faults_name_their_kernel() {
    let (sandbox, launch) =
        (Sandbox::new(), json!({ "kernel": "k", "global": [64], "local": [16], "args": ["a"] }));
    let wild = "kernel void k(global uint *a) { a[get_global_id(0) << 40] = 1; }";
    run_kernel(&sandbox, wild, launch.clone())
        .exits(1)
        .says("ve:emu failed while it ran the kernel k")
        .says("SIGSEGV");
    let divergent = "kernel void k(global uint *a) {\nif (get_local_id(0) < 3) barrier(CLK_LOCAL_MEM_FENCE);\na[0] = 1; }";
    run_kernel(&sandbox, divergent, launch).exits(1).says("only some work-items").says("k.cl:2");
}

#[test]
fn an_index_may_wrap_within_a_vector() {
    let sandbox = Sandbox::new();
    let source =
        "kernel void k(global uint *a) { uchar at = get_global_id(0) + 200; a[at] = get_global_id(0) + 1; }";
    run_kernel(&sandbox, source, json!({ "kernel": "k", "global": [100], "args": ["a"] })).exits(0);
    let written = npy::decode(&sandbox.read("a.npy"));
    let expected = (0..1024)
        .map(|at| if at < 256 { ((at + 56) % 256 + 1) * u32::from((at + 56) % 256 < 100) } else { 0 });
    assert_eq!(written, Vec::from_iter(expected));
}

#[test]
fn printf_takes_vectors_and_says_when_it_has_no_more_room() {
    let mut sandbox = Sandbox::new();
    // In parts, each would have the whole mailbox.
    sandbox.set_env("CLFERRY_STOPS", "launches");
    let launch = |items| json!({ "kernel": "k", "global": [items], "args": ["a"] });
    let source = r#"kernel void k(global uint *a) { printf("%d %.1v2hlf\n", (int)get_global_id(0) - 1, (float2)(1, 2.5f)); }"#;
    run_kernel(&sandbox, source, launch(2)).exits(0).says("-1 1.0,2.5\n0 1.0,2.5\n");
    run_kernel(&sandbox, source, launch(200_000)).exits(0).says("the kernel k printed more than fits");
}
