//! Blocks that this process has mapped. Accumulates and increments take the block's lock; puts and gets only copy.
//!
//! Other processes may use a block at any time, so it is reached by pointer and never by reference. For each unsafe
//! function, the elements that it is given must lie within the block and the buffer.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{hint, thread};

use super::handle::Handle;
use crate::arrays::Element;
use crate::arrays::transfer::Transfer;

const LINE: usize = 64;
/// What a segment needs beside its block: a cache line for the lock, and room to align it.
pub const HEADER: usize = 2 * LINE;
/// After so many, the holder is probably waiting for a core.
const MOST_SPINS: u32 = 200;

/// By rank. It must not outlive its window.
pub struct Shared<T>(Vec<Segment<T>>);

struct Segment<T> {
    lock: NonNull<AtomicBool>,
    cells: NonNull<T>,
}

impl<T: Element> Shared<T> {
    pub fn new(window: &Handle, own: usize, ranks: usize) -> Self {
        let segment = |rank| {
            let base = window.segment(rank);
            // SAFETY: the header has room for this. Mappings begin at pages, so all ranks skip the same bytes.
            unsafe {
                let lock = base.add(base.addr().get().wrapping_neg() % LINE);
                Segment { lock: lock.cast(), cells: lock.add(LINE).cast() }
            }
        };
        let segments = Vec::from_iter((0..ranks).map(segment));
        // SAFETY: no other rank uses the segment yet.
        unsafe { segments[own].lock.write(AtomicBool::new(false)) };
        Self(segments)
    }

    pub fn cells(&self, rank: usize) -> NonNull<T> {
        self.0[rank].cells
    }

    #[inline]
    pub unsafe fn get<const N: usize>(&self, transfer: &Transfer<N>, into: &mut [T]) {
        let (block, buffer) = (self.cells(transfer.rank).as_ptr(), into.as_mut_ptr());
        // SAFETY: by the caller's promise.
        transfer
            .for_each_run(|there, here, length| unsafe { copy(block.add(there), buffer.add(here), length) });
    }

    #[inline]
    pub unsafe fn put<const N: usize>(&self, transfer: &Transfer<N>, from: &[T]) {
        let (block, buffer) = (self.cells(transfer.rank).as_ptr(), from.as_ptr());
        // SAFETY: by the caller's promise.
        transfer
            .for_each_run(|there, here, length| unsafe { copy(buffer.add(here), block.add(there), length) });
    }

    #[inline]
    pub unsafe fn accumulate<const N: usize>(&self, transfer: &Transfer<N>, scale: T, from: &[T]) {
        self.locked(transfer.rank, |block| {
            transfer.for_each_run(|there, here, length| {
                for (at, &value) in (there..).zip(&from[here..][..length]) {
                    // SAFETY: by the caller's promise.
                    unsafe { block.add(at).write(block.add(at).read().plus(scale.times(value))) };
                }
            });
        });
    }

    pub unsafe fn fetch_add(&self, rank: usize, offset: usize, increment: T) -> T {
        // SAFETY: by the caller's promise.
        self.locked(rank, |block| unsafe {
            block.add(offset).replace(block.add(offset).read().plus(increment))
        })
    }

    #[inline]
    fn locked<R>(&self, rank: usize, update: impl FnOnce(NonNull<T>) -> R) -> R {
        let Segment { lock, cells } = self.0[rank];
        // SAFETY: its owner has initialized it, and every process uses it atomically.
        let (lock, mut spins) = (unsafe { lock.as_ref() }, 0..MOST_SPINS);
        while lock.swap(true, Ordering::Acquire) {
            while lock.load(Ordering::Relaxed) {
                if spins.next().is_some() { hint::spin_loop() } else { thread::yield_now() }
            }
        }
        let result = update(cells);
        lock.store(false, Ordering::Release);
        result
    }
}

/// A column is many runs of one element, for which a call of `memcpy` costs more than the copy.
#[inline]
unsafe fn copy<T: Copy>(from: *const T, to: *mut T, length: usize) {
    // SAFETY: by the caller's promise. A buffer is never part of the window that it is copied to or from.
    unsafe { if length == 1 { to.write(from.read()) } else { from.copy_to_nonoverlapping(to, length) } }
}
