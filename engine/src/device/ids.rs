//! Who names what on a device. A job and the engine share one, and none of their ids may meet.
//!
//! A job's own allocations lie below 2^30, and its programs below 2^31.

use std::sync::atomic::{AtomicU32, Ordering};

use clferry_protocol::{AllocationId, ProgramId};

/// A workload has one program.
pub const WORKLOAD: ProgramId = ProgramId(0);
/// A launch of this program calls the task of its kernel's name, whatever its range. A program's builds follow it.
pub const TASKS: ProgramId = ProgramId(1);

const FIRST_OWN: u32 = 1 << 31;

/// For what the engine keeps beside a job's buffers: stop flags, snapshots, probes.
pub fn new_allocation() -> AllocationId {
    AllocationId(next())
}

/// For generated code and probes.
pub fn new_program() -> ProgramId {
    ProgramId(next())
}

fn next() -> u32 {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    FIRST_OWN | GIVEN.fetch_add(1, Ordering::Relaxed)
}
