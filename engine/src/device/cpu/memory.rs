//! Memory that kernels may touch. It lies between guards, so that a stray access traps.

// Mappings are raw memory, which running kernels share.
#![allow(unsafe_code)]

use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::{Arc, LazyLock};
use std::{io, slice, thread};

use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous, mprotect, munmap};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::device::transfer::WORKERS;

pub static PAGE: LazyLock<usize> = LazyLock::new(|| procfs::page_size() as usize);
const HUGE_PAGE: usize = 2 << 20;
/// Less than this is not worth a thread to fault it in.
const LEAST_SHARE: usize = 8 << 20;

/// An index that is far off should trap too. Address space is free, unless `ulimit -v` rations it.
static WIDE_GUARD: LazyLock<usize> = LazyLock::new(|| match getrlimit(Resource::RLIMIT_AS) {
    Ok((RLIM_INFINITY, _)) => 1 << 30,
    _ => HUGE_PAGE,
});

/// Whole pages, zeros at first.
pub struct Mapping {
    reserved: NonNull<[u8]>,
    start: *mut u8,
    size: usize,
}

// SAFETY: the pages belong to no thread, and are reached only through raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Pages that are found when they are first touched.
    pub fn lazy(size: usize) -> io::Result<Self> {
        Self::between(size, *WIDE_GUARD, HUGE_PAGE)
    }

    /// The same with guards of one page, for stacks: there are thousands.
    pub fn stack(size: usize) -> io::Result<Self> {
        Self::between(size, *PAGE, *PAGE)
    }

    /// Pages that are really there, so that no kernel and no migration waits for them.
    pub fn resident(size: usize) -> io::Result<Self> {
        let mapping = Self::lazy(size)?;
        if let Some(start) = NonNull::new(mapping.start) {
            // SAFETY: the advice changes no contents. A system without huge pages refuses it.
            let _ = unsafe { madvise(start.cast(), size, MmapAdvise::MADV_HUGEPAGE) };
        }
        let share = size.div_ceil(*WORKERS).max(LEAST_SHARE).next_multiple_of(HUGE_PAGE);
        thread::scope(|scope| {
            for first in (0..size).step_by(share) {
                let mapping = &mapping;
                let touch = move || {
                    for offset in (first..size.min(first + share)).step_by(*PAGE) {
                        // SAFETY: the byte is inside the mapping, which nobody else has yet.
                        unsafe { mapping.start.add(offset).write_volatile(0) };
                    }
                };
                if first + share >= size || thread::Builder::new().spawn_scoped(scope, touch).is_err() {
                    touch();
                }
            }
        });
        Ok(mapping)
    }

    fn between(size: usize, guard: usize, align: usize) -> io::Result<Self> {
        let length = size.checked_add(2 * guard + align + *PAGE).and_then(NonZeroUsize::new);
        let length = length.ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: a new mapping at an address of the system's choice disturbs nothing, and the pages
        // that are opened lie inside it.
        unsafe {
            let base =
                mmap_anonymous(None, length, ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE)?.cast::<u8>();
            let start = base.add(guard + base.add(guard).align_offset(align));
            let reserved = NonNull::slice_from_raw_parts(base, length.get());
            let mapping = Self { reserved, start: start.as_ptr(), size };
            mprotect(start.cast(), size, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE)?;
            Ok(mapping)
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever uses the pages holds the mapping.
        let _ = unsafe { munmap(self.reserved.cast(), self.reserved.len()) };
    }
}

/// Bytes of a buffer, kept alive. As on any device, the order of commands keeps a writer apart from
/// all other users of the same bytes.
#[derive(Clone)]
pub struct Span {
    mapping: Arc<Mapping>,
    offset: usize,
    size: usize,
}

impl Span {
    pub fn new(mapping: Arc<Mapping>, offset: u64, size: u64) -> Option<Self> {
        let fits = offset.checked_add(size)? <= mapping.size as u64;
        fits.then_some(Self { mapping, offset: offset as usize, size: size as usize })
    }

    /// As much of `bytes` as lies within this span.
    pub fn part(&self, bytes: std::ops::Range<usize>) -> Self {
        let (start, end) = (bytes.start.min(self.size), bytes.end.min(self.size));
        Self { mapping: self.mapping.clone(), offset: self.offset + start, size: end.saturating_sub(start) }
    }

    /// Gives its address, which stays valid while `holder` lives.
    pub fn kept_in(self, holder: &mut Vec<Self>) -> u64 {
        let address = self.address() as u64;
        holder.push(self);
        address
    }

    pub fn address(&self) -> usize {
        self.mapping.start.expose_provenance() + self.offset
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.address() < other.address() + other.size && other.address() < self.address() + self.size
    }

    pub fn read(&self, consume: impl FnOnce(&[u8])) {
        // SAFETY: the bytes are inside the mapping, and no command writes them meanwhile. A migration that
        // copies ahead can be overtaken by one. It only moves the bytes, and then throws the copy away.
        consume(unsafe { slice::from_raw_parts(self.mapping.start.add(self.offset), self.size) });
    }

    pub fn write(&self, produce: impl FnOnce(&mut [u8])) {
        // SAFETY: the bytes are inside the mapping, and no command uses them meanwhile.
        produce(unsafe { slice::from_raw_parts_mut(self.mapping.start.add(self.offset), self.size) });
    }
}
