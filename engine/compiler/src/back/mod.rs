//! From the IR to what a device runs.

pub mod cpu;
pub mod opencl;
mod schedule;
pub mod ve;
