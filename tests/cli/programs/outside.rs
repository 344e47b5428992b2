//! Debian's builds of other people's programs. `tests/conformance` runs the long suites.

use std::time::Duration;
use std::{env, fs, thread};

use super::ask;
use crate::support::{Running, Sandbox, wait_until};

/// A shell command, and what it prints if all is well. It also exits with 0 only then.
type Program = (String, &'static str);

fn clblast(routine: &str) -> Program {
    (format!("clblast_test_{routine}"), " 0 test(s) failed")
}

fn pyopencl(sandbox: &mut Sandbox, turns: u32) -> Program {
    sandbox.write("arrays.py", include_str!("arrays.py"));
    sandbox.set_env("XDG_CACHE_HOME", sandbox.path("cache"));
    // Debian's PyOpenCL is for this one.
    let python = env::var("CLFERRY_TEST_PYTHON").unwrap_or("/usr/bin/python3".into());
    (format!("{python} arrays.py {turns}"), "right on clferry")
}

/// The run outlives the program until the file `open` is there, so that no request comes too late.
fn start(sandbox: &Sandbox, name: &str, device: &str, command: &str) -> Running {
    let _ = (fs::remove_file(sandbox.path("open")), fs::remove_dir_all(sandbox.path("cache")));
    let script = format!("{command} || exit; echo over >&2; until [ -e open ]; do sleep 0.02; done");
    let mut run = sandbox.spawn(&format!("run -n {name} -d {device} -- sh -c '{script}'"));
    run.wait_to_say("started on");
    run
}

fn passes_while_migrated(sandbox: &Sandbox, (command, words): &Program, devices: [&str; 2], rest: Duration) {
    let mut run = start(sandbox, "moved", devices[0], command);
    for device in devices.into_iter().cycle().skip(1) {
        thread::sleep(rest);
        if run.has_ended() || run.stderr().contains("\nover\n") {
            break;
        }
        ask(sandbox, &run, &format!("migrate moved {device}"));
    }
    sandbox.write("open", "");
    let ended = run.wait().exits(0).says(&format!("moved from {} to {}", devices[0], devices[1]));
    assert!(ended.stdout.contains(words), "{ended}");
    eprintln!("{command}: {} migrations", ended.stderr.matches("moved from").count());
    sandbox.ok("rm moved");
}

fn passes_after_a_kill(sandbox: &Sandbox, (command, words): &Program, [first, second]: [&str; 2]) {
    let run = start(sandbox, "killed", first, command);
    wait_until("a checkpoint among the launches", || {
        ask(sandbox, &run, "checkpoint killed");
        sandbox.json("inspect killed")["launches"].as_u64() > Some(20)
    });
    sandbox.kill("killed");
    run.wait();
    sandbox.write("open", "");
    let ended = sandbox.ok(&format!("restart killed -d {second}"));
    assert!(ended.stdout.contains(words), "{ended}");
    sandbox.ok("rm killed");
}

#[test]
fn clinfo_has_an_answer_to_every_query() {
    let listing = Sandbox::new().ok("run -d cpu -d cl:0 -- clinfo").stdout;
    assert_eq!(listing.matches("OpenCL C 1.2 clferry").count(), 2, "{listing}");
    assert!(!listing.contains("error -"), "{listing}");
}

#[test]
fn the_platform_is_found_although_another_run_knows_the_cache_by_another_path() {
    let sandbox = Sandbox::new();
    sandbox.use_own_cache();
    let mut first = sandbox.spawn("run -- sh -c 'until [ -e open ]; do sleep 0.02; done; clinfo --list'");
    first.wait_to_say("started on");
    let second =
        r#"ln -s "$CLFERRY_HOME" link && CLFERRY_HOME="$PWD/link" "$CLFERRY" run -- true && rm link"#;
    sandbox.shell(second).wait().exits(0);
    sandbox.write("open", "");
    let ended = first.wait().exits(0);
    assert!(ended.stdout.contains("Platform #0: clferry"), "{ended}");
}

#[test]
fn clblast_passes_while_migrated_and_after_a_kill() {
    let (sandbox, devices) = (Sandbox::new(), ["cpu", "cl:0"]);
    passes_while_migrated(&sandbox, &clblast("xdot"), devices, Duration::ZERO);
    passes_after_a_kill(&sandbox, &clblast("xdot"), devices);
}

#[test]
fn pyopencl_passes_while_migrated_and_after_a_kill() {
    let (mut sandbox, devices) = (Sandbox::new(), ["cpu", "cl:0"]);
    let program = pyopencl(&mut sandbox, 50);
    passes_after_a_kill(&sandbox, &program, devices);
    passes_while_migrated(&sandbox, &program, devices, Duration::ZERO);
}

#[test]
#[ignore = "needs a GPU"]
fn both_go_between_gpu_and_cpu_every_second_and_survive_a_kill() {
    let (mut sandbox, devices) = (Sandbox::with_every_device(), ["gpu:0", "cpu"]);
    for program in [clblast("xgemv"), pyopencl(&mut sandbox, 5000)] {
        passes_while_migrated(&sandbox, &program, devices, Duration::from_secs(1));
        passes_after_a_kill(&sandbox, &program, devices);
    }
}
