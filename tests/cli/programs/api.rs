//! The OpenCL API, as a C program checks it. Its subjects are listed in `api/main.c`.

use nix::sys::signal::Signal;

use super::{ask, at_gate, compile, wait_for_death};
use crate::support::{Sandbox, send, wait_until};

macro_rules! sources {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("api/", $name)))),*] };
}

/// These issue the same commands each time, and launch only what is in `kernels.cl`.
const COMMANDS: &str =
    "profiling buffers parts maps rectangles launches arguments events failures callbacks sharing";
const PRINTED: &str = "before\nkernel says 42 and 2.5\nafter\n";

fn with_api() -> Sandbox {
    let sandbox = Sandbox::new();
    let sources = sources!(
        "api.h" "callbacks.c" "events.c" "kernels.c" "kernels.cl" "main.c" "memory.c" "objects.c" "process.c"
        "programs.c" "rectangles.c"
    );
    sources.into_iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox.shell("cc *.c -o api -pthread -lOpenCL").wait().exits(0);
    sandbox
}

#[test]
fn calls_give_the_specified_values_and_errors() {
    let sandbox = with_api();
    let subjects = "types platforms absent handles printing threads flood builds links save forks";
    let ended = sandbox.ok(&format!("run -d cpu -- ./api {subjects} {COMMANDS} leave"));
    assert_eq!(ended.stdout, format!("{PRINTED}0 wrong on 1 devices of clferry\n"));

    let ended = sandbox.ok(&format!("run -d cl:0 -- ./api load printing {COMMANDS} leave"));
    assert_eq!(ended.stdout, format!("{PRINTED}0 wrong on 1 devices of clferry\n"));
}

#[test]
fn two_devices_share_a_context_while_one_migrates() {
    let sandbox = with_api();
    let subjects = format!("types platforms save builds threads {COMMANDS} suspended load");
    let mut run = sandbox.spawn(&format!("run -n r -d cpu -d ve:emu -- ./api {subjects}"));
    run.wait_to_say("started on");
    wait_until("the gate", || {
        let is_there = run.stderr().contains(" is at the gate");
        ask(&sandbox, &run, "migrate r cl:0");
        ask(&sandbox, &run, "migrate r cpu");
        is_there
    });
    sandbox.ok("migrate r cl:0");
    sandbox.write("open", "");
    run.wait().exits(0).says("0 wrong on 2 devices of clferry");
}

#[test]
fn calls_fail_once_the_run_is_killed_and_are_repeated_by_a_restart() {
    let sandbox = with_api();
    let mut run = sandbox.spawn(&format!("run -n r -d cpu -- ./api save {COMMANDS} suspended load maps"));
    let pid = at_gate(&mut run);
    sandbox.ok("checkpoint r");
    sandbox.kill("r");
    send(Signal::SIGKILL, pid);
    wait_for_death(pid);
    sandbox.write("open", "");
    sandbox.ok("restart r -d cl:0").says("0 wrong on 1 devices of clferry");

    let mut run = sandbox.spawn("run -n marked -d cpu -- sh -c 'rm -f open; exec ./api marked'");
    at_gate(&mut run);
    sandbox.ok("stop marked");
    run.wait().exits(75);
    sandbox.ok("restart marked").says("restored\n0 wrong on 1 devices of clferry");

    let mut run = sandbox.spawn("run -n orphaned -d cpu -- ./api orphaned");
    let pid = at_gate(&mut run);
    sandbox.kill("orphaned");
    wait_for_death(pid);
    run.wait().says("OpenCL calls fail from now on").says("0 wrong on 1 devices of clferry");
}

#[test]
fn memory_is_reached_where_the_system_does_not_copy_between_processes() {
    let sandbox = with_api();
    compile(&sandbox, "forbid", include_str!("forbid.c"));
    let forbidden =
        |subjects| sandbox.shell(&format!("./forbid \"$CLFERRY\" run -d cpu -- ./api {subjects}")).wait();
    forbidden("buffers maps rectangles threads").exits(0).says("0 wrong on 1 devices of clferry");
    for ended in [forbidden("wild"), sandbox.run("run -d cpu -- ./api wild")] {
        ended.exits(1).says("memory that it does not have");
    }
    sandbox.ok("run -d cpu -- ./api headless").says("went on without the first thread");
}

#[test]
fn what_a_process_left_in_flight_is_left_so_by_a_restart() {
    let mut sandbox = with_api();
    sandbox.set_env("FIRST", "hasty");
    sandbox.set_env("LAST", "sleep 300");
    let mut run =
        sandbox.spawn("run -n r -d cpu -- sh -c './api $FIRST && ./api maps && echo over >&2 && $LAST'");
    let pid = at_gate(&mut run);
    // So the run takes its last requests only after its end.
    sandbox.ok("pause r");
    sandbox.write("open", "");
    wait_for_death(pid);
    sandbox.ok("resume r");
    run.wait_to_say("\nover\n");
    sandbox.ok("stop r");
    run.wait().exits(75);

    sandbox.set_env("LAST", "true");
    sandbox.set_env("FIRST", "hasty patient");
    sandbox.run("restart r").exits(1).says("is a read that its process did not live to see");
    sandbox.set_env("FIRST", "hasty");
    assert_eq!(sandbox.ok("restart r").stdout, "0 wrong on 1 devices of clferry\n".repeat(2));
}

/// The file stands for checkpoints that users have. Never write it anew.
#[test]
fn a_mark_of_version_1_is_restored() {
    let mut sandbox = with_api();
    sandbox.set_env("WORK", sandbox.work());
    sandbox.write("stored", include_bytes!("mark-1.checkpoint"));
    sandbox.ok("restart stored -d cpu").says("restored\n0 wrong on 1 devices of clferry");
}
