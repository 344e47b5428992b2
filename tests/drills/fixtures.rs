//! A sandbox with small workloads to drill.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ended, Sandbox};

/// `tell` writes the bits of its buffer's address, so its output changes when the run moves.
const KERNELS: &str = "
kernel void stir(global uint *state) { state[get_global_id(0)] = state[get_global_id(0)] * 1664525u + 1013904223u; }
kernel void tell(global float *bits, float one) {
    int bit = get_global_id(0);
    bits[bit] = ((ulong)bits >> bit & 1) == 0 ? 1.0f : one < 0 ? NAN : one;
}";

/// The devices are `cpu` and `cl:0`. `mix.json` has 1000 launches, which take a few milliseconds in all unless they are paced.
pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_DEVICES", "pthread");
    fs::create_dir(temporary(&sandbox)).unwrap();
    sandbox.set_env("TMPDIR", temporary(&sandbox));
    sandbox.write("kernels.cl", KERNELS);
    sandbox.write("mix.json", mix().to_string());
    let tell = json!({
        "source": "kernels.cl", "params": {"one": 1.0},
        "buffers": {"bits": {"type": "float", "count": 64, "save": "bits.npy"}},
        "steps": [{"repeat": 100, "steps": [{"kernel": "tell", "global": [64], "args": ["bits", "one"]}]}],
    });
    sandbox.write("tell.json", tell.to_string());
    sandbox
}

/// The devices that take runs are of one kind: `cl:0` and `cl:1`.
pub fn twins() -> Sandbox {
    let mut sandbox = sandbox();
    sandbox.set_env("POCL_DEVICES", "pthread pthread");
    sandbox.ok("evacuate cpu");
    sandbox
}

pub fn mix() -> Value {
    json!({
        "source": "kernels.cl", "params": {"turns": 1000, "pace": 0.0, "n": 64},
        "buffers": {"state": {"type": "uint", "count": "n", "save": "state.npy"}},
        "steps": [{"repeat": "turns", "pace": "pace", "steps": [{"kernel": "stir", "global": [64], "args": ["state"]}]}],
    })
}

/// Where drills keep their homes.
pub fn temporary(sandbox: &Sandbox) -> PathBuf {
    sandbox.path("tmp")
}

/// Writes `d.json`: these keys, over a drill of `mix.json` that expects identical output.
pub fn write_drill(sandbox: &Sandbox, keys: Value) {
    let mut drill = json!({"workload": "mix.json", "expect": {"output": "identical"}});
    let fields = drill.as_object_mut().unwrap();
    fields.extend(keys.as_object().unwrap().clone());
    if fields.contains_key("runs") {
        fields.remove("workload");
    }
    sandbox.write("d.json", drill.to_string());
}

pub fn drill(sandbox: &Sandbox, keys: Value) -> Ended {
    write_drill(sandbox, keys);
    sandbox.run("drill d.json --json")
}

/// One field of each step of a verdict.
pub fn column(verdict: &Value, field: &str) -> Value {
    verdict["steps"].as_array().unwrap().iter().map(|step| step[field].clone()).collect()
}

/// The processes whose environment names a home under the sandbox's temporary folder.
pub fn drill_processes(sandbox: &Sandbox) -> Vec<u32> {
    let setting = format!("CLFERRY_HOME={}", temporary(sandbox).display());
    let is_ours = |pid: &u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| String::from_utf8_lossy(&all).contains(&setting))
    };
    let pids =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(is_ours).collect()
}

pub fn drill_folders(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(temporary(sandbox)).unwrap().map(|entry| entry.unwrap());
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("clferry-drill-"));
    ours.map(|entry| entry.path()).collect()
}

#[track_caller]
pub fn assert_clean(sandbox: &Sandbox) {
    assert_eq!((drill_processes(sandbox), drill_folders(sandbox)), (vec![], vec![]));
}
