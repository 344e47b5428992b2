//! Signals and time limits stop a run, and the same line carries on.

use nix::sys::signal::Signal;

use crate::churn::{self, ENDLESS, SPIN};
use crate::support::wait_until;

const BATCH: &str = "run churn.json --name job --resume";

#[test]
fn the_same_line_starts_carries_on_and_then_succeeds() {
    let sandbox = churn::sandbox();
    for thirds in [1, 2] {
        let mut run = sandbox.spawn(BATCH);
        run.wait_to_say("started");
        sandbox.wait_for_thirds("job", thirds);
        run.signal(Signal::SIGTERM);
        run.wait().exits(75).says("`clferry restart job` goes on");
    }
    sandbox.run(&format!("{BATCH} --set turns=91")).exits(2).says("another workload");
    let finished = sandbox.finishes(BATCH);
    assert_eq!(sandbox.finishes(BATCH), finished);
}

#[test]
fn each_signal_stops_a_busy_run_with_a_checkpoint() {
    let sandbox = churn::sandbox();
    let mut launches = 0;
    for (signal, cause) in [
        (Signal::SIGTERM, "SIGTERM"),
        (Signal::SIGUSR1, "SIGUSR1"),
        (Signal::SIGHUP, "SIGHUP"),
        (Signal::SIGINT, "Ctrl-C"),
    ] {
        // The tests themselves may run under `nohup`.
        let mut run = sandbox
            .shell(&format!("exec env --default-signal \"$CLFERRY\" {BATCH} {ENDLESS} --final last --json"));
        run.wait_to_say("started");
        sandbox.goes_on("job");
        run.signal(signal);
        let outcome = run.wait().exits(75).json();
        assert_eq!([&outcome["state"], &outcome["cause"]], ["stopped", cause]);
        let now = sandbox.audit("last");
        assert!(now > launches);
        launches = now;
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let sandbox = churn::sandbox();
    let mut run = sandbox.shell(&format!("exec nohup \"$CLFERRY\" {BATCH} {ENDLESS}"));
    run.wait_to_say("started");
    run.signal(Signal::SIGHUP);
    sandbox.goes_on("job");
    sandbox.ok("stop job");
    run.wait().exits(75).says("(request)");
}

#[test]
fn a_time_limit_stops_the_run_by_itself() {
    let sandbox = churn::sandbox();
    for id in [1, 2] {
        let outcome = sandbox.run(&format!("{BATCH} {ENDLESS} --for 1s --json")).exits(75).json();
        assert_eq!(outcome["cause"], "time limit");
        assert_eq!(outcome["checkpoint"], id);
        sandbox.audit("job");
    }
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_the_kernel() {
    let mut sandbox = churn::sandbox();
    sandbox.set_env("CLFERRY_STOPS", "launches");
    let mut run = sandbox.spawn(&format!("run {SPIN}"));
    sandbox.wait_for_status("spin", |status| status["kernel"] == "spin");
    run.signal(Signal::SIGINT);
    run.wait_to_say("press Ctrl-C again");
    assert_eq!(sandbox.status("spin")["state"], "running");
    wait_until("the abort", || {
        run.signal(Signal::SIGINT);
        run.has_ended()
    });
    run.wait().exits(1).says("aborted");
}

#[test]
fn resume_takes_up_a_lost_run_with_or_without_a_checkpoint() {
    let sandbox = churn::sandbox();
    sandbox.hold(BATCH, 1);
    sandbox.kill("job");
    assert!(sandbox.hold(BATCH, 1).contains("starts over"));
    sandbox.ok("checkpoint job");
    sandbox.kill("job");
    assert!(sandbox.hold(BATCH, 2).contains("restarted from checkpoint 1"));
}
