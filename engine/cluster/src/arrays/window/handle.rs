//! The life of an MPI window. Once it exists no call's result is looked at, since its handler ends the job on an error.

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering, fence};
use std::thread;
use std::time::{Duration, Instant};

use mpi::ffi;
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives};

use crate::arrays::members::Members;
use crate::arrays::run::end_job;
use crate::arrays::{Error, Result};

/// Segments are whole pages, so that none is empty and no two share a cache line.
const PAGE: usize = 4096;
/// How long a rank that has got no window waits for the others to come out of MPI.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Kind {
    Shared,
    Distributed,
}

/// Open to one-sided operations for all its life. Dropping it is collective.
pub struct Handle {
    pub raw: ffi::MPI_Win,
    base: NonNull<u8>,
}

impl Handle {
    /// Collective, and it fails on all ranks or on none.
    pub fn new(members: &Members, kind: Kind, bytes: usize) -> Result<Self> {
        // A window that only some ranks have cannot be freed.
        let made = Self::allocate(members, kind, bytes.max(1).next_multiple_of(PAGE)).map(ManuallyDrop::new);
        // When Open MPI fails on one rank, as it does if /dev/shm is full, it may keep the others for ever.
        let (mut all_out, deadline) = (members.comm.immediate_barrier(), Instant::now() + PATIENCE);
        while let Err(not_yet) = all_out.test() {
            all_out = not_yet;
            match &made {
                Err(error) if Instant::now() > deadline => end_job(error),
                _ => thread::yield_now(),
            }
        }
        let handle = ManuallyDrop::into_inner(members.agree("window", made)?);
        // SAFETY: the window is live, and nobody ever takes an exclusive lock on it.
        unsafe { ffi::MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, handle.raw) };
        Ok(handle)
    }

    fn allocate(members: &Members, kind: Kind, bytes: usize) -> Result<Self> {
        let allocate = match kind {
            Kind::Shared => ffi::MPI_Win_allocate_shared,
            Kind::Distributed => ffi::MPI_Win_allocate,
        };
        let (comm, mut base) = (members.comm.as_raw(), ptr::null_mut::<u8>());
        // SAFETY: the communicator is live and the library's own. The call writes an address and a handle.
        let (code, raw) = unsafe {
            let (mut raw, no_hints) = (ffi::RSMPI_WIN_NULL, ffi::RSMPI_INFO_NULL);
            ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_RETURN);
            let code = allocate(bytes as ffi::MPI_Aint, 1, no_hints, comm, (&raw mut base).cast(), &mut raw);
            ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_ARE_FATAL);
            (code, raw)
        };
        let base = NonNull::new(base).filter(|_| code == ffi::MPI_SUCCESS as c_int);
        let failure = || Error::NoWindow {
            cause: format!("{bytes} bytes on {} ranks: {}", members.comm.size(), explain(code)),
        };
        base.map(|base| Self { raw, base }).ok_or_else(failure)
    }

    /// Of this rank's segment.
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// Where this process sees a rank's segment of a shared window.
    pub fn segment(&self, rank: usize) -> NonNull<u8> {
        let (mut bytes, mut unit, mut base) = (0, 0, ptr::null_mut::<u8>());
        // SAFETY: the window is live, and the call writes these three.
        unsafe {
            ffi::MPI_Win_shared_query(self.raw, rank as c_int, &mut bytes, &mut unit, (&raw mut base).cast())
        };
        NonNull::new(base).expect("no segment is empty")
    }

    /// Waits until this rank's operations on that one have ended there.
    pub fn flush(&self, rank: usize) {
        // SAFETY: the window is live and locked.
        unsafe { ffi::MPI_Win_flush(rank as c_int, self.raw) };
    }

    /// Waits until the buffers of those operations are free.
    pub fn flush_local(&self, rank: usize) {
        // SAFETY: the window is live and locked.
        unsafe { ffi::MPI_Win_flush_local(rank as c_int, self.raw) };
    }

    pub fn flush_local_all(&self) {
        // SAFETY: the window is live and locked.
        unsafe { ffi::MPI_Win_flush_local_all(self.raw) };
    }

    pub fn sync(&self) {
        fence(Ordering::SeqCst);
        // SAFETY: the window is live and locked.
        unsafe { ffi::MPI_Win_sync(self.raw) };
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the window is live and locked, and nothing refers to its memory any more.
        unsafe {
            ffi::MPI_Win_unlock_all(self.raw);
            ffi::MPI_Win_free(&mut self.raw);
        }
    }
}

fn explain(code: c_int) -> String {
    let (mut text, mut length) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: the buffer holds the longest text.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}
