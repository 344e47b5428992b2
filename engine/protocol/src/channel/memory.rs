//! The run's way to a program's memory.
//!
//! The system copies between the processes. Where it forbids that, as Yama's stricter modes do, a thread of the
//! program relays the bytes through a socket. So it does once the program's first thread has exited, when the system
//! says that there is no such process.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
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
/// The byte that ends each run of the relay.
const CARRIED: u8 = 0;
const FAULTED: u8 = 1;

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
                Err(Errno::EPERM | Errno::ENOSYS | Errno::ESRCH) => {
                    self.read_by_relay(runs, &mut into[place])
                }
                copied => copied,
            }
        })
    }

    pub fn write(&self, to: Host, offset: u64, data: &[u8]) -> nix::Result<()> {
        in_batches(to, offset, data.len(), |runs, place| {
            match process_vm_writev(self.pid, &[IoSlice::new(&data[place.clone()])], runs) {
                Err(Errno::EPERM | Errno::ENOSYS | Errno::ESRCH) => self.write_by_relay(runs, &data[place]),
                copied => copied,
            }
        })
    }

    pub(super) fn read_by_relay(&self, runs: &[RemoteIoVec], into: &mut [u8]) -> nix::Result<usize> {
        self.relay(READ, runs, |relay, place| relay.read_exact(&mut into[place]))
    }

    pub(super) fn write_by_relay(&self, runs: &[RemoteIoVec], data: &[u8]) -> nix::Result<usize> {
        self.relay(WRITE, runs, |relay, place| relay.write_all(&data[place]))
    }

    fn relay(
        &self,
        verb: u64,
        runs: &[RemoteIoVec],
        mut carry: impl FnMut(&mut UnixStream, std::ops::Range<usize>) -> io::Result<()>,
    ) -> nix::Result<usize> {
        let relay = &mut *self.relay.lock().unwrap_or_else(PoisonError::into_inner);
        runs.iter().try_fold(0, |done, run| {
            let (order, mut end) = ([verb, run.base as u64, run.len as u64].map(u64::to_ne_bytes), [FAULTED]);
            relay
                .write_all(order.as_flattened())
                .and_then(|()| carry(relay, done..done + run.len))
                .and_then(|()| relay.read_exact(&mut end))
                .map_err(|_| Errno::ESRCH)?;
            if end == [CARRIED] { Ok(done + run.len) } else { Err(Errno::EFAULT) }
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

/// The program's side of the relay. It returns when the run is gone.
pub(super) fn lend(relay: &UnixStream) {
    while obey(relay).is_ok() {}
    let _ = relay.shutdown(Shutdown::Both);
}

#[allow(unsafe_code)]
fn obey(mut relay: &UnixStream) -> io::Result<()> {
    let mut order = [[0; 8]; 3];
    relay.read_exact(order.as_flattened_mut())?;
    let [verb, mut address, mut left] = order.map(u64::from_ne_bytes);
    while left > 0 {
        let (socket, place) = (relay.as_raw_fd(), address as *mut libc::c_void);
        // SAFETY: the program has handed this memory over with a command, and the system checks the address.
        let count = Errno::result(unsafe {
            match verb {
                READ => libc::send(socket, place, left as usize, libc::MSG_NOSIGNAL),
                _ => libc::recv(socket, place, left as usize, 0),
            }
        });
        match count {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => (address, left) = (address + count as u64, left - count as u64),
            Err(Errno::EINTR) => {}
            Err(Errno::EFAULT) => break,
            Err(errno) => return Err(errno.into()),
        }
    }
    // The run hears of a fault only after as many bytes as it has named.
    match verb {
        READ => io::copy(&mut io::repeat(0).take(left), &mut relay)?,
        _ => io::copy(&mut relay.take(left), &mut io::sink())?,
    };
    relay.write_all(&[if left == 0 { CARRIED } else { FAULTED }])
}
