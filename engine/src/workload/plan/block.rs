//! One rank's block of a job: which bytes it has, and which work-items it runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clferry_cluster::job::Partition;
use clferry_protocol::{AllocationId, Arg, Launch, View};

use super::Plan;
use super::grain::Grain;
use super::habits::{Access, BlockCode, Habits};
use super::spread::Rows;
use crate::device::DeviceInfo;
use crate::launch::slab;
use crate::workload::WorkloadError;

/// A block's allocation begins at a multiple of this in the whole buffer, so that every vector stays aligned.
const ALIGNMENT: u64 = 128;
/// This part of a device's memory is left to its driver.
const RESERVE: u64 = 8;

#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub code: Arc<BlockCode>,
    pub partition: Partition,
    pub rank: usize,
    grain: Grain,
    /// By allocation, with its whole size.
    buffers: Vec<(Option<Rows>, u64)>,
    /// By kernel step.
    splits: Vec<Split>,
}

/// How the ranks divide a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Split {
    /// Each runs all of it.
    No,
    /// Each runs what lies over its rows, of so many ids.
    ByRows(u64),
    /// Each takes the next slab whenever it is free.
    Shared,
}

impl Plan {
    /// The plan of one rank. Its steps and buffers stay those of the whole job, while its code and needs are the block's.
    pub(crate) fn on_block(
        &self,
        code: Arc<BlockCode>,
        partition: Partition,
        rank: usize,
    ) -> Result<(Self, Arc<Block>), WorkloadError> {
        let split = |index: usize| {
            let unsplit = if self.syntax().kernels[index].is_shared { Split::Shared } else { Split::No };
            Ok(self.spanning_ids(index)?.map_or(unsplit, Split::ByRows))
        };
        let splits =
            (0..self.calls.len()).map(split).collect::<Result<_, _>>().map_err(|it| self.report(it))?;
        let buffers = self.buffers.iter().enumerate().map(|(at, it)| (self.rows(at), it.bytes)).collect();
        let block = Arc::new(Block { grain: self.grain(&code)?, code, partition, rank, buffers, splits });
        Ok((Self { block: Some(block.clone()), ..self.clone() }, block))
    }

    pub(crate) fn is_on_block(&self) -> bool {
        self.block.is_some()
    }

    /// Whether any buffer is distributed.
    pub(crate) fn has_rows(&self) -> bool {
        (0..self.buffers.len()).any(|buffer| self.rows(buffer).is_some())
    }

    /// How many of the job's `units` fit on a device that so many ranks use.
    pub(crate) fn room_on(&self, device: &DeviceInfo, users: u64, units: u64) -> u64 {
        let (mut fixed, mut unit, mut room) = (0, 0, u64::MAX);
        for (index, buffer) in self.buffers.iter().enumerate() {
            let Some(rows) = self.rows(index) else {
                fixed += buffer.bytes;
                continue;
            };
            let (ghosts, part) = (rows.ghosts.min(rows.count) * rows.bytes * 2, buffer.bytes.div_ceil(units));
            (fixed, unit) = (fixed + ghosts + ALIGNMENT, unit + part);
            room = room.min(device.max_buffer_bytes.saturating_sub(ghosts + ALIGNMENT) / part);
        }
        let usable = (device.memory_bytes - device.memory_bytes / RESERVE) / users;
        room.min(usable.saturating_sub(fixed).checked_div(unit).unwrap_or(u64::MAX))
    }
}

impl Block {
    pub fn allocations(&self) -> impl Iterator<Item = AllocationId> + use<> {
        (0..self.buffers.len() as u32).map(AllocationId)
    }

    pub fn is_distributed(&self, id: AllocationId) -> bool {
        self.rows(id).is_some()
    }

    pub fn has_ghosts(&self, id: AllocationId) -> bool {
        self.rows(id).is_some_and(|rows| rows.ghosts > 0)
    }

    /// Whether every rank holds the same bytes of both.
    pub fn are_alike(&self, one: AllocationId, other: AllocationId) -> bool {
        self.rows(one) == self.rows(other)
    }

    /// Whether the size of a block decides how much a rank has to do.
    pub fn has_split_rows(&self) -> bool {
        self.splits.iter().any(|split| matches!(split, Split::ByRows(_)))
    }

    pub fn split(&self, step: usize) -> Split {
        self.splits[step]
    }

    /// The bytes of the whole buffer that a rank answers for. Rank 0 does for a buffer that all have.
    pub fn owned(&self, id: AllocationId, rank: usize) -> Range<u64> {
        match self.rows(id) {
            Some(rows) => scaled(self.share(rank, rows.count), rows.bytes),
            None => 0..if rank == 0 { self.size(id) } else { 0 },
        }
    }

    /// Those that it has, its ghosts included.
    pub fn held(&self, id: AllocationId, rank: usize) -> Range<u64> {
        let Some(Rows { count, bytes, ghosts }) = self.rows(id) else { return 0..self.size(id) };
        match self.share(rank, count) {
            own if own.is_empty() => 0..0,
            own => scaled(own.start.saturating_sub(ghosts)..own.end.saturating_add(ghosts).min(count), bytes),
        }
    }

    /// What a rank holds of all buffers.
    pub fn held_bytes(&self, rank: usize) -> u64 {
        self.allocations().map(|id| self.held(id, rank)).map(|held| held.end - held.start).sum()
    }

    /// Where this rank has these bytes of the whole buffer.
    pub fn view(&self, allocation: AllocationId, bytes: &Range<u64>) -> View {
        View { allocation, offset: bytes.start - self.origin(allocation), size: bytes.end - bytes.start }
    }

    /// This rank's allocation. An empty block has one too.
    pub fn allocation(&self, id: AllocationId) -> View {
        let size = self.held(id, self.rank).end - self.origin(id);
        View::whole(id, if size == 0 { ALIGNMENT } else { size })
    }

    /// Each allocation of the launch, with what it may do there.
    pub fn accesses(&self, launch: &Launch) -> BTreeMap<AllocationId, Access> {
        let buffer = |arg: &Arg| if let Arg::Buffer(view) = arg { Some(view.allocation) } else { None };
        self.habits(launch).accesses(launch.args.iter().map(buffer))
    }

    /// Whether two ranks that run the whole launch may get different results.
    pub fn is_racy(&self, launch: &Launch) -> bool {
        self.habits(launch).usage.is_racy
    }

    /// This rank's part of a launch of the whole job, if it has any. Of a shared one, it is all.
    pub fn part(&self, step: usize, launch: &Launch) -> Option<Launch> {
        let Split::ByRows(ids) = self.split(step) else { return self.localize(launch, 0..u64::MAX) };
        let (own, is_last) =
            (self.share(self.rank, ids), self.partition.of(self.rank).end == self.grain.units());
        // Work-items past the buffer's end go with its last rows.
        self.localize(launch, own.start..if is_last && !own.is_empty() { u64::MAX } else { own.end })
    }

    /// Into how many slabs a shared launch is cut.
    pub fn slabs(&self, launch: &Launch) -> u64 {
        /// Enough that the last ones end about together.
        const FOR_EACH_RANK: u64 = 32;
        let (groups, _) = self.layers(launch);
        groups.div_ceil(groups.div_ceil(FOR_EACH_RANK * self.partition.ranks() as u64))
    }

    pub fn slab(&self, launch: &Launch, index: u64) -> Option<Launch> {
        let ((groups, height), axis) = (self.layers(launch), usize::from(launch.range.dimensions) - 1);
        let ids = groups.div_ceil(self.slabs(launch)) * height;
        let start = launch.range.offset[axis].saturating_add(index * ids);
        self.localize(launch, start..start.saturating_add(ids))
    }

    /// How many groups the last dimension has, and their size in it.
    fn layers(&self, launch: &Launch) -> (u64, u64) {
        let axis = usize::from(launch.range.dimensions) - 1;
        let height = self.habits(launch).group(&launch.range).map_or(1, |local| local[axis]);
        (launch.range.global[axis] / height, height)
    }

    fn localize(&self, launch: &Launch, ids: Range<u64>) -> Option<Launch> {
        let habits = self.habits(launch);
        let mut part = slab(launch, habits.group(&launch.range), ids, habits.takes_extent)?;
        let mut biases = Vec::new();
        for arg in &mut part.args {
            if let Arg::Buffer(view) = arg {
                *view = self.allocation(view.allocation);
                biases.push(Arg::Value(self.origin(view.allocation).wrapping_neg().to_le_bytes().into()));
            }
        }
        part.args.extend(biases);
        Some(part)
    }

    /// [`Plan::grain`] has found every kernel that a step launches.
    fn habits(&self, launch: &Launch) -> &Habits {
        &self.code.kernels[&*launch.kernel]
    }

    fn origin(&self, id: AllocationId) -> u64 {
        self.held(id, self.rank).start / ALIGNMENT * ALIGNMENT
    }

    fn share(&self, rank: usize, count: u64) -> Range<u64> {
        let units = self.partition.of(rank);
        self.grain.before(units.start, count)..self.grain.before(units.end, count)
    }

    fn rows(&self, id: AllocationId) -> Option<Rows> {
        self.buffers[id.0 as usize].0
    }

    pub fn size(&self, id: AllocationId) -> u64 {
        self.buffers[id.0 as usize].1
    }
}

fn scaled(rows: Range<u64>, bytes: u64) -> Range<u64> {
    rows.start * bytes..rows.end * bytes
}
