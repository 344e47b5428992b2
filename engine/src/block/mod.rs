//! A device for one rank's block of a global array, and kernels that work on it. `docs/global-arrays.md` describes it.

mod memory;
mod program;
mod shuttle;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use clferry_protocol::Program;

pub use self::memory::DeviceBlock;
pub use self::program::{Argument, BlockProgram};

use self::program::Built;
use crate::device::{self, Device, DeviceError, DeviceInfo};

/// An open device. It stays open while any of its blocks or programs exists.
#[derive(Clone)]
pub struct BlockDevice(Arc<Open>);

struct Open {
    device: Arc<dyn Device>,
    /// For allocations and programs.
    next_id: AtomicU32,
    shuttle_kernels: OnceLock<Result<Built, DeviceError>>,
}

impl BlockDevice {
    /// By its id, uuid or kind, as `clferry devices` lists them.
    pub fn open(wanted: &str) -> Result<Self, DeviceError> {
        let device = device::open(device::select(&device::discover().devices, Some(wanted))?)?;
        Ok(Self(Arc::new(Open { device, next_id: AtomicU32::new(0), shuttle_kernels: OnceLock::new() })))
    }

    pub fn info(&self) -> &DeviceInfo {
        self.0.device.info()
    }

    /// So many bytes of zeros.
    pub fn allocate(&self, bytes: usize) -> Result<DeviceBlock, DeviceError> {
        DeviceBlock::new(&self.0, bytes)
    }

    /// From OpenCL C and its build options.
    pub fn build(&self, source: &str, options: &str) -> Result<BlockProgram, DeviceError> {
        BlockProgram::new(&self.0, &Program { source: source.into(), options: options.into() })
    }
}

impl Open {
    fn new_id(&self) -> u32 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    fn refuse(&self, action: impl Into<String>, cause: impl Into<String>) -> DeviceError {
        DeviceError::Refused {
            device: self.device.info().id.clone(),
            action: action.into(),
            cause: cause.into(),
        }
    }
}
