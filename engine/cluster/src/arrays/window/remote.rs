//! Blocks that are reached through MPI, and the order of one rank's operations on them.
//!
//! A write returns once its buffer is free. MPI orders nothing but accumulates of one kind, so any other operation first
//! waits for this rank's earlier writes to the same part of a block. For each unsafe function, the elements that it is
//! given must lie within the block and the buffer.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::calls::{self, Operation};
use super::handle::Handle;
use crate::arrays::Element;
use crate::arrays::transfer::{Transfer, hull};

/// Up to this size a put goes as an accumulate that replaces, which need not wait for the one before it. Beyond it, the
/// wait costs less than the accumulate's extra copy.
const SMALL_PUT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Remote {
    /// By rank, with one entry for each operation.
    under_way: RefCell<BTreeMap<usize, Vec<Writes>>>,
}

/// Those that may not have reached their block yet.
struct Writes {
    operation: Operation,
    span: Range<usize>,
}

impl Remote {
    pub unsafe fn get<T: Element, const N: usize>(
        &self,
        window: &Handle,
        transfers: Vec<Transfer<N>>,
        into: &mut [T],
    ) {
        // SAFETY: by the caller's promise.
        unsafe { self.perform(window, Operation::Get, &transfers, into.as_mut_ptr()) }
    }

    pub unsafe fn put<T: Element, const N: usize>(
        &self,
        window: &Handle,
        transfers: Vec<Transfer<N>>,
        from: &[T],
    ) {
        let operation =
            Operation::replace().filter(|_| size_of_val(from) <= SMALL_PUT_BYTES).unwrap_or(Operation::Put);
        // SAFETY: by the caller's promise.
        unsafe { self.perform(window, operation, &transfers, from.as_ptr().cast_mut()) }
    }

    pub unsafe fn accumulate<T: Element, const N: usize>(
        &self,
        window: &Handle,
        transfers: Vec<Transfer<N>>,
        scale: T,
        from: &[T],
    ) {
        let scaled: Cow<[T]> =
            if scale == T::ONE { from.into() } else { from.iter().map(|&it| scale.times(it)).collect() };
        // SAFETY: by the caller's promise.
        unsafe { self.perform(window, Operation::sum(), &transfers, scaled.as_ptr().cast_mut()) }
    }

    pub unsafe fn fetch_add<T: Element>(
        &self,
        window: &Handle,
        rank: usize,
        offset: usize,
        increment: T,
    ) -> T {
        self.make_way(window, Operation::sum(), rank, offset..offset + 1);
        self.note(Operation::sum(), rank, offset..offset + 1);
        // SAFETY: by the caller's promise.
        unsafe { calls::fetch_add(window, rank, offset, increment) }
    }

    pub fn complete(&self, window: &Handle) {
        self.under_way.take().into_keys().for_each(|rank| window.flush(rank));
    }

    /// Starts all transfers before it waits for any.
    unsafe fn perform<T: Element, const N: usize>(
        &self,
        window: &Handle,
        operation: Operation,
        transfers: &[Transfer<N>],
        buffer: *mut T,
    ) {
        transfers.iter().for_each(|it| self.make_way(window, operation, it.rank, it.block_span()));
        for transfer in transfers {
            // SAFETY: by the caller's promise. The flushes below end the use of the buffer.
            unsafe { calls::start(window, operation, transfer, buffer) };
            if operation != Operation::Get {
                self.note(operation, transfer.rank, transfer.block_span());
            }
        }
        // Not one rank after another: Open MPI's pt2pt would send to the first, and then wait for all of them.
        match transfers {
            [only] => window.flush_local(only.rank),
            _ => window.flush_local_all(),
        }
    }

    fn make_way(&self, window: &Handle, operation: Operation, rank: usize, span: Range<usize>) {
        let is_in_the_way = |earlier: &Writes| {
            let is_ordered = earlier.operation == operation && operation != Operation::Put;
            !is_ordered && earlier.span.start < span.end && span.start < earlier.span.end
        };
        let mut under_way = self.under_way.borrow_mut();
        if under_way.get(&rank).is_some_and(|all| all.iter().any(is_in_the_way)) {
            window.flush(rank);
            under_way.remove(&rank);
        }
    }

    fn note(&self, operation: Operation, rank: usize, span: Range<usize>) {
        let mut under_way = self.under_way.borrow_mut();
        let all = under_way.entry(rank).or_default();
        match all.iter_mut().find(|earlier| earlier.operation == operation) {
            Some(earlier) => earlier.span = hull(&earlier.span, span),
            None => all.push(Writes { operation, span }),
        }
    }
}
