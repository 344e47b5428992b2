//! How a program's process and its run reach each other.
//!
//! Messages go through two rings in shared memory, so that a busy pair makes no system call. A socket wakes a run that
//! sleeps, and tells each side of the other's death. Buffers' contents go through neither: the run copies them
//! straight from and to the program's memory.

mod client;
mod frames;
mod memory;
mod server;
mod shared;
#[cfg(test)]
mod tests;

pub use client::{Client, Lost};
pub use frames::Malformed;
pub use memory::ProcessMemory;
pub use server::{Doorbell, Peer};
