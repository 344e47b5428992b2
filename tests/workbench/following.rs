//! The follower, which needs real runs to follow.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use clferry_engine::event::State;
use clferry_engine::runs::Home;
use clferry_sessions::state::IncidentKind;
use clferry_sessions::store::{self, Retention};
use clferry_sessions::{Follower, Session};

use crate::ENDLESS;
use crate::support::Sandbox;
use crate::synthetic::{HEADER, Script};

/// Gives the number of records.
fn catch_up(follower: &mut Follower, session: &mut Session) -> usize {
    let mut records = follower.scan();
    while follower.is_behind() {
        records.extend(follower.scan());
    }
    records.iter().for_each(|record| session.apply(record));
    records.len()
}

#[test]
fn a_long_log_is_joined_with_its_incidents_and_only_its_recent_ticks() {
    let sandbox = Sandbox::new();
    let home = Home::at(&sandbox.home()).unwrap();
    sandbox.ok(&format!("{ENDLESS} --paused"));
    sandbox.ok("migrate demo cl:1");
    sandbox.ok("checkpoint demo");
    let mut script = Script::new();
    (0..100).for_each(|step| script.tick(step.into(), "demo", 0.5, 1e-3));
    let ticks = script.text[HEADER.len()..].repeat(400);
    let append = || {
        File::options().append(true).open(home.run("demo").unwrap().log_path())?.write_all(ticks.as_bytes())
    };
    append().unwrap();

    let (mut follower, mut session) = (Follower::new(home.clone()), Session::default());
    assert!((100..1000).contains(&catch_up(&mut follower, &mut session)));
    let run = &session.runs["demo"];
    assert_eq!(
        (run.state, &*run.device.id, run.progress, run.checkpoints.len()),
        (State::Paused, "cl:1", Some(0.5), 1)
    );
    append().unwrap();
    assert_eq!(catch_up(&mut follower, &mut session), 40_000, "once joined, nothing is left out");
}

#[test]
fn a_loss_counts_once_and_a_reused_name_starts_afresh() {
    use IncidentKind::*;
    let sandbox = Sandbox::new();
    let (mut follower, mut session) = (Follower::new(Home::at(&sandbox.home()).unwrap()), Session::default());
    let mut incidents = || {
        catch_up(&mut follower, &mut session);
        session.runs["demo"].incidents.iter().map(|incident| incident.kind).collect::<Vec<_>>()
    };
    sandbox.ok(ENDLESS);
    sandbox.ok("checkpoint demo");
    sandbox.kill("demo");
    assert_eq!(incidents(), [Start, Checkpoint, Loss]);
    sandbox.ok("restart demo --detach");
    assert_eq!(incidents(), [Start, Checkpoint, Loss, Restart]);
    sandbox.kill("demo");
    sandbox.ok("rm demo");
    sandbox.ok(ENDLESS);
    assert_eq!(incidents(), [Start]);
}

#[test]
fn old_logs_of_finished_runs_are_pruned_and_the_runs_still_show() {
    let sandbox = Sandbox::new();
    let home = Home::at(&sandbox.home()).unwrap();
    sandbox.ok("run demo --name done --set n=32 --set turns=1");
    sandbox.ok(&format!("{ENDLESS} --name stopped"));
    sandbox.ok("stop stopped");
    let logs = ["done", "stopped"].map(|name| home.run(name).unwrap().log_path());
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 3600);
    logs.iter()
        .for_each(|log| File::options().append(true).open(log).unwrap().set_modified(long_ago).unwrap());
    store::prune(&home, Retention::default()).unwrap();
    assert_eq!(logs.map(|log| fs::exists(log).unwrap()), [false, true]);
    let mut session = Session::default();
    catch_up(&mut Follower::new(home), &mut session);
    assert_eq!(session.runs["done"].state, State::Finished);
}
