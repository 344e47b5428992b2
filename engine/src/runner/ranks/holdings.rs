//! Lets rank 0 read and write whole buffers, as one process would. So a checkpoint does not tell how many ranks made it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clferry_cluster::job::{Channel, Team};
use clferry_protocol::{AllocationId, DeviceSlot, Op, View};
use parking_lot::Mutex;

use super::acts::Tally;
use super::moves::overlap;
use super::orders::{Order, await_cargo};
use super::part::Part;
use crate::device::{Device, DeviceError, host_memory, transfer};
use crate::runner::JobError;
use crate::runner::checkpointer::memory_limit;
use crate::runner::executor::Executor;
use crate::runner::snapshot::Spool;
use crate::runner::stream::Stream;
use crate::workload::Block;

/// What one rank answers for, as it was when the ranks stood still.
pub struct Holdings {
    block: Arc<Block>,
    kept: Kept,
}

enum Kept {
    /// Each with its place in the whole buffer.
    Copies(BTreeMap<AllocationId, (Range<u64>, Spool)>),
    OnDevice(Arc<dyn Device>),
}

/// All ranks' holdings. They let go when it is dropped.
pub struct Gathered {
    team: Arc<Team>,
    own: Arc<Holdings>,
    unreduced: BTreeMap<AllocationId, Tally>,
    /// By rank. Answers are told apart by their order.
    turns: Vec<Mutex<()>>,
}

impl Part {
    /// Without a copy, the rank stands still for as long as the result is held.
    pub(super) fn keep(&self, executor: &Executor, may_copy: bool) -> Result<Arc<Holdings>, DeviceError> {
        let (block, device) = (self.block.clone(), executor.device(DeviceSlot::HOME));
        let answered = |id| {
            if self.debts.unreduced.contains_key(&id) {
                0..block.size(id)
            } else {
                block.owned(id, block.rank)
            }
        };
        let ranges =
            Vec::from_iter(block.allocations().map(|id| (id, answered(id))).filter(|(_, it)| !it.is_empty()));
        let size: u64 = ranges.iter().map(|(_, bytes)| bytes.end - bytes.start).sum();
        // The node's other ranks make their copies at the same moment.
        let neighbours = (0..self.team.ranks()).filter(|&other| self.team.shares_node(other)).count() as u64;
        let fits = size <= memory_limit().unwrap_or_default() && !host_memory::lacks(2 * size * neighbours);
        let room = |(id, bytes): (AllocationId, Range<u64>)| {
            let spool = Spool::new(bytes.end - bytes.start).ok()?;
            Some((id, (bytes, spool)))
        };
        let copies: Option<BTreeMap<_, _>> =
            (may_copy && fits).then(|| ranges.into_iter().map(room).collect()).flatten();
        let Some(mut copies) = copies else {
            let lent = Arc::new(Holdings { block, kept: Kept::OnDevice(device.clone()) });
            *self.lent.lock() = Arc::downgrade(&lent);
            return Ok(lent);
        };
        for (&id, (bytes, spool)) in &mut copies {
            transfer::read(&**device, block.view(id, bytes), spool.bytes_mut())?;
        }
        Ok(Arc::new(Holdings { block, kept: Kept::Copies(copies) }))
    }

    /// All ranks must stand still at one step.
    pub fn gather(&self, executor: &Executor, may_copy: bool) -> Result<Gathered, DeviceError> {
        let (team, unreduced) = (self.team.clone(), self.debts.unreduced.clone());
        Order::Keep { may_copy }.send_to(&team, 1..team.ranks());
        let own =
            self.keep(executor, may_copy).inspect_err(|_| Order::Release.send_to(&team, 1..team.ranks()))?;
        let turns = (0..team.ranks()).map(|_| Mutex::default()).collect();
        Ok(Gathered { team, own, unreduced, turns })
    }
}

impl Holdings {
    /// Whether they would outlast a fault of the device.
    pub(super) fn are_copies(&self) -> bool {
        matches!(self.kept, Kept::Copies(_))
    }

    pub(super) fn read(&self, id: AllocationId, bytes: &Range<u64>) -> Result<Vec<u8>, DeviceError> {
        match &self.kept {
            Kept::Copies(copies) => {
                let (Range { start, .. }, copy) = &copies[&id];
                Ok(copy.bytes()[(bytes.start - start) as usize..(bytes.end - start) as usize].to_vec())
            }
            Kept::OnDevice(device) => {
                let mut read = vec![0; (bytes.end - bytes.start) as usize];
                transfer::read(&**device, self.block.view(id, bytes), &mut read).map(|_| read)
            }
        }
    }
}

impl Gathered {
    pub fn buffers(&self) -> impl Iterator<Item = View> {
        self.own.block.allocations().map(|id| View::whole(id, self.own.block.size(id)))
    }

    /// Many may run at once.
    pub fn read(&self, from: View, into: &mut [u8]) -> Result<(), JobError> {
        let (id, wanted) = (from.allocation, from.offset..from.offset + from.size);
        for rank in 0..self.team.ranks() {
            if let Some(tally) = self.unreduced.get(&id).filter(|_| rank > 0) {
                tally.merge(from.offset, into, &self.fetch(rank, id, wanted.clone())?);
            } else if let Some(bytes) = overlap(&self.own.block.owned(id, rank), &wanted) {
                let place = (bytes.start - from.offset) as usize..(bytes.end - from.offset) as usize;
                into[place].copy_from_slice(&self.fetch(rank, id, bytes)?);
            }
        }
        Ok(())
    }

    fn fetch(&self, rank: usize, allocation: AllocationId, bytes: Range<u64>) -> Result<Vec<u8>, JobError> {
        if rank == 0 {
            return Ok(self.own.read(allocation, &bytes)?);
        }
        let _turn = self.turns[rank].lock();
        Order::Fetch { allocation, bytes }.send(&self.team, rank);
        await_cargo(&self.team, rank)
    }
}

impl Drop for Gathered {
    fn drop(&mut self) {
        Order::Release.send_to(&self.team, 1..self.team.ranks());
    }
}

/// Gives bytes of a whole buffer to every rank that holds some of them. No rank may have begun a step.
pub fn pour(part: &Part, stream: &mut Stream, to: View, data: &[u8]) -> Result<(), JobError> {
    let (Part { team, block, .. }, allocation) = (part, to.allocation);
    let held =
        |rank| Some((rank, overlap(&block.held(allocation, rank), &(to.offset..to.offset + to.size))?));
    let holders = Vec::from_iter((0..team.ranks()).rev().filter_map(held));
    for (rank, bytes) in holders.iter().cloned() {
        let data = &data[(bytes.start - to.offset) as usize..(bytes.end - to.offset) as usize];
        if rank == 0 {
            stream.execute(DeviceSlot::HOME, Op::Write { to: block.view(allocation, &bytes), data })?;
        } else {
            Order::Load { allocation, bytes }.send(team, rank);
            team.send(rank, Channel::Cargo, data.to_vec());
        }
    }
    holders.iter().filter(|(rank, _)| *rank > 0).try_for_each(|&(rank, _)| await_cargo(team, rank).map(drop))
}
