//! An in-order queue with workers of its own.
//!
//! No thread dispatches. Whoever ends a command opens the next, and a command ends when its units have
//! run, however few workers came. So a short launch never waits for a sleeper to wake.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::ID;
use super::shares::Shares;
use super::spin::spin_then;
use super::trap::{self, Trap};
use super::workspace::Workspace;
use crate::device::{DeviceError, Pending, Stage, Timing};

/// A worker that has trapped can wake nobody, so waiters look for themselves.
const TRAP_POLL: Duration = Duration::from_millis(20);
/// A worker that finds nothing left of this many commands in a row is only in the others' way. It naps,
/// during which it takes no core and costs nothing to wake, and then looks again.
const MOST_MISSES: u32 = 4;
const NAP: Duration = Duration::from_micros(100);

/// Work that comes in independent units.
pub trait Task: Send + Sync {
    /// Such as `the kernel step`.
    fn name(&self) -> String;

    fn units(&self) -> u64;

    /// Waits for whatever the task lacks. That does not count as running.
    fn get_ready(&self) -> Result<(), String> {
        Ok(())
    }

    fn run(&self, units: Range<u64>, workspace: &mut Workspace) -> Result<(), String>;
}

/// The device's clock, in nanoseconds. It is never 0.
pub fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64 + 1
}

pub struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The first one is open to the workers. One that fails stays there for good.
    commands: Mutex<VecDeque<Arc<Command>>>,
    /// Counts the commands that have been opened.
    opened: AtomicU64,
    workers: OnceLock<Vec<Thread>>,
    is_closed: AtomicBool,
    failure: OnceLock<String>,
    trap: OnceLock<Trap>,
}

struct Command {
    task: Box<dyn Task>,
    shares: Shares,
    /// The units that have not ended.
    left: AtomicU64,
    queued: u64,
    started: AtomicU64,
    ended: AtomicU64,
    waiter: Mutex<Option<Thread>>,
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
        let command = Arc::new(Command {
            task,
            shares: Shares::new(units, self.0.workers().len()),
            left: units.into(),
            queued: now(),
            started: 0.into(),
            ended: 0.into(),
            waiter: Mutex::default(),
        });
        let mut commands = self.0.commands.lock();
        commands.push_back(command.clone());
        let is_first = commands.len() == 1;
        drop(commands);
        if is_first {
            self.0.open(&command);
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

    fn open(&self, command: &Command) {
        self.opened.fetch_add(1, Release);
        self.workers()[..command.shares.len()].iter().for_each(Thread::unpark);
    }

    fn serve(&self, worker: usize, mut workspace: Workspace) {
        trap::watch_this_thread(&self.trap, workspace.signal_stack());
        let (mut seen, mut misses) = (0, 0);
        loop {
            spin_then(thread::park, || self.opened.load(Acquire) != seen || self.is_closed.load(Acquire));
            if self.has_stopped() {
                return trap::stop_watching();
            }
            seen = self.opened.load(Acquire);
            let first = self.commands.lock().front().cloned();
            match first.map_or(Ok(0), |command| self.work_on(&command, worker, &mut workspace)) {
                Ok(0) if misses == MOST_MISSES => thread::sleep(NAP),
                Ok(0) => misses += 1,
                Ok(_) => misses = 0,
                Err(cause) => _ = self.failure.set(cause),
            }
        }
    }

    /// Gives the number of units that this worker ran.
    fn work_on(&self, command: &Command, worker: usize, workspace: &mut Workspace) -> Result<u64, String> {
        command.task.get_ready()?;
        let mut done = 0;
        for units in command.shares.ranges(worker).take_while(|_| !self.has_stopped()) {
            if done == 0 && command.started.load(Relaxed) == 0 {
                let _ = command.started.compare_exchange(0, now(), Relaxed, Relaxed);
            }
            done += units.end - units.start;
            command.task.run(units, workspace)?;
        }
        if done > 0 && command.left.fetch_sub(done, AcqRel) == done {
            self.end(command);
        }
        Ok(done)
    }

    fn end(&self, command: &Command) {
        let mut commands = self.commands.lock();
        commands.pop_front();
        command.ended.store(now(), Release);
        let next = commands.front().cloned();
        drop(commands);
        if let Some(next) = next {
            self.open(&next);
        }
        command.waiter.lock().iter().for_each(Thread::unpark);
    }

    fn has_stopped(&self) -> bool {
        self.is_closed.load(Relaxed) || self.failure.get().is_some() || self.trap.get().is_some()
    }

    fn fault(&self) -> Option<DeviceError> {
        let cause = self.trap.get().map(Trap::to_string).or_else(|| self.failure.get().cloned());
        let cause = cause.or_else(|| self.is_closed.load(Relaxed).then(|| "the device was closed".into()))?;
        let command = self.commands.lock().front()?.task.name();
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
