//! Which devices have each allocation's contents. A write leaves one of them, and a read elsewhere adds one.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use clferry_protocol::{AllocationId, CommandId, DeviceSlot, View, Work};

use super::Executor;
use crate::device::{Device, DeviceError, transfer};
use crate::event::Direction;

pub(super) struct Allocation {
    pub size: u64,
    /// The lanes that have its contents, in the order in which they got them. Others keep the room.
    pub holders: Vec<usize>,
    pub version: u64,
    /// The last command that may have written it.
    pub writer: CommandId,
}

/// An allocation as it is once all commands so far have ended.
pub struct Contents {
    pub whole: View,
    pub device: Arc<dyn Device>,
    /// Changes with every command that may write the allocation. A copy on another device has the same.
    pub version: u64,
    /// Whether such a command is still on a device.
    pub is_being_written: bool,
}

/// Some allocations, each at one version.
pub type Versions = BTreeMap<AllocationId, u64>;

impl Contents {
    pub fn is_among(&self, versions: &Versions) -> bool {
        versions.get(&self.whole.allocation) == Some(&self.version)
    }
}

/// The views whose allocations must be up to date where `work` runs: all but one that it overwrites whole.
pub fn inputs(work: &Work, size_of: impl Fn(AllocationId) -> u64) -> Vec<View> {
    let is_whole = |view: &View| view.size == size_of(view.allocation);
    match work {
        Work::Fill { to, .. } if is_whole(to) => Vec::new(),
        Work::Copy { from, to } if is_whole(to) => vec![*from],
        _ => work.views(),
    }
}

impl Executor {
    /// Every allocation, with a device that has its contents.
    pub fn allocations(&self) -> impl Iterator<Item = (View, &dyn Device)> {
        let device = |held: &Allocation| &**self.lanes[held.holders[0]].device();
        self.allocations.iter().map(move |(&id, held)| (View::whole(id, held.size), device(held)))
    }

    pub fn contents(&self) -> impl Iterator<Item = Contents> {
        self.allocations.iter().map(|(&id, held)| self.contents_of(id, held, held.holders[0]))
    }

    /// Those that are up to date on the device of `slot`.
    pub fn contents_on(&self, slot: DeviceSlot) -> impl Iterator<Item = Contents> {
        let lane = self.lane(slot);
        let here = self.allocations.iter().filter(move |(_, held)| held.holders.contains(&lane));
        here.map(move |(&id, held)| self.contents_of(id, held, lane))
    }

    /// The [canonical](Self::canonical) slots that have an allocation's contents, in the order in which they got them.
    pub fn holders(&self, id: AllocationId) -> impl Iterator<Item = DeviceSlot> {
        self.allocations.get(&id).into_iter().flat_map(|held| &held.holders).map(|&lane| self.slot_of(lane))
    }

    pub fn size_of(&self, id: AllocationId) -> u64 {
        self.allocations.get(&id).map_or(0, |held| held.size)
    }

    /// How long so many bytes took from one device to the other, or else on the way back.
    pub fn crossing_time(&self, from: DeviceSlot, to: DeviceSlot, bytes: u64) -> Option<Duration> {
        let measured = |from, to| self.crossings.get(&(self.lane(from), self.lane(to), bytes))?.best();
        measured(from, to).or_else(|| measured(to, from))
    }

    pub fn take_moved(&mut self) -> bool {
        mem::take(&mut self.has_moved)
    }

    /// No command that uses it may be under way.
    pub fn free(&mut self, id: AllocationId) {
        if self.allocations.remove(&id).is_some() {
            for lane in &mut self.lanes {
                lane.users.remove(&id);
                lane.device().free(id);
            }
            self.has_moved = true;
        }
    }

    /// A device that has the allocation's contents, and can lend them without waiting for a kernel.
    pub fn lender(&self, id: AllocationId) -> Option<Arc<dyn Device>> {
        let lane = self.allocations.get(&id)?.holders.iter().find(|&&lane| self.can_lend(lane))?;
        Some(self.lanes[*lane].device().clone())
    }

    /// Notes that a command writes to the copy of a [lender](Self::lender).
    pub fn note_write(&mut self, to: View, writer: CommandId, lender: &dyn Device) {
        if let Some(lane) = self.lane_of(&lender.info().uuid) {
            self.mark_written(&[to], lane, writer);
            self.steps += 1;
        }
    }

    pub(super) fn allocate(
        &mut self,
        id: AllocationId,
        size: u64,
        lane: usize,
        writer: CommandId,
    ) -> Result<(), DeviceError> {
        self.lanes[lane].device().allocate(id, size)?;
        self.version += 1;
        self.allocations.entry(id).or_insert(Allocation {
            size,
            holders: vec![lane],
            version: self.version,
            writer,
        });
        self.has_moved = true;
        Ok(())
    }

    pub(super) fn holder(&self, id: AllocationId) -> Option<usize> {
        self.allocations.get(&id).map(|held| held.holders[0])
    }

    pub(super) fn mark_written(&mut self, views: &[View], lane: usize, writer: CommandId) {
        for view in views {
            let Some(held) = self.allocations.get_mut(&view.allocation) else { continue };
            self.version += 1;
            (held.version, held.writer) = (self.version, writer);
            if held.holders != [lane] {
                (held.holders, self.has_moved) = (vec![lane], true);
            }
        }
    }

    /// The inputs of `work` that are stale on `lane`, each with the lane to get it from.
    pub(super) fn stale(&self, work: &Work, lane: usize) -> BTreeMap<AllocationId, usize> {
        let source = |view: View| {
            let held = self.allocations.get(&view.allocation).filter(|held| !held.holders.contains(&lane))?;
            Some((view.allocation, *held.holders.iter().min_by_key(|&&holder| !self.can_lend(holder))?))
        };
        inputs(work, |id| self.size_of(id)).into_iter().filter_map(source).collect()
    }

    /// Gives `lane` room for all that `work` uses, and the contents of its inputs.
    pub(super) fn fetch(&mut self, work: &Work, lane: usize) -> Result<(), DeviceError> {
        if self.lanes.len() == 1 {
            return Ok(());
        }
        let device = self.lanes[lane].device().clone();
        for View { allocation, .. } in work.views() {
            if let Some(held) = self.allocations.get(&allocation).filter(|held| !held.holders.contains(&lane))
            {
                device.allocate(allocation, held.size)?;
            }
        }
        for (id, source) in self.stale(work, lane) {
            let size = self.size_of(id);
            let took = self.carry(View::whole(id, size), source, &*device, |_| {})?;
            self.crossings.entry((source, lane, size)).or_default().record(took);
            self.allocations.entry(id).and_modify(|held| held.holders.push(lane));
            self.has_moved = true;
        }
        Ok(())
    }

    pub(super) fn carry(
        &self,
        whole: View,
        from: usize,
        to: &dyn Device,
        on_piece: impl Fn(u64) + Sync,
    ) -> Result<Duration, DeviceError> {
        let (left, arrived) = transfer::between(&**self.lanes[from].device(), to, whole, |bytes| {
            on_piece(bytes);
            Ok::<_, DeviceError>(())
        })?;
        self.telemetry.moved(Direction::ToHost, &left);
        self.telemetry.moved(Direction::ToDevice, &arrived);
        Ok(left.elapsed)
    }

    fn contents_of(&self, id: AllocationId, held: &Allocation, lane: usize) -> Contents {
        Contents {
            whole: View::whole(id, held.size),
            device: self.lanes[lane].device().clone(),
            version: held.version,
            is_being_written: (0..self.lanes.len()).any(|lane| self.is_pending_on(lane, held.writer)),
        }
    }
}
