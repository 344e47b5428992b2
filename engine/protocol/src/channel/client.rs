//! The program's end.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, thread};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, send};

use super::frames::Frames;
use super::memory;
use super::shared::Shared;
use crate::wire::{Reply, Request};

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(100);
/// Beside a GPU. After this long, that cost is lost in the wait.
const LONG_SPIN: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the run's process is gone")]
pub struct Lost;

pub struct Client {
    shared: Shared,
    doorbell: UnixStream,
    relay: UnixStream,
    outgoing: Mutex<Frames>,
    incoming: Mutex<Frames>,
    is_lost: AtomicBool,
}

impl Client {
    /// `socket` is a name in the abstract namespace. A thread must then be given to [`Self::attend`].
    pub fn connect(socket: &Path) -> io::Result<Self> {
        let doorbell =
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket.as_os_str().as_bytes())?)?;
        super::own_process(&doorbell)?;
        let [memory, relay] = receive_descriptors(&doorbell)?;
        let (outgoing, incoming, is_lost) = Default::default();
        Ok(Self {
            shared: Shared::map(&File::from(memory))?,
            doorbell,
            relay: relay.into(),
            outgoing,
            incoming,
            is_lost,
        })
    }

    /// Lends this process's memory to a run that may not read it, and returns once the run is gone.
    pub fn attend(&self) {
        memory::lend(&self.relay);
        self.is_lost.store(true, SeqCst);
        self.notify();
    }

    /// The run takes the process for alive while any copy of these is open.
    pub fn sockets(&self) -> [RawFd; 2] {
        [self.doorbell.as_raw_fd(), self.relay.as_raw_fd()]
    }

    /// Waits while the run is far behind.
    pub fn send(&self, request: &Request) -> Result<(), Lost> {
        let mut outgoing = self.outgoing.lock().unwrap_or_else(PoisonError::into_inner);
        outgoing.push(request);
        let mut flush = || {
            if outgoing.flush(&self.shared.requests) {
                self.wake_run();
            }
            outgoing.is_empty().then_some(())
        };
        self.check()?;
        flush().map_or_else(|| self.wait(false, flush), Ok)
    }

    /// The next reply, if there is one.
    pub fn receive(&self) -> Result<Option<Reply>, Lost> {
        let mut incoming = self.incoming.lock().unwrap_or_else(PoisonError::into_inner);
        let next = incoming.next(&self.shared.replies, || self.wake_run());
        if next.is_err() {
            self.is_lost.store(true, SeqCst);
        }
        next.ok().flatten().map_or_else(|| self.check().map(|()| None), |reply| Ok(Some(reply)))
    }

    /// Asks `ready` until it gives something: now, after each reply and after each [`Self::notify`].
    /// If somebody `is_waiting` for that, both processes keep their cores for a while.
    pub fn wait<T>(&self, is_waiting: bool, mut ready: impl FnMut() -> Option<T>) -> Result<T, Lost> {
        let began = Instant::now();
        let spin = match (is_waiting, self.shared.may_spin.load(Relaxed)) {
            (false, _) => Duration::ZERO,
            (true, 0) => SPIN,
            (true, _) => LONG_SPIN,
        };
        self.shared.waiters.0.fetch_add(is_waiting.into(), SeqCst);
        let result = loop {
            let seen = self.shared.bell.0.load(SeqCst);
            if let Some(result) = ready().map(Ok).or_else(|| self.check().err().map(Err)) {
                break result;
            }
            while !(0..32).inspect(|_| hint::spin_loop()).any(|_| self.shared.bell.0.load(SeqCst) != seen) {
                if began.elapsed() < spin { thread::yield_now() } else { self.shared.sleep(seen) }
            }
        };
        self.shared.waiters.0.fetch_sub(is_waiting.into(), SeqCst);
        result
    }

    /// Has all who wait look again.
    pub fn notify(&self) {
        self.shared.ring_bell();
    }

    /// Whether the run asks for the next mark.
    pub fn wants_mark(&self) -> bool {
        self.shared.wants_mark.load(Relaxed) != 0
    }

    /// Tells the run that the end of this process is no accident.
    pub fn take_leave(&self) {
        self.shared.is_leaving.store(1, SeqCst);
    }

    pub fn check(&self) -> Result<(), Lost> {
        if self.is_lost.load(SeqCst) { Err(Lost) } else { Ok(()) }
    }

    fn wake_run(&self) {
        if self.shared.run_sleeps.0.load(SeqCst) != 0 && self.shared.run_sleeps.0.swap(0, SeqCst) != 0 {
            // SIGPIPE would kill the program. A run that is gone is noticed elsewhere.
            let _ = send(self.doorbell.as_raw_fd(), &[0], MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT);
        }
    }
}

#[allow(unsafe_code)]
fn receive_descriptors(socket: &UnixStream) -> io::Result<[OwnedFd; 2]> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([i32; 2]));
    let mut data = [IoSliceMut::new(&mut byte)];
    loop {
        let message = match recvmsg::<()>(
            socket.as_raw_fd(),
            &mut data,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        ) {
            Err(nix::Error::EINTR) => continue,
            message => message?,
        };
        return match message.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmRights(descriptors)) if descriptors.len() == 2 => {
                // SAFETY: the system has just opened them for this process, and nothing else knows them.
                Ok([0, 1].map(|index| unsafe { OwnedFd::from_raw_fd(descriptors[index]) }))
            }
            _ => Err(io::ErrorKind::ConnectionRefused.into()),
        };
    }
}
