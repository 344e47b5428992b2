//! An in-order queue with workers of its own.
//!
//! No thread dispatches. Whoever ends a command opens the next, and a command ends when its units have
//! run, however few workers came. So a short launch never waits for a sleeper to wake.
//!
//! Sharing a command costs more than a brief one takes. So unless it is known to be long, the worker that
//! ended the last one gets a head start, during which the others touch nothing but the [`Bell`].

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::ID;
use super::bell::{Bell, Call};
use super::shares::{OwnLine, Shares};
use super::spin::{spin_for, spin_then};
use super::trap::{self, Trap};
use super::workspace::Workspace;
use crate::device::{DeviceError, Pending, Stage, Timing, now};

/// A worker that has trapped can wake nobody, so waiters look for themselves.
const TRAP_POLL: Duration = Duration::from_millis(20);
/// A worker that finds nothing left of this many commands in a row is only in the others' way. It naps,
/// during which it takes no core and costs nothing to wake, and then looks again.
const MOST_MISSES: u32 = 32;
const NAP: Duration = Duration::from_micros(100);
/// About what sharing costs on many cores.
const HEAD_START: Duration = Duration::from_micros(6);

/// Work that comes in independent units.
pub trait Task: Send + Sync {
    /// Such as `the kernel step`.
    fn name(&self) -> String;

    fn units(&self) -> u64;

    /// Whether all workers should start on it at once. A wrong guess costs only time.
    fn is_likely_long(&self) -> bool {
        true
    }

    /// Tells it how long it ran.
    fn took(&self, _: Duration) {}

    /// Waits for whatever the task lacks. That does not count as running.
    fn get_ready(&self) -> Result<(), String> {
        Ok(())
    }

    fn run(&self, units: Range<u64>, workspace: &mut Workspace) -> Result<(), String>;
}

pub struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The first one is open to the workers. One that fails stays there for good.
    commands: OwnLine<RwLock<VecDeque<Arc<Command>>>>,
    /// Rung only by whoever is changing `commands`.
    bell: OwnLine<Bell>,
    workers: OnceLock<Vec<Thread>>,
    is_closed: AtomicBool,
    failure: OnceLock<String>,
    trap: OnceLock<Trap>,
}

struct Command {
    task: Box<dyn Task>,
    shares: Shares,
    call: Call,
    /// The units that have not ended.
    left: AtomicU64,
    queued: u64,
    started: AtomicU64,
    ended: AtomicU64,
    waiter: Mutex<Option<Thread>>,
}

/// What a worker did of a command.
#[derive(PartialEq, Eq)]
enum Part {
    None,
    Some,
    Last,
}

impl Queue {
    pub fn new(workers: usize) -> io::Result<Self> {
        let queue = Self(Arc::default());
        let mut threads = Vec::new();
        let spawned = (0..workers).try_for_each(|index| {
            let (shared, workspace) = (queue.0.clone(), Workspace::new()?);
            let worker = thread::Builder::new().name(format!("cpu-{index}"));
            threads.push(worker.spawn(move || shared.serve(index, workspace))?.thread().clone());
            Ok(())
        });
        // Under a limit on threads, those that there are do all the work.
        if threads.is_empty() {
            return spawned.map(|()| queue);
        }
        queue.0.workers.get_or_init(|| threads);
        Ok(queue)
    }

    pub fn submit(&self, task: Box<dyn Task>) -> Box<dyn Pending> {
        // Even a task of nothing keeps its place in the order.
        let units = task.units().max(1);
        let call = if units > 1 && task.is_likely_long() { Call::Everyone } else { Call::Leader };
        let command = Arc::new(Command {
            task,
            call,
            shares: Shares::new(units, self.0.workers().len()),
            left: units.into(),
            queued: now(),
            started: 0.into(),
            ended: 0.into(),
            waiter: Mutex::default(),
        });
        let mut commands = self.0.commands.0.write();
        commands.push_back(command.clone());
        if commands.len() == 1 {
            self.0.open_first(commands);
        }
        Box::new(Submitted { queue: self.0.clone(), command })
    }
}

impl Drop for Queue {
    /// Workers leave after the range that they are running.
    fn drop(&mut self) {
        self.0.is_closed.store(true, Release);
        self.0.workers().iter().for_each(Thread::unpark);
    }
}

impl Shared {
    fn workers(&self) -> &[Thread] {
        self.workers.get().map_or(&[], Vec::as_slice)
    }

    fn open_first(&self, commands: RwLockWriteGuard<'_, VecDeque<Arc<Command>>>) {
        let (call, wanted) = commands.front().map_or((Call::Nobody, 0), |it| (it.call, it.shares.len()));
        self.bell.0.ring(call);
        drop(commands);
        self.workers()[..wanted].iter().for_each(Thread::unpark);
    }

    fn serve(&self, worker: usize, mut workspace: Workspace) {
        trap::watch_this_thread(&self.trap, workspace.signal_stack());
        let (bell, mut heard, mut misses, mut leads) = (&self.bell.0, Default::default(), 0, false);
        loop {
            spin_then(thread::park, || bell.last().follows(heard) || self.is_closed.load(Acquire));
            if self.has_stopped() {
                return trap::stop_watching();
            }
            heard = bell.last();
            let is_wanted = match heard.call() {
                Call::Nobody => false,
                Call::Leader => leads || !spin_for(HEAD_START, || bell.last() != heard),
                Call::Everyone => true,
            };
            let first = is_wanted.then(|| self.commands.0.read().front().cloned()).flatten();
            let part = first.map(|command| self.work_on(&command, worker, leads, &mut workspace));
            leads = part == Some(Ok(Part::Last));
            match part.unwrap_or(Ok(Part::None)) {
                Ok(Part::None) if misses == MOST_MISSES => thread::sleep(NAP),
                Ok(Part::None) => misses += 1,
                Ok(Part::Some | Part::Last) => misses = 0,
                Err(cause) => _ = self.failure.set(cause),
            }
        }
    }

    fn work_on(
        &self,
        command: &Command,
        worker: usize,
        leads: bool,
        workspace: &mut Workspace,
    ) -> Result<Part, String> {
        command.task.get_ready()?;
        let (mut done, has_head_start) = (0, leads && command.call == Call::Leader);
        for units in command.shares.ranges(worker, has_head_start).take_while(|_| !self.has_stopped()) {
            if done == 0 && command.started.load(Relaxed) == 0 {
                let _ = command.started.compare_exchange(0, now(), Relaxed, Relaxed);
            }
            done += units.end - units.start;
            command.task.run(units, workspace)?;
        }
        if done == 0 {
            return Ok(Part::None);
        } else if command.left.fetch_sub(done, AcqRel) > done {
            return Ok(Part::Some);
        }
        self.end(command);
        Ok(Part::Last)
    }

    fn end(&self, command: &Command) {
        let ended = now();
        command.task.took(Duration::from_nanos(ended.saturating_sub(command.started.load(Relaxed))));
        let mut commands = self.commands.0.write();
        commands.pop_front();
        command.ended.store(ended, Release);
        self.open_first(commands);
        command.waiter.lock().iter().for_each(Thread::unpark);
    }

    fn has_stopped(&self) -> bool {
        self.is_closed.load(Relaxed) || self.failure.get().is_some() || self.trap.get().is_some()
    }

    fn fault(&self) -> Option<DeviceError> {
        let cause = self.trap.get().map(Trap::to_string).or_else(|| self.failure.get().cloned());
        let cause = cause.or_else(|| self.is_closed.load(Relaxed).then(|| "the device was closed".into()))?;
        let command = self.commands.0.read().front()?.task.name();
        Some(DeviceError::Fault { device: ID.into(), command, cause })
    }
}

struct Submitted {
    queue: Arc<Shared>,
    command: Arc<Command>,
}

impl Pending for Submitted {
    fn poll(&self) -> Result<Stage, DeviceError> {
        // In this order, so that a command that ended before another one failed is not blamed.
        let fault = self.queue.fault();
        let (ended, queued) = (self.command.ended.load(Acquire), self.command.queued);
        match (self.command.started.load(Relaxed), ended, fault) {
            (started, 1.., _) => Ok(Stage::Ended(Timing { queued, submitted: queued, started, ended })),
            (_, _, Some(fault)) => Err(fault),
            (0, ..) => Ok(Stage::Waiting),
            _ => Ok(Stage::Running),
        }
    }

    fn wait(&self) -> Result<Timing, DeviceError> {
        *self.command.waiter.lock() = Some(thread::current());
        loop {
            let is_over = || self.command.ended.load(Relaxed) != 0 || self.queue.has_stopped();
            spin_then(|| thread::park_timeout(TRAP_POLL), is_over);
            if let Stage::Ended(timing) = self.poll()? {
                return Ok(timing);
            }
        }
    }
}
