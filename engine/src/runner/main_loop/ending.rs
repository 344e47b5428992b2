//! How a run ends, and what it does last.

use std::sync::Arc;

use nix::sys::signal::Signal;

use super::agenda::Saving;
use super::{IDLE_WAKE, Link, Runner};
use crate::checkpoint::Summary;
use crate::control::server::Asker;
use crate::device::DeviceError;
use crate::event::{Event, Outcome, State};
use crate::runner::errand::Order;
use crate::runner::job::{Job, Producer};
use crate::runner::ranks::Lead;
use crate::runner::walk::Walk;
use crate::runner::{JobError, Message};
use crate::workload::Results;

#[derive(Default)]
pub struct End {
    pub state: State,
    pub cause: Option<String>,
    pub checkpoint: Option<Summary>,
    pub results: Results,
    pub lost_device: Option<String>,
    pub exit_status: Option<i32>,
}

impl End {
    pub fn because(state: State, cause: impl ToString) -> Self {
        Self { state, cause: Some(cause.to_string()), ..Self::default() }
    }

    /// `status` is negative for a signal that killed it.
    pub fn of_program(status: i32) -> Self {
        let end = match (status, Signal::try_from(-status)) {
            (0, _) => Self { state: State::Finished, ..Self::default() },
            (_, Ok(signal)) => Self::because(State::Failed, format!("the program was killed by {signal}")),
            (..0, _) => Self::because(State::Failed, format!("the program was killed by signal {}", -status)),
            _ => Self::because(State::Failed, format!("the program exited with status {status}")),
        };
        Self { exit_status: Some(if status < 0 { 128 - status } else { status }), ..end }
    }
}

impl Runner {
    /// Saves and checks the results of a job that has ended its last command.
    pub(super) fn finish(&mut self) -> Result<End, JobError> {
        if self.logbook.is_superseded() {
            return Err(JobError::Superseded);
        }
        let Job { producer: Producer::Workload(walk), stream, telemetry } = &mut self.job else {
            return Ok(End { state: State::Finished, ..End::default() });
        };
        let busy = telemetry.begin("saving and checking results", 0);
        let results = walk.finish(stream, self.checkpointer.options.out_folder())?;
        drop(busy);
        self.job.telemetry.set_queue(0, None, Some(1.0));
        let end = match results.checks.iter().find(|check| !check.passed) {
            None => End { state: State::Finished, ..End::default() },
            Some(check) => {
                End::because(State::Failed, format!("the check of {} failed: {}", check.buffer, check.detail))
            }
        };
        Ok(End { results, ..end })
    }

    /// Keeps the work done so far, unless the device's memory cannot be trusted. A snapshot that
    /// was taken before the error and has left the device is good either way, and is waited for.
    pub(super) fn rescue(&mut self, error: &JobError) -> End {
        let failed = End { lost_device: self.lost_device(error), ..End::because(State::Failed, error) };
        // Ranks that have failed apart stand at no common step.
        let mut is_sound = !self.awaits_ranks()
            && !matches!(
                error,
                JobError::Device(DeviceError::Fault { .. })
                    | JobError::Superseded
                    | JobError::Program(_)
                    | JobError::Rank { .. }
            );
        loop {
            let saving = &self.agenda.saving;
            if let Some(errand) = saving.errand() {
                errand.order(if is_sound { Order::Hurry } else { Order::DistrustDevices });
            }
            let is_busy = saving.errand().is_some() || !self.job.executor().is_idle();
            if !(matches!(saving, Saving::Committing(..)) || is_sound && is_busy) {
                break;
            }
            let message = self.link.inbox.recv_timeout(IDLE_WAKE).ok();
            if message.and_then(|message| self.receive(message)).is_some() {
                return failed;
            }
            is_sound =
                is_sound && self.job.stream.executor.interrupt().and_then(|()| self.job.reap()).is_ok();
        }
        self.job.report();
        match is_sound.then(|| self.checkpoint_now("failure")).transpose() {
            Ok(checkpoint) => End { checkpoint, ..failed },
            Err(error) => {
                self.logbook.notice(format!("the work since the last checkpoint was not kept: {error}"));
                failed
            }
        }
    }

    /// The uuid of the device that `error` leaves unfit to go on.
    fn lost_device(&self, error: &JobError) -> Option<String> {
        let JobError::Device(DeviceError::Fault { device: id, .. }) = error else { return None };
        let devices = self.job.devices();
        Some(devices.iter().find(|device| device.id == *id).unwrap_or(self.job.home()).uuid.clone())
    }

    /// Ends the run as the loss of that device would.
    pub(super) fn revoke(&mut self, uuid: &str, asker: Arc<Asker>) -> Option<End> {
        let Some(device) = self.job.executor().find(uuid).map(|held| held.device().info().id.clone()) else {
            asker.answer(Err("the run does not hold that device".into()));
            return None;
        };
        self.agenda.stoppers.push(asker);
        let fault =
            DeviceError::Fault { device, command: "the job".into(), cause: "it was taken away".into() };
        Some(self.rescue(&fault.into()))
    }

    pub(super) fn conclude(
        mut self,
        End { state, cause, checkpoint, results, lost_device, exit_status }: End,
    ) -> Outcome {
        let is_saved = state == State::Stopped && checkpoint.is_some();
        let warning = is_saved
            .then(|| cause.as_deref().and_then(|cause| cause.parse().ok()).unwrap_or(Signal::SIGTERM));
        self.job.guest().into_iter().for_each(|guest| guest.dismiss(warning));
        // A migration that has moved the job is answered as done, however soon the end came.
        self.note_arrival();
        self.lead.iter().for_each(Lead::disband);
        self.abandon_checkpoint();
        let outcome = Outcome {
            name: self.name().to_owned(),
            state,
            device: self.job.home().id.clone(),
            verified: results.verified(),
            kernels: self.job.telemetry.totals(),
            placements: self.job.walk().map(Walk::decisions).unwrap_or_default(),
            ranks: self.lead.as_ref().map(|lead| lead.ranks(&self.job)).unwrap_or_default(),
            progress: self.job.telemetry.glance().progress,
            checkpoint: checkpoint.as_ref().map(|summary| summary.id),
            cause,
            lost_device,
            exit_status,
            elapsed_s: self.timers.elapsed().as_secs_f64(),
            results,
        };
        self.logbook.emit(Event::Ended(Box::new(outcome.clone())));
        self.logbook.amend(|record| {
            record.status.state = state;
            record.outcome = Some(outcome.clone());
        });

        // Whoever hears of the end may restart the run at once, so everything is given up first.
        let Self {
            job,
            logbook,
            checkpointer,
            link: Link { inbox, server, beating, .. },
            agenda,
            sampler,
            ..
        } = self;
        logbook.close();
        drop((sampler, job, server, beating, checkpointer));

        // These came while the last checkpoint or the results were being written.
        let unread = inbox.try_iter().filter_map(|message| match message {
            Message::Request(request, asker) => Some((request, asker)),
            _ => None,
        });
        agenda.settle(unread, state, checkpoint.as_ref());
        outcome
    }
}
