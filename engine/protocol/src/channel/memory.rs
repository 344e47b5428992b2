//! The run's way to a program's memory.
//!
//! The system copies between the processes. Where it forbids that, as Yama's stricter modes do, a thread of the
//! program relays the bytes through a socket.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use nix::errno::Errno;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use crate::wire::Host;

/// What one system call takes.
const MOST_RUNS: usize = 1024;
const READ: u64 = 0;
const WRITE: u64 = 1;

/// Its errors are `ESRCH` for a process that is gone, and `EFAULT` for memory that it does not have.
pub struct ProcessMemory {
    pid: Pid,
    relay: Mutex<UnixStream>,
}

impl ProcessMemory {
    pub(super) fn new(pid: Pid, relay: UnixStream) -> Self {
        Self { pid, relay: Mutex::new(relay) }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Fills `into` from `offset` bytes into `from`.
    pub fn read(&self, from: Host, offset: u64, into: &mut [u8]) -> nix::Result<()> {
        in_batches(from, offset, into.len(), |runs, place| {
            match process_vm_readv(self.pid, &mut [IoSliceMut::new(&mut into[place.clone()])], runs) {
                Err(Errno::EPERM | Errno::ENOSYS) => self.read_by_relay(runs, &mut into[place]),
                copied => copied,
            }
        })
    }

    pub fn write(&self, to: Host, offset: u64, data: &[u8]) -> nix::Result<()> {
        in_batches(to, offset, data.len(), |runs, place| {
            match process_vm_writev(self.pid, &[IoSlice::new(&data[place.clone()])], runs) {
                Err(Errno::EPERM | Errno::ENOSYS) => self.write_by_relay(runs, &data[place]),
                copied => copied,
            }
        })
    }

    pub(super) fn read_by_relay(&self, runs: &[RemoteIoVec], into: &mut [u8]) -> nix::Result<usize> {
        self.relay(READ, runs, |relay, place| relay.read_exact(&mut into[place]))
    }

    pub(super) fn write_by_relay(&self, runs: &[RemoteIoVec], data: &[u8]) -> nix::Result<usize> {
        self.relay(WRITE, runs, |relay, place| {
            relay.write_all(&data[place]).and_then(|()| relay.read_exact(&mut [0]))
        })
    }

    fn relay(
        &self,
        verb: u64,
        runs: &[RemoteIoVec],
        mut carry: impl FnMut(&mut UnixStream, std::ops::Range<usize>) -> io::Result<()>,
    ) -> nix::Result<usize> {
        let relay = &mut *self.relay.lock().unwrap_or_else(PoisonError::into_inner);
        runs.iter().try_fold(0, |done, run| {
            let order = [verb, run.base as u64, run.len as u64].map(u64::to_ne_bytes);
            let carried =
                relay.write_all(order.as_flattened()).and_then(|()| carry(relay, done..done + run.len));
            carried.map(|()| done + run.len).map_err(|_| Errno::ESRCH)
        })
    }
}

fn in_batches(
    host: Host,
    offset: u64,
    length: usize,
    mut copy: impl FnMut(&[RemoteIoVec], std::ops::Range<usize>) -> nix::Result<usize>,
) -> nix::Result<()> {
    let mut done = 0;
    // A call may stop short, and then the next one tells why.
    while done < length {
        let runs = host.runs(offset + done as u64, (length - done) as u64).take(MOST_RUNS);
        let runs =
            Vec::from_iter(runs.map(|(base, len)| RemoteIoVec { base: base as usize, len: len as usize }));
        match copy(&runs, done..done + runs.iter().map(|run| run.len).sum::<usize>())? {
            0 => return Err(Errno::EFAULT),
            count => done += count,
        }
    }
    Ok(())
}

/// The program's side of the relay. It returns when the run is gone, or has named memory that is not there.
#[allow(unsafe_code)]
pub(super) fn lend(mut relay: &UnixStream) -> io::Result<()> {
    let mut order = [[0; 8]; 3];
    let lent = loop {
        if let Err(error) = relay.read_exact(order.as_flattened_mut()) {
            break error;
        }
        let [verb, mut address, mut left] = order.map(u64::from_ne_bytes);
        while left > 0 {
            let (socket, place) = (relay.as_raw_fd(), address as *mut libc::c_void);
            // SAFETY: the program has handed this memory over with a command, and the system checks the address.
            let count = unsafe {
                match verb {
                    READ => libc::send(socket, place, left as usize, libc::MSG_NOSIGNAL),
                    _ => libc::recv(socket, place, left as usize, 0),
                }
            };
            let Ok(count @ 1..) = u64::try_from(count) else { break };
            (address, left) = (address + count, left - count);
        }
        if left > 0 || verb == WRITE && relay.write_all(&[0]).is_err() {
            break io::Error::last_os_error();
        }
    };
    relay.shutdown(std::net::Shutdown::Both).and(Err(lent))
}
