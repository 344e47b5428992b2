//! The run's end. Nothing here waits for the program, except [`Doorbell::wait`].

use std::io::{self, IoSlice, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::frames::{Frames, Malformed};
use super::memory::ProcessMemory;
use super::shared::Shared;
use crate::wire::{Reply, Request};

/// One process of a program. Dropping it makes that process's calls fail.
pub struct Peer {
    pub memory: ProcessMemory,
    shared: Shared,
    outgoing: Frames,
    incoming: Frames,
}

pub struct Doorbell(UnixStream);

impl Peer {
    /// Takes up a connection that has just been accepted.
    pub fn greet(socket: UnixStream) -> io::Result<(Self, Doorbell)> {
        let pid = super::own_process(&socket)?;
        let ((shared, file), (relay, theirs)) = (Shared::create()?, UnixStream::pair()?);
        let descriptors = [file.as_raw_fd(), theirs.as_raw_fd()];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
        let (outgoing, incoming) = Default::default();
        Ok((Self { memory: ProcessMemory::new(pid, relay), shared, outgoing, incoming }, Doorbell(socket)))
    }

    pub fn receive(&mut self) -> Result<Option<Request>, Malformed> {
        self.incoming.next(&self.shared.requests, || self.shared.ring_bell())
    }

    /// It leaves with the next [`Self::flush`] that finds room.
    pub fn reply(&mut self, reply: &Reply) {
        self.outgoing.push(reply);
    }

    pub fn flush(&mut self) {
        if self.outgoing.flush(&self.shared.replies) {
            self.shared.ring_bell();
        }
    }

    /// Whether a thread of the process waits for a reply.
    pub fn is_waiting(&self) -> bool {
        self.shared.waiters.0.load(Relaxed) > 0
    }

    pub fn has_taken_leave(&self) -> bool {
        self.shared.is_leaving.load(SeqCst) != 0
    }

    /// Has the process ring the doorbell when there is news, and tells whether there is some already.
    pub fn doze(&mut self) -> bool {
        self.shared.run_sleeps.0.store(1, SeqCst);
        self.flush();
        self.shared.requests.filled() > 0
    }

    /// Spares the process the doorbell.
    pub fn wake(&self) {
        if self.shared.run_sleeps.0.load(Relaxed) != 0 {
            self.shared.run_sleeps.0.store(0, Relaxed);
        }
    }

    pub fn advise(&self, may_spin: bool, wants_mark: bool) {
        for (word, value) in [(&self.shared.may_spin, may_spin), (&self.shared.wants_mark, wants_mark)] {
            if word.load(Relaxed) != u32::from(value) {
                word.store(value.into(), Relaxed);
            }
        }
    }
}

impl Doorbell {
    /// Waits for it to ring. False once the process is gone.
    pub fn wait(&mut self) -> bool {
        self.0.read_exact(&mut [0]).is_ok()
    }
}
