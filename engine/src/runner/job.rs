//! A workload under way: turns its plan into commands, and knows how far it has come.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clferry_protocol::{Command, CommandId, DeviceSlot, Op, View, Work};

use super::JobError;
use super::executor::Executor;
use super::placement::Chooser;
use super::progress::Ledger;
use super::telemetry::Telemetry;
use crate::device::{DeviceError, DeviceInfo};
use crate::event::Placement;
use crate::launch::{Flight, Suspended};
use crate::runs::saved::{CutLaunch, Standing};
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
    pub stream: Stream,
    pub telemetry: Arc<Telemetry>,
    ledger: Ledger,
    chooser: Option<Chooser>,
    paced_until: Instant,
}

/// Numbers commands. They depend on each other only through their buffers, which the executor sees.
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
        self.executor.admits(&command, Instant::now()).then(|| self.issue(command).map(|()| id)).transpose()
    }

    fn command<'host>(&self, device: DeviceSlot, op: Op<'host>) -> Command<'host> {
        Command { id: CommandId(self.issued), after: Vec::new(), device, op }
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
            chooser: Chooser::new(&plan, &stream.executor),
            plan: Arc::new(plan),
            position,
            stream,
            telemetry,
            ledger: Ledger::default(),
            paced_until: Instant::now(),
        }
    }

    /// Takes up the launches that a checkpoint has cut. The job must be at the checkpoint's position.
    pub fn resume(&mut self, standing: &Standing) -> Result<(), JobError> {
        standing.earlier.iter().try_for_each(|cut| self.resume_at(&cut.position, &cut.suspended))?;
        if let Some(suspended) = &standing.suspended {
            self.resume_at(&standing.position, suspended)?;
            self.plan.advance(&mut self.position, &[])?;
        }
        Ok(())
    }

    fn resume_at(&mut self, at: &Position, from: &Suspended) -> Result<(), JobError> {
        let (Next::Work(slot, Work::Launch(launch)), Some(step)) =
            (self.plan.next(at)?, self.plan.kernel_step(at))
        else {
            return Err(misplaced().into());
        };
        let slot = self.chooser.as_ref().map_or(slot, |chooser| chooser.first_candidate(step));
        let id = CommandId(self.stream.issued);
        self.stream.executor.resume(id, slot, &launch, from)?;
        self.stream.issued += 1;
        self.ledger.enter(id, &self.plan, at, &self.stream.executor);
        if let Some(chooser) = &mut self.chooser {
            chooser.resumed(step, id, &self.stream.executor);
        }
        Ok(())
    }

    /// Where the job stands, and how far each launch that is cut has come. The executor must be idle.
    pub fn standing(&self) -> Result<Standing, DeviceError> {
        let mut earlier = Vec::new();
        for (takeoff, flight) in self.ledger.flights(self.executor()) {
            earlier.push(CutLaunch { position: takeoff.from.clone(), suspended: flight.suspended()? });
        }
        let newest = self.ledger.flights(self.executor()).last();
        let is_last_given = newest.is_some_and(|(takeoff, _)| takeoff.to == self.position);
        Ok(match earlier.pop_if(|_| is_last_given) {
            Some(CutLaunch { position, suspended }) => {
                Standing { position, suspended: Some(suspended), earlier }
            }
            None => Standing { position: self.position.clone(), suspended: None, earlier },
        })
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
        let fed = self.give_out(mark)?;
        if !self.executor().has_flights() {
            return Ok(fed);
        } else if self.has_reached(mark) {
            return Ok(Fed::Held);
        }
        if let Some(chooser) = &mut self.chooser {
            chooser.steer(&mut self.stream.executor)?;
        }
        let flights = self.executor().flights().count() as f64;
        let share = mark.zip(self.progress_given()).map(|(mark, given)| (mark - given) / flights);
        self.stream.executor.fly(|id, flight| self.ledger.reach(id, flight, share?))?;
        Ok(Fed::Busy)
    }

    /// In the order of the workload, up to the first step that has to wait.
    fn give_out(&mut self, mark: Option<f64>) -> Result<Fed, JobError> {
        for _ in 0..STEPS_A_TURN {
            if self.executor().is_occupied() {
                break;
            }
            let mut answers = Vec::new();
            match self.plan.next(&self.position)? {
                Next::Work(..) if self.has_reached(mark) => return Ok(Fed::Held),
                Next::Work(slot, work) => {
                    if !self.offer(slot, &work)? {
                        break;
                    }
                }
                _ if self.executor().has_flights() => break,
                Next::Done => return Ok(Fed::All),
                Next::Read(_) if !self.executor().is_idle() => break,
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

    /// Tells whether a device took the work at the job's position.
    fn offer(&mut self, planned: DeviceSlot, work: &Work) -> Result<bool, DeviceError> {
        let Self { plan, position, stream, ledger, chooser, .. } = self;
        let chosen = chooser.as_mut().map(|chooser| chooser.choose(plan, position, work, &stream.executor));
        let Some(slot) = chosen.unwrap_or(Some(planned)) else { return Ok(false) };
        let Some(id) = stream.offer(slot, Op::Queue(work))? else { return Ok(false) };
        ledger.enter(id, plan, position, &stream.executor);
        if let Some(chooser) = chooser
            && let Some(step) = plan.kernel_step(position)
        {
            chooser.given(step, id, slot);
        }
        Ok(true)
    }

    /// Forgets what was measured, since the slots have other devices now.
    pub fn choose_anew(&mut self) {
        self.chooser = Chooser::new(&self.plan, self.executor());
    }

    /// The devices that were chosen since the last call.
    pub fn take_decisions(&mut self) -> Vec<Placement> {
        self.chooser.as_mut().map(Chooser::take_news).unwrap_or_default()
    }

    /// The last decision for each step.
    pub fn decisions(&self) -> Vec<Placement> {
        self.chooser.as_ref().map(Chooser::decisions).unwrap_or_default()
    }

    fn progress_given(&self) -> Option<f64> {
        self.ledger.given(self.plan.progress(&self.position), self.executor())
    }

    /// Whether all work before a progress mark has been given out.
    pub fn has_reached(&self, mark: Option<f64>) -> bool {
        // Progress is rounded down, which must not cost a launch.
        mark.is_some_and(|mark| self.progress_given().unwrap_or(0.0) + 1e-12 >= mark)
    }

    pub fn reap(&mut self) -> Result<(), DeviceError> {
        let chooser = &mut self.chooser;
        self.stream
            .executor
            .reap(Instant::now(), |id, took| chooser.iter_mut().for_each(|it| it.ended(id, took)))
    }

    /// Counts what has ended, not what has been given out.
    pub fn progress(&self) -> Option<f64> {
        self.ledger.ended(self.executor()).unwrap_or_else(|| self.progress_given())
    }

    /// Tells telemetry where the job stands.
    pub fn report(&mut self) {
        let has_moved = self.stream.executor.take_moved();
        let executor = &self.stream.executor;
        let id_of = |slot| executor.device(slot).info().id.clone();
        if has_moved {
            let holders = |id| executor.holders(id).map(id_of).collect();
            let named = self.plan.named(&self.position).into_iter();
            self.telemetry.set_residency(named.map(|(buffer, id)| (buffer.name, holders(id))).collect());
        }
        self.ledger.prune(executor);
        let head = executor.head();
        self.telemetry.set_queue(executor.depth(), head.map(|(_, label)| label), self.progress());
        let flight = head.and_then(|(id, _)| executor.flight(id));
        let away = head.and_then(|(id, _)| executor.whereabouts(id)).filter(|&slot| slot != DeviceSlot::HOME);
        self.telemetry.set_launch(flight.map(Flight::progress), away.map(id_of));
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
