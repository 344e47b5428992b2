//! A run whose process has a parent that starts another when it dies, and the gap between the two.
//!
//! The supervisor owns a folder inside the run's, so it is seen to live as a run is, also from other nodes.
//! A stop leaves a mark there before it asks the run, and so holds even if the process dies meanwhile.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::record::Record;
use super::{Home, Run, RunError};
use crate::control::{Reply, Request};
use crate::event::{self, Activity, Entry, Event, Log, Notice, Outcome, State};
use crate::ownership::{self, Ownership, OwnershipError, Process};

const POLL: Duration = Duration::from_millis(20);
/// A process that is dying has closed its socket and still has the run.
const DYING: Duration = Duration::from_secs(2);
const MARKS: [(Request, &str); 2] = [(Request::Discard, "discard"), (Request::Stop, "stop")];

/// While this is held, a run that has lost its process or its device counts as recovering.
#[derive(Debug)]
pub struct Supervision {
    run: Run,
    _post: Ownership,
}

impl Home {
    /// The run need not have a record yet.
    pub fn supervise(&self, name: &str) -> Result<Supervision, RunError> {
        let run = self.place(name)?;
        let folder = run.post();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(RunError::at(&folder))?;
        MARKS.iter().for_each(|(_, mark)| _ = fs::remove_file(folder.join(mark)));
        Ok(Supervision { _post: Ownership::claim(&folder)?, run })
    }
}

impl Supervision {
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The [`Request::Stop`] or [`Request::Discard`] that somebody is waiting on.
    pub fn dismissal(&self) -> Option<Request> {
        MARKS.into_iter().find(|(_, mark)| self.run.post().join(mark).exists()).map(|(request, _)| request)
    }

    /// Logs a notice while the run has no process, and before it the loss of one if `was_lost`.
    pub fn announce(&self, was_lost: bool, message: &str) -> Result<(), RunError> {
        let _claim = Ownership::claim(self.run.folder())?;
        let notice = Event::Notice(Notice { message: message.to_owned() });
        self.log(&self.run.record()?, was_lost.then_some(Event::Lost).into_iter().chain([notice]));
        Ok(())
    }

    /// Ends a run that has no process as failed.
    pub fn give_up(self, cause: String) -> Result<Outcome, RunError> {
        self.end(State::Failed, cause, |_| None)
    }

    /// Ends a run that has no process as stopped, without a checkpoint.
    pub fn discard(self) -> Result<Outcome, RunError> {
        self.end(State::Stopped, "discarded without a checkpoint".into(), |_| None)
    }

    /// Ends a run that has no process as stopped at its newest intact checkpoint, if it has one.
    pub fn stop(self, cause: String) -> Result<Outcome, RunError> {
        self.end(State::Stopped, cause, |record| {
            let newest_first = self.run.checkpoints().ok()?.into_iter().rev();
            let (listed, saved) = newest_first
                .filter_map(|listed| self.run.checkpoint(Some(listed.summary.id)).ok().map(|it| (listed, it)))
                .find(|(_, saved)| saved.verify().is_ok())?;
            let copy = record.options.final_copy.as_ref().filter(|_| !listed.final_only);
            if let Some(Err(error)) = copy.map(|file| saved.export_to(file)) {
                let message = format!("the final copy of checkpoint {} failed: {error}", listed.summary.id);
                self.log(record, [Event::Notice(Notice { message })]);
                // Whoever asked for the copy may have nothing else on the next node.
                return None;
            }
            Some((listed.summary.id, listed.summary.progress))
        })
    }

    /// `keep` gives the id and the progress of the checkpoint to end at.
    fn end(
        &self,
        state: State,
        cause: String,
        keep: impl FnOnce(&Record) -> Option<(u64, Option<f64>)>,
    ) -> Result<Outcome, RunError> {
        let _claim = Ownership::claim(self.run.folder())?;
        let (mut record, last) = (self.run.record()?, self.run.outcome()?);
        let (checkpoint, progress) = keep(&record).map_or((None, last.progress), |(id, at)| (Some(id), at));
        let outcome = Outcome { state, cause: Some(cause), checkpoint, progress, lost_device: None, ..last };
        self.log(&record, [Event::Ended(Box::new(outcome.clone()))]);
        (record.status.state, record.status.progress) = (state, progress);
        record.outcome = Some(outcome.clone());
        let path = self.run.record_path();
        record.write(&path).map_err(RunError::at(&path))?;
        Ok(outcome)
    }

    /// A log that cannot be written loses the lines.
    fn log(&self, record: &Record, events: impl IntoIterator<Item = Event>) {
        let entries: Vec<_> =
            events.into_iter().map(|event| Entry::new(event::now(), self.run.name(), event)).collect();
        for path in [&self.run.log_path()].into_iter().chain(&record.options.record) {
            let _ = Log::open(path, true).and_then(|mut log| log.append(&entries));
        }
    }
}

impl Run {
    pub(super) fn supervisor(&self) -> Result<Option<Process>, RunError> {
        Ok(ownership::owner(&self.post())?.map(|owner| owner.process))
    }

    /// Waits for a supervisor that is on its way out, and refuses if it stays. This process's own may stay.
    pub(crate) fn outwait_supervisor(&self) -> Result<(), RunError> {
        let is_ours = |it: &Process| it.is_local() && it.pid == std::os::unix::process::parent_id();
        if self.supervisor()?.is_none_or(|supervisor| is_ours(&supervisor)) {
            return Ok(());
        }
        match Ownership::claim(&self.post()) {
            Err(OwnershipError::Owned { owner }) => {
                Err(RunError::Supervised { name: self.name().into(), pid: owner.pid, host: owner.host })
            }
            // It is gone, and the claim only needed a block.
            Err(OwnershipError::Io { .. }) => Ok(()),
            claim => Ok(claim.map(drop)?),
        }
    }

    /// As [`Self::request`], for a run whose supervisor is on this host.
    pub(super) fn ask_supervised(
        &self,
        request: &Request,
        on_busy: &mut dyn FnMut(&Activity),
    ) -> Result<Reply, RunError> {
        let Some((_, mark)) = MARKS.iter().find(|(stop, _)| stop == request) else {
            // Asked once only: the request itself may be what ends the process.
            self.outwait_recovery(on_busy)?;
            return self.ask(request, on_busy);
        };
        // Without the mark, as on a full disk, the stop reaches the next process instead.
        let mark = self.post().join(mark);
        let _ = File::create(&mark);
        let answer = self.insist(request, on_busy);
        let _ = fs::remove_file(mark);
        answer
    }

    fn insist(&self, stop: &Request, on_busy: &mut dyn FnMut(&Activity)) -> Result<Reply, RunError> {
        let mut unreachable_since = None;
        loop {
            self.outwait_recovery(on_busy)?;
            let error = match self.ask(stop, on_busy) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let status = self.status()?;
            match error {
                _ if status.recovering => unreachable_since = None,
                _ if status.state == State::Stopped => {
                    let Some(id) = self.outcome()?.checkpoint else { return Ok(Reply::Done) };
                    return Ok(Reply::Checkpointed(self.checkpoint(Some(id))?.summary().clone()));
                }
                RunError::Ended { .. } if status.state.is_live() => {}
                RunError::Unreachable { .. }
                    if unreachable_since.get_or_insert_with(Instant::now).elapsed() < DYING => {}
                error => return Err(error),
            }
            thread::sleep(POLL);
        }
    }

    fn outwait_recovery(&self, on_busy: &mut dyn FnMut(&Activity)) -> Result<(), RunError> {
        while self.status()?.recovering {
            on_busy(&Activity { what: "recovering".into(), ..Activity::default() });
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn post(&self) -> PathBuf {
        self.folder().join("supervisor")
    }
}
