//! How a program's process and its run reach each other.
//!
//! Messages go through two rings in shared memory, so that a busy pair makes no system call. A socket wakes a run that
//! sleeps, and tells each side of the other's death. Buffers' contents go through neither: the run copies them
//! straight from and to the program's memory.

mod client;
mod frames;
mod memory;
#[cfg(test)]
mod mutation;
mod server;
mod shared;
#[cfg(test)]
mod tests;

use std::io;
use std::os::unix::net::UnixStream;

use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::{Pid, geteuid};

pub use client::{Client, Lost};
pub use frames::Malformed;
pub use memory::ProcessMemory;
pub use server::{Doorbell, Peer};

/// The process at the other end, if it is this user's. No file's mode guards an abstract socket.
fn own_process(socket: &UnixStream) -> io::Result<Pid> {
    let other = getsockopt(socket, sockopt::PeerCredentials)?;
    let is_own = other.uid() == geteuid().as_raw();
    is_own.then(|| Pid::from_raw(other.pid())).ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}
