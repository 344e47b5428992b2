//! The thread that follows the runs. notify wakes it, and it polls for what notify misses on shared homes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use clferry_engine::runs::Home;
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
        thread::spawn(move || follow(home, &woken, Folders::new(notifier), &sender));
        Self { records, wakes }
    }

    pub fn nudge(&self) -> Nudge {
        Nudge(self.wakes.clone())
    }
}

fn follow(
    home: Home,
    woken: &Receiver<Wake>,
    mut folders: Folders,
    sender: &tokio::sync::mpsc::Sender<Vec<Record>>,
) {
    let mut follower = Follower::new(home.clone());
    let mut next_scan = Instant::now();
    while !sender.is_closed() {
        let records = if next_scan <= Instant::now() {
            next_scan = Instant::now() + POLL;
            let records = follower.scan();
            let runs = follower.runs().filter_map(|run| Some(run.log_path().parent()?.to_owned()));
            folders.watch(runs.chain([home.runs_folder()]).collect());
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

/// Watching is only ever a shortcut, so its errors, such as running out of watches, are left to the poll.
struct Folders {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
}

impl Folders {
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
        // A watch ends by itself with its folder.
        self.watched.retain(|folder| wanted.contains(folder));
        for folder in wanted {
            if !self.watched.contains(&folder) && watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok()
            {
                self.watched.insert(folder);
            }
        }
    }
}
