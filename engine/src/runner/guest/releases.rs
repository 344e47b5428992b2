//! Gives back what a program has let go of, once no command needs it.

use std::collections::VecDeque;
use std::time::Instant;

use clferry_protocol::{AllocationId, ProgramId};

use super::{GRACE, Guest, is_warned};
use crate::runner::executor::Executor;

/// A program that runs ahead of the devices gets no more memory while this much waits to be freed.
const MOST_OWED: u64 = 256 << 20;

pub enum Release {
    Buffer(AllocationId),
    Program(ProgramId),
}

#[derive(Default)]
pub struct Releases {
    /// Each with the serial of the first command that does not need it, and its size.
    due: VecDeque<(u64, Release, u64)>,
    bytes: u64,
}

impl Guest {
    pub(super) fn release(&mut self, release: Release, executor: &Executor) {
        let bytes = if let Release::Buffer(id) = release { executor.size_of(id) } else { 0 };
        self.releases.due.push_back((self.backlog.asked(), release, bytes));
        self.releases.bytes += bytes;
    }

    /// Whether waiting would free some.
    pub(super) fn owes_memory(&self) -> bool {
        self.releases.bytes > 0
    }

    pub(super) fn owes_much_memory(&self) -> bool {
        self.releases.bytes > MOST_OWED
    }

    /// Frees nothing that a checkpoint might miss: one that is taken during a replay, or after the program has begun to
    /// die of the signal that asked for it.
    pub(super) fn clear_up(&mut self, executor: &mut Executor) {
        if !self.marks.is_awaited() {
            self.bury(executor);
        }
        let is_needed = self.processes.values().any(|process| process.stalled.is_some());
        if !self.journal.is_replaying() && (!self.marks.is_awaited() || is_needed) {
            self.free_what_is_due(executor);
        }
    }

    pub(super) fn free_what_is_due(&mut self, executor: &mut Executor) {
        let horizon = self.backlog.horizon();
        while self.releases.due.front().is_some_and(|&(serial, ..)| serial <= horizon)
            && let Some((_, release, bytes)) = self.releases.due.pop_front()
        {
            (self.releases.bytes, self.last_news) = (self.releases.bytes - bytes, Instant::now());
            match release {
                Release::Buffer(id) => executor.free(id),
                Release::Program(id) => {
                    self.shelf.remove(id);
                    if !self.journal.is_kept() && self.marks.parked.is_none() {
                        self.forget_released_code();
                    }
                    executor.launchers().for_each(|launcher| launcher.forget(id));
                }
            }
        }
    }

    /// For when no journal names it.
    pub(super) fn forget_released_code(&mut self) {
        let live = self.shelf.identities();
        self.lineage.retain(|identity| live.contains(identity));
    }

    /// Releases all that belongs to processes which are gone. One that a later process has followed is over for sure.
    fn bury(&mut self, executor: &mut Executor) {
        let newest = self.processes.last_key_value().map(|(&id, _)| id);
        let dead = self.processes.extract_if(.., |&id, process| {
            process.gone_since.is_some_and(|since| Some(id) != newest || since.elapsed() >= GRACE)
                && !is_warned(&self.remote)
        });
        for (id, process) in Vec::from_iter(dead) {
            self.is_bereft |= !process.buffers.is_empty() && !process.peer.has_taken_leave();
            self.backlog.cancel(id).into_iter().for_each(|command| executor.abandon(command));
            let buffers = process.buffers.into_values().map(Release::Buffer);
            buffers
                .chain(process.programs.into_iter().map(Release::Program))
                .for_each(|it| self.release(it, executor));
        }
    }
}
