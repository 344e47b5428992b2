//! The loop's part in a checkpoint. One that fails leaves the run going.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use nix::sys::signal::Signal;

use super::Runner;
use super::agenda::{Saving, Task, Waiting, answer};
use super::ending::End;
use crate::checkpoint::Summary;
use crate::control::Reply;
use crate::device::DeviceError;
use crate::event::{Event, State};
use crate::runner::checkpointer::Committed;
use crate::runner::errand::{Errand, Order};
use crate::runner::{JobError, Message};

/// How long a run that ends waits for an unfinished checkpoint to remove its files.
const CLEANUP_PATIENCE: Duration = Duration::from_millis(500);

impl Runner {
    /// Gets the store and the memory ready for a checkpoint that is next in line, while the job runs.
    pub(super) fn prepare_checkpoint(&mut self) {
        let is_next = matches!(self.agenda.tasks.front(), Some((Task::Checkpoint { .. }, _)));
        if is_next && matches!(self.agenda.saving, Saving::Idle) {
            if let Err(error) = self.job.check_restartable() {
                return self.agenda.saving = Saving::Prepared(Err(error));
            }
            let errand = Arc::new(Errand::default());
            self.agenda.saving = Saving::Preparing(errand.clone());
            let preparation = self.checkpointer.preparation(&self.job);
            self.in_background(move || Message::Drafted(preparation.run(&errand).map(Box::new)));
        }
    }

    /// Takes the snapshot, and lets the job run on while that is stored.
    pub(super) fn begin_checkpoint(&mut self, reason: &str, asker: Waiting, paused_at: Instant) {
        let draft = match mem::take(&mut self.agenda.saving) {
            Saving::Prepared(draft) => draft.map(|draft| *draft),
            _ => self.checkpointer.draft(),
        };
        match draft.and_then(|draft| draft.capture(&self.job, reason, paused_at)) {
            Err(error) => self.checkpoint_failed(&error, asker),
            Ok(capture) => {
                self.checkpointed_at = self.job.steps();
                if asker.is_some() {
                    self.agenda.hold.move_on();
                }
                let errand = Arc::new(Errand::default());
                self.agenda.saving = Saving::Committing(errand.clone(), asker);
                let (telemetry, outbox) = (self.job.telemetry.clone(), self.link.outbox.clone());
                thread::spawn(move || {
                    let (committed, memory) = capture.commit_beside_job(&telemetry, &errand);
                    drop(errand);
                    let _ = outbox.send(Message::Committed(committed));
                    // Last, since a driver may free it only between kernels.
                    drop(memory);
                });
            }
        }
    }

    pub(super) fn commit_ended(&mut self, committed: Result<Committed, JobError>) {
        let asker = mem::take(&mut self.agenda.saving).into_asker();
        match committed {
            Ok(committed) => answer(asker, Ok(Reply::Checkpointed(self.announce(committed)))),
            Err(error) => self.checkpoint_failed(&error, asker),
        }
    }

    /// Gives up a checkpoint that is under way as the run ends.
    pub(super) fn abandon_checkpoint(&mut self) {
        self.agenda.saving.drop_draft();
        let Some(errand) = self.agenda.saving.errand() else { return };
        errand.order(Order::GiveUp);
        let deadline = Instant::now() + CLEANUP_PATIENCE;
        while Arc::strong_count(errand) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Ends the run only once all that was to be written is durable.
    pub(super) fn stop(&mut self, cause: String, asker: Waiting) -> Option<End> {
        let saved = match self.checkpoint_now(&cause) {
            Ok(summary) => self.copy_out(summary),
            Err(error) => self.bypass_store(&cause, &error),
        };
        let summary = match saved {
            Ok(summary) => summary,
            Err(reason) => {
                self.refuse(asker, reason);
                // The program gets the warning that it would have got without clferry.
                let signal = cause.parse::<Signal>().ok()?;
                return self.job.guest()?.pass_on(signal as i32, false).map(End::of_program);
            }
        };
        self.agenda.stoppers.extend(asker);
        Some(End { checkpoint: Some(summary), ..End::because(State::Stopped, cause) })
    }

    fn copy_out(&self, summary: Summary) -> Result<Summary, String> {
        let id = summary.id;
        let copied = self.checkpointer.write_final_copy(id, &self.job.telemetry);
        copied.map(|()| summary).map_err(|error| {
            format!("the final copy of checkpoint {id} failed, and the run goes on: {error}")
        })
    }

    /// The final copy may have the room that the store lacks, and a restart takes it.
    fn bypass_store(&mut self, cause: &str, failure: &JobError) -> Result<Summary, String> {
        match self.checkpointer.bypass_store(&self.job, cause) {
            Some(Ok(committed)) => {
                self.logbook.notice(format!("only the final copy holds the last checkpoint: {failure}"));
                Ok(self.announce(committed))
            }
            Some(Err(error)) => {
                Err(format!("{}; so did the final copy: {error}", self.note_failure(failure)))
            }
            None => Err(self.note_failure(failure)),
        }
    }

    /// The job stands still until the checkpoint is durable.
    pub(super) fn checkpoint_now(&mut self, reason: &str) -> Result<Summary, JobError> {
        self.agenda.saving.drop_draft();
        let committed = self.checkpointer.capture(&self.job, reason)?.commit(&self.job.telemetry)?;
        Ok(self.announce(committed))
    }

    fn announce(&mut self, Committed { summary, full_takes }: Committed) -> Summary {
        self.timers.checkpoint_ended(Instant::now());
        self.full_checkpoint_takes = full_takes.or(self.full_checkpoint_takes);
        self.logbook.emit(Event::Checkpointed(summary.clone()));
        self.logbook.amend(|record| record.status.checkpoint = Some(summary.id));
        summary
    }

    fn checkpoint_failed(&mut self, error: &JobError, asker: Waiting) {
        let reason = self.note_failure(error);
        self.refuse(asker, reason);
    }

    /// Has the timer try again after its interval, and gives the words for whoever asked.
    fn note_failure(&mut self, error: &JobError) -> String {
        self.timers.checkpoint_ended(Instant::now());
        self.checkpointed_at = 0;
        if let JobError::Device(fault @ DeviceError::Fault { .. }) = error {
            self.fault = Some(fault.clone());
            return format!("the checkpoint failed: {error}");
        }
        format!("the checkpoint failed, and the run goes on: {error}")
    }
}
