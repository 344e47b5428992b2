//! The loop's part in a checkpoint. One that fails leaves the run going.

use std::time::Instant;

use super::Runner;
use super::agenda::{Waiting, answer};
use super::ending::End;
use crate::checkpoint::Summary;
use crate::control::Reply;
use crate::event::{Event, State};
use crate::runner::checkpointer::Committed;
use crate::runner::{JobError, Message};

impl Runner {
    /// Captures the job, and lets it run on while the checkpoint becomes durable.
    pub(super) fn begin_checkpoint(&mut self, reason: &str, asker: Waiting) {
        match self.checkpointer.capture(&self.job, reason) {
            Err(error) => self.checkpoint_failed(&error, asker),
            Ok(capture) => {
                self.checkpointed_at = self.job.stream.issued();
                if asker.is_some() {
                    self.agenda.hold.move_on();
                }
                self.agenda.committing = Some(asker);
                let telemetry = self.job.telemetry.clone();
                self.in_background(move || Message::Committed(capture.commit(&telemetry)));
            }
        }
    }

    pub(super) fn commit_ended(&mut self, committed: Result<Committed, JobError>) {
        let asker = self.agenda.committing.take().flatten();
        match committed {
            Ok(committed) => answer(asker, Ok(Reply::Checkpointed(self.announce(committed)))),
            Err(error) => self.checkpoint_failed(&error, asker),
        }
    }

    /// Ends the run only once all that was to be written is durable.
    pub(super) fn stop(&mut self, cause: String, asker: Waiting) -> Option<End> {
        let saved = match self.checkpoint_now(&cause) {
            Ok(summary) => self.copy_out(summary),
            Err(error) => self.bypass_store(&cause, &error),
        };
        let summary = saved.map_err(|reason| self.refuse(asker.clone(), reason)).ok()?;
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
                self.journal.notice(format!("only the final copy holds the last checkpoint: {failure}"));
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
        let committed = self.checkpointer.capture(&self.job, reason)?.commit(&self.job.telemetry)?;
        Ok(self.announce(committed))
    }

    fn announce(&mut self, Committed { summary, took }: Committed) -> Summary {
        self.timers.checkpoint_ended(Instant::now());
        self.last_checkpoint_took = Some(took);
        self.journal.emit(Event::Checkpointed(summary.clone()));
        self.journal.amend(|record| record.status.checkpoint = Some(summary.id));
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
        format!("the checkpoint failed, and the run goes on: {error}")
    }
}
