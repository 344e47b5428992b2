//! Other nodes are emulated: a claimant with its own boot id and no locks.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::thread;
use std::time::SystemTime;

use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use tempfile::tempdir;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

/// No delay on a busy test machine makes a live owner look dead under these times.
const PATIENT: Times = Times {
    beat: Duration::from_millis(5),
    lease: HOUR,
    stillness: HOUR,
    dying: Duration::from_millis(30),
    poll: Duration::from_millis(2),
};
const HASTY: Times = Times { stillness: Duration::from_millis(20), ..PATIENT };

fn here(folder: &Path) -> Node<'_> {
    Node { times: PATIENT, ..Node::current(folder).unwrap() }
}

fn elsewhere<'a>(folder: &'a Path, host: &str, times: Times) -> Node<'a> {
    let me = Process {
        host: host.into(),
        boot_id: format!("boot of {host}"),
        pid: 4242,
        start_ticks: 1,
        pid_namespace: None,
    };
    Node { folder, me, times, uses_locks: false }
}

fn claim(node: &Node) -> Result<Ownership, OwnershipError> {
    node.claim(&node.newest()?)
}

/// An owner that still believes in its claim, and whose last beat was stamped `heartbeat`.
fn silent_owner(folder: &Path, heartbeat: SystemTime) -> Ownership {
    let ownership = claim(&elsewhere(folder, "node7", Times { beat: HOUR, ..PATIENT })).unwrap();
    File::open(folder.join("epochs/1")).unwrap().set_modified(heartbeat).unwrap();
    ownership
}

fn record_owner(folder: &Path, record: &[u8]) {
    fs::create_dir_all(folder.join("epochs")).unwrap();
    fs::write(folder.join("epochs/1"), record).unwrap();
}

#[test]
fn a_claim_is_seen_until_it_is_dropped() {
    let folder = tempdir().unwrap();
    assert_eq!(owner(folder.path()).unwrap(), None);
    assert_eq!(owner(&folder.path().join("absent")).unwrap(), None);
    for epoch in 1..=11 {
        let ownership = Ownership::claim(folder.path()).unwrap();
        assert_eq!(ownership.epoch(), epoch);
        let process = Process::current().unwrap();
        assert!(process.is_local());
        assert_eq!(owner(folder.path()).unwrap(), Some(Owner { epoch, process }));
        ownership.check().unwrap();
        drop(ownership);
        assert_eq!(owner(folder.path()).unwrap(), None);
        assert_eq!(elsewhere(folder.path(), "node2", PATIENT).owner().unwrap(), None);
    }
    for private in ["lock", "epochs", "epochs/1"] {
        assert_eq!(fs::metadata(folder.path().join(private)).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_live_local_owner_is_named_with_or_without_locks() {
    for uses_locks in [true, false] {
        let folder = tempdir().unwrap();
        let node = Node { uses_locks, ..here(folder.path()) };
        let first = claim(&node).unwrap();
        let expected = format!("the run is in use by process {} on {}", node.me.pid, node.me.host);
        assert_eq!(claim(&node).unwrap_err().to_string(), expected);
        first.check().unwrap();
    }
}

#[test]
fn exactly_one_of_many_racing_nodes_wins_each_epoch() {
    const NODES: usize = 12;
    let folder = tempdir().unwrap();
    for epoch in 1..=10 {
        let start = Barrier::new(NODES);
        let race = |number| {
            let node = elsewhere(folder.path(), &format!("node{number}"), PATIENT);
            let seen = node.newest().unwrap();
            start.wait();
            node.claim(&seen)
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let racers: Vec<_> = (0..NODES).map(|number| scope.spawn(move || race(number))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(outcomes.iter().flatten().map(Ownership::epoch).collect::<Vec<_>>(), [epoch]);
        let winner = owner(folder.path()).unwrap().unwrap().process;
        for refusal in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            assert!(matches!(refusal, OwnershipError::Owned { owner } if *owner == winner), "{refusal}");
        }
    }
    assert_eq!(fs::read_dir(folder.path().join("epochs")).unwrap().count(), 10);
}

#[test]
fn a_slow_claimant_loses_even_to_a_winner_that_has_already_finished() {
    let folder = tempdir().unwrap();
    let slow = here(folder.path());
    let seen = slow.newest().unwrap();
    drop(claim(&here(folder.path())).unwrap());
    assert!(matches!(slow.claim(&seen), Err(OwnershipError::Contended)));
}

#[test]
fn a_beating_foreign_owner_keeps_the_run_whatever_the_clocks_say() {
    let folder = tempdir().unwrap();
    let foreign = claim(&elsewhere(folder.path(), "node7", PATIENT)).unwrap();
    assert!(!owner(folder.path()).unwrap().unwrap().process.is_local());
    // With no lease, every beat looks as stale as it does to a node whose clock runs ahead.
    let skewed = Node { times: Times { lease: Duration::ZERO, ..PATIENT }, ..here(folder.path()) };
    assert_eq!(claim(&skewed).unwrap_err().to_string(), "the run is in use by process 4242 on node7");
    foreign.check().unwrap();
}

#[test]
fn a_silent_foreign_owner_is_replaced_and_fenced_off() {
    let folder = tempdir().unwrap();
    let old = silent_owner(folder.path(), SystemTime::now() - 2 * HOUR);
    assert_eq!(owner(folder.path()).unwrap(), None);

    let new = claim(&Node { times: HASTY, ..here(folder.path()) }).unwrap();
    assert_eq!(new.epoch(), 2);
    assert!(matches!(old.check(), Err(OwnershipError::Superseded { .. })));
    drop(old);
    assert_eq!(owner(folder.path()).unwrap().unwrap().epoch, 2);
    new.check().unwrap();
}

#[test]
fn a_last_beat_stamped_in_the_future_holds_the_run_for_one_lease() {
    let folder = tempdir().unwrap();
    let _old = silent_owner(folder.path(), SystemTime::now() + HOUR);
    let lease = Duration::from_millis(100);
    let start = Instant::now();
    let new = claim(&Node { times: Times { lease, ..HASTY }, ..here(folder.path()) }).unwrap();
    assert!(start.elapsed() >= lease);
    assert_eq!(new.epoch(), 2);
}

#[test]
fn a_killed_owner_is_dead_before_it_is_reaped() {
    let folder = tempdir().unwrap();
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let pid = child.id().cast_signed();
    let start_ticks = procfs::process::Process::new(pid).unwrap().stat().unwrap().starttime;
    let process = Process { pid: child.id(), start_ticks, ..Process::current().unwrap() };
    record_owner(folder.path(), &serde_json::to_vec(&process).unwrap());
    assert_eq!(owner(folder.path()).unwrap(), Some(Owner { epoch: 1, process }));

    child.kill().unwrap();
    waitid(Id::Pid(Pid::from_raw(pid)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
    assert_eq!(owner(folder.path()).unwrap(), None);
    assert_eq!(claim(&here(folder.path())).unwrap().epoch(), 2);
    child.wait().unwrap();
}

#[test]
fn a_reused_pid_is_not_the_owner_but_a_held_lock_is_waited_for() {
    let folder = tempdir().unwrap();
    let me = Process::current().unwrap();
    let earlier = Process { start_ticks: me.start_ticks + 1, ..me };
    record_owner(folder.path(), &serde_json::to_vec(&earlier).unwrap());
    assert_eq!(owner(folder.path()).unwrap(), None);

    let lock = FileLock::try_take(&folder.path().join(LOCK_FILE)).unwrap().unwrap();
    assert_eq!(
        owner(folder.path()).unwrap(),
        None,
        "the lock is a claimant's, since the owner is seen to be gone"
    );
    let unseen = Process { pid_namespace: Some(0), ..earlier };
    record_owner(folder.path(), &serde_json::to_vec(&unseen).unwrap());
    assert_eq!(owner(folder.path()).unwrap().unwrap().process, unseen);
    assert!(matches!(claim(&here(folder.path())), Err(OwnershipError::Owned { .. })));
    thread::scope(|scope| {
        let waiting = Node { times: Times { dying: HOUR, ..PATIENT }, ..here(folder.path()) };
        let claimant = scope.spawn(move || claim(&waiting));
        sleep(10 * PATIENT.poll);
        drop(lock);
        assert_eq!(claimant.join().unwrap().unwrap().epoch(), 2);
    });
}

#[test]
fn without_locks_another_container_on_this_machine_is_judged_by_its_heartbeat() {
    let folder = tempdir().unwrap();
    let mut container = elsewhere(folder.path(), "container", PATIENT);
    container.me.boot_id = Process::current().unwrap().boot_id;
    let _ownership = claim(&container).unwrap();
    let node = Node { uses_locks: false, ..here(folder.path()) };
    assert_eq!(node.owner().unwrap().unwrap().process, container.me);
    assert!(matches!(claim(&node), Err(OwnershipError::Owned { .. })));
}

#[test]
fn a_garbled_record_holds_the_run_only_for_a_lease() {
    let folder = tempdir().unwrap();
    record_owner(folder.path(), b"\0\0\0\0");
    assert_eq!(owner(folder.path()).unwrap().unwrap().process, Process::unknown());
    let node = Node { times: Times { lease: Duration::ZERO, ..HASTY }, ..here(folder.path()) };
    assert_eq!(claim(&node).unwrap().epoch(), 2);
}

#[test]
fn the_fence_closes_when_the_folder_is_deleted_or_replaced() {
    let home = tempdir().unwrap();
    let folder = home.path().join("run");
    fs::create_dir(&folder).unwrap();
    let old = Ownership::claim(&folder).unwrap();
    fs::remove_dir_all(&folder).unwrap();
    assert!(matches!(old.check(), Err(OwnershipError::Superseded { .. })));
    assert!(matches!(Ownership::claim(&folder), Err(OwnershipError::Io { .. })));

    fs::create_dir(&folder).unwrap();
    let new = Ownership::claim(&folder).unwrap();
    assert_eq!(new.epoch(), old.epoch());
    assert!(matches!(old.check(), Err(OwnershipError::Superseded { .. })));
    drop(old);
    assert!(owner(&folder).unwrap().is_some());
}

/// Stands in for a full disk, which takes privileges to arrange.
#[test]
fn a_release_creates_no_file_and_grows_none() {
    let folder = tempdir().unwrap();
    let files = |path: &Path| -> Vec<_> {
        fs::read_dir(path).unwrap().map(|entry| entry.unwrap().metadata().unwrap().ino()).collect()
    };
    let all_files = || (files(folder.path()), files(&folder.path().join("epochs")));
    let ownership = Ownership::claim(folder.path()).unwrap();
    let before = all_files();
    drop(ownership);
    assert_eq!(all_files(), before);
    for emptied in ["lock", "epochs/1"] {
        assert_eq!(fs::metadata(folder.path().join(emptied)).unwrap().len(), 0);
    }
}

#[test]
fn a_claimant_that_has_only_the_lock_so_far_does_not_revive_the_dead_owner() {
    let (folder, me) = (tempdir().unwrap(), Process::current().unwrap());
    record_owner(
        folder.path(),
        &serde_json::to_vec(&Process { start_ticks: me.start_ticks + 1, ..me }).unwrap(),
    );
    let lock = FileLock::try_take(&folder.path().join(LOCK_FILE)).unwrap();
    assert!(lock.is_some());
    assert_eq!(owner(folder.path()).unwrap(), None);
}
