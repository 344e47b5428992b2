//! Run this with `cargo test --test workbench -- --ignored`, on a machine that has an NVIDIA GPU.
//!
//! `CLFERRY_TEST_SESSION` names a file to keep the session in.

use std::env;

use crate::console::{Console, ENTER};
use crate::support::{Sandbox, wait_until};

const GPU: &str = "gpu:0";

/// Goes down the open dialog to a device, and takes it.
fn choose(bench: &mut Console, device: &str) {
    let selected = |screen: &str| screen.lines().rfind(|line| line.contains("│▌ ")).map(str::to_owned);
    bench.sees("choose a device").press("g").sees(&format!("│▌ {GPU} "));
    while let Some(row) = selected(&bench.text()).filter(|row| !row.contains(&format!("│▌ {device} "))) {
        let id = |row: &str| row.split("│▌ ").nth(1)?.split(' ').next().map(str::to_owned);
        bench
            .press("j")
            .until("the next device", |screen| selected(screen).is_some_and(|next| id(&next) != id(&row)));
    }
    bench.press(ENTER);
}

#[test]
#[ignore = "needs a GPU"]
fn the_demo_goes_to_the_cpu_and_back_by_keys_survives_a_kill_and_verifies() {
    let sandbox = Sandbox::with_every_device();
    let (cpu, devices) = ("cpu", sandbox.json("devices"));
    let uuid = devices.as_array().unwrap().iter().find(|device| device["id"] == GPU).unwrap()["uuid"]
        .as_str()
        .unwrap();
    let gpu_memory = || {
        let reading = sandbox.shell(&format!("\"$CLFERRY\" readings {uuid} | head -n 1")).wait().json();
        reading["memory_used_bytes"].as_u64().unwrap()
    };
    let reach = |part| sandbox.wait_for_status("demo", |status| status["progress"].as_f64() >= Some(part));
    let idle_memory = gpu_memory();

    let session = env::var("CLFERRY_TEST_SESSION")
        .map_or(sandbox.path("session.jsonl"), |file| std::path::absolute(file).unwrap());
    let line = format!("--record {}", shlex::try_quote(session.to_str().unwrap()).unwrap());
    let mut bench = Console::open(&sandbox, &line, (160, 48));
    bench.sees(GPU).sees("°C").press("n").press(ENTER).sees(&format!("it builds for {GPU}")).press(ENTER);
    reach(0.15);
    bench.sees("● running").press("c").sees("checkpoint 1 is durable");
    reach(0.25);
    assert!(gpu_memory() > idle_memory + (64 << 20), "a context takes memory");
    choose(bench.press("m"), cpu);
    bench.sees(&format!("moved from {GPU} to {cpu}"));
    wait_until("the GPU's memory to be free", || gpu_memory() < idle_memory + (16 << 20));
    reach(0.45);
    choose(bench.press("m"), GPU);
    bench.sees(&format!("moved from {cpu} to {GPU}"));
    reach(0.6);
    bench.press("c").sees("checkpoint 2 is durable");
    reach(0.65);
    bench.press("X").sees("Kill demo?").press("y").sees("checkpoint 2 can restart it");
    choose(bench.press("r"), GPU);
    bench.sees(&format!("restarted from checkpoint 2 on {GPU}")).sees("output verified");
    bench.press("q").exits(0);
}
