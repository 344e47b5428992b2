//! Restart by the journal.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{at_gate, wait_for_death, with_steps};
use crate::support::{send, wait_until};

fn first_launch(stderr: &str) -> &str {
    stderr.lines().find(|line| line.starts_with("first launch")).unwrap()
}

#[test]
fn a_restart_is_answered_from_the_journal_and_any_difference_is_named() {
    let mut sandbox = with_steps();
    let mut run = sandbox.spawn("run -n r -d cpu -d cl -- ./steps 12 7 3");
    let pid = at_gate(&mut run);
    // As a batch system does it, and the program is the first to die.
    send(Signal::SIGUSR1, pid);
    run.signal(Signal::SIGUSR1);
    let first = run.wait().exits(75).says("clferry restart r");
    let contents = sandbox.json("inspect r");
    assert_eq!((&contents["launches"], &contents["program"]["from_mark"]), (&16.into(), &false.into()));
    assert_eq!(contents["buffers"].as_array().unwrap().len(), 2);

    sandbox.write("open", "");
    for (change, words) in [
        (
            "argument",
            "command 13 launches mix, whose argument 2 was 0x0000000100000001 and is now 0x0000000200000001",
        ),
        ("data", "command 12 is a write to bytes 0..2048 of buffer3, now with other bytes"),
        (
            "size",
            "command 11 was the creation of a buffer of 2048 bytes, and is now the creation of a buffer of 2049",
        ),
        ("code", "command 7 launches mix, whose code has changed"),
        (
            "fewer",
            "command 11 was the creation of a buffer of 2048 bytes, and now the program has ended before it",
        ),
    ] {
        sandbox.set_env("CHANGE", change);
        let ended = sandbox.run("restart r -d cpu -d cpu").exits(1).says(words);
        assert_eq!(ended.stdout, "");
    }
    assert_eq!(sandbox.json("checkpoints r").as_array().unwrap().len(), 1);

    sandbox.set_env("CHANGE", "");
    sandbox.set_env("FRESH", "1");
    sandbox.ok("export r -o copy");
    let again =
        sandbox.shell("cd / && \"$CLFERRY\" restart \"$OLDPWD/copy\" --json -d cpu -d cpu").wait().exits(0);
    assert!(again.stderr.contains("right on 2 devices"), "{again}");
    assert_eq!(first_launch(&again.stderr), first_launch(&first.stderr));
    assert_eq!(again.json()["kernels"]["mix"]["launches"], 24);
}

#[test]
fn a_cut_launch_goes_on_after_migration_kill_and_restart() {
    let mut sandbox = with_steps();
    // Every slice is one strip long, so the launch outlasts any request.
    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    let run = sandbox.spawn("run -n r -d cpu -- ./steps 3 1 3000000");
    wait_until("the long launch", || {
        sandbox.run("checkpoint r").code == Some(0)
            && sandbox.json("inspect r")["kernel"]["progress"].as_f64().is_some_and(|it| it > 0.0)
            && sandbox.json("inspect r")["launches"] == 1
    });
    assert_eq!(sandbox.json("migrate r cl")["in_kernel"], true);
    assert_eq!(sandbox.json("checkpoint r")["in_kernel"], true);
    sandbox.kill("r");
    run.wait();

    // A checkpoint that is taken before the program is back at the launch still has it.
    let before = sandbox.json("inspect r")["kernel"].clone();
    sandbox.ok("restart r -d cpu --paused --detach");
    sandbox.ok("stop r");
    assert_eq!(sandbox.json("inspect r")["kernel"], before);

    sandbox.set_env("CLFERRY_STOPS", "");
    let mut run = sandbox.spawn("run -n r --resume -d cpu -- ./steps 3 1 3000000");
    let pid = at_gate(&mut run);
    sandbox.ok("stop r");
    wait_for_death(pid);
    run.wait().exits(75);
    sandbox.write("open", "");
    sandbox.run("run -n r --resume -- ./steps 4 1 3000000").exits(2).says("command line");
    let ended = sandbox.ok("restart r --json").says("right on 1 devices");
    assert_eq!(ended.json()["kernels"]["mix"]["launches"], 3);
}

/// The file stands for checkpoints that users have. Never write it anew. Its clang defined `ANOTHER_COMPILER`, so the
/// same source had another identity.
#[test]
fn a_journal_of_version_1_is_replayed() {
    let mut sandbox = with_steps();
    sandbox.set_env("WORK", sandbox.work());
    sandbox.write("stored", include_bytes!("journal-1.checkpoint"));
    sandbox.write("open", "");
    sandbox.ok("restart stored -n same -d cpu").says("right on 1 devices");
    sandbox.set_env("CHANGE", "code");
    sandbox.run("restart stored -n changed -d cpu").exits(1).says("whose code has changed");
}

#[test]
fn what_a_program_does_about_a_warning_is_not_in_its_checkpoint() {
    let mut sandbox = with_steps();
    sandbox.set_env("CHANGE", "handler");
    let mut run = sandbox.shell("exec setsid \"$CLFERRY\" run -n r -d cpu -- ./steps 4 1 3");
    at_gate(&mut run);
    killpg(Pid::from_raw(run.pid() as i32), Signal::SIGTERM).unwrap();
    run.wait().exits(75);
    sandbox.write("open", "");
    sandbox.ok("restart r").says("right on 1 devices");
}

#[test]
fn no_checkpoint_follows_a_killed_process_and_a_restart_ends_the_orphans() {
    let sandbox = with_steps();
    let script = "./steps 4 1 3 && exit; echo $$ > wrapper; sleep 300";
    let mut run = sandbox.spawn(&format!("run -n r -d cpu -- sh -c '{script}'"));
    let pid = at_gate(&mut run);
    sandbox.ok("checkpoint r");
    send(Signal::SIGKILL, pid);
    wait_until("a refusal", || sandbox.run("checkpoint r").stderr.contains("its buffers are gone"));
    sandbox.kill("r");
    sandbox.write("open", "");
    sandbox.ok("restart r").says("right on 1 devices");
    wait_for_death(String::from_utf8(sandbox.read("wrapper")).unwrap().trim().parse().unwrap());
}

#[test]
fn a_detached_program_and_each_recovery_read_the_file_on_stdin() {
    let sandbox = with_steps();
    sandbox.write("turns", "4\n");
    let line = r#""$CLFERRY" run -n r -d cpu --detach --recover -- sh -c 'read n; echo $n >> read; ./steps $n 1 3' < turns"#;
    sandbox.shell(line).wait().exits(0);
    wait_until("the gate", || sandbox.ok("logs r").stdout.contains(" is at the gate"));
    sandbox.ok("checkpoint r");
    let pid = sandbox.status("r")["pid"].clone();
    send(Signal::SIGKILL, pid.as_u64().unwrap() as u32);
    sandbox.wait_for_status("r", |status| status["pid"] != pid && status["state"] == "running");
    sandbox.write("open", "");
    sandbox.ok("wait r");
    assert_eq!(sandbox.read("read"), b"4\n4\n");
}
