//! A program into a checkpoint, and out of one.

use std::mem;
use std::sync::Arc;

use clferry_protocol::{DeviceSlot, Op};

use super::journal::{Fate, Journal};
use super::lineage::Lineage;
use super::{Guest, Lodging, ProgramError};
use crate::checkpoint::PROGRAM;
use crate::device::DeviceError;
use crate::launch::Flight;
use crate::runner::JobError;
use crate::runner::account::{Account, Blob};
use crate::runner::executor::Executor;
use crate::runner::job::Job;
use crate::runner::prepare::load_buffers;
use crate::runner::stream::Stream;
use crate::runs::SavedJob;
use crate::runs::program::{CODE_BLOB, MARK_BLOB, ProgramState, Unfinished};
use crate::runs::saved::ProducerState;

impl Guest {
    pub fn restart(lodging: Lodging, saved: &Arc<SavedJob>, state: &ProgramState) -> Result<Job, JobError> {
        let state = saved.program_state(state)?;
        let (mut guest, mut stream) = Self::new(lodging, state.invocation.clone(), state.devices.clone())?;
        guest.next_allocation = state.next_allocation;
        guest.lineage =
            Lineage::load(&saved.whole_blob(CODE_BLOB)?, &**stream.executor.device(DeviceSlot::HOME))?;
        if state.mark.is_none() {
            guest.load(saved, &state, &mut stream)?;
        } else {
            // The set-up needs the devices' memory first, and only now can an earlier checkpoint stand in.
            let telemetry = guest.remote.telemetry.clone();
            let _busy = telemetry.begin(format!("checking checkpoint {}", saved.summary().id), 0);
            saved.verify()?;
            guest.journal = Journal::closed(guest.journal.limit);
            guest.marks.parked = Some((saved.clone(), state));
        }
        Ok(guest.into_job(stream))
    }

    /// Gives devices without allocations those of a checkpoint, and begins the replay of its journal.
    pub(super) fn load(
        &mut self,
        saved: &SavedJob,
        state: &ProgramState,
        stream: &mut Stream,
    ) -> Result<(), JobError> {
        for &(allocation, size) in &state.allocations {
            // Buffers follow their commands, so any device with room will do.
            let mut made = Ok(());
            for slot in stream.executor.slots() {
                made = stream.execute(slot, Op::Allocate { allocation, size });
                if !matches!(made, Err(DeviceError::Full { .. })) {
                    break;
                }
            }
            made?;
        }
        load_buffers(saved, &stream.executor, &self.remote.telemetry)?;
        self.remote.telemetry.restore(saved.state.kernels.clone());
        self.journal = Journal::load(self.journal.limit, saved, state)?;
        Ok(())
    }

    /// Fails if a restart could not bring the program back to this point, nor to its next mark.
    pub fn check_restartable(&self) -> Result<(), JobError> {
        if self.is_rank {
            return Err(ProgramError::AmongRanks.into());
        }
        if self.is_bereft {
            return Err(ProgramError::Bereft.into());
        }
        if !self.is_marked() && self.marks.parked.is_none() && !self.journal.is_kept() {
            return Err(ProgramError::JournalFull(self.journal.limit).into());
        }
        Ok(())
    }

    /// The executor must be idle.
    pub fn account(&self, executor: &Executor) -> Result<Account, JobError> {
        if let Some((saved, state)) = &self.marks.parked {
            let copy = |(name, size): (&str, u64)| {
                let (saved, own_name) = (saved.clone(), name.to_owned());
                Blob::new(name.into(), size, move |offset, into| {
                    Ok(saved.checkpoint.blob(&own_name)?.read(offset, into)?)
                })
            };
            return Ok(Account {
                has_buffers: false,
                ..account(state.clone(), saved.checkpoint.blobs().map(copy).collect())
            });
        }
        self.check_restartable()?;
        if self.is_marked() && !self.journal.is_kept() {
            return Err(ProgramError::BetweenMarks.into());
        }
        let mut blobs = self.journal.blobs()?;
        blobs.push(Blob::of(CODE_BLOB.into(), Arc::new(self.lineage.to_bytes())));
        let mut state = ProgramState {
            invocation: self.invocation.clone(),
            devices: self.faces.clone(),
            allocations: executor.allocations().map(|(whole, _)| (whole.allocation, whole.size)).collect(),
            next_allocation: self.next_allocation,
            commands: self.journal.len(),
            unfinished: self.unfinished(executor)?,
            mark: self.marks.last.as_ref().map(|(mark, _)| mark.clone()),
        };
        blobs.extend(state.cuts().map(|(name, cut)| Blob::of(name, Arc::new(mem::take(&mut cut.records)))));
        blobs.extend(self.marks.last.iter().map(|(_, bytes)| Blob::of(MARK_BLOB.into(), bytes.clone())));
        Ok(account(state, blobs))
    }

    fn unfinished(&self, executor: &Executor) -> Result<Vec<Unfinished>, DeviceError> {
        let mut all = Vec::from_iter(self.journal.unfinished());
        for (started, item) in self.backlog.items() {
            let (Some(command), Fate::Live | Fate::Cut(_)) = (item.number, &item.fate) else { continue };
            let suspended = match &item.fate {
                Fate::Cut(suspended) => Some((**suspended).clone()),
                _ => started.and_then(|id| executor.flight(id)).map(Flight::suspended).transpose()?,
            };
            all.push(Unfinished { command, suspended });
        }
        all.sort_by_key(|unfinished| unfinished.command);
        Ok(all)
    }
}

fn account(state: ProgramState, blobs: Vec<Blob>) -> Account {
    let in_kernel = state.unfinished.iter().any(|unfinished| unfinished.suspended.is_some());
    let producer = ProducerState::Program { program: state.into() };
    Account { producer, blobs, requires: vec![PROGRAM], has_buffers: true, in_kernel }
}
