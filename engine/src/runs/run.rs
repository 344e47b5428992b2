//! One run's folder, and what can be asked of it from outside.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use serde::Serialize;

use super::record::{self, Pulse, Record};
use super::{Options, RunError, SavedJob, Status};
use crate::checkpoint::{Store, Summary};
use crate::control::{Reply, Request, client};
use crate::event::{Activity, Outcome, State};
use crate::ownership::{self, Ownership, OwnershipError};

const WAIT_POLL: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    name: String,
    folder: PathBuf,
}

/// One of a run's checkpoints.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Only `id` is known of one that does not open.
    #[serde(flatten)]
    pub summary: Summary,
    /// Why it does not open.
    pub problem: Option<String>,
    pub files: Vec<PathBuf>,
    /// The store does not have it, and the `--final` file does.
    pub final_only: bool,
}

impl Run {
    pub(super) fn new(name: &str, folder: PathBuf) -> Self {
        Self { name: name.to_owned(), folder }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The run's events, across its restarts.
    pub fn log_path(&self) -> PathBuf {
        self.folder.join("events.jsonl")
    }

    /// What kernels and drivers printed while the run was detached.
    pub fn output_path(&self) -> PathBuf {
        self.folder.join("output.txt")
    }

    pub fn status(&self) -> Result<Status, RunError> {
        // In this order, an end that a supervisor wrote before it left is not missed.
        let supervisor = self.supervisor()?.map(|process| process.pid);
        let Record { status, epoch, outcome, .. } = self.record()?;
        let is_down =
            status.state == State::Lost || outcome.as_ref().is_some_and(|it| it.lost_device.is_some());
        let status = Status { supervisor, recovering: supervisor.is_some() && is_down, ..status };
        Ok(match record::read::<Pulse>(&self.pulse_path()) {
            Ok(pulse) if pulse.epoch == epoch && outcome.is_none() => Status {
                progress: pulse.progress,
                kernel: pulse.kernel.filter(|_| status.state.is_live()),
                ..status
            },
            _ => status,
        })
    }

    /// What a restart would remember.
    pub fn options(&self) -> Result<Options, RunError> {
        Ok(self.record()?.options)
    }

    /// How the run ended, or where it stands if it has not.
    pub fn outcome(&self) -> Result<Outcome, RunError> {
        let Status { name, state, device, progress, .. } = self.status()?;
        Ok(self.record()?.outcome.unwrap_or(Outcome { name, state, device, progress, ..Outcome::default() }))
    }

    /// Blocks until the run has no process and is not recovering, calling `meanwhile` many times a second.
    pub fn wait(&self, meanwhile: &mut dyn FnMut(&Status)) -> Result<Outcome, RunError> {
        while ownership::owner(&self.folder)?.is_some() || !self.status()?.has_ended() {
            meanwhile(&self.status()?);
            thread::sleep(WAIT_POLL);
        }
        self.outcome()
    }

    /// Blocks until the run has answered. A run that is recovering answers once it is back, but stops at once.
    pub fn request(&self, request: &Request, on_busy: &mut dyn FnMut(&Activity)) -> Result<Reply, RunError> {
        match self.supervisor()? {
            Some(supervisor) if *request != Request::Watch && !self.status()?.has_ended() => {
                if !supervisor.is_local() {
                    return Err(RunError::Remote { name: self.name.clone(), host: supervisor.host });
                }
                self.ask_supervised(request, on_busy)
            }
            _ => self.ask(request, on_busy),
        }
    }

    pub(super) fn ask(
        &self,
        request: &Request,
        on_busy: &mut dyn FnMut(&Activity),
    ) -> Result<Reply, RunError> {
        let Record { status: Status { state, host, .. }, process, socket, .. } = self.record()?;
        let name = self.name.clone();
        if !state.is_live() {
            return Err(RunError::Ended { name, state });
        }
        if !process.is_local() {
            return Err(RunError::Remote { name, host });
        }
        match client::ask(&socket, request, on_busy) {
            Ok(answer) => answer.map_err(RunError::Refused),
            Err(cause) => Err(match self.status()?.state {
                state if state.is_live() => RunError::Unreachable { name, cause },
                state => RunError::Ended { name, state },
            }),
        }
    }

    /// Oldest first. Chunks are not read; [`SavedJob::verify`] does that.
    pub fn checkpoints(&self) -> Result<Vec<Listed>, RunError> {
        let store = self.current_store()?;
        let list = |id| match store.open(id) {
            Ok(found) => Some(Listed {
                summary: found.summary().clone(),
                problem: None,
                files: found.files(),
                final_only: false,
            }),
            // Retention may have taken it since the folder was read.
            Err(_) if store.ids().is_ok_and(|ids| !ids.contains(&id)) => None,
            Err(error) => Some(Listed {
                summary: Summary { id, ..Summary::default() },
                problem: Some(error.to_string()),
                files: Vec::new(),
                final_only: false,
            }),
        };
        let ids = store.ids()?;
        let copy = self.only_in_final_copy(&ids)?.map(|(path, saved)| Listed {
            summary: saved.summary().clone(),
            problem: None,
            files: vec![path],
            final_only: true,
        });
        let mut listed: Vec<_> = ids.into_iter().filter_map(list).chain(copy).collect();
        listed.sort_by_key(|listed| listed.summary.id);
        Ok(listed)
    }

    /// Checkpoint `id`, or the newest.
    pub fn checkpoint(&self, id: Option<u64>) -> Result<SavedJob, RunError> {
        let store = self.current_store()?;
        let ids = store.ids()?;
        let is_meant = |copy: u64| id.map_or(ids.last() < Some(&copy), |id| id == copy);
        match self.only_in_final_copy(&ids)? {
            Some((_, saved)) if is_meant(saved.summary().id) => Ok(saved),
            _ => SavedJob::new(store.open(self.choose(&store, id)?[0])?),
        }
    }

    pub fn remove_checkpoint(&self, id: u64) -> Result<(), RunError> {
        let store = self.current_store()?;
        if let Some((path, saved)) = self.only_in_final_copy(&store.ids()?)?
            && saved.summary().id == id
        {
            return Err(RunError::Refused(format!(
                "it is the file {}, which is yours to delete",
                path.display()
            )));
        }
        self.choose(&store, Some(id))?;
        Ok(store.remove(id)?)
    }

    /// Deletes an ended run's checkpoints and log, and never its outputs.
    pub fn remove(self) -> Result<(), RunError> {
        let record = self.record().ok();
        if let Some(state) = record.as_ref().map(|record| record.status.state).filter(|state| state.is_live())
        {
            return Err(RunError::Live { name: self.name, state });
        }
        self.outwait_supervisor()?;
        let _claim = match Ownership::claim(&self.folder) {
            // A claim needs a block, and a full quota is the usual reason to remove a run.
            Err(OwnershipError::Io { .. }) if ownership::owner(&self.folder)?.is_none() => None,
            claim => Some(claim?),
        };
        if let Some(record) = record {
            self.store(&record.options).remove_all()?;
            let _ = fs::remove_file(record.socket);
        }
        fs::remove_dir_all(&self.folder).map_err(RunError::at(&self.folder))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn record_path(&self) -> PathBuf {
        self.folder.join("run.json")
    }

    pub(crate) fn pulse_path(&self) -> PathBuf {
        self.folder.join("pulse.json")
    }

    pub(crate) fn exists(&self) -> bool {
        self.record_path().exists()
    }

    /// The record, corrected to `lost` if the process that wrote it is gone.
    pub(crate) fn record(&self) -> Result<Record, RunError> {
        let path = self.record_path();
        let read = || record::read::<Record>(&path).map_err(RunError::at(&path));
        let mut record = read()?;
        while record.status.state.is_live()
            && ownership::owner(&self.folder)?.is_none_or(|owner| owner.epoch != record.epoch)
        {
            // It may have ended properly between the two looks.
            let epoch = record.epoch;
            record = read()?;
            if record.epoch == epoch && record.status.state.is_live() {
                record.status.state = State::Lost;
            }
        }
        Ok(record)
    }

    pub(crate) fn store(&self, options: &Options) -> Store {
        let own = || self.folder.join("checkpoints");
        Store::at(options.store.as_ref().map_or_else(own, |store| store.join(&self.name)))
    }

    /// Checkpoint `id` alone, or all of them with the newest first. Never empty.
    pub(crate) fn choose(&self, store: &Store, id: Option<u64>) -> Result<Vec<u64>, RunError> {
        let (name, present) = (self.name.clone(), store.ids()?);
        match id {
            _ if present.is_empty() => Err(RunError::NoCheckpoint { name }),
            Some(id) if present.contains(&id) => Ok(vec![id]),
            Some(id) => Err(RunError::UnknownCheckpoint { name, id, present }),
            None => Ok(present.into_iter().rev().collect()),
        }
    }

    fn only_in_final_copy(&self, stored: &[u64]) -> Result<Option<(PathBuf, SavedJob)>, RunError> {
        Ok(self.record()?.final_copy().filter(|(_, saved)| !stored.contains(&saved.summary().id)))
    }

    fn current_store(&self) -> Result<Store, RunError> {
        Ok(self.store(&self.record()?.options))
    }
}
