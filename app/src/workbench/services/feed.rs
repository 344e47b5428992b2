//! The thread that follows the runs. notify wakes it, and it polls for what notify misses on shared homes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clferry_engine::runs::{Home, Run};
use clferry_sessions::{Follower, Record};
use notify::event::ModifyKind;
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::workbench::task::{Command, Order};

const POLL: Duration = Duration::from_secs(1);
/// Changes that come this close together are read together.
const GATHER: Duration = Duration::from_millis(100);

enum Wake {
    /// A file grew.
    Appended,
    /// Runs may have come, gone or ended.
    Changed,
    /// The named run's checkpoints have changed.
    Relist(String),
}

pub struct Feed {
    pub records: tokio::sync::mpsc::Receiver<Vec<Record>>,
    wakes: Sender<Wake>,
}

/// Has the feed look at once.
pub struct Nudge(Sender<Wake>);

impl Nudge {
    pub fn after(self, order: &Order) {
        let _ = self.0.send(match order {
            Order::Run { run, command: Command::Delete(_) } => Wake::Relist(run.clone()),
            _ => Wake::Changed,
        });
    }
}

impl Feed {
    /// The thread ends soon after the feed is dropped.
    pub fn start(home: Home) -> Self {
        let (sender, records) = tokio::sync::mpsc::channel(4);
        let (wakes, woken) = mpsc::channel();
        let notifier = wakes.clone();
        thread::spawn(move || follow(home, &woken, Watches::new(notifier), &sender));
        Self { records, wakes }
    }

    pub fn nudge(&self) -> Nudge {
        Nudge(self.wakes.clone())
    }
}

fn follow(
    home: Home,
    woken: &Receiver<Wake>,
    mut watches: Watches,
    sender: &tokio::sync::mpsc::Sender<Vec<Record>>,
) {
    let mut follower = Follower::new(home.clone());
    let mut next_scan = Instant::now();
    while !sender.is_closed() {
        let records = if next_scan <= Instant::now() {
            next_scan = Instant::now() + POLL;
            let records = follower.scan();
            watches.watch(worth_watching(&home, &follower));
            records
        } else {
            follower.poll()
        };
        if !records.is_empty() {
            let _ = sender.blocking_send(records);
        }
        if follower.is_behind() {
            continue;
        }
        thread::sleep(GATHER);
        let first = woken.recv_timeout(next_scan.saturating_duration_since(Instant::now()));
        for wake in first.into_iter().chain(woken.try_iter()) {
            match wake {
                Wake::Appended => {}
                Wake::Changed => next_scan = Instant::now(),
                Wake::Relist(run) => {
                    follower.relist(&run);
                    next_scan = Instant::now();
                }
            }
        }
    }
}

/// The folders in which a run may start. A live run's folder is too busy, so there it is the log alone.
fn worth_watching(home: &Home, follower: &Follower) -> BTreeSet<PathBuf> {
    let folders = fs::read_dir(home.runs_folder()).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: BTreeSet<_> = folders.chain([home.runs_folder()]).collect();
    for log in follower.live_runs().map(Run::log_path) {
        log.parent().map(|folder| paths.remove(folder));
        paths.insert(log);
    }
    paths
}

/// Watching is only ever a shortcut, so its errors, such as running out of watches, are left to the poll.
struct Watches {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
}

impl Watches {
    fn new(wakes: Sender<Wake>) -> Self {
        let wake = move |event: notify::Result<notify::Event>| {
            let grew = event.is_ok_and(|event| matches!(event.kind, EventKind::Modify(ModifyKind::Data(_))));
            let _ = wakes.send(if grew { Wake::Appended } else { Wake::Changed });
        };
        let watcher =
            RecommendedWatcher::new(wake, Config::default().with_event_kinds(EventKindMask::CORE)).ok();
        Self { watcher, watched: BTreeSet::new() }
    }

    fn watch(&mut self, wanted: BTreeSet<PathBuf>) {
        let Some(watcher) = &mut self.watcher else { return };
        for path in self.watched.extract_if(.., |path| !wanted.contains(path)) {
            let _ = watcher.unwatch(&path);
        }
        for path in wanted {
            if !self.watched.contains(&path) && watcher.watch(&path, RecursiveMode::NonRecursive).is_ok() {
                self.watched.insert(path);
            }
        }
    }
}
