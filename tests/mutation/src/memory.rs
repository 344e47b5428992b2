//! Counts the memory that a thread holds.

// An allocator has no safe interface.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// A measured thread gets no more than this, so that a fault ends the test and spares the machine.
const CEILING: usize = 2 << 30;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static USE: Cell<Option<Use>> = const { Cell::new(None) };
}

struct Counting;

#[derive(Clone, Copy, Default)]
struct Use {
    now: usize,
    peak: usize,
}

/// What `work` gives, and the most bytes that it held on this thread.
pub fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    USE.set(Some(Use::default()));
    (work(), USE.take().unwrap_or_default().peak)
}

/// Tells whether the thread stays below the ceiling.
fn count(freed: usize, taken: usize) -> bool {
    let Some(Use { now, peak }) = USE.get() else { return true };
    let now = now.saturating_sub(freed).saturating_add(taken);
    USE.set(Some(Use { now, peak: peak.max(now) }));
    now <= CEILING
}

// SAFETY: each call either goes to the system's allocator as it is, or reports that there is no memory.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        if count(0, layout.size()) { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        if count(0, layout.size()) { unsafe { System.alloc_zeroed(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !count(layout.size(), size) {
            return std::ptr::null_mut();
        }
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
