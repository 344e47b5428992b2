//! The paths of a run, bare, for the benchmarks.

mod rig;

use std::sync::Arc;

use clferry_protocol::{AllocationId, View};

pub use self::rig::{Form, LaunchTime, Rig, cpu_build_time};
use super::{Device, DeviceError, DeviceInfo, transfer};

pub struct Allocation {
    device: Arc<dyn Device>,
    whole: View,
}

impl Allocation {
    pub fn new(device: &DeviceInfo, size: u64) -> Result<Self, DeviceError> {
        let (device, whole) = (super::open(device)?, View::whole(AllocationId(0), size));
        device.allocate(whole.allocation, size)?;
        Ok(Self { device, whole })
    }

    pub fn write(&self, data: &[u8]) -> Result<(), DeviceError> {
        transfer::write(&*self.device, self.whole, data).map(drop)
    }

    pub fn read(&self, into: &mut [u8]) -> Result<(), DeviceError> {
        transfer::read(&*self.device, self.whole, into).map(drop)
    }

    /// Sends whatever the staging pool holds.
    pub fn write_from_pool(&self) -> Result<(), DeviceError> {
        transfer::write_with(&*self.device, self.whole, |_, _| Ok(())).map(drop)
    }

    /// Brings each piece as far as the staging pool.
    pub fn read_into_pool(&self) -> Result<(), DeviceError> {
        transfer::read_with(&*self.device, self.whole, |_, _| Ok(())).map(drop)
    }
}
