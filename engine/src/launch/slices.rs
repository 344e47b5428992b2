//! Runs a stoppable kernel slice by slice.
//!
//! A slice ends when its groups have finished, when the flag is raised, or when a work-item has used up its
//! budget of marks. The flag is quick and costs nothing, but OpenCL does not promise that a running kernel sees it.
//! The budget works everywhere.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_compiler::stop::abi::FRESH;
use clferry_protocol::Launch;

use super::Launcher;
use super::board::{Board, MOST_FRESH};
use super::flight::{Engine, Log};
use super::groups::{Groups, Parked};
use super::stoppable::{Code, MOST_WAVES, STRAY_WAVES};
use super::suspended::Suspended;
use super::tempo::Stops;
use crate::device::{DeviceError, Pending, Queue, Stage, Timing};

/// Where the flag ends slices, the budget is only for when it fails to.
const SPARE_BUDGET: f64 = 4.0;
/// A group may be waiting in a way that the compiler has not recognized.
const LONGEST_WITHOUT_CHANGE: Duration = Duration::from_millis(500);

pub struct Slices {
    launcher: Arc<Launcher>,
    code: Code,
    /// Only ever `None` while this is dropped.
    board: Option<Board>,
    running: Option<Running>,
    /// In seconds, for one work-item.
    mark_time: f64,
    /// Where only the budget ends a slice: how many fresh groups it takes, in widths of the device.
    waves: f64,
    /// The suspended groups may be waiting for others, which are to get a turn first.
    is_stuck: bool,
    /// When a group last finished, or others were let in.
    last_change: Instant,
}

struct Running {
    pending: Box<dyn Pending>,
    /// All that have a slot. The queued ones are first.
    parked: Vec<Parked>,
    queued: usize,
    fresh: Range<u64>,
    submitted: Instant,
    started: Option<Instant>,
    raised: Option<Instant>,
}

impl Slices {
    pub fn new(launcher: &Arc<Launcher>, launch: &Launch, from: &Suspended) -> Result<Self, DeviceError> {
        let code = Code::build(launcher, launch, &from.route)?;
        let mut board = code.board(launcher, from.groups.suspended.len() as u64)?;
        board.write_records(&from.records)?;
        let mark_time = launcher.tempo.lock().mark_time(&code.grid);
        Ok(Self {
            launcher: launcher.clone(),
            code,
            board: Some(board),
            running: None,
            mark_time,
            waves: 1.0,
            is_stuck: false,
            last_change: Instant::now(),
        })
    }

    /// The most groups of the next slice, and its budget.
    fn measure(&self, groups: &Groups, wanted: f64) -> (u64, u32) {
        let (tempo, width) = (self.launcher.tempo.lock(), self.code.width);
        let (span, hears) = tempo.slice(self.code.may_wait);
        let marks = span.as_secs_f64() / self.mark_time;
        let (mut most, mut budget) = match hears {
            true => (MOST_FRESH.min(MOST_WAVES * width), marks * SPARE_BUDGET),
            false => (MOST_FRESH.min((self.waves * width as f64) as u64), marks / self.waves),
        };
        most = most.min((wanted as u64).max(width));
        if let Some(marks) = self.code.marks.filter(|_| wanted < width as f64) {
            budget = budget.min((wanted * marks as f64 / width.min(groups.left()) as f64).ceil());
        }
        (most, if tempo.stops == Stops::Everywhere { 1 } else { (budget as u32).max(1) })
    }

    /// Takes from `groups` all that have a slot or get one now, how many of them are to run, and the fresh ones.
    fn compose(&self, groups: &mut Groups, slots: u64, most: u64) -> (Vec<Parked>, usize, Range<u64>) {
        let Code { width, grid, .. } = self.code;
        let mut parked = Vec::from(std::mem::take(&mut groups.suspended));
        let (suspended, takes_turns) = (parked.len() as u64, self.is_stuck);
        let (free, room) = (slots - suspended, most.saturating_sub(suspended));
        // Groups that may be waiting for others let those start. Or else the suspended ones come first.
        let room = if takes_turns {
            width
        } else if suspended > 2 * width {
            0
        } else {
            room
        };

        let taken: BTreeSet<_> = parked.iter().map(|parked| parked.slot).collect();
        let mut spare = (0..slots as u32).filter(|slot| !taken.contains(slot));
        let mut strays = Vec::new();
        let reserve = if slots == grid.count() || takes_turns { 0 } else { width + width / 2 };
        let is_stray = |groups: &Groups| {
            let is_short = |first: &Range<u64>| first.end - first.start < STRAY_WAVES * width;
            takes_turns || groups.unstarted.len() > 1 && groups.unstarted.front().is_some_and(is_short)
        };
        while (strays.len() as u64) < room.min(free.saturating_sub(reserve))
            && is_stray(groups)
            && let Some((slot, group)) = spare.next().zip(groups.take(1).next())
        {
            strays.push(Parked { group: group as u32, slot, station: FRESH, marks: 0 });
        }
        let (room, free) = (room - strays.len() as u64, free - strays.len() as u64);
        let queued = strays.len() + suspended.min(most) as usize;
        let at = if takes_turns { 0 } else { suspended.min(most) as usize };
        parked.splice(at..at, strays);
        // Each group that runs must find a slot when it is to stop.
        (parked, queued, groups.take(if free < width { room.min(free) } else { room }))
    }

    fn settle(&mut self, log: &mut Log, running: Running, timing: Timing) -> Result<(), DeviceError> {
        let Running { parked, queued, fresh, submitted, raised, .. } = running;
        let Some(board) = &mut self.board else { return Ok(()) };
        let (before, mut most_marks) = (log.groups.left() + parked.len() as u64 + fresh.end - fresh.start, 0);
        let was_stopped = board.was_stopped()?;
        if was_stopped {
            let mut report = board.report(fresh)?;
            let earlier: HashMap<_, _> =
                parked.iter().enumerate().map(|(turn, it)| (it.group, (turn, it.marks))).collect();
            most_marks = report.parked.iter().map(|parked| parked.marks).max().unwrap_or(0);
            // Those that did not get a turn are next.
            report
                .parked
                .sort_by_key(|parked| (parked.marks > 0, earlier.get(&parked.group).map(|&(turn, _)| turn)));
            for parked in &mut report.parked {
                parked.marks += earlier.get(&parked.group).map_or(0, |&(_, marks)| marks);
            }
            log.groups.put_back(report.parked, report.skipped);
        } else {
            log.groups.put_back(parked[queued..].to_vec(), Vec::new());
        }
        log.done = log.groups.done(self.code.grid.count(), self.code.marks);

        let took = if timing.ended == 0 { submitted.elapsed() } else { timing.run() }.as_secs_f64().max(1e-6);
        let (finished, mut tempo) = (before - log.groups.left(), self.launcher.tempo.lock());
        raised.into_iter().for_each(|raised| tempo.learn_lag(raised.elapsed()));
        if raised.is_some() || !tempo.slice(self.code.may_wait).1 {
            tempo.learn_landing(raised.map_or(timing.run(), |raised| raised.elapsed()));
        }
        let waves_done = finished as f64 / self.code.width as f64;
        if most_marks > 0 && waves_done < 1.0 {
            self.mark_time = (took / most_marks as f64).max(self.mark_time / 8.0);
        }
        let fitting = waves_done * tempo.slice(self.code.may_wait).0.as_secs_f64() / took;
        self.waves = fitting.min(if was_stopped { self.waves / 2.0 } else { self.waves * 8.0 }).max(1.0);
        drop(tempo);
        self.is_stuck = finished == 0
            && self.code.may_wait
            && (self.last_change.elapsed() > LONGEST_WITHOUT_CHANGE
                || !self.put_workers_first(&mut log.groups)?);
        if finished > 0 || self.is_stuck {
            self.last_change = Instant::now();
        }
        Ok(())
    }

    /// Before the suspended groups that spin, since they may hold what those wait for. Says whether there are any.
    fn put_workers_first(&self, groups: &mut Groups) -> Result<bool, DeviceError> {
        let (Code { source, grid, .. }, records) = (&self.code, self.records(groups)?);
        let mut slots = records.chunks(source.slot_bytes.max(1) as usize);
        let mut spins =
            || slots.next().is_some_and(|it| source.points_in(it, grid.items()).any(|it| it.is_spinning));
        let (spinners, mut workers): (VecDeque<_>, _) = groups.suspended.drain(..).partition(|_| spins());
        let has_workers = !workers.is_empty();
        workers.extend(spinners);
        groups.suspended = workers;
        Ok(has_workers)
    }
}

impl Engine for Slices {
    fn feed(&mut self, launch: &Launch, log: &mut Log, wanted: f64) -> Result<(), DeviceError> {
        let Some(slots) = self.board.as_ref().map(|board| board.count).filter(|_| self.running.is_none())
        else {
            return Ok(());
        };
        // Nothing is taken from the log until the device has the slice.
        let (mut groups, (most, budget)) = (log.groups.clone(), self.measure(&log.groups, wanted));
        let (parked, queued, fresh) = self.compose(&mut groups, slots.into(), most);
        let Some(board) = &mut self.board else { return Ok(()) };
        board.post(&parked, queued)?;
        let program = if queued == 0 { self.code.starting } else { self.code.resuming };
        let work = self.code.work(launch, program, board, (queued, fresh.clone()), budget);
        let pending = self.launcher.device.submit(Queue::Main, &work)?;
        log.groups = groups;
        self.running = Some(Running {
            pending,
            parked,
            queued,
            fresh,
            submitted: Instant::now(),
            started: None,
            raised: None,
        });
        Ok(())
    }

    fn reap(&mut self, _launch: &Launch, log: &mut Log, now: Instant) -> Result<(), DeviceError> {
        let Some(running) = &mut self.running else { return Ok(()) };
        let stage = running.pending.poll()?;
        if let Some((timing, running)) =
            log.note(stage).and_then(|timing| Some((timing, self.running.take()?)))
        {
            // Without the report nobody knows what the slice has done.
            return self.settle(log, running, timing).map_err(DeviceError::into_fault);
        }
        let Some(running) = self.running.as_mut().filter(|_| stage == Stage::Running) else { return Ok(()) };
        let (span, hears) = self.launcher.tempo.lock().slice(self.code.may_wait);
        if hears && now - *running.started.get_or_insert(now) >= span { self.interrupt() } else { Ok(()) }
    }

    fn depth(&self) -> usize {
        self.running.iter().len()
    }

    fn patience(&self, now: Instant) -> Option<Duration> {
        const SHORTEST_SLEEP: Duration = Duration::from_micros(40);
        const LONGEST_SLEEP: Duration = Duration::from_millis(1);
        let running = self.running.as_ref()?;
        let waited = now.saturating_duration_since(running.raised.unwrap_or(running.submitted));
        Some(if waited < 5 * SHORTEST_SLEEP {
            Duration::ZERO
        } else {
            (waited / 64).clamp(SHORTEST_SLEEP, LONGEST_SLEEP)
        })
    }

    fn interrupt(&mut self) -> Result<(), DeviceError> {
        match (&mut self.running, &mut self.board) {
            (Some(Running { raised: raised @ None, .. }), Some(board))
                if self.launcher.tempo.lock().stops == Stops::Flag =>
            {
                *raised = Some(Instant::now());
                board.raise_flag()
            }
            _ => Ok(()),
        }
    }

    fn records(&self, groups: &Groups) -> Result<Vec<u8>, DeviceError> {
        let slots = groups.suspended.iter().map(|parked| parked.slot);
        self.board.as_ref().map_or(Ok(Vec::new()), |board| board.read_records(slots))
    }
}

impl Drop for Slices {
    fn drop(&mut self) {
        self.launcher.boards.lock().extend(self.board.take());
    }
}
