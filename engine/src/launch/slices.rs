//! Runs a stoppable kernel slice by slice.
//!
//! A slice ends when its groups have finished, when the flag is raised, or when a work-item has used up its
//! budget of marks. The flag is quick and costs nothing, but OpenCL does not promise that a running kernel sees it.
//! The budget works everywhere.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use clferry_compiler::stop::Stoppable;
use clferry_compiler::stop::abi::{FRESH, Slice};
use clferry_protocol::{Arg, Launch, ProgramId, Work};

use super::Launcher;
use super::board::{Board, MOST_FRESH};
use super::flight::{Engine, Log};
use super::grid::Grid;
use super::groups::{Groups, Parked};
use super::route::{Route, Way};
use super::suspended::Suspended;
use super::tempo::Stops;
use crate::device::{DeviceError, DeviceKind, Needs, Pending, Queue, Stage, Timing};

/// Where the flag ends slices, the budget is only for when it fails to.
const SPARE_BUDGET: f64 = 4.0;
/// On a CPU, each group that a stop leaves out still takes a moment to learn that.
const MOST_WAVES: u64 = 4096;
/// Unstarted groups in a shorter row than this many waves are queued one by one, so that a slice has enough.
const STRAY_WAVES: u64 = 16;
/// What slots may take so that all groups of a kernel that spins can be suspended at once.
const MOST_BYTES_FOR_SPINNERS: u64 = 256 << 20;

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
    /// No group finished in the last slice.
    is_stuck: bool,
}

/// A stoppable kernel as a device has built it.
pub struct Code {
    starting: ProgramId,
    resuming: ProgramId,
    grid: Grid,
    width: u64,
    slot_bytes: u64,
    marks: Option<u64>,
    may_wait: bool,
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

/// Has the device build the code.
pub fn prepare(launcher: &Launcher, launch: &Launch, route: &Route) -> Result<Code, DeviceError> {
    let (device, grid) = (&launcher.device, route.grid(launch));
    let refused = |cause: &str| DeviceError::Refused {
        device: device.info().id.clone(),
        action: format!("slice {}", launch.kernel),
        cause: cause.into(),
    };
    let Way::Slices { ref code, marks, may_wait } = route.way else {
        return Err(refused("it is not stoppable"));
    };
    if grid.count() >= u32::MAX.into() {
        return Err(refused("it has 2^32 work-groups or more"));
    }
    let build = |source: &str| {
        let program = launcher.programs.get(source, &route.options)?;
        let passed = launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 });
        let local_memory_bytes =
            passed.fold(device.local_memory(program, &launch.kernel)?, u64::saturating_add);
        Needs { local_memory_bytes, ..Needs::default() }.check(device.info())?;
        device.foresee(program, &[(launch.kernel.clone(), row_of(launch, &grid, 1))]).map(|()| program)
    };
    let Stoppable { starting, resuming, slot_bytes, .. } = &**code;
    // A CPU's driver gains nothing from the simpler kernel, and builds slowly.
    let starting = if device.info().kind == DeviceKind::Other { resuming } else { starting };
    let (starting, resuming) = if launcher.programs.has(resuming, &route.options) {
        (build(starting), build(resuming))
    } else {
        thread::scope(|scope| {
            let other = scope.spawn(|| build(starting));
            let resuming = build(resuming);
            (other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), resuming)
        })
    };
    let width = launcher.tempo.lock().width(&grid);
    Ok(Code {
        starting: starting?,
        resuming: resuming?,
        grid,
        width,
        slot_bytes: *slot_bytes,
        marks,
        may_wait,
    })
}

/// Also launches it with the flag up, which runs nothing, since drivers leave work until a kernel's first launch.
pub fn rehearse(launcher: &Launcher, launch: &Launch, route: &Route) -> Result<(), DeviceError> {
    let code = prepare(launcher, launch, route)?;
    let mut board = code.board(launcher, 0)?;
    board.bar()?;
    // PoCL builds a kernel anew for a range of many work-items.
    for groups in [1, code.grid.count().min(MOST_WAVES)] {
        let work = code.work(launch, code.resuming, &board, (0, 0..groups), 1);
        launcher.device.submit(Queue::Side, &work)?.wait()?;
    }
    launcher.boards.lock().push(board);
    Ok(())
}

fn row_of(launch: &Launch, grid: &Grid, groups: u64) -> clferry_protocol::Range {
    let local @ [x, y, z] = grid.local;
    clferry_protocol::Range { offset: [0; 3], global: [groups * x, y, z], local: Some(local), ..launch.range }
}

impl Code {
    /// With a slot for each group that can be in flight. If memory is short there are fewer, and slices are narrower.
    fn board(&self, launcher: &Launcher, suspended: u64) -> Result<Board, DeviceError> {
        let strays = if launcher.tempo.lock().is_gpu() { self.width } else { 2 * STRAY_WAVES * self.width };
        let spinners = if self.may_wait { MOST_BYTES_FOR_SPINNERS / self.slot_bytes.max(1024) } else { 0 };
        let mut count = (suspended + 2 * self.width + strays).max(spinners).min(self.grid.count()) as u32;
        let idle = launcher.boards.lock().pop().filter(|board| board.holds(count, self.slot_bytes));
        if let Some(mut board) = idle {
            return board.clear(count, self.slot_bytes).map(|()| board);
        }
        loop {
            match Board::new(&launcher.device, count, self.slot_bytes) {
                Err(DeviceError::Full { .. }) if u64::from(count) > suspended.max(1) => {
                    count = (count / 2).max(suspended as u32);
                }
                board => return board,
            }
        }
    }

    fn work(
        &self,
        launch: &Launch,
        program: ProgramId,
        board: &Board,
        groups: (usize, Range<u64>),
        budget: u32,
    ) -> Work {
        let (queued, fresh) = groups;
        let slice =
            Slice { queued: queued as u32, first_fresh: fresh.start as u32, slots: board.count, budget };
        let own = [
            self.grid.extent([0; 3]),
            Arg::Value(slice.to_bytes()),
            Arg::Buffer(board.control),
            Arg::Buffer(board.slots),
        ];
        Work::Launch(Launch {
            program,
            kernel: launch.kernel.clone(),
            range: row_of(launch, &self.grid, queued as u64 + fresh.end - fresh.start),
            args: launch.args.iter().cloned().chain(own).collect(),
        })
    }
}

impl Slices {
    pub fn new(launcher: &Arc<Launcher>, launch: &Launch, from: &Suspended) -> Result<Self, DeviceError> {
        let code = prepare(launcher, launch, &from.route)?;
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
        let Code { width, grid, may_wait, .. } = self.code;
        let mut parked = Vec::from(std::mem::take(&mut groups.suspended));
        let (suspended, takes_turns) = (parked.len() as u64, may_wait && self.is_stuck);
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
            log.groups.put_back(report.parked, report.skipped.into_iter());
        } else {
            log.groups.put_back(parked[queued..].to_vec(), std::iter::empty());
        }
        log.done = log.groups.done(self.code.grid.count(), self.code.marks);

        let took = if timing.ended == 0 { submitted.elapsed() } else { timing.run() }.as_secs_f64().max(1e-6);
        let (finished, mut tempo) = (before - log.groups.left(), self.launcher.tempo.lock());
        raised.into_iter().for_each(|raised| tempo.learn_lag(raised.elapsed()));
        self.is_stuck = finished == 0;
        let waves_done = finished as f64 / self.code.width as f64;
        if most_marks > 0 && waves_done < 1.0 {
            self.mark_time = (took / most_marks as f64).max(self.mark_time / 8.0);
        }
        let fitting = waves_done * tempo.slice(self.code.may_wait).0.as_secs_f64() / took;
        self.waves = fitting.min(if was_stopped { self.waves / 2.0 } else { self.waves * 8.0 }).max(1.0);
        Ok(())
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
