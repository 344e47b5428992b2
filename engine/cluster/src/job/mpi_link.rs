//! A [`Link`] of MPI's immediate sends and matched receives.

// The `mpi` crate's requests borrow their buffers for a scope. These own theirs, and outlive any call.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::{self, MaybeUninit};

use mpi::environment::Universe;
use mpi::traits::Communicator;
use mpi::{Threading, ffi};
use parking_lot::Mutex;

use super::{JoinError, Link};

/// MPI counts in an `int`, so a longer message goes in pieces.
const PIECE: usize = 1 << 30;
/// In the tag of every piece but the last.
const CONTINUED: c_int = 1 << 8;

pub struct MpiLink {
    rank: usize,
    ranks: usize,
    /// `None` once MPI has been finalized.
    open: Mutex<Option<Open>>,
}

struct Open {
    /// Each with its tag.
    sending: Vec<(u8, Transfer)>,
    /// By sender, the oldest first.
    receiving: Vec<VecDeque<(c_int, Transfer)>>,
    /// By sender, the pieces so far.
    partial: Vec<Vec<u8>>,
    farewell: Option<Transfer>,
    /// Dropping it would wait for all ranks, so only [`Link::try_close`] does.
    universe: mem::ManuallyDrop<Universe>,
}

// SAFETY: MPI is serialized by the mutex, and its handles are not tied to a thread.
unsafe impl Send for Open {}

struct Transfer {
    request: ffi::MPI_Request,
    /// MPI uses the allocation until the request has ended.
    bytes: Vec<u8>,
}

impl MpiLink {
    pub fn open() -> Result<Self, JoinError> {
        let (universe, threading) =
            mpi::initialize_with_threading(Threading::Serialized).ok_or(JoinError::NoThreads)?;
        if threading < Threading::Serialized {
            return Err(JoinError::NoThreads);
        }
        keep_freed_memory();
        let (rank, ranks) = (universe.world().rank() as usize, universe.world().size() as usize);
        let open = Open {
            sending: Vec::new(),
            receiving: (0..ranks).map(|_| VecDeque::new()).collect(),
            partial: vec![Vec::new(); ranks],
            farewell: None,
            universe: mem::ManuallyDrop::new(universe),
        };
        Ok(Self { rank, ranks, open: Mutex::new(Some(open)) })
    }
}

/// Every message has a buffer of its own, and fresh pages for it would cost more than the transfer.
fn keep_freed_memory() {
    // These are the most that glibc would come to by itself.
    #[cfg(target_env = "gnu")]
    for (limit, bytes) in [(nix::libc::M_MMAP_THRESHOLD, 32 << 20), (nix::libc::M_TRIM_THRESHOLD, 64 << 20)] {
        // SAFETY: it takes the allocator's lock, and changes no memory that is in use.
        unsafe { nix::libc::mallopt(limit, bytes) };
    }
}

impl Open {
    fn is_busy(&self) -> bool {
        !self.sending.is_empty() || !self.receiving.iter().all(VecDeque::is_empty)
    }
}

// No call's result is looked at, since MPI's default handler ends the job on an error.
impl Transfer {
    fn send(bytes: Vec<u8>, to: usize, tag: c_int) -> Self {
        let (mut request, from, count) = (MaybeUninit::uninit(), bytes.as_ptr().cast(), bytes.len() as c_int);
        // SAFETY: the bytes are kept with the request, which the call writes.
        let request = unsafe {
            let (byte, world) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_COMM_WORLD);
            ffi::MPI_Isend(from, count, byte, to as c_int, tag, world, request.as_mut_ptr());
            request.assume_init()
        };
        Self { request, bytes }
    }

    /// Of the next message that is on its way, with its sender and its tag.
    fn receive() -> Option<(usize, c_int, Self)> {
        let (mut message, mut status, mut request) =
            (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut is_there, mut count) = (0, 0);
        // SAFETY: a probe that finds a message writes its handle and status. The buffer has that message's size, and
        // is kept with the request.
        unsafe {
            let (anyone, any_tag, world) = (ffi::RSMPI_ANY_SOURCE, ffi::RSMPI_ANY_TAG, ffi::RSMPI_COMM_WORLD);
            ffi::MPI_Improbe(
                anyone,
                any_tag,
                world,
                &mut is_there,
                message.as_mut_ptr(),
                status.as_mut_ptr(),
            );
            if is_there == 0 {
                return None;
            }
            ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT8_T, &mut count);
            let mut bytes = vec![0u8; count as usize];
            let into = bytes.as_mut_ptr().cast();
            ffi::MPI_Imrecv(into, count, ffi::RSMPI_UINT8_T, message.as_mut_ptr(), request.as_mut_ptr());
            let (sender, tag) = ((*status.as_ptr()).MPI_SOURCE, (*status.as_ptr()).MPI_TAG);
            Some((sender as usize, tag, Self { request: request.assume_init(), bytes }))
        }
    }

    fn barrier() -> Self {
        let mut request = MaybeUninit::uninit();
        // SAFETY: the call writes the request.
        let request = unsafe {
            ffi::MPI_Ibarrier(ffi::RSMPI_COMM_WORLD, request.as_mut_ptr());
            request.assume_init()
        };
        Self { request, bytes: Vec::new() }
    }

    fn has_ended(&mut self) -> bool {
        let mut has_ended = 0;
        // SAFETY: the request is live, or null since it has ended.
        unsafe { ffi::MPI_Test(&mut self.request, &mut has_ended, ffi::RSMPI_STATUS_IGNORE) };
        has_ended != 0
    }
}

impl Link for MpiLink {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    fn send(&self, to: usize, tag: u8, mut bytes: Vec<u8>) {
        let Some(Open { sending, .. }) = &mut *self.open.lock() else { return };
        while bytes.len() > PIECE {
            let piece = bytes.drain(..PIECE).collect();
            sending.push((tag, Transfer::send(piece, to, c_int::from(tag) | CONTINUED)));
        }
        sending.push((tag, Transfer::send(bytes, to, tag.into())));
    }

    fn poll(&self, deliver: &mut dyn FnMut(usize, u8, Vec<u8>)) {
        let Some(Open { sending, receiving, partial, .. }) = &mut *self.open.lock() else { return };
        sending.retain_mut(|(_, transfer)| !transfer.has_ended());
        // A probe that finds nothing may still fetch messages, which the next one finds.
        while let Some((sender, tag, transfer)) = Transfer::receive().or_else(Transfer::receive) {
            receiving[sender].push_back((tag, transfer));
        }
        for (sender, (queue, partial)) in receiving.iter_mut().zip(partial).enumerate() {
            while queue.front_mut().is_some_and(|(_, transfer)| transfer.has_ended())
                && let Some((tag, Transfer { mut bytes, .. })) = queue.pop_front()
            {
                if partial.is_empty() {
                    *partial = bytes
                } else {
                    partial.append(&mut bytes)
                }
                if tag & CONTINUED == 0 {
                    deliver(sender, tag as u8, mem::take(partial));
                }
            }
        }
    }

    fn unsent(&self, tag: u8) -> usize {
        let open = self.open.lock();
        let sending = open.iter().flat_map(|open| &open.sending);
        sending.filter(|&&(its, _)| its == tag).map(|(_, transfer)| transfer.bytes.len()).sum()
    }

    fn is_busy(&self) -> bool {
        self.open.lock().as_ref().is_some_and(Open::is_busy)
    }

    fn try_close(&self) -> bool {
        self.poll(&mut |_, _, _| {});
        let is_quiet = |open: &mut Open| {
            open.sending.is_empty()
                && open.farewell.get_or_insert_with(Transfer::barrier).has_ended()
                && !open.is_busy()
        };
        let mut open = self.open.lock();
        open.take_if(is_quiet).into_iter().for_each(|it| drop(mem::ManuallyDrop::into_inner(it.universe)));
        open.is_none()
    }
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        // MPI may still use the buffers.
        mem::forget(self.open.get_mut().take());
    }
}
