//! What one rank sends from and receives into: host memory, and perhaps a device behind it.

use memmap2::MmapMut;

use crate::device::{self, DeviceError, DeviceInfo, HostBlock};
use crate::probe::links::{Station, get, put};
use crate::probe::sampling::OSU_LARGEST;
use crate::probe::{End, HostMemory, Plan, Shared};

#[derive(Debug, thiserror::Error)]
pub enum BufferError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error("the host has no memory for the messages: {0}")]
    Host(#[from] std::io::Error),
}

/// Fields drop in order, and pinned memory must go before its device.
pub struct Buffers {
    outgoing: HostBlock,
    incoming: HostBlock,
    device: Option<Shared>,
    pub memory: HostMemory,
    /// Of a message.
    pub largest: u64,
    /// The device's first. The rounds go on without it, since the other rank waits in them.
    pub failure: Option<DeviceError>,
}

impl Buffers {
    /// They begin on a page, as OSU's do.
    pub fn on_host(plan: &Plan) -> Result<Self, BufferError> {
        let largest = plan.largest_within(OSU_LARGEST, 1);
        let block = || {
            let mut block = MmapMut::map_anon(largest as usize)?;
            block.fill(b'a');
            Ok::<HostBlock, BufferError>(Box::new(block))
        };
        let (outgoing, incoming, memory) = (block()?, block()?, HostMemory::Pageable);
        Ok(Self { outgoing, incoming, device: None, memory, largest, failure: None })
    }

    pub fn on_device(device: &DeviceInfo, plan: &Plan) -> Result<Self, BufferError> {
        let plan = Plan { most_bytes: plan.most_bytes.min(OSU_LARGEST), ..plan.clone() };
        let Station { mut blocks, largest, device } = Station::new(device::open(device)?, &plan)?;
        let (memory, [outgoing, incoming]) = blocks.swap_remove(0);
        Ok(Self { outgoing, incoming, device: Some(device), memory, largest, failure: None })
    }

    pub fn end(&self) -> End {
        self.device.as_ref().map_or_else(End::host, |device| End::of(device.info()))
    }

    /// The bytes to send, and the room to receive.
    pub fn message(&mut self, size: u64) -> (&[u8], &mut [u8]) {
        let size = size as usize;
        (&(*self.outgoing).as_mut()[..size], &mut (*self.incoming).as_mut()[..size])
    }

    /// Brings so many messages from the device, before they are sent.
    pub fn fetch(&mut self, size: u64, count: u32) {
        if let (Some(device), None) = (&self.device, &self.failure) {
            self.failure = device.exchange(None, Some(get((*self.outgoing).as_mut(), size)), count).err();
        }
    }

    /// Takes so many messages to the device, after they were received.
    pub fn deliver(&mut self, size: u64, count: u32) {
        if let (Some(device), None) = (&self.device, &self.failure) {
            self.failure = device.exchange(Some(put((*self.incoming).as_mut(), size)), None, count).err();
        }
    }
}
