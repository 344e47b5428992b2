//! The run process's one loop: feeds the devices, and serves requests between commands.
//!
//! A request that needs the devices idle becomes a [`Task`]. While one waits, nothing is fed, so the
//! queues drain. Whatever is slow and needs no idle device runs on another thread and reports back.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use clferry_protocol::DeviceSlot;

use super::checkpointer::{Checkpointer, Committed};
use super::hold::Hold;
use super::job::{Fed, Job};
use super::journal::Journal;
use super::migration::{Arrival, Preparation, Target};
use super::sampler::Sampler;
use super::timers::Timers;
use super::{JobError, Message};
use crate::control::server::{Asker, Server};
use crate::control::{Reply, Request};
use crate::device::{self, DeviceError};
use crate::event::{Event, Migration, Outcome, State};
use crate::runs::{Gate, Pass};
use crate::workload::Results;

/// How often the timers are looked at when nothing else happens.
const IDLE_WAKE: Duration = Duration::from_millis(50);

/// `None` where the run asked itself.
type Waiting = Option<Arc<Asker>>;

enum Task {
    Pause,
    Resume,
    Checkpoint { reason: &'static str },
    Stop { cause: String },
    Vacate { uuid: String },
    Move(Target),
}

/// How the loop ended.
#[derive(Default)]
struct End {
    state: State,
    cause: Option<String>,
    checkpoint: Option<Committed>,
    results: Results,
}

/// What is under way beside the job.
#[derive(Default)]
struct Agenda {
    tasks: VecDeque<(Task, Waiting)>,
    /// A checkpoint is being made durable.
    committing: Option<Waiting>,
    /// Set from the request until the source is released.
    migrating: Option<Waiting>,
    /// For a migration's target, until the record names it.
    pass: Option<Pass>,
    arrival: Option<Arrival>,
    hold: Hold,
    /// Those who asked for the end, and hear of it last.
    stoppers: Vec<Arc<Asker>>,
}

/// A run that accepts requests, and executes once [`Runner::run`] is called.
pub struct Runner {
    job: Job,
    journal: Arc<Journal>,
    checkpointer: Checkpointer,
    timers: Timers,
    link: Link,
    paused: bool,
    agenda: Agenda,
    sampler: Option<Sampler>,
    /// How many commands had been given out at the last checkpoint.
    checkpointed_at: u64,
    last_checkpoint_took: Option<Duration>,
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
        job: Job,
        journal: Arc<Journal>,
        checkpointer: Checkpointer,
        timers: Timers,
        link: Link,
        paused: bool,
    ) -> Self {
        let (checkpointed_at, agenda) = (job.stream.issued(), Agenda::default());
        Self {
            job,
            journal,
            checkpointer,
            timers,
            link,
            paused,
            agenda,
            sampler: None,
            checkpointed_at,
            last_checkpoint_took: None,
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
        let mut patience = Duration::ZERO;
        loop {
            let mut message = self.link.inbox.recv_timeout(patience).ok();
            while let Some(next) = message {
                if let Some(end) = self.receive(next) {
                    return Ok(end);
                }
                message = self.link.inbox.try_recv().ok();
            }
            self.job.reap()?;
            self.consult_timers();
            while self.job.executor().is_idle() && self.has_task_ready() {
                if let Some(end) =
                    self.agenda.tasks.pop_front().and_then(|(task, asker)| self.serve(task, asker))
                {
                    return Ok(end);
                }
            }
            let (may_feed, mark) = (!self.paused && !self.has_task_ready(), self.agenda.hold.at);
            let fed = may_feed.then(|| self.job.feed(mark)).transpose()?;
            self.job.report();
            self.note_arrival();
            let is_held = fed == Some(Fed::Held) || self.paused && self.job.has_reached(mark);
            self.agenda.hold.tell(is_held && self.job.executor().depth() <= 1, self.paused);

            let (now, busy) = (Instant::now(), self.job.executor().patience(Instant::now()));
            patience = match fed {
                Some(Fed::All) if busy.is_none() && self.agenda.committing.is_none() => return self.finish(),
                Some(Fed::Early(until)) => {
                    until.saturating_duration_since(now).min(busy.unwrap_or(IDLE_WAKE))
                }
                Some(Fed::Busy) => busy.unwrap_or_default(),
                Some(Fed::All | Fed::Held) | None => busy.unwrap_or(IDLE_WAKE),
            };
            if patience.is_zero() {
                thread::yield_now();
            }
        }
    }

    fn receive(&mut self, message: Message) -> Option<End> {
        let abandon =
            |state, cause: &str| Some(End { state, cause: Some(cause.to_owned()), ..End::default() });
        match message {
            Message::Request(request, asker) => {
                let asker = Arc::new(asker);
                self.journal.keep_informed(&asker);
                let task = match request {
                    Request::Pause => Task::Pause,
                    Request::Resume => Task::Resume,
                    Request::Checkpoint => Task::Checkpoint { reason: "request" },
                    Request::Stop => Task::Stop { cause: "request".into() },
                    Request::Discard => {
                        self.agenda.stoppers.push(asker);
                        return abandon(State::Stopped, "discarded without a checkpoint");
                    }
                    Request::Migrate { uuid } => {
                        self.begin_migration(&uuid, Some(asker));
                        return None;
                    }
                    Request::Vacate { uuid } => Task::Vacate { uuid },
                    Request::Hold { at, then } => {
                        (self.agenda.hold.at, self.agenda.hold.then) = (at, then);
                        asker.answer(Ok(Reply::Done));
                        return None;
                    }
                    Request::AwaitHold => {
                        self.agenda.hold.waiting.push(asker);
                        return None;
                    }
                    Request::Report => {
                        self.journal.flush();
                        asker.answer(Ok(Reply::Done));
                        return None;
                    }
                    Request::Revoke { uuid } => return self.revoke(&uuid, asker),
                    Request::Watch => {
                        let start = || {
                            Sampler::start(
                                self.job.executor().device(DeviceSlot::HOME).clone(),
                                self.journal.clone(),
                            )
                        };
                        self.sampler.get_or_insert_with(start).watch();
                        asker.answer(Ok(Reply::Done));
                        return None;
                    }
                };
                self.agenda.tasks.push_back((task, Some(asker)));
            }
            Message::Stop { cause } => self.agenda.tasks.push_front((Task::Stop { cause }, None)),
            Message::Abort => return abandon(State::Stopped, "aborted without a checkpoint"),
            Message::Superseded => return abandon(State::Failed, &JobError::Superseded.to_string()),
            Message::Committed(committed) => {
                let asker = self.agenda.committing.take().flatten();
                self.checkpoint_ended(committed, asker);
            }
            Message::Prepared(Ok(target)) => self.agenda.tasks.push_back((Task::Move(target), None)),
            Message::Prepared(Err(error)) => self.migration_failed(&error),
            Message::Released(migration) => {
                answer(self.agenda.migrating.take().flatten(), Ok(Reply::Migrated(migration)))
            }
        }
        None
    }

    fn consult_timers(&mut self) {
        let (now, job) = (Instant::now(), &self.job);
        let needed = || {
            (
                job.executor().worst_drain(now),
                self.checkpointer.allowance(job.bytes(), self.last_checkpoint_took),
            )
        };
        if self.timers.take_stop(now, needed) {
            self.agenda.tasks.push_front((Task::Stop { cause: "time limit".into() }, None));
        }
        let is_free = self.agenda.tasks.is_empty() && self.agenda.committing.is_none();
        if is_free && self.timers.wants_checkpoint(now) && job.stream.issued() > self.checkpointed_at {
            self.agenda.tasks.push_back((Task::Checkpoint { reason: "timer" }, None));
        }
    }

    /// The store takes one checkpoint at a time, and the job runs on while the next one waits for it.
    fn has_task_ready(&self) -> bool {
        self.agenda.tasks.front().is_some_and(|(task, _)| {
            self.agenda.committing.is_none()
                || !matches!(task, Task::Checkpoint { .. } | Task::Stop { .. } | Task::Vacate { .. })
        })
    }

    fn serve(&mut self, task: Task, asker: Waiting) -> Option<End> {
        self.job.report();
        match task {
            Task::Pause | Task::Resume => {
                self.set_paused(matches!(task, Task::Pause));
                answer(asker, Ok(Reply::Done));
            }
            Task::Checkpoint { reason } => match self.checkpointer.capture(&self.job, reason) {
                Err(error) => self.checkpoint_ended(Err(error), asker),
                Ok(capture) => {
                    self.checkpointed_at = self.job.stream.issued();
                    if asker.is_some() {
                        self.agenda.hold.move_on();
                    }
                    self.agenda.committing = Some(asker);
                    let telemetry = self.job.telemetry.clone();
                    self.in_background(move || Message::Committed(capture.commit(None, &telemetry)));
                }
            },
            Task::Stop { cause } => {
                match self.checkpoint_now(&cause, self.checkpointer.options.final_copy.as_deref()) {
                    Err(error) => self.checkpoint_ended(Err(error), asker),
                    Ok(committed) => {
                        self.agenda.stoppers.extend(asker);
                        return Some(End {
                            state: State::Stopped,
                            cause: Some(cause),
                            checkpoint: Some(committed),
                            ..End::default()
                        });
                    }
                }
            }
            Task::Vacate { uuid } if self.job.executor().find(&uuid).is_some() => {
                return self.serve(Task::Stop { cause: "evacuation".into() }, asker);
            }
            Task::Vacate { .. } => answer(asker, Ok(Reply::Done)),
            Task::Move(target) => match target.receive(&mut self.job) {
                Err(error) => self.migration_failed(&error),
                Ok(arrival) => {
                    self.agenda.arrival = Some(arrival);
                    self.agenda.hold.move_on();
                }
            },
        }
        None
    }

    fn revoke(&mut self, uuid: &str, asker: Arc<Asker>) -> Option<End> {
        let Some(device) = self.job.executor().find(uuid).map(|device| device.info().id.clone()) else {
            asker.answer(Err("the run does not hold that device".into()));
            return None;
        };
        self.agenda.stoppers.push(asker);
        Some(
            self.rescue(
                &DeviceError::Fault { device, command: "the job".into(), cause: "it was taken away".into() }
                    .into(),
            ),
        )
    }

    fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            let (state, event) =
                if paused { (State::Paused, Event::Paused) } else { (State::Running, Event::Resumed) };
            self.journal.emit(event);
            self.journal.amend(|record| record.status.state = state);
        }
    }

    fn checkpoint_now(&self, reason: &str, copy: Option<&Path>) -> Result<Committed, JobError> {
        self.checkpointer.capture(&self.job, reason)?.commit(copy, &self.job.telemetry)
    }

    fn checkpoint_ended(&mut self, committed: Result<Committed, JobError>, asker: Waiting) {
        self.timers.checkpoint_ended(Instant::now());
        match committed {
            Err(error) => {
                self.checkpointed_at = 0;
                self.refuse(asker, format!("the checkpoint failed, and the run goes on: {error}"));
            }
            Ok(Committed { summary, took }) => {
                self.last_checkpoint_took = Some(took);
                self.journal.emit(Event::Checkpointed(summary.clone()));
                self.journal.amend(|record| record.status.checkpoint = Some(summary.id));
                answer(asker, Ok(Reply::Checkpointed(summary)));
            }
        }
    }

    fn begin_migration(&mut self, uuid: &str, asker: Waiting) {
        let home = self.job.home();
        if self.agenda.migrating.is_some() {
            return answer(asker, Err("another migration is under way".into()));
        }
        if home.uuid == uuid {
            let here = Migration {
                from: home.id.clone(),
                to: home.id.clone(),
                device: home.clone(),
                ..Migration::default()
            };
            return answer(asker, Ok(Reply::Migrated(Box::new(here))));
        }
        self.agenda.migrating = Some(asker);
        let target = self.link.gate.admit(&device::discover().devices, Some(uuid));
        match target.and_then(|(target, pass)| Ok((Preparation::new(&self.job, &target)?, pass))) {
            Ok((preparation, pass)) => {
                self.agenda.pass = Some(pass);
                self.in_background(move || Message::Prepared(preparation.run()));
            }
            Err(error) => self.migration_failed(&error),
        }
    }

    fn migration_failed(&mut self, error: &DeviceError) {
        self.agenda.pass = None;
        let asker = self.agenda.migrating.take().flatten();
        self.refuse(
            asker,
            format!("the migration failed, and the run stays on {}: {error}", self.job.home().id),
        );
    }

    /// Completes a migration once the job is seen to run again.
    fn note_arrival(&mut self) {
        let Some(arrival) = self.agenda.arrival.take_if(|_| self.job.executor().is_under_way()) else {
            return;
        };
        let (migration, source) = arrival.complete();
        let migration = Box::new(migration);
        self.journal.emit(Event::Migrated(migration.clone()));
        self.journal.amend(|record| record.status.set_devices(&self.job.devices()));
        self.agenda.pass = None;
        let sampler = self.sampler.take();
        self.in_background(move || {
            sampler.into_iter().for_each(Sampler::stop);
            drop(source);
            Message::Released(migration)
        });
    }

    fn finish(&mut self) -> Result<End, JobError> {
        if self.journal.is_superseded() {
            return Err(JobError::Superseded);
        }
        let results = self.job.finish(self.checkpointer.options.out.as_deref().unwrap_or(Path::new(".")))?;
        self.job.telemetry.set_queue(0, None, Some(1.0));
        Ok(match results.checks.iter().find(|check| !check.passed) {
            None => End { state: State::Finished, results, ..End::default() },
            Some(check) => {
                let cause = Some(format!("the check of {} failed: {}", check.buffer, check.detail));
                End { state: State::Failed, cause, results, ..End::default() }
            }
        })
    }

    /// Keeps the work done so far, unless the device's memory cannot be trusted.
    fn rescue(&mut self, error: &JobError) -> End {
        let mut is_sound =
            !matches!(error, JobError::Device(DeviceError::Fault { .. }) | JobError::Superseded);
        while is_sound && !(self.job.executor().is_idle() && self.agenda.committing.is_none()) {
            let abandoned =
                self.link.inbox.recv_timeout(IDLE_WAKE).ok().and_then(|message| self.receive(message));
            is_sound = abandoned.is_none() && self.job.reap().is_ok();
        }
        self.job.report();
        let checkpoint = is_sound.then(|| self.checkpoint_now("failure", None).ok()).flatten();
        End { state: State::Failed, cause: Some(error.to_string()), checkpoint, ..End::default() }
    }

    fn conclude(mut self, end: End) -> Outcome {
        let End { state, cause, checkpoint, results } = end;
        // A migration that has moved the job is answered as done, however soon the end came.
        self.note_arrival();
        while self.agenda.migrating.is_some() && state == State::Finished && self.agenda.tasks.is_empty() {
            self.link.inbox.recv().ok().and_then(|message| self.receive(message));
        }
        let summary = checkpoint.as_ref().map(|committed| committed.summary.clone());
        checkpoint.into_iter().for_each(|committed| self.checkpoint_ended(Ok(committed), None));
        let outcome = Outcome {
            name: self.name().to_owned(),
            state,
            device: self.job.home().id.clone(),
            verified: results.verified(),
            kernels: self.job.telemetry.totals(),
            progress: self.job.telemetry.glance().progress,
            checkpoint: summary.as_ref().map(|summary| summary.id),
            cause,
            elapsed_s: self.timers.elapsed().as_secs_f64(),
            results,
        };
        self.journal.emit(Event::Ended(Box::new(outcome.clone())));
        self.journal.amend(|record| {
            record.status.state = state;
            record.outcome = Some(outcome.clone());
        });

        // Whoever hears of the end may restart the run at once, so everything is given up first.
        let Self { job, journal, checkpointer, link: Link { server, beating, .. }, agenda, sampler, .. } =
            self;
        journal.close();
        drop((sampler, job, server, beating, checkpointer));
        let stopped = || Ok(summary.clone().map_or(Reply::Done, Reply::Checkpointed));
        agenda.stoppers.into_iter().for_each(|asker| asker.answer(stopped()));
        let too_late = || Err(format!("too late: the run is {state}"));
        for (task, asker) in agenda.tasks {
            let is_met = summary.is_some()
                && state == State::Stopped
                && matches!(task, Task::Stop { .. } | Task::Checkpoint { .. });
            answer(asker, if is_met { stopped() } else { too_late() });
        }
        agenda.hold.waiting.into_iter().for_each(|asker| asker.answer(too_late()));
        [agenda.committing, agenda.migrating]
            .into_iter()
            .flatten()
            .for_each(|asker| answer(asker, too_late()));
        outcome
    }

    fn refuse(&self, asker: Waiting, reason: String) {
        self.journal.notice(&reason);
        answer(asker, Err(reason));
    }

    fn in_background(&self, work: impl FnOnce() -> Message + Send + 'static) {
        let outbox = self.link.outbox.clone();
        thread::spawn(move || outbox.send(work()).is_ok());
    }
}

fn answer(asker: Waiting, answer: Result<Reply, String>) {
    if let Some(asker) = asker {
        asker.answer(answer);
    }
}
