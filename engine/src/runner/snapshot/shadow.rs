//! A copy of a segment on the segment's own device.

use std::sync::Arc;

use clferry_protocol::{View, Work};

use crate::device::{Device, DeviceError, Pending, Queue, ids};

pub struct Shadow {
    device: Arc<dyn Device>,
    view: View,
}

impl Shadow {
    pub fn new(device: Arc<dyn Device>, size: u64) -> Result<Self, DeviceError> {
        let id = ids::new_allocation();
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
