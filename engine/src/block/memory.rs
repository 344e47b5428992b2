//! A block's memory on its device.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use clferry_cluster::{BlockMemory, MemoryError};
use clferry_protocol::{AllocationId, View};
use parking_lot::Mutex;

use super::Open;
use super::shuttle::Shuttle;
use crate::device::{DeviceError, transfer};

/// Memory that an array can attach and a kernel can take. Clones are the same memory.
#[derive(Clone)]
pub struct DeviceBlock(Arc<Shared>);

struct Shared {
    allocation: Allocation,
    version: AtomicU64,
    /// Those of the latest scattered read and write. Each ghost update asks for the same runs again.
    outward: Mutex<Option<Shuttle>>,
    inward: Mutex<Option<Shuttle>>,
}

/// Freed when it is dropped.
pub(super) struct Allocation {
    pub open: Arc<Open>,
    pub view: View,
}

impl Allocation {
    pub fn new(open: &Arc<Open>, bytes: usize) -> Result<Self, DeviceError> {
        let view = View::whole(AllocationId(open.new_id()), bytes as u64);
        // A rank may have no block, and no driver allocates nothing.
        open.device.allocate(view.allocation, view.size.max(1))?;
        Ok(Self { open: open.clone(), view })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.open.device.free(self.view.allocation);
    }
}

impl DeviceBlock {
    pub(super) fn new(open: &Arc<Open>, bytes: usize) -> Result<Self, DeviceError> {
        let (version, outward, inward) = Default::default();
        Ok(Self(Arc::new(Shared { allocation: Allocation::new(open, bytes)?, version, outward, inward })))
    }

    pub(super) fn allocation(&self) -> &Allocation {
        &self.0.allocation
    }

    pub(super) fn note_write(&self) {
        self.0.version.fetch_add(1, Ordering::Relaxed);
    }

    /// Has `transfer` move a view in which the runs lie end to end, and gives it the shuttle if that view is one's.
    fn packed(
        &self,
        latest: &Mutex<Option<Shuttle>>,
        runs: &[Range<usize>],
        bytes: usize,
        transfer: impl FnOnce(View, Option<&Shuttle>) -> Result<(), DeviceError>,
    ) -> Result<(), MemoryError> {
        let Allocation { open, view } = self.allocation();
        let is_inside = |run: &Range<usize>| run.start < run.end && run.end <= self.size();
        if !runs.iter().all(is_inside) || runs.iter().map(Range::len).sum::<usize>() != bytes {
            return Err(open
                .refuse("move a block's bytes", "the runs do not fit the block or the buffer")
                .into());
        }
        match runs {
            [] => {}
            [run] => transfer(view.slice(run.start as u64, bytes as u64), None)?,
            _ => {
                let mut latest = latest.lock();
                let shuttle = latest.take().filter(|it| it.serves(runs));
                let shuttle =
                    latest.insert(shuttle.map_or_else(|| Shuttle::new(self.allocation(), runs), Ok)?);
                transfer(shuttle.packed(), Some(shuttle))?;
            }
        }
        Ok(())
    }
}

impl BlockMemory for DeviceBlock {
    fn size(&self) -> usize {
        self.allocation().view.size as usize
    }

    fn version(&self) -> u64 {
        self.0.version.load(Ordering::Relaxed)
    }

    fn read(&self, runs: &[Range<usize>], into: &mut [u8]) -> Result<(), MemoryError> {
        self.packed(&self.0.outward, runs, into.len(), |view, shuttle| {
            shuttle.map_or(Ok(()), Shuttle::pack)?;
            transfer::read(&*self.allocation().open.device, view, into).map(drop)
        })
    }

    fn write(&self, runs: &[Range<usize>], from: &[u8]) -> Result<(), MemoryError> {
        self.packed(&self.0.inward, runs, from.len(), |view, shuttle| {
            transfer::write(&*self.allocation().open.device, view, from)?;
            shuttle.map_or(Ok(()), Shuttle::unpack)
        })
    }
}
