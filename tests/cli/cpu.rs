//! The built-in device: what it needs, what it refuses, and its cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::churn::{self, ENDLESS, UNHELD};
use crate::migration::hop;
use crate::npy;
use crate::restart::survives_kills;
use crate::support::Sandbox;

const STRATEGIES: [&str; 2] = ["split", "threads"];

/// Writes `job.json`: the kernel `k`, with `body` from line 2 on, runs over `p` with `turn` 0, and after an
/// hour's hold with `turn` 1.
fn write_job(sandbox: &Sandbox, body: &str) {
    let source = format!("kernel void k(global int *p, int turn) {{ int i = get_global_id(0);\n{body}\n}}\n");
    let launch = |kernel| json!({"kernel": kernel, "global": [128], "local": [64], "args": ["p", "turn"]});
    let workload = json!({
        "source": "job.cl",
        "params": {"hold": 0},
        "buffers": {"p": {"type": "int", "count": 128, "save": "p.npy"}},
        "steps": [{"repeat": 2, "index": "turn", "pace": "hold * (1 - turn)", "steps": [launch("before"), launch("k"), launch("before")]}]
    });
    sandbox.write("job.cl", source + "kernel void before(global int *p, int turn) {}\n");
    sandbox.write("job.json", workload.to_string());
}

/// Writes `job.json`, whose kernel `k` runs once over `p`, and finds these words in `a`.
fn write_job_with_input(sandbox: &Sandbox, words: &[u32], args: &serde_json::Value) {
    let buffers =
        json!({"a": {"type": "uint", "from": "a.npy"}, "p": {"type": "uint", "count": 128, "save": "p.npy"}});
    let launch = json!({"kernel": "k", "global": [128], "local": [64], "args": args});
    sandbox.write("job.json", json!({"source": "job.cl", "buffers": buffers, "steps": [launch]}).to_string());
    sandbox.write("a.npy", npy::encode(words));
}

/// What `p` holds after `body` has run twice.
fn result_of(body: &str) -> Vec<u32> {
    let sandbox = Sandbox::new();
    write_job(&sandbox, body);
    sandbox.ok("run job.json");
    npy::decode(&sandbox.read("p.npy"))
}

#[test]
fn a_large_index_that_another_offset_takes_back_stays_unsigned() {
    for access in ["*(p + far - first)", "(p - first)[far]"] {
        let body = format!("uint first = 0x80000000u + turn, far = first + i; {access} += i;");
        assert_eq!(result_of(&body), Vec::from_iter((0..128).map(|i| 2 * i)), "{access}");
    }
}

/// With AVX-512, LLVM gives each of these the wrong truth table.
#[test]
fn a_bit_blend_under_a_condition_takes_the_right_bits() {
    const MASK: u32 = 0x0ff0_f00f;
    let (sandbox, words) = (Sandbox::new(), Vec::from_iter((0..384).map(churn::mix32)));
    let blended = |i: usize| {
        let (x, y) = (words[i].wrapping_mul(3), words[i + 128]);
        if words[i + 256] & 4 == 0 { x & MASK | y & !MASK } else { x }
    };
    write_job_with_input(&sandbox, &words, &json!(["a", "p"]));
    for blend in ["x & m | y & ~m", "bitselect(y, x, m)", "y - (y & m) + (x & m)"] {
        let source = format!(
            "kernel void k(global const uint *a, global uint *p) {{
                const uint i = get_global_id(0), m = {MASK}, x = a[i] * 3, y = a[i + 128];
                p[i] = a[i + 256] & 4 ? x : {blend};
            }}"
        );
        sandbox.write("job.cl", source);
        sandbox.ok("run job.json -d cpu");
        assert_eq!(npy::decode(&sandbox.read("p.npy")), Vec::from_iter((0..128).map(blended)), "{blend}");
    }
}

/// The last lane's element ends the buffer, and with it a page.
#[test]
fn narrow_elements_with_gaps_between_them_are_loaded_under_a_condition() {
    let (sandbox, words) = (Sandbox::new(), Vec::from_iter((0..1024).map(churn::mix32)));
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    write_job_with_input(&sandbox, &words, &json!(["a", "p", 1]));
    for (ty, size, spacing) in [("uchar", 1, 4), ("uchar", 1, 8), ("ushort", 2, 2)] {
        let first = 4096 - size * (127 * spacing + 1);
        let source = format!(
            "kernel void k(global const uint *a, global uint *p, uint step) {{
                global const {ty} *from = (global const {ty} *)((global const uchar *)a + {first});
                for (uint i = get_global_id(0); i < 128; i += 128 * step) if (a[i] & 1 || i == 127) p[i] += from[(size_t)i * {spacing}];
            }}"
        );
        sandbox.write("job.cl", source);
        sandbox.ok("run job.json -d cpu");
        let element = |i: usize| {
            bytes[first + i * spacing * size..][..size]
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | u32::from(byte))
        };
        let expected = (0..128).map(|i| if words[i] & 1 == 1 || i == 127 { element(i) } else { 0 });
        assert_eq!(npy::decode(&sandbox.read("p.npy")), Vec::from_iter(expected), "{ty} {spacing}");
    }
}

#[test]
fn a_spin_lock_lets_every_work_item_through() {
    for lock in [
        "while (atomic_cmpxchg(p, 0, 1));",
        "int was[4] = {0}; do was[i & 3] = atomic_cmpxchg(p, 0, 1); while (was[(i + 4 * p[9]) & 3]);",
    ] {
        let body = format!("{lock} ((volatile global int *)p)[1]++; atomic_xchg(p, 0);");
        assert_eq!(result_of(&body)[..2], [0, 256], "{lock}");
    }
}

#[test]
fn a_work_item_may_wait_for_an_earlier_one_with_a_fence() {
    let body = "while (i && p[i - 1] <= turn) mem_fence(CLK_GLOBAL_MEM_FENCE); p[i] = turn + 1;";
    assert_eq!(result_of(body), [2; 128]);
}

#[test]
fn a_large_negative_index_that_another_offset_takes_back_does_not_wrap() {
    let body = "uint first = 0x80000000u + turn; int far = INT_MIN + (uint)i - 3; \
                if (i >= 3) (p + first)[far] += i;";
    let expected = (0..128).map(|at| [at + 3, at + 2].into_iter().filter(|i| (3..128).contains(i)).sum());
    assert_eq!(result_of(body), Vec::<u32>::from_iter(expected));
}

#[test]
fn a_killed_run_gives_the_same_bits() {
    survives_kills(&Sandbox::new(), "cpu");
}

#[test]
fn a_busy_run_moves_to_a_driver_and_back() {
    let sandbox = churn::sandbox();
    sandbox.ok(&format!("run churn.json {ENDLESS} --detach"));
    for (from, to) in [("cpu", "cl:0"), ("cl:0", "cpu")] {
        hop(&sandbox, from, to);
    }
}

#[test]
fn checkpoints_restart_on_a_driver_and_back() {
    let sandbox = churn::stopped("--device cpu");
    sandbox.second_third("--device cl");
    assert_eq!(sandbox.finishes("restart churn --device cpu")["device"], "cpu");
}

#[test]
fn a_fault_names_its_kernel_and_leaves_the_checkpoint_usable() {
    for (fault, cause) in [
        ("p[i + turn * 50000000] = 0;", "outside its buffers"),
        ("if (turn) *(volatile global int *)(size_t)(8 * turn) = 0;", "(address 0x8)"),
        ("global int *none = 0; if (turn && i == 3) *none = 1;", "(address 0x0)"),
        ("local int *none = 0; if (turn) p[i] = none[i & 1];", "outside its buffers"),
        ("if (turn) atomic_inc((global int *)0);", "(address 0x0)"),
        ("if (i != 70 || !turn) barrier(CLK_LOCAL_MEM_FENCE);", "reached the barrier at job.cl:2"),
    ] {
        for strategy in STRATEGIES {
            let mut sandbox = Sandbox::new();
            sandbox.set_env("CLFERRY_CPU_STRATEGY", strategy);
            write_job(&sandbox, &format!("{fault} p[i] += i + 1;"));
            sandbox.ok("run job.json --set hold=3600 --detach");
            sandbox.wait_for_status("job", |status| status["progress"].as_f64() >= Some(0.5));
            sandbox.ok("stop job");
            for _ in 0..2 {
                sandbox.run("restart job").exits(1).says("while it ran the kernel k: ").says(cause);
                assert_eq!(sandbox.status("job")["state"], "failed");
            }
            sandbox.ok("verify job");
            sandbox.ok("inspect job --buffer p -o kept.npy");
            assert_eq!(npy::decode(&sandbox.read("kept.npy")), Vec::from_iter(1..=128));
        }
    }
}

#[test]
fn a_wild_pointer_is_caught_after_a_driver_has_installed_its_handlers() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_KERNEL_CACHE", "0");
    write_job(&sandbox, "p[i + turn * 50000000] = 0;");
    sandbox.ok("run job.json --paused --detach");
    for line in ["migrate job cl", "migrate job cpu", "resume job"] {
        sandbox.ok(line);
    }
    sandbox.run("wait job").exits(1).says("the kernel k: it reached outside its buffers");
}

#[test]
fn integer_division_by_zero_does_not_trap() {
    for strategy in STRATEGIES {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_CPU_STRATEGY", strategy);
        write_job(
            &sandbox,
            "p[i] = 60 / (i % 4) + (i ? 0 : 7 % turn + (INT_MIN + turn) / (turn - 1) + 5ul / turn);",
        );
        sandbox.ok("run job.json");
        assert_eq!(npy::decode(&sandbox.read("p.npy"))[1..4], [60, 30, 20]);
    }
}

#[test]
fn what_the_compiler_cannot_handle_is_named_with_its_line_and_runs_on_a_driver() {
    let sandbox = Sandbox::new();
    write_job(&sandbox, "p[i] = i;\n__asm__ volatile(\"\");");
    for line in ["run job.json", "check job.json", "compile job.cl --emit cpu"] {
        sandbox.run(line).exits(2).says("job.cl:3").says("assembly");
    }
    assert_eq!(sandbox.json("ps"), json!([]));
    sandbox.ok("run job.json --device cl --paused --detach");
    sandbox.run("migrate job cpu").exits(1).says("stays on cl:0").says("job.cl:3");
    sandbox.ok("resume job");
    sandbox.ok("wait job");
    assert_eq!(npy::decode(&sandbox.read("p.npy")), Vec::from_iter(0..128));
}

#[test]
fn without_clang_it_is_listed_and_passed_over() {
    let mut sandbox = churn::sandbox();
    sandbox.set_env("CLFERRY_CLANG", sandbox.path("no clang"));
    assert_eq!(sandbox.json("devices")[0]["id"], "cpu");
    for line in ["run churn.json --device cpu", "compile churn.cl"] {
        sandbox.run(line).exits(2).says("apt install clang");
    }
    sandbox.ok("doctor").says("cpu cannot run kernels");
    sandbox.ok(&format!("run churn.json {UNHELD} --paused --detach"));
    sandbox.run("migrate churn cpu").exits(1).says("stays on cl:0").says("apt install clang");
    sandbox.ok("resume churn");
    sandbox.finishes("wait churn");
}

#[test]
fn an_unknown_strategy_is_refused() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLFERRY_CPU_STRATEGY", "fibers");
    sandbox.run("run chain").exits(2).says("`split` or `threads`");
}

#[test]
fn printf_prints_scalars_vectors_and_strings_once() {
    for strategy in STRATEGIES {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_CPU_STRATEGY", strategy);
        let call = r#"printf("%s %03d %v3hhd %.1v2hlf %lu%%\n", "item", i, (char3)(-1, 2, i), (float2)(0.5f, i), 1ul << 40)"#;
        write_job(&sandbox, &format!("if (turn && i == 77) p[0] = {call} + 9;"));
        let ended = sandbox.ok("run job.json");
        assert_eq!(ended.stdout.matches("item 077 -1,2,77 0.5,77.0 1099511627776%\n").count(), 1, "{ended}");
        assert_eq!(npy::decode(&sandbox.read("p.npy"))[0], 9);
    }
}

#[test]
fn cached_code_needs_no_compiling_and_is_never_stale() {
    let mut sandbox = Sandbox::new();
    sandbox.use_own_cache();
    let (real, log) = (clferry_engine::Clang::find().unwrap(), sandbox.path("log"));
    let script =
        format!("#!/bin/sh\n[ \"$1\" = --version ] || echo >> {log:?}\nexec {:?} \"$@\"\n", real.path());
    sandbox.write("clang", script);
    fs::set_permissions(sandbox.path("clang"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.set_env("CLFERRY_CLANG", sandbox.path("clang"));
    let compiles = |value: u32| {
        write_job(&sandbox, &format!("p[i] = {value};"));
        sandbox.ok("run job.json");
        assert_eq!(npy::decode(&sandbox.read("p.npy")), [value; 128]);
        fs::remove_file(&log).is_ok()
    };
    assert_eq!([1, 1, 2, 1].map(compiles), [true, false, true, false]);

    let cache = sandbox.home().join("cache");
    for entry in cache.join("kernels").read_dir().unwrap() {
        let path = entry.unwrap().path();
        fs::write(&path, &fs::read(&path).unwrap()[..60]).unwrap();
    }
    assert_eq!([1, 1].map(compiles), [true, false]);

    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "not a folder").unwrap();
    assert_eq!([1, 1].map(compiles), [true, true]);
}

#[test]
fn compile_prints_each_form() {
    let sandbox = Sandbox::new();
    sandbox.write("headers/value.h", "#define VALUE (BASE + 1)\n");
    sandbox.write(
        "k.cl",
        "#include <value.h>\nkernel void first(global int *p) { *p = VALUE; }\nkernel void second() {}\n",
    );
    let compile =
        |more: &str| sandbox.run(&format!("compile k.cl --options '-I headers -DBASE=4710' {more}"));
    compile("--emit ir").exits(0).says("first").says("4711");
    compile("--emit opencl").exits(0).says("kernel void first").says("4711");
    let native = compile("--emit cpu --kernel first --local 8,2 --json").exits(0).json()["code"].to_string();
    assert!(
        native.contains("[8, 2, 1]") && native.contains("4711") && !native.contains("second"),
        "{native}"
    );

    compile("--emit ve").exits(0).says("u64 clferry_first(").says("4711");
    compile("--emit cpu --kernel third").exits(2).says("first, second");
    compile("--emit cpu --local 0").exits(2).says("one to three sizes");
    sandbox.run("compile k.cl").exits(2).says("k.cl:1").says("value.h");
    sandbox.run("compile absent.cl").exits(2).says("cannot read `absent.cl`");
}
