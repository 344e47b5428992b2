//! What passes through to a program, and what happens when either process dies.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{at_gate, wait_for_death, with_steps};
use crate::support::{Sandbox, send};

/// Lasts for minutes on any device.
const ENDLESS: &str = "4000000000";

#[test]
fn arguments_streams_and_status_pass_through() {
    let sandbox = Sandbox::new();
    sandbox.remove_drivers();
    let script = r#"printf 'in' | "$CLFERRY" run -n r -- sh -c 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7' sh --json 'a b' ''"#;
    let ended = sandbox.shell(script).wait().exits(7).says("oops").says("exited with status 7");
    assert_eq!(ended.stdout, "in<--json><a b><>");
    assert_eq!(sandbox.run("wait r --json").exits(7).json()["exit_status"], 7);
    assert_eq!(sandbox.status("r")["program"][0], "sh");

    let ended = sandbox.ok("run --json -- echo printed");
    assert_eq!((&ended.json()["name"], &ended.json()["state"]), (&"echo".into(), &"finished".into()));
    assert!(ended.stderr.contains("printed"));
    let inner = sandbox.shell(r#""$CLFERRY" run -- "$CLFERRY" devices --json"#).wait().exits(0).json();
    assert_eq!(
        (&inner[0]["id"], &inner[1]["id"], &inner[2]),
        (&"cpu".into(), &"ve:emu".into(), &Value::Null)
    );
    sandbox.run("run -- sh -c 'kill -TERM $$'").exits(143).says("killed by SIGTERM");

    sandbox.run("run -n absent -- ./absent").exits(2).says("there is no program \"./absent\"");
    assert!(sandbox.status("absent").is_null());
    sandbox.run("run heat -d cpu -d ve").exits(2).says("2 devices were given");
    sandbox.run("run --set n=1 -- true").exits(2);
}

#[test]
fn other_signals_than_preemption_reach_the_program() {
    let sandbox = Sandbox::new();
    sandbox.remove_drivers();
    for option in ["", "--recover"] {
        let traps = "for s in HUP USR2 QUIT; do trap \"echo got $s >&2\" $s; done; trap \"exit 5\" INT";
        // Signals that are ignored, as in the background or under nohup, would stay so.
        let script = format!("{traps}; echo ready >&2; while :; do sleep 0.02; done");
        let mut run = sandbox
            .shell(&format!("exec env --default-signal \"$CLFERRY\" run {option} -- sh -c '{script}'"));
        run.wait_to_say("ready");
        for (signal, name) in [(Signal::SIGHUP, "HUP"), (Signal::SIGUSR2, "USR2"), (Signal::SIGQUIT, "QUIT")]
        {
            run.signal(signal);
            run.wait_to_say(&format!("got {name}"));
        }
        run.signal(Signal::SIGINT);
        run.wait().exits(5);
    }
}

#[test]
fn several_processes_divide_work_between_devices() {
    let sandbox = with_steps();
    let ended = sandbox
        .ok("run -d cpu -d ve:emu -d cpu -- sh -c './steps 9 -1 0 & ./steps 9 -1 0; wait; ./steps 2 -1 0'");
    assert_eq!(ended.stdout, "right on 3 devices\n".repeat(3));

    let mut run = sandbox.spawn("run -n r -d cpu -d ve:emu -- ./steps 6 2 3");
    at_gate(&mut run);
    sandbox.run("migrate r cpu --from cl:1").exits(1).says("nothing on that device");
    assert_eq!(sandbox.json("migrate r cl:1 --from ve")["from"], "ve:emu");
    sandbox.ok("evacuate cl:1 --to cpu");
    assert_eq!(sandbox.status("r")["device_uuids"].as_array().unwrap().len(), 1);
    sandbox.write("open", "");
    run.wait().exits(0).says("right on 2 devices");
}

#[test]
fn the_death_of_either_process_ends_the_other_in_mid_kernel() {
    let sandbox = with_steps();
    // It leaves a child behind, which has inherited its connection to the run.
    let script = format!("CHANGE=child ./steps 1 0 {ENDLESS} & echo $! > pid; wait $!");
    let pid = || String::from_utf8(sandbox.read("pid")).unwrap().trim().parse().unwrap();
    let start = |name: &str, then: &str| {
        let run = sandbox.spawn(&format!("run -n {name} -d cpu -- sh -c '{script}{then}'"));
        sandbox.wait_for_status(name, |status| status["kernel"] == "mix");
        run
    };

    let run = start("paused", "");
    sandbox.ok("pause paused");
    send(Signal::SIGKILL, pid());
    run.wait().exits(137);

    // The next process gets the device that the dead one's kernel was on.
    let run = start("followed", "; ./steps 2 -1 0");
    send(Signal::SIGKILL, pid());
    run.wait().exits(0).says("right on 1 devices");

    let mut run = start("orphaned", "");
    run.signal(Signal::SIGKILL);
    wait_for_death(pid());
    run.wait_to_say(": error -");
    sandbox.write("open", "");
}

#[test]
fn past_the_journals_limit_it_still_migrates() {
    let sandbox = with_steps();
    let mut run = sandbox.spawn("run -n r -d cpu --journal 10kB -- ./steps 20 10 3");
    at_gate(&mut run);
    run.wait_to_say("restart now need marks");
    sandbox.run("checkpoint r").exits(1).says("a restart needs marks");
    sandbox.ok("migrate r cl");
    sandbox.write("open", "");
    run.wait().exits(0).says("right on 1 devices");

    // With nothing to save, the warning is the program's.
    let mut run = sandbox.spawn("run -d cpu --journal 0 -- sh -c 'rm open; exec ./steps 2 0 3'");
    at_gate(&mut run);
    run.signal(Signal::SIGTERM);
    run.wait().exits(143);
}
