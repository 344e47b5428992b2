//! Marks: places where a program hands over its own state, so that a restart need not repeat what came before.
//!
//! The journal begins anew at each. So a checkpoint can be taken anywhere, and is quickest to restart at a mark.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::wire::{Answer, Host};
use nix::sys::signal::Signal;

use super::journal::Journal;
use super::requests::Served;
use super::{Guest, ProcessId, ProgramError, child};
use crate::device::host_memory;
use crate::runner::JobError;
use crate::runner::executor::Executor;
use crate::runner::stream::Stream;
use crate::runs::SavedJob;
use crate::runs::program::{MARK_BLOB, Mark, ProgramState};

/// How long a checkpoint that could do without a mark waits for one. Open MPI kills a second after its warning.
const PATIENCE: Duration = Duration::from_millis(500);
/// At leisure, it waits up to this long for a mark that is due by the program's pace.
const LONG_PATIENCE: Duration = Duration::from_secs(10);

/// How soon the job has to halt.
#[derive(Clone, Copy)]
pub enum Haste {
    Leisure,
    Hurry,
    /// The program may have got this signal too.
    Warning(Signal),
}

/// With the program's state there.
type Taken = (Mark, Arc<Vec<u8>>);

#[derive(Default)]
pub struct Marks {
    pub(super) last: Option<Taken>,
    /// The checkpoint that a restart began from, while the program repeats its set-up.
    pub(super) parked: Option<(Arc<SavedJob>, ProgramState)>,
    /// How many processes have ended their set-up.
    set_ups: u32,
    count: u64,
    taken_at: Option<Instant>,
    /// Between the last two.
    interval: Duration,
    /// Since when a checkpoint is ready to be taken.
    awaited_since: Option<Instant>,
}

impl Marks {
    pub fn is_awaited(&self) -> bool {
        self.awaited_since.is_some()
    }

    /// The parked checkpoint's mark, if it belongs to the next process that ends its set-up.
    fn unpack(&mut self) -> Result<Option<Taken>, JobError> {
        let Some((saved, ProgramState { mark: Some(mark), .. })) = &self.parked else { return Ok(None) };
        if self.last.is_none() && mark.process == self.set_ups {
            self.last = Some((mark.clone(), Arc::new(saved.whole_blob(MARK_BLOB)?)));
        }
        Ok(self.last.clone())
    }
}

impl Guest {
    /// How many have been taken.
    pub fn marks(&self) -> u64 {
        self.marks.count
    }

    /// Whether a task that is to halt the job, if there is one, should let the program run on.
    pub fn awaits_mark(&mut self, haste: Option<Haste>, is_paused: bool) -> bool {
        let Marks { awaited_since, taken_at, interval, .. } = &mut self.marks;
        *awaited_since = haste.map(|_| awaited_since.unwrap_or_else(Instant::now));
        let Some((haste, waited)) = haste.zip(awaited_since.map(|since| since.elapsed())) else {
            return false;
        };
        let is_due = *interval < LONG_PATIENCE && taken_at.is_some_and(|at| at.elapsed() < 2 * *interval);
        let is_patient = || match haste {
            Haste::Leisure => waited < PATIENCE || is_due && waited < LONG_PATIENCE,
            Haste::Hurry => waited < PATIENCE,
            // What its handler does would be repeated by no restart.
            Haste::Warning(signal) => {
                waited < PATIENCE
                    && !self.processes.values().any(|it| child::catches(it.peer.memory.pid(), signal))
            }
        };
        !is_paused && self.wants_mark() && (!self.journal.is_kept() || is_patient())
    }

    /// Whether a process that sets marks is running.
    pub(super) fn is_marked(&self) -> bool {
        self.processes.values().any(|process| process.set_up.is_some() && process.gone_since.is_none())
    }

    pub(super) fn wants_mark(&self) -> bool {
        let can_take = || self.is_marked() && self.marks.parked.is_none() && !self.journal.is_replaying();
        self.marks.is_awaited() && can_take() && !self.is_at_wanted_mark()
    }

    pub(super) fn is_at_wanted_mark(&self) -> bool {
        self.marks.taken_at >= self.marks.awaited_since && self.journal.len() == 0
    }

    pub(super) fn mark(
        &mut self,
        id: ProcessId,
        state: Host,
        executor: &mut Executor,
    ) -> Result<Served, JobError> {
        let done = Ok(Served::Answered(Answer::Done));
        let Some(process) = self.processes.get(&id).and_then(|process| process.set_up) else { return done };
        // Until the program is back at the checkpoint, the devices are ahead of it.
        if self.journal.is_replaying() || self.marks.parked.is_some() {
            return done;
        }
        if self
            .processes
            .iter()
            .any(|(&other, it)| other != id && it.gone_since.is_none() && !it.buffers.is_empty())
        {
            self.processes.entry(id).and_modify(|process| process.set_up = None);
            self.notices
                .push("a process's marks are ignored, because another process has buffers too".into());
            return done;
        }
        if self.backlog.len() > 0 {
            return Ok(Served::Stalled);
        }
        let size = state.bytes().filter(|&size| size < 1 << 20 || !host_memory::lacks(size));
        let no_room = || ProgramError::Broken("the host has no room for the state of its mark".into());
        let (mut bytes, asker) = (vec![0; size.ok_or_else(no_room)? as usize], &self.processes[&id]);
        if let Err(errno) = asker.peer.memory.read(state, 0, &mut bytes) {
            return self.unreachable(id, errno).and(done);
        }
        let buffers = asker.buffers.iter().map(|(&own, &allocation)| (own, allocation)).collect();
        self.free_what_is_due(executor);
        self.journal = Journal::new(self.journal.limit)?;
        self.forget_released_code();
        self.marks.last = Some((Mark { process, buffers }, Arc::new(bytes)));
        self.marks.interval = self.marks.taken_at.map_or(Duration::ZERO, |at| at.elapsed());
        (self.marks.count, self.marks.taken_at) = (self.marks.count + 1, Some(Instant::now()));
        done
    }

    /// Ends a process's set-up. If the checkpoint's mark is this process's, the devices become as they were.
    pub(super) fn restore(&mut self, id: ProcessId, stream: &mut Stream) -> Result<Served, JobError> {
        let ordinal = self.marks.set_ups;
        let awaited = self.marks.unpack()?;
        if awaited.is_some() && self.backlog.len() > 0 {
            return Ok(Served::Stalled);
        }
        self.marks.set_ups += 1;
        self.processes.entry(id).and_modify(|process| process.set_up = Some(ordinal));
        let Some(((mark, bytes), (saved, state))) = awaited.zip(self.marks.parked.clone()) else {
            return Ok(Served::Answered(Answer::Done));
        };
        self.free_what_is_due(&mut stream.executor);
        let made_in_set_up = Vec::from_iter(stream.executor.allocations().map(|(whole, _)| whole.allocation));
        made_in_set_up.into_iter().for_each(|allocation| stream.executor.free(allocation));
        self.processes.values_mut().for_each(|process| process.buffers.clear());
        self.load(&saved, &state, stream)?;
        self.processes.entry(id).and_modify(|process| process.buffers.extend(mark.buffers.iter().copied()));
        self.marks.parked = None;
        Ok(Served::Answered(Answer::Restored { state_bytes: bytes.len() as u64 }))
    }

    pub(super) fn recall(&mut self, id: ProcessId, into: Host) -> Result<Served, JobError> {
        let Some(process) = self.processes.get(&id) else { return Ok(Served::Taken) };
        let taken = if process.set_up.is_some() { self.marks.last.clone() } else { self.marks.unpack()? };
        let Some((_, state)) = taken else { return Ok(Served::Answered(Answer::Done)) };
        let state_bytes = state.len() as u64;
        let beginning = &state[..into.bytes().unwrap_or(0).min(state_bytes) as usize];
        if let Err(errno) = process.peer.memory.write(into, 0, beginning) {
            self.unreachable(id, errno)?;
        }
        Ok(Served::Answered(Answer::Restored { state_bytes }))
    }
}
