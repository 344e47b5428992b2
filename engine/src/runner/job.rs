//! A workload under way: turns its plan into commands, and knows how far it has come.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clferry_protocol::{Command, CommandId, DeviceSlot, Op, View, Work};

use super::JobError;
use super::executor::Executor;
use super::telemetry::Telemetry;
use crate::device::{DeviceError, DeviceInfo};
use crate::launch::Suspended;
use crate::workload::{Next, Plan, Position, Results, misplaced};

/// Why [`Job::feed`] went no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fed {
    /// It needs a device to end something, or has had its turn.
    Busy,
    /// The workload's pace holds it back until then.
    Early(Instant),
    /// The next work lies beyond the mark.
    Held,
    /// Every command has been given out.
    All,
}

/// Steps that keep no device busy still let a request in after this many.
const STEPS_A_TURN: usize = 512;

pub struct Job {
    pub plan: Arc<Plan>,
    /// Of the next command to give out.
    pub position: Position,
    /// Of the last launch that became a flight.
    flight_from: Position,
    pub stream: Stream,
    pub telemetry: Arc<Telemetry>,
    /// For each command in flight, the progress before it.
    marks: VecDeque<(CommandId, Option<f64>)>,
    paced_until: Instant,
}

/// Numbers commands, and has each depend on the one before.
pub struct Stream {
    pub executor: Executor,
    issued: u64,
}

impl Stream {
    pub fn new(executor: Executor) -> Self {
        Self { executor, issued: 0 }
    }

    /// Executes `op` while the executor is idle.
    pub fn execute(&mut self, device: DeviceSlot, op: Op) -> Result<(), DeviceError> {
        let command = self.command(device, op);
        self.issue(command)
    }

    /// Executes `op` if that needs no waiting, and gives its id.
    fn offer(&mut self, device: DeviceSlot, op: Op) -> Result<Option<CommandId>, DeviceError> {
        let command = self.command(device, op);
        let id = command.id;
        self.executor.is_ready(&command, Instant::now()).then(|| self.issue(command).map(|()| id)).transpose()
    }

    fn command<'host>(&self, device: DeviceSlot, op: Op<'host>) -> Command<'host> {
        let after = self.issued.checked_sub(1).map(CommandId).into_iter().collect();
        Command { id: CommandId(self.issued), after, device, op }
    }

    fn issue(&mut self, command: Command) -> Result<(), DeviceError> {
        self.executor.execute(command)?;
        self.issued += 1;
        Ok(())
    }
}

impl Job {
    pub fn new(plan: Plan, position: Position, stream: Stream, telemetry: Arc<Telemetry>) -> Self {
        Self {
            plan: Arc::new(plan),
            flight_from: position.clone(),
            position,
            stream,
            telemetry,
            marks: VecDeque::new(),
            paced_until: Instant::now(),
        }
    }

    /// Takes up the launch at the job's position from where it was suspended.
    pub fn resume(&mut self, from: &Suspended) -> Result<(), JobError> {
        let Next::Work(slot, Work::Launch(launch)) = self.plan.next(&self.position)? else {
            return Err(misplaced().into());
        };
        let id = CommandId(self.stream.issued);
        self.stream.executor.resume(id, slot, &launch, from)?;
        self.stream.issued += 1;
        self.note_given(id);
        Ok(self.plan.advance(&mut self.position, &[])?)
    }

    /// Where the job stands, and how far the launch there has come if it is cut. The executor must be idle.
    pub fn standing(&self) -> Result<(Position, Option<Suspended>), DeviceError> {
        let suspended = self.executor().flight().map(|(_, flight)| flight.suspended()).transpose()?;
        Ok((if suspended.is_some() { &self.flight_from } else { &self.position }.clone(), suspended))
    }

    pub fn executor(&self) -> &Executor {
        &self.stream.executor
    }

    pub fn home(&self) -> &DeviceInfo {
        self.executor().device(DeviceSlot::HOME).info()
    }

    /// The device of each slot.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.executor().slots().map(|slot| self.executor().device(slot).info().clone()).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.executor().allocations().map(|(whole, _)| whole.size).sum()
    }

    /// Gives the devices as many commands as they should have. After an error, the position is that of
    /// the step that failed.
    pub fn feed(&mut self, mark: Option<f64>) -> Result<Fed, JobError> {
        for _ in 0..STEPS_A_TURN {
            if self.executor().flight().is_some() {
                return self.fly(mark);
            }
            let mut answers = Vec::new();
            match self.plan.next(&self.position)? {
                Next::Done => return Ok(Fed::All),
                Next::Work(..) if self.has_reached(mark) => return Ok(Fed::Held),
                Next::Work(slot, work) => match self.stream.offer(slot, Op::Queue(&work))? {
                    Some(id) => self.note_given(id),
                    None => return Ok(Fed::Busy),
                },
                Next::Read(_) if !self.executor().is_idle() => return Ok(Fed::Busy),
                Next::Read(views) => {
                    answers = views.into_iter().map(|view| self.read(view)).collect::<Result<_, _>>()?
                }
                Next::Pace(_) if Instant::now() < self.paced_until => {
                    return Ok(Fed::Early(self.paced_until));
                }
                Next::Pace(turn) => self.paced_until = Instant::now() + turn,
            }
            self.plan.advance(&mut self.position, &answers)?;
        }
        Ok(Fed::Busy)
    }

    fn note_given(&mut self, id: CommandId) {
        self.marks.push_back((id, self.plan.progress(&self.position)));
        if self.executor().flight().is_some() {
            self.flight_from.clone_from(&self.position);
        }
    }

    fn fly(&mut self, mark: Option<f64>) -> Result<Fed, JobError> {
        if self.has_reached(mark) {
            return Ok(Fed::Held);
        }
        let until =
            mark.zip(self.span_of_flight()).map(|(mark, span)| (mark - span.start) / (span.end - span.start));
        self.stream.executor.fly(until.filter(|&until| until < 1.0))?;
        Ok(Fed::Busy)
    }

    /// The job's progress before and after the flight.
    fn span_of_flight(&self) -> Option<Range<f64>> {
        Some(self.plan.progress(&self.flight_from)?..self.plan.progress(&self.position)?)
    }

    /// Counts all that has been given out, but of a flight only what has ended.
    fn progress_given(&self) -> Option<f64> {
        let Some((_, flight)) = self.executor().flight() else { return self.plan.progress(&self.position) };
        let within =
            self.span_of_flight().map(|span| span.start + (span.end - span.start) * flight.progress());
        within.or_else(|| self.plan.progress(&self.flight_from))
    }

    /// Whether all work before a progress mark has been given out.
    pub fn has_reached(&self, mark: Option<f64>) -> bool {
        // Progress is rounded down, which must not cost a launch.
        mark.is_some_and(|mark| self.progress_given().unwrap_or(0.0) + 1e-12 >= mark)
    }

    pub fn reap(&mut self) -> Result<(), DeviceError> {
        self.stream.executor.reap(Instant::now())
    }

    /// Counts what has ended, not what has been given out.
    pub fn progress(&self) -> Option<f64> {
        let flight = self.executor().flight().map(|(id, _)| id);
        let head = self.executor().head().map(|(head, _)| head).filter(|&head| Some(head) != flight);
        let before = head.and_then(|head| self.marks.iter().find(|&&(id, _)| id == head));
        before.map_or_else(|| self.progress_given(), |&(_, progress)| progress)
    }

    /// Tells telemetry where the job stands.
    pub fn report(&mut self) {
        if self.stream.executor.take_moved() {
            let holder = |id| self.executor().allocations().find(|(whole, _)| whole.allocation == id);
            let named = self.plan.named(&self.position).into_iter();
            let places =
                named.filter_map(|(buffer, id)| Some((buffer.name, vec![holder(id)?.1.info().id.clone()])));
            self.telemetry.set_residency(places.collect());
        }
        let head = self.stream.executor.head();
        self.marks.retain(|&(id, _)| head.is_some_and(|(head, _)| id >= head));
        self.telemetry.set_queue(self.executor().depth(), head.map(|(_, label)| label), self.progress());
        self.telemetry.set_launch_progress(self.executor().flight().map(|(_, flight)| flight.progress()));
    }

    /// Saves and checks the buffers of a job that has ended its last command.
    pub fn finish(&mut self, out: &Path) -> Result<Results, JobError> {
        let _busy = self.telemetry.begin("saving and checking results", 0);
        let mut read =
            |from, into: &mut [u8]| Ok(self.stream.execute(DeviceSlot::HOME, Op::Read { from, into })?);
        self.plan.finish(&self.position, out, &mut read)
    }

    fn read(&mut self, from: View) -> Result<Vec<u8>, DeviceError> {
        let mut bytes = vec![0; from.size as usize];
        self.stream.execute(DeviceSlot::HOME, Op::Read { from, into: &mut bytes })?;
        Ok(bytes)
    }
}
