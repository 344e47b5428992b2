//! What a command has to wait for.
//!
//! A lane runs its own commands in order. Between lanes, a command waits for those that write what it uses, and for
//! those that use what it writes. The latter have a copy of their own, but a checkpoint holds only one version of an
//! allocation, which a cut launch must find again.

use std::time::Instant;

use clferry_protocol::{AllocationId, Command, CommandId, Op, View, Work};

use super::Executor;
use crate::device::DeviceKind;

impl Executor {
    /// Whether [`Self::execute`] could take the command without waiting for a kernel. If only flights keep it from
    /// its inputs, the next [`Self::fly`] has them stand aside.
    pub fn admits(&mut self, command: &Command, now: Instant) -> bool {
        let Op::Queue(work) = command.op else { return self.is_idle() && self.aloft.is_empty() };
        let lane = self.lane(command.device);
        let has_room = self.aloft_on(lane).next().is_none() && self.lanes[lane].window.has_room(now);
        has_room
            && (self.lanes.len() == 1
                || !self.awaits_another(lane, work, &command.after) && self.clear_way(work, lane))
    }

    /// Whether no lane could take a command, since each has a long launch.
    pub fn is_occupied(&self) -> bool {
        (0..self.lanes.len()).all(|lane| self.aloft_on(lane).next().is_some())
    }

    /// Whether the stale inputs of `work` can come to `lane` now. Otherwise the lanes in the way are to yield.
    pub(super) fn clear_way(&mut self, work: &Work, lane: usize) -> bool {
        let sources = self.stale(work, lane);
        let target = (!sources.is_empty() && self.depth_of(lane) > 0).then_some(lane);
        let busy: Vec<_> =
            sources.into_values().filter(|&source| !self.can_lend(source)).chain(target).collect();
        self.yielding.extend(self.aloft.iter().map(|aloft| aloft.lane).filter(|lane| busy.contains(lane)));
        busy.is_empty()
    }

    /// Other drivers may serve a read only between kernels, and the run would answer no request meanwhile.
    pub(super) fn can_lend(&self, lane: usize) -> bool {
        let info = self.lanes[lane].device().info();
        info.kind == DeviceKind::Cpu || info.platform.contains("NVIDIA") || self.depth_of(lane) == 0
    }

    pub(super) fn is_pending_on(&self, lane: usize, id: CommandId) -> bool {
        self.lanes[lane].window.holds(id) || self.aloft_on(lane).any(|aloft| aloft.id == id)
    }

    fn awaits_another(&self, lane: usize, work: &Work, after: &[CommandId]) -> bool {
        let writer = |view: &View| Some(self.allocations.get(&view.allocation)?.writer);
        let earlier: Vec<_> = work.views().iter().filter_map(writer).chain(after.iter().copied()).collect();
        let writes = self.lanes[lane].launcher.writes(work);
        (0..self.lanes.len()).filter(|&other| other != lane).any(|other| {
            earlier.iter().any(|&id| self.is_pending_on(other, id))
                || writes.iter().any(|view| self.is_using(other, view.allocation))
        })
    }

    fn is_using(&self, lane: usize, id: AllocationId) -> bool {
        self.lanes[lane].users.get(&id).is_some_and(|&user| self.lanes[lane].window.holds(user))
            || self.aloft_on(lane).flat_map(|aloft| &aloft.uses).any(|view| view.allocation == id)
    }
}
