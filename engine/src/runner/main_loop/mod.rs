//! The run process's one loop: feeds the devices, and serves requests between commands.
//!
//! A request that needs the devices idle becomes a [`Task`]. While one waits, nothing is fed, so the
//! queues drain. Whatever is slow and needs no idle device runs on another thread and reports back.

mod agenda;
mod ending;
mod leading;
mod moving;
mod saving;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use clferry_protocol::DeviceSlot;

use self::agenda::{Agenda, Saving, TIMER, Task, Waiting, answer};
use self::ending::End;
use super::checkpointer::Checkpointer;
use super::churn::Churn;
use super::job::{Fed, IDLE_WAKE, Job};
use super::logbook::Logbook;
use super::ranks::Lead;
use super::sampler::Sampler;
use super::timers::Timers;
use super::{JobError, Message};
use crate::control::server::{Asker, Server};
use crate::control::{Reply, Request};
use crate::device::DeviceError;
use crate::event::{Event, Outcome, State};
use crate::runs::Gate;

/// A run that accepts requests, and executes once [`Runner::run`] is called.
pub struct Runner {
    job: Job,
    /// Present if the job has other ranks.
    lead: Option<Lead>,
    logbook: Arc<Logbook>,
    checkpointer: Checkpointer,
    timers: Timers,
    link: Link,
    paused: bool,
    agenda: Agenda,
    sampler: Option<Sampler>,
    churn: Churn,
    /// The job's steps at the last checkpoint.
    checkpointed_at: u64,
    full_checkpoint_takes: Option<Duration>,
    /// A device's fault that a checkpoint has met. A run that is paused would meet it in no other way.
    fault: Option<DeviceError>,
}

/// How the run is reached.
pub(super) struct Link {
    pub inbox: Receiver<Message>,
    pub outbox: Sender<Message>,
    pub server: Server,
    pub beating: Sender<()>,
    pub gate: Gate,
}

impl Runner {
    pub(super) fn new(
        (job, lead): (Job, Option<Lead>),
        logbook: Arc<Logbook>,
        checkpointer: Checkpointer,
        timers: Timers,
        link: Link,
        paused: bool,
    ) -> Self {
        let (checkpointed_at, agenda) = (job.steps(), Agenda::default());
        Self {
            job,
            lead,
            logbook,
            checkpointer,
            timers,
            link,
            paused,
            agenda,
            sampler: None,
            churn: Churn::default(),
            checkpointed_at,
            full_checkpoint_takes: None,
            fault: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.checkpointer.run
    }

    /// Runs the job until it finishes, fails or is stopped.
    pub fn run(mut self) -> Outcome {
        let end = self.drive().unwrap_or_else(|error| self.rescue(&error));
        self.conclude(end)
    }

    fn drive(&mut self) -> Result<End, JobError> {
        let (mut patience, mut is_at_end, mut is_held) = (Duration::ZERO, false, false);
        loop {
            let mut message = self.link.inbox.recv_timeout(patience).ok();
            while let Some(next) = message {
                if let Some(end) = self.receive(next) {
                    return Ok(end);
                }
                message = self.link.inbox.try_recv().ok();
            }
            self.fault.take().map_or_else(|| self.job.reap(), Err)?;
            self.consult_timers();
            self.agenda.hurry_for_stop();
            self.lead_ranks(is_at_end, is_held)?;
            while let Some((task, asker)) = self.take_task() {
                if let Some(end) = self.serve(task, asker) {
                    return Ok(end);
                }
            }
            self.prepare_checkpoint();
            let must_halt = self.agenda.holds_job();
            let is_still = must_halt && self.job.executor().is_idle();
            self.agenda.still_since = is_still.then(|| self.agenda.still_since.unwrap_or_else(Instant::now));
            let is_held_back = self.is_pausing() && !self.job.has_lost_program();
            let (may_feed, mark) = (!is_held_back && !must_halt, self.agenda.hold.at);
            let fed = may_feed.then(|| self.job.feed(mark)).transpose()?;
            if !may_feed {
                self.job.stream.executor.interrupt()?;
            }
            self.job.take_notices().into_iter().for_each(|notice| self.logbook.notice(notice));
            self.job.report();
            let changing = self.churn.look(Instant::now(), self.job.executor().contents_on(DeviceSlot::HOME));
            changing.into_iter().for_each(|bytes| self.job.telemetry.set_changing(bytes));
            self.note_arrival();
            self.tell_decisions();
            is_held = fed == Some(Fed::Held) || self.paused && self.job.has_reached(mark);
            self.agenda.hold.tell(is_held && self.job.executor().depth() <= 1, self.paused);

            is_at_end = fed == Some(Fed::All)
                && self.job.executor().is_idle()
                && matches!(self.agenda.saving, Saving::Idle);
            patience = match fed {
                _ if is_at_end && !self.awaits_ranks() => return self.finish(),
                Some(Fed::Exited(status)) if self.agenda.lets_program_end() => {
                    return Ok(End::of_program(status));
                }
                _ => Fed::patience(fed, self.job.executor(), IDLE_WAKE),
            };
            if let Some(lead) = &self.lead {
                // No message from a rank wakes the loop.
                patience = patience.min(lead.longest_pause());
            }
            if patience.is_zero() {
                thread::yield_now();
            }
        }
    }

    /// A checkpoint or a pause of a program waits a little for its next mark.
    fn take_task(&mut self) -> Option<(Task, Waiting)> {
        if self.awaits_ranks() {
            self.agenda.let_others_pass();
        }
        let (haste, is_paused) = (self.agenda.haste(), self.paused);
        self.agenda.awaits_mark = self.job.guest().is_some_and(|guest| guest.awaits_mark(haste, is_paused))
            || self.agenda.is_about_to_save() && self.awaits_ranks();
        self.agenda.take_task(self.job.executor().is_idle())
    }

    fn receive(&mut self, message: Message) -> Option<End> {
        match message {
            Message::Request(request, asker) => return self.accept(request, Arc::new(asker)),
            Message::Stop { cause } => self.agenda.tasks.push_front((Task::Stop { cause }, None)),
            Message::Abort => return Some(End::because(State::Stopped, "aborted without a checkpoint")),
            Message::Signal { signal, has_arrived } => {
                return self.job.guest()?.pass_on(signal, has_arrived).map(End::of_program);
            }
            Message::Wake => {}
            Message::Superseded => return Some(End::because(State::Failed, JobError::Superseded)),
            Message::Drafted(draft) => self.agenda.saving = Saving::Prepared(draft),
            Message::Committed(committed) => self.commit_ended(committed),
            Message::Prepared(Ok(target)) => self.copy_ahead(target),
            Message::Prepared(Err(error)) => self.migration_failed(&error),
            Message::CopiedAhead(target) => self.target_ready(target),
            Message::Released => self.source_released(),
        }
        None
    }

    fn accept(&mut self, request: Request, asker: Arc<Asker>) -> Option<End> {
        self.logbook.keep_informed(&asker);
        let tasks = &mut self.agenda.tasks;
        match request {
            Request::Pause => tasks.push_back((Task::Pause, Some(asker))),
            Request::Resume => tasks.push_back((Task::Resume, Some(asker))),
            Request::Checkpoint => tasks.push_back((Task::Checkpoint { reason: "request" }, Some(asker))),
            Request::Stop => tasks.push_back((Task::Stop { cause: "request".into() }, Some(asker))),
            Request::Vacate { uuid } => tasks.push_back((Task::Vacate { uuid }, Some(asker))),
            Request::Migrate { uuid } => self.begin_migration(DeviceSlot::HOME, &uuid, Some(asker)),
            Request::MigrateRank { rank, device } => self.migrate_rank(rank, &device, asker),
            Request::MigrateFrom { from, uuid } => {
                match (self.job.movable_slot(&from), self.rank_on(&from)) {
                    (Some(slot), _) => self.begin_migration(slot, &uuid, Some(asker)),
                    (None, Some(rank)) => self.migrate_rank(rank, &uuid, asker),
                    (None, None) => {
                        asker.answer(Err("the run has nothing on that device that can move by itself".into()))
                    }
                }
            }
            Request::Watch => {
                let home = self.job.executor().device(DeviceSlot::HOME);
                self.sampler
                    .get_or_insert_with(|| Sampler::start(home.clone(), self.logbook.clone()))
                    .watch();
                asker.answer(Ok(Reply::Done));
            }
            Request::Hold { at, then } => {
                (self.agenda.hold.at, self.agenda.hold.then) = (at, then);
                asker.answer(Ok(Reply::Done));
            }
            Request::AwaitHold => self.agenda.hold.waiting.push(asker),
            Request::Report => {
                self.logbook.flush();
                asker.answer(Ok(Reply::Done));
            }
            Request::Revoke { uuid } => return self.revoke(&uuid, asker),
            Request::Discard => {
                self.agenda.stoppers.push(asker);
                return Some(End::because(State::Stopped, "discarded without a checkpoint"));
            }
        }
        None
    }

    fn consult_timers(&mut self) {
        let (now, job) = (Instant::now(), &self.job);
        let muster = self.lead.as_ref().map(Lead::longest_step).unwrap_or_default();
        let needed = || {
            (
                job.executor().worst_drain(now) + muster,
                self.checkpointer.allowance(job.bytes(), self.full_checkpoint_takes),
            )
        };
        if self.timers.take_stop(now, needed) {
            self.agenda.tasks.push_front((Task::Stop { cause: "time limit".into() }, None));
        }
        let is_free = self.agenda.tasks.is_empty() && matches!(self.agenda.saving, Saving::Idle);
        if is_free
            && self.timers.wants_checkpoint(now)
            && job.steps() > self.checkpointed_at
            && job.check_restartable().is_ok()
        {
            self.agenda.tasks.push_back((Task::Checkpoint { reason: TIMER }, None));
        }
    }

    fn serve(&mut self, task: Task, asker: Waiting) -> Option<End> {
        let paused_at = self.agenda.still_since.take().unwrap_or_else(Instant::now);
        let halted_at = self.lead.as_ref().and_then(Lead::still_since).unwrap_or(paused_at);
        self.job.report();
        match task {
            Task::Pause | Task::Resume => {
                self.set_paused(matches!(task, Task::Pause));
                answer(asker, Ok(Reply::Done));
            }
            Task::Checkpoint { reason } => self.begin_checkpoint(reason, asker, halted_at),
            Task::Stop { cause } => return self.stop(cause, asker),
            Task::Vacate { uuid } if self.devices_here().iter().any(|device| device.uuid == uuid) => {
                return self.stop("evacuation".into(), asker);
            }
            Task::Vacate { .. } => answer(asker, Ok(Reply::Done)),
            Task::Move(target) => self.move_to(target, paused_at),
        }
        None
    }

    /// Those on a migration's target wait for the news of the migration.
    fn tell_decisions(&mut self) {
        if self.agenda.arrival.is_none() {
            self.job.take_decisions().into_iter().for_each(|placed| self.logbook.emit(Event::Placed(placed)));
        }
    }

    fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            let (state, event) =
                if paused { (State::Paused, Event::Paused) } else { (State::Running, Event::Resumed) };
            self.logbook.emit(event);
            self.logbook.amend(|record| record.status.state = state);
        }
    }

    fn refuse(&self, asker: Waiting, reason: String) {
        self.logbook.notice(&reason);
        answer(asker, Err(reason));
    }

    fn in_background(&self, work: impl FnOnce() -> Message + Send + 'static) {
        let outbox = self.link.outbox.clone();
        thread::spawn(move || outbox.send(work()).is_ok());
    }
}
