//! Steps that call plain C.

use serde_json::{Value, json};

use crate::npy;
use crate::support::{Journey, Sandbox};

const TASKS: &str = r#"#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include "gain.h"

void step(uint32_t *restrict a, long n, uint8_t turn, double scale) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) a[i] = a[i] * GAIN + i + turn * scale + OFFSET;
}

static void greet(void) { printf("hello from %s thread\n", omp_get_max_threads() > 0 ? "a" : "no"); }
void crash(int *a) { a[1l << 40] = 1; }
int counts(int *a) { return a[0]; }
"#;
const KERNELS: &str =
    "kernel void step_cl(global uint *a, long n, local uint *spare, uchar turn, double scale) {
    long i = get_global_id(0);
    a[i] = a[i] * 3 + i + turn * scale + OFFSET;
}";
const TURNS: u32 = 8;

fn sandbox(step: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut workload = json!({
        "tasks": "work.c",
        "options": "-DOFFSET=7",
        "buffers": { "a": { "type": "uint", "count": 100, "save": "a.npy" } },
        "steps": [{ "repeat": TURNS, "index": "t", "steps": [step] }],
    });
    if step["kernel"].is_string() {
        workload["source"] = json!("work.cl");
    }
    sandbox.write("work.json", workload.to_string());
    sandbox.write("work.c", TASKS);
    sandbox.write("work.cl", KERNELS);
    sandbox.write("gain.h", "#define GAIN 3\n");
    sandbox
}

fn expected() -> Vec<u32> {
    (0..100).map(|i| (0..TURNS).fold(0, |a, turn| a * 3 + i + 2 * turn + 7)).collect()
}

#[test]
fn a_task_moves_between_cpu_and_the_ve_and_needs_no_file_to_restart() {
    let sandbox = sandbox(&json!({ "task": "step", "args": ["a", 100, "t", 2] }));
    let mut journey = Journey::begin(&sandbox, "work.json", "cpu");
    ["work.c", "gain.h"].into_iter().for_each(|file| std::fs::remove_file(sandbox.path(file)).unwrap());
    sandbox.run("migrate journey cl").exits(1).says("a task without an OpenCL version runs only on `cpu` or");
    let cuts = journey.tour(&[0.2, 0.4, 0.6, 0.8], &["cpu", "ve:emu"]);
    assert!(cuts.iter().all(|cut| !cut.in_kernel));
    assert_eq!(journey.finish()["kernels"]["step"]["launches"], TURNS);
    assert_eq!(npy::decode(&sandbox.read("journey/a.npy")), expected());
}

#[test]
fn a_step_with_both_versions_moves_anywhere() {
    let args = json!(["a", 100, { "local": 4 }, "t", 2]);
    let sandbox = sandbox(&json!({ "task": "step", "kernel": "step_cl", "global": [100], "args": args }));
    let mut journey = Journey::begin(&sandbox, "work.json", "cpu");
    journey.tour(&[0.2, 0.4, 0.6, 0.8], &["cpu", "cl:0", "ve:emu"]);
    journey.finish();
    assert_eq!(npy::decode(&sandbox.read("journey/a.npy")), expected());
    let log =
        sandbox.ok("logs journey").says("on cpu, the task step replaces").says("on ve:emu, the task step");
    assert!(!log.stdout.contains("on cl:0, the task"));
}

#[test]
fn a_task_may_be_placed_and_may_print() {
    for device in ["cpu", "ve"] {
        let sandbox = sandbox(&json!({ "task": "greet", "on": device }));
        let said = sandbox.ok("run work.json --device cl").stdout;
        assert_eq!(said.matches("hello from a thread\n").count(), TURNS as usize, "{said}");
    }
}

#[test]
fn auto_gives_a_task_only_to_devices_that_run_it() {
    let sandbox = sandbox(&json!({ "task": "step", "args": ["a", 100, "t", 2], "on": "auto" }));
    for device in ["cl", "cpu", "ve"] {
        let placed = &sandbox.json(&format!("run work.json --device {device}"))["placements"][0];
        assert_eq!([&placed["device"], &placed["grounds"]], ["cpu", "only"]);
        assert_eq!(npy::decode(&sandbox.read("a.npy")), expected());
    }
}

#[test]
fn a_placed_task_stays_behind_when_its_run_moves_to_a_driver() {
    for on in ["auto", "cpu"] {
        let sandbox = sandbox(&json!({ "task": "step", "args": ["a", 100, "t", 2], "on": on }));
        let mut journey = Journey::begin(&sandbox, "work.json", "cpu");
        journey.tour(&[0.1, 0.3, 0.45, 0.6, 0.8], &["cpu", "cl:0"]);
        journey.finish();
        assert_eq!(npy::decode(&sandbox.read("journey/a.npy")), expected());
    }
}

#[test]
fn a_task_whose_engine_is_gone_restarts_on_cpu_while_its_run_keeps_its_driver() {
    let sandbox = sandbox(&json!({ "task": "step", "args": ["a", 100, "t", 2], "on": "ve" }));
    let mut journey = Journey::begin(&sandbox, "work.json", "cl:0");
    journey.advance(0.4);
    sandbox.ok("evacuate ve");
    sandbox.ok("restart journey --device cl:0 --paused --detach");
    journey.migrate("cl:1");
    journey.finish();
    assert_eq!(npy::decode(&sandbox.read("journey/a.npy")), expected());
}

#[test]
fn a_task_sees_openmp_has_a_large_stack_and_cannot_exit_with_success() {
    let sandbox = sandbox(&json!({ "task": "last" }));
    let source = r#"#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
void last(void) {
    volatile char large[32 << 20];
    large[0] = 7;
    printf("got %d\n", large[0]);
    fflush(stdout);
    exit(0);
}
#endif"#;
    sandbox.write("work.c", source);
    for device in ["cpu", "ve"] {
        sandbox.run(&format!("run work.json --device {device}")).exits(1).says("got 7").says("the task last");
    }
}

#[test]
fn a_task_that_crashes_is_named() {
    let sandbox = sandbox(&json!({ "task": "crash", "args": ["b"] }));
    let workload = String::from_utf8(sandbox.read("work.json")).unwrap();
    sandbox.write(
        "work.json",
        workload.replace(r#""buffers":{"#, r#""buffers":{"b":{"type":"int","count":1},"#),
    );
    for device in ["cpu", "ve"] {
        sandbox.run(&format!("run work.json --device {device}")).exits(1).says("while it ran the task crash");
    }
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    for (step, words) in [
        (json!({ "task": "stepp" }), "did you mean `step`"),
        (json!({ "task": "counts", "args": ["a"] }), "no function `counts` gives `void`"),
        (json!({ "task": "step", "args": ["a"] }), "`step` takes 4 arguments"),
        (json!({ "task": "crash", "args": ["a"] }), "the buffer `a` holds `uint`"),
        (json!({ "task": "step", "args": ["a", 1, 256, 1] }), "256"),
        (json!({ "task": "greet", "global": [4] }), "`global`"),
        (json!({ "task": "greet", "on": "cl" }), "and not on cl:0"),
    ] {
        sandbox(&step).run("run work.json").exits(2).says("work.json:1:").says(words);
    }
    let sandbox = sandbox(&json!({ "task": "greet" }));
    sandbox.write("work.c", "void greet(void) {\n  oops }");
    sandbox.run("run work.json").exits(2).says("\nwork.c:2:");
    sandbox.write("work.c", "void absent(void);\nvoid greet(void) { absent(); }");
    for device in ["cpu", "ve"] {
        sandbox
            .run(&format!("run work.json --device {device}"))
            .exits(2)
            .says("undefined reference to `absent'");
    }
}
