//! A workload under way: turns its plan into commands, and knows how far it has come.

mod together;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{CommandId, DeviceSlot, Op, Work};

use super::JobError;
use super::executor::Executor;
use super::job::Fed;
use super::placement::Chooser;
use super::progress::Ledger;
use super::ranks::{Part, transpose_alone};
use super::stopwatch::Stopwatch;
use super::stream::Stream;
use crate::device::DeviceError;
use crate::event::Placement;
use crate::launch::Suspended;
use crate::runs::saved::{CutLaunch, Standing};
use crate::workload::{Joint, Next, Plan, Position, Results, misplaced};

/// Steps that keep no device busy still let a request in after this many.
const STEPS_A_TURN: usize = 512;

pub struct Walk {
    pub plan: Arc<Plan>,
    /// Of the next command to give out.
    pub position: Position,
    /// Present on each of several ranks.
    pub part: Option<Part>,
    ledger: Ledger,
    chooser: Option<Chooser>,
    paced_until: Instant,
    stopwatch: Stopwatch,
}

impl Walk {
    pub fn new(plan: Plan, position: Position, executor: &Executor) -> Self {
        Self {
            chooser: Chooser::new(&plan, executor),
            plan: Arc::new(plan),
            position,
            part: None,
            ledger: Ledger::default(),
            paced_until: Instant::now(),
            stopwatch: Stopwatch::default(),
        }
    }

    /// Takes up the launches that a checkpoint has cut. The job must be at the checkpoint's position.
    pub fn resume(&mut self, stream: &mut Stream, standing: &Standing) -> Result<(), JobError> {
        self.resume_times(standing);
        standing.earlier.iter().try_for_each(|cut| self.resume_at(stream, &cut.position, &cut.suspended))?;
        if let Some(suspended) = &standing.suspended {
            self.resume_at(stream, &standing.position, suspended)?;
            self.plan.advance(&mut self.position, &[])?;
        }
        Ok(())
    }

    pub fn resume_times(&mut self, standing: &Standing) {
        self.stopwatch = Stopwatch::resume(standing.times.clone());
    }

    fn resume_at(&mut self, stream: &mut Stream, at: &Position, from: &Suspended) -> Result<(), JobError> {
        let (Next::Work(slot, Work::Launch(launch)), Some(step)) =
            (self.plan.next(at)?, self.plan.kernel_step(at))
        else {
            return Err(misplaced().into());
        };
        let slot = self.chooser.as_ref().map_or(slot, |chooser| chooser.first_candidate(step));
        let id = stream.resume(slot, &launch, from)?;
        self.ledger.enter(id, &self.plan, at, &stream.executor);
        self.stopwatch.turn_to(self.plan.timed_step(at), Instant::now());
        if let Some(chooser) = &mut self.chooser {
            chooser.resumed(step, id, &stream.executor);
        }
        Ok(())
    }

    /// Where the job stands, and how far each launch that is cut has come. The executor must be idle.
    pub fn standing(&self, executor: &Executor) -> Result<Standing, DeviceError> {
        let mut earlier = Vec::new();
        for (takeoff, flight) in self.ledger.flights(executor) {
            earlier.push(CutLaunch { position: takeoff.from.clone(), suspended: flight.suspended()? });
        }
        let newest = self.ledger.flights(executor).last();
        let is_last_given = newest.is_some_and(|(takeoff, _)| takeoff.to == self.position);
        let times = self.stopwatch.times(Instant::now());
        Ok(match earlier.pop_if(|_| is_last_given) {
            Some(CutLaunch { position, suspended }) => {
                Standing { position, suspended: Some(suspended), earlier, times }
            }
            None => Standing { position: self.position.clone(), suspended: None, earlier, times },
        })
    }

    /// Gives the devices as many commands as they should have. After an error, the position is that of
    /// the step that failed.
    pub fn feed(&mut self, stream: &mut Stream, mark: Option<f64>) -> Result<Fed, JobError> {
        let mut part = self.part.take();
        let mark = mark.filter(|_| !part.as_ref().is_some_and(Part::is_halting));
        let fed = match &mut part {
            Some(part) => self.give_out_part(part, stream, mark),
            None => self.give_out(stream, mark),
        };
        self.part = part;
        let fed = fed?;
        if !stream.executor.has_flights() {
            return Ok(fed);
        } else if self.has_reached(&stream.executor, mark) {
            return Ok(Fed::Held);
        }
        if let Some(chooser) = &mut self.chooser {
            chooser.steer(&mut stream.executor)?;
        }
        let executor = &stream.executor;
        for slot in executor.flights().filter_map(|(id, _)| executor.whereabouts(id)) {
            self.stopwatch.start(&executor.device(slot).info().id, Instant::now());
        }
        let flights = stream.executor.flights().count() as f64;
        let share =
            mark.zip(self.progress_given(&stream.executor)).map(|(mark, given)| (mark - given) / flights);
        stream.executor.fly(|id, flight| self.ledger.reach(id, flight, share?))?;
        Ok(Fed::Busy)
    }

    /// In the order of the workload, up to the first step that has to wait.
    fn give_out(&mut self, stream: &mut Stream, mark: Option<f64>) -> Result<Fed, JobError> {
        for _ in 0..STEPS_A_TURN {
            if stream.executor.is_occupied() || !self.turn_stopwatch(&stream.executor) {
                break;
            }
            let mut answers = Vec::new();
            match self.plan.next(&self.position)? {
                Next::Work(..) if self.has_reached(&stream.executor, mark) => return Ok(Fed::Held),
                Next::Work(slot, work) => {
                    if !self.offer(stream, slot, &work)? {
                        break;
                    }
                }
                // One process has every row, and no contribution but its own.
                Next::Joint(Joint::Exchange(_) | Joint::Reduce(_)) => {}
                _ if stream.executor.has_flights() => break,
                Next::Done => return Ok(Fed::All),
                Next::Read(_) | Next::Joint(_) if !stream.executor.is_idle() => break,
                Next::Joint(Joint::Transpose(transpose)) => {
                    self.stopwatch.start(&stream.executor.device(DeviceSlot::HOME).info().id, Instant::now());
                    transpose_alone(transpose, stream)?;
                }
                Next::Read(views) => {
                    answers = views.into_iter().map(|view| stream.read(view)).collect::<Result<_, _>>()?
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

    /// Tells whether the walk may go on. At either end of a `timed` step, all earlier work must end first.
    fn turn_stopwatch(&mut self, executor: &Executor) -> bool {
        let step = self.plan.timed_step(&self.position);
        if step != self.stopwatch.step() && executor.is_idle() && !executor.has_flights() {
            self.stopwatch.turn_to(step, Instant::now());
        }
        step == self.stopwatch.step()
    }

    pub fn rest_if_idle(&mut self, executor: &Executor) {
        if !self.part.as_mut().map_or(!executor.is_idle(), |part| part.tick(executor)) {
            self.stopwatch.stop(Instant::now());
        }
    }

    /// Tells whether a device took the work at the job's position.
    fn offer(&mut self, stream: &mut Stream, planned: DeviceSlot, work: &Work) -> Result<bool, DeviceError> {
        let Self { plan, position, ledger, chooser, stopwatch, .. } = self;
        let chosen = chooser.as_mut().map(|chooser| chooser.choose(plan, position, work, &stream.executor));
        let Some(slot) = chosen.unwrap_or(Some(planned)) else { return Ok(false) };
        let offered = Instant::now();
        let Some(id) = stream.offer(slot, Op::Queue(work))? else { return Ok(false) };
        stopwatch.start(&stream.executor.device(slot).info().id, offered);
        ledger.enter(id, plan, position, &stream.executor);
        if let Some(chooser) = chooser
            && let Some(step) = plan.kernel_step(position)
        {
            chooser.given(step, id, slot);
        }
        Ok(true)
    }

    /// Forgets what was measured, since the slots have other devices now.
    pub fn choose_anew(&mut self, executor: &Executor) {
        self.chooser = Chooser::new(&self.plan, executor);
    }

    /// The devices that were chosen since the last call.
    pub fn take_decisions(&mut self) -> Vec<Placement> {
        self.chooser.as_mut().map(Chooser::take_news).unwrap_or_default()
    }

    /// The last decision for each step.
    pub fn decisions(&self) -> Vec<Placement> {
        self.chooser.as_ref().map(Chooser::decisions).unwrap_or_default()
    }

    fn progress_given(&self, executor: &Executor) -> Option<f64> {
        self.ledger.given(self.plan.progress(&self.position), executor)
    }

    /// Whether all work before a progress mark has been given out.
    pub fn has_reached(&self, executor: &Executor, mark: Option<f64>) -> bool {
        // Progress is rounded down, which must not cost a launch.
        mark.is_some_and(|mark| self.progress_given(executor).unwrap_or(0.0) + 1e-12 >= mark)
    }

    pub fn ended(&mut self, id: CommandId, took: Duration) {
        self.chooser.iter_mut().for_each(|chooser| chooser.ended(id, took));
    }

    /// Counts what has ended, not what has been given out.
    pub fn progress(&self, executor: &Executor) -> Option<f64> {
        self.ledger.ended(executor).unwrap_or_else(|| self.progress_given(executor))
    }

    /// Forgets the commands that have ended.
    pub fn prune(&mut self, executor: &Executor) {
        self.ledger.prune(executor);
    }

    /// Saves and checks the buffers, once the last command has ended.
    pub fn finish(&self, stream: &mut Stream, out: &Path) -> Result<Results, JobError> {
        let gathered = self.part.as_ref().map(|part| part.gather(&stream.executor, false)).transpose()?;
        let mut read = |from, into: &mut [u8]| match &gathered {
            Some(gathered) => gathered.read(from, into),
            None => Ok(stream.execute(DeviceSlot::HOME, Op::Read { from, into })?),
        };
        let rates = self.plan.rates(&self.stopwatch.times(Instant::now()));
        self.plan.finish(&self.position, out, &mut read).map(|results| Results { rates, ..results })
    }
}
