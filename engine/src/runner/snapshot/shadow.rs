//! A copy of a segment on the segment's own device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use clferry_protocol::{AllocationId, View, Work};

use crate::device::{Device, DeviceError, Pending, Queue};

/// Shadows take their ids from a range that is far above a job's, and below the probes'.
const FIRST_ID: u32 = 0xC000_0000;
const IDS: u32 = 1 << 28;

pub struct Shadow {
    device: Arc<dyn Device>,
    view: View,
}

impl Shadow {
    pub fn new(device: Arc<dyn Device>, size: u64) -> Result<Self, DeviceError> {
        // The last checkpoint's shadows may not be gone yet.
        static MADE: AtomicU32 = AtomicU32::new(0);
        let id = AllocationId(FIRST_ID + MADE.fetch_add(1, Ordering::Relaxed) % IDS);
        device.allocate(id, size)?;
        Ok(Self { device, view: View::whole(id, size) })
    }

    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    pub fn view(&self) -> View {
        self.view
    }

    pub fn fill_from(&self, from: View) -> Result<Box<dyn Pending>, DeviceError> {
        self.device.submit(Queue::Main, &Work::Copy { from, to: self.view })
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        self.device.free(self.view.allocation);
    }
}
