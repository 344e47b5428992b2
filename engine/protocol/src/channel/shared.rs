//! The memory that both processes map.

// Another process shares it, and `futex` has no safe wrapper.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{io, ptr};

use memmap2::MmapRaw;
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};

const RING_BYTES: usize = 256 << 10;

pub struct Shared(MmapRaw);

/// Any bytes are a valid one, and zeros are the first.
#[repr(C)]
pub struct Layout {
    pub requests: Ring,
    pub replies: Ring,
    /// Changes whenever a waiting thread of the program may have news.
    pub bell: Line<AtomicU32>,
    /// How many of the program's threads are waiting.
    pub waiters: Line<AtomicU32>,
    /// How many of those are asleep.
    sleepers: Line<AtomicU32>,
    /// Not zero if the run looks at the requests only after the doorbell.
    pub run_sleeps: Line<AtomicU32>,
    /// Not zero if no kernel needs the host's cores.
    pub may_spin: AtomicU32,
    pub wants_mark: AtomicU32,
    /// Not zero once the process has begun to exit of its own accord.
    pub is_leaving: AtomicU32,
}

/// Keeps what one side writes out of the cache lines of the other.
#[repr(C, align(128))]
pub struct Line<T>(pub T);

/// A pipe of bytes with one writer and one reader at a time.
#[repr(C)]
pub struct Ring {
    written: Line<AtomicU64>,
    taken: Line<AtomicU64>,
    bytes: std::cell::UnsafeCell<[u8; RING_BYTES]>,
}

impl Shared {
    pub fn create() -> io::Result<(Self, File)> {
        let file = File::from(memfd_create(c"clferry", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(size_of::<Layout>() as u64)?;
        Ok((Self::map(&file)?, file))
    }

    pub fn map(file: &File) -> io::Result<Self> {
        let mapping = MmapRaw::map_raw(file)?;
        if mapping.len() != size_of::<Layout>() {
            return Err(io::Error::other("the run is of another version of clferry"));
        }
        Ok(Self(mapping))
    }
}

impl std::ops::Deref for Shared {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        // SAFETY: the mapping has the layout's size and a page's alignment, and all in it may change behind a reference.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Layout {
    pub fn ring_bell(&self) {
        self.bell.0.fetch_add(1, SeqCst);
        if self.sleepers.0.load(SeqCst) > 0 {
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32);
        }
    }

    /// Returns if the bell is not at `seen` any more, or for no reason.
    pub fn sleep(&self, seen: u32) {
        self.sleepers.0.fetch_add(1, SeqCst);
        self.futex(libc::FUTEX_WAIT, seen);
        self.sleepers.0.fetch_sub(1, SeqCst);
    }

    fn futex(&self, operation: i32, value: u32) {
        // SAFETY: the word lives as long as `self`, and a null timeout means none.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.bell.0.as_ptr(),
                operation,
                value,
                ptr::null::<libc::timespec>(),
            )
        };
    }
}

impl Ring {
    /// Gives how many of the bytes had room.
    pub fn put(&self, bytes: &[u8]) -> usize {
        let written = self.written.0.load(SeqCst);
        let count = bytes.len().min(RING_BYTES - self.filled());
        let mut rest = &bytes[..count];
        for (start, length) in self.stretches(written, count) {
            // SAFETY: the stretch is inside the ring, and the reader keeps off it until `written` has passed it.
            unsafe { ptr::copy_nonoverlapping(rest.as_ptr(), start, length) };
            rest = &rest[length..];
        }
        self.written.0.store(written.wrapping_add(count as u64), SeqCst);
        count
    }

    /// Appends all that is there, and tells whether the writer may have been short of room.
    pub fn take(&self, into: &mut Vec<u8>) -> bool {
        let (taken, count) = (self.taken.0.load(SeqCst), self.filled());
        if count == 0 {
            return false;
        }
        for (start, length) in self.stretches(taken, count) {
            // SAFETY: the stretch is inside the ring, and the writer keeps off it until `taken` has passed it.
            into.extend_from_slice(unsafe { std::slice::from_raw_parts(start, length) });
        }
        self.taken.0.store(taken.wrapping_add(count as u64), SeqCst);
        self.written.0.load(SeqCst).wrapping_sub(taken) >= RING_BYTES as u64
    }

    /// Within bounds even if a wild pointer has hit the counters.
    pub fn filled(&self) -> usize {
        self.written.0.load(SeqCst).wrapping_sub(self.taken.0.load(SeqCst)).min(RING_BYTES as u64) as usize
    }

    fn stretches(&self, from: u64, count: usize) -> [(*mut u8, usize); 2] {
        let (base, at) = (self.bytes.get().cast::<u8>(), (from % RING_BYTES as u64) as usize);
        let first = count.min(RING_BYTES - at);
        [(base.wrapping_add(at), first), (base, count - first)]
    }
}
