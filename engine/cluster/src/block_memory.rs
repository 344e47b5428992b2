//! All that a global array knows of a device.

use std::ops::Range;

pub type MemoryError = Box<dyn std::error::Error + Send + Sync>;

/// A device's copy of one rank's block of a global array.
///
/// A transfer names *runs*: ranges of bytes within the memory, none empty and no two overlapping. On the host they lie
/// end to end, in the order given. It has ended when the call returns.
pub trait BlockMemory {
    /// In bytes.
    fn size(&self) -> usize;

    /// Changes whenever anything but [`Self::write`] may have changed the memory.
    fn version(&self) -> u64;

    fn read(&self, runs: &[Range<usize>], into: &mut [u8]) -> Result<(), MemoryError>;

    fn write(&self, runs: &[Range<usize>], from: &[u8]) -> Result<(), MemoryError>;
}
