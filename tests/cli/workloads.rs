//! Workloads from start to end.

use std::fs;

use serde_json::{Value, json};

use crate::churn::{self, UNHELD};
use crate::npy;
use crate::support::{Running, Sandbox};

pub fn verify_bundled(sandbox: &Sandbox, device: &str) {
    let bundled = sandbox.json("workloads");
    let names: Vec<_> = bundled.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names.len(), 16);
    for name in names {
        let set = if name == "demo" { "--set pace=0" } else { "" };
        let outcome = sandbox.json(&format!("run {name} --device {device} {set}"));
        assert_eq!([&outcome["name"], &outcome["state"], &outcome["device"]], [name, "finished", device]);
        assert_eq!(outcome["verified"], true, "{outcome}");
        let is_timed =
            |kernel: &Value| kernel["launches"].as_u64() > Some(0) && kernel["median_s"].as_f64() > Some(0.0);
        assert!(outcome["kernels"].as_object().unwrap().values().all(is_timed), "{outcome}");
    }
}

#[test]
fn bundled_workloads_verify() {
    verify_bundled(&Sandbox::new(), "cpu");
}

#[test]
fn bundled_workloads_verify_on_a_driver() {
    verify_bundled(&Sandbox::new(), "cl:0");
}

#[test]
fn a_finished_run_says_what_it_saved() {
    let sandbox = churn::sandbox();
    let run = sandbox.ok(&format!("run churn.json {UNHELD} --out 'new/résultats 1'"));
    run.says("churn finished on cpu").says("new/résultats 1/end.npy").says("uint[4096]").says("verified now");
    assert!(
        npy::decode(&sandbox.read("new/résultats 1/end.npy")) == npy::decode(&sandbox.read("expected.npy"))
    );
    assert_eq!(sandbox.finishes(&format!("run churn.json {UNHELD}"))["name"], "churn-2");
}

#[test]
fn a_wrong_result_fails_and_is_still_saved() {
    let sandbox = churn::sandbox();
    let outcome = sandbox
        .run(&format!("run churn.json {UNHELD} --set turns=89 --json"))
        .exits(1)
        .says("check of now")
        .json();
    assert_eq!([&outcome["state"], &outcome["verified"]], [&json!("failed"), &json!(false)]);
    assert!(sandbox.path("end.npy").exists());
    sandbox.run("wait churn").exits(1).says("WRONG now");
}

#[test]
fn checks_for_other_params_verify_nothing() {
    assert_eq!(Sandbox::new().json("run chain --set rounds=3")["verified"], Value::Null);
}

#[test]
fn a_loop_that_does_not_converge_fails() {
    let outcome = Sandbox::new().run("run solver --set limit=10 --json").exits(1).json();
    assert_eq!(outcome["state"], "failed");
    assert!(outcome["cause"].as_str().unwrap().contains("10 turns"), "{outcome}");
}

#[test]
fn arrays_come_and_go_as_numpy_means_them() {
    let sandbox = Sandbox::new();
    let numpy = |script: &str| {
        let script = format!("import numpy as np\na = np.arange(24).reshape(2, 3, 4) / 7\n{script}");
        Running::start(sandbox.program("/usr/bin/python3").args(["-c", &script])).wait().exits(0);
    };
    numpy("np.save('in.npy', np.asfortranarray(a.astype('>f8')))");
    sandbox.write("k.cl", "kernel void k(global double *a) { a[get_global_id(0)] += get_global_id(0); }");
    let mut workload = json!({
        "source": "k.cl",
        "buffers": {"a": {"type": "double", "from": "in.npy", "save": "out.npy"}},
        "steps": [{"kernel": "k", "global": [24], "args": ["a"]}]
    });
    sandbox.write("k.json", workload.to_string());
    sandbox.ok("run k.json");
    numpy("assert np.array_equal(np.load('out.npy'), a + np.arange(24).reshape(a.shape))");

    workload["buffers"]["a"]["type"] = "float".into();
    sandbox.write("k.json", workload.to_string());
    sandbox.run("run k.json").exits(2).says("in.npy").says("float64").says("`float`");
}

#[test]
fn a_drafted_workload_runs_and_is_never_written_over() {
    let sandbox = Sandbox::new();
    let source =
        "kernel void saxpy(global const float *x, global float *y, float a, int n, local float *spare) {
        if (get_global_id(0) < n) y[get_global_id(0)] += a * x[get_global_id(0)];
    }";
    sandbox.write("my kernels/saxpy.cl", source);
    sandbox.ok("new 'my kernels/saxpy.cl'").says("clferry run 'my kernels/saxpy.json'");
    assert_eq!(sandbox.json("run 'my kernels/saxpy.json'")["kernels"]["saxpy"]["launches"], 1);
    sandbox.write("my kernels/saxpy.json", "mine");
    sandbox.run("new 'my kernels/saxpy.cl'").exits(2).says("exists");
    assert_eq!(sandbox.read("my kernels/saxpy.json"), b"mine");
}

fn write_typed_arguments(sandbox: &Sandbox) {
    let source = "typedef short tiny;
        typedef struct { char tag; double scale; int2 ends; struct { uchar bytes[3]; float last; } inner; } Grid;
        kernel void k(global int *out, tiny t, Grid g, float3 v, ulong big) {
            int all[] = {t, g.tag, g.scale * 4, g.ends.x, g.ends.y, g.inner.bytes[2], g.inner.last * 2,
                         v.x * 2, v.z, big >> 32, big};
            for (int i = 0; i < 11; i++) out[i] = all[i];
        }";
    let inner = json!({"struct": {"bytes": [1, 2, 255], "last": 1.5}});
    let grid = json!({"struct": {"tag": -3, "scale": 0.25, "ends": [7, "n + 1"], "inner": inner}});
    let workload = json!({
        "source": "k.cl",
        "params": {"n": 8},
        "buffers": {"out": {"type": "int", "count": 11, "save": "out.npy"}},
        "steps": [{"kernel": "k", "global": [1], "args": ["out", -300, grid, [0.5, 0, "n"], u64::MAX - 1]}]
    });
    sandbox.write("k.cl", source);
    sandbox.write("k.json", workload.to_string());
}

#[test]
fn typedefs_structs_and_vectors_reach_the_kernel() {
    let sandbox = Sandbox::new();
    write_typed_arguments(&sandbox);
    sandbox.ok("run k.json --set n=20");
    assert_eq!(
        npy::decode(&sandbox.read("out.npy")),
        [-300, -3, 1, 7, 21, 255, 3, 1, 20, -1, -2].map(i32::cast_unsigned)
    );
}

#[test]
fn without_clang_plain_arguments_work_and_others_say_what_is_missing() {
    let mut sandbox = churn::sandbox();
    sandbox.set_env("CLFERRY_CLANG", sandbox.path("no-clang"));
    sandbox.finishes(&format!("run churn.json {UNHELD}"));
    sandbox.ok("logs churn").says("signatures come from the driver").says("CLFERRY_CLANG");
    write_typed_arguments(&sandbox);
    sandbox.run("run k.json").exits(2).says("clang");
    sandbox.ok("doctor").says("warning").says("apt install clang");
}

#[test]
fn what_a_kernel_prints_stays_out_of_the_json() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", r#"kernel void k(int n) { printf("hello %d\n", n); }"#);
    sandbox.write("k.json", r#"{"source": "k.cl", "steps": [{"kernel": "k", "global": [1], "args": [42]}]}"#);
    let run = sandbox.ok("run k.json --json");
    assert_eq!(run.json()["state"], "finished");
    assert!(run.stderr.contains("hello 42"), "{run}");

    sandbox.ok("run k.json --name quiet --detach");
    sandbox.ok("wait quiet");
    sandbox.ok("logs quiet").says("hello 42");
}

#[test]
fn a_bom_crlf_spaces_and_accents_change_nothing() {
    let sandbox = churn::sandbox();
    sandbox.write("churn.json", format!("{:#}", churn::workload()).replace("churn.cl", "noyau é.cl"));
    for (name, new_name) in [("churn.json", "mon été.json"), ("churn.cl", "noyau é.cl"), ("mix.h", "mix.h")]
    {
        let text = String::from_utf8(sandbox.read(name)).unwrap().replace('\n', "\r\n");
        sandbox.write(&format!("à moi/{new_name}"), format!("\u{feff}{text}"));
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    for name in ["start.npy", "expected.npy"] {
        fs::rename(sandbox.path(name), sandbox.path("à moi").join(name)).unwrap();
    }
    assert_eq!(sandbox.finishes(&format!("run 'à moi/mon été.json' {UNHELD}"))["name"], "mon été");
}
