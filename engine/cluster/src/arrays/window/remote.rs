//! Blocks that are reached by MPI's one-sided operations.
//!
//! A write returns once its buffer is free. MPI orders nothing but accumulates, so any other operation first waits for
//! this rank's earlier writes to the same part of a block. For each unsafe function, the elements that it is given must
//! lie within the block and the buffer.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

use mpi::ffi;
use mpi::traits::AsRaw;

use super::handle::Handle;
use crate::arrays::Element;
use crate::arrays::transfer::{Strided, Transfer, hull};

#[derive(Default)]
pub struct Remote {
    /// By rank.
    under_way: RefCell<BTreeMap<usize, Writes>>,
}

/// The parts of one block that writes may not have reached yet.
#[derive(Default)]
struct Writes {
    put: Range<usize>,
    accumulated: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Get,
    Put,
    Accumulate,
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
        // SAFETY: by the caller's promise. A put only reads the buffer.
        unsafe { self.perform(window, Operation::Put, &transfers, from.as_ptr().cast_mut()) }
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
        // SAFETY: by the caller's promise. An accumulate only reads the buffer.
        unsafe { self.perform(window, Operation::Accumulate, &transfers, scaled.as_ptr().cast_mut()) }
    }

    pub unsafe fn fetch_add<T: Element>(
        &self,
        window: &Handle,
        rank: usize,
        offset: usize,
        increment: T,
    ) -> T {
        self.make_way(window, Operation::Accumulate, rank, offset..offset + 1);
        let (mut old, element) = (T::default(), T::equivalent_datatype().as_raw());
        let (from, into) = ((&raw const increment).cast(), (&raw mut old).cast());
        // SAFETY: by the caller's promise. The flush ends the use of both values.
        unsafe {
            ffi::MPI_Fetch_and_op(
                from,
                into,
                element,
                rank as c_int,
                in_bytes::<T>(offset),
                ffi::RSMPI_SUM,
                window.raw,
            )
        };
        self.flush(window, rank);
        old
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
            unsafe { start(window, operation, transfer, buffer) };
            self.note(operation, transfer);
        }
        let mut ranks = Vec::from_iter(transfers.iter().map(|it| it.rank));
        ranks.sort_unstable();
        ranks.dedup();
        for rank in ranks {
            if operation == Operation::Get { self.flush(window, rank) } else { window.flush_local(rank) }
        }
    }

    fn make_way(&self, window: &Handle, operation: Operation, rank: usize, span: Range<usize>) {
        let meets = |other: &Range<usize>| other.start < span.end && span.start < other.end;
        let is_in_the_way =
            |it: &Writes| meets(&it.put) || (operation != Operation::Accumulate && meets(&it.accumulated));
        if self.under_way.borrow().get(&rank).is_some_and(is_in_the_way) {
            self.flush(window, rank);
        }
    }

    fn note<const N: usize>(&self, operation: Operation, transfer: &Transfer<N>) {
        let mut under_way = self.under_way.borrow_mut();
        let span = match operation {
            Operation::Get => return,
            Operation::Put => &mut under_way.entry(transfer.rank).or_default().put,
            Operation::Accumulate => &mut under_way.entry(transfer.rank).or_default().accumulated,
        };
        *span = hull(span, transfer.block_span());
    }

    fn flush(&self, window: &Handle, rank: usize) {
        window.flush(rank);
        self.under_way.borrow_mut().remove(&rank);
    }
}

unsafe fn start<T: Element, const N: usize>(
    window: &Handle,
    operation: Operation,
    transfer: &Transfer<N>,
    buffer: *mut T,
) {
    let (here, there) =
        (Shape::new::<T, N>(transfer, &transfer.buffer), Shape::new::<T, N>(transfer, &transfer.block));
    let (rank, at, window) = (transfer.rank as c_int, in_bytes::<T>(transfer.block.offset), window.raw);
    // SAFETY: by the caller's promise. MPI keeps the datatypes for as long as it needs them.
    unsafe {
        let (buffer, sum) = (buffer.add(transfer.buffer.offset).cast(), ffi::RSMPI_SUM);
        match operation {
            Operation::Get => {
                ffi::MPI_Get(buffer, here.count, here.of, rank, at, there.count, there.of, window)
            }
            Operation::Put => {
                ffi::MPI_Put(buffer, here.count, here.of, rank, at, there.count, there.of, window)
            }
            Operation::Accumulate => {
                ffi::MPI_Accumulate(buffer, here.count, here.of, rank, at, there.count, there.of, sum, window)
            }
        };
    }
}

/// One side of a transfer, in MPI's terms.
struct Shape {
    count: c_int,
    of: ffi::MPI_Datatype,
    is_derived: bool,
}

impl Shape {
    fn new<T: Element, const N: usize>(transfer: &Transfer<N>, side: &Strided<N>) -> Self {
        let (outer, length) = transfer.run();
        let mut shape =
            Self { count: length as c_int, of: T::equivalent_datatype().as_raw(), is_derived: false };
        for axis in (0..outer).rev().filter(|&axis| transfer.extents[axis] > 1) {
            let (times, stride) = (transfer.extents[axis] as c_int, side.strides[axis]);
            match shape.count.checked_mul(times) {
                Some(count) if !shape.is_derived && stride == shape.count as usize => shape.count = count,
                _ => shape = shape.repeated(times, in_bytes::<T>(stride)),
            }
        }
        shape
    }

    fn repeated(&self, times: c_int, stride: ffi::MPI_Aint) -> Self {
        let mut of = self.of;
        // SAFETY: the old type is live, and the first call writes the new one.
        unsafe {
            ffi::MPI_Type_create_hvector(times, self.count, stride, self.of, &mut of);
            ffi::MPI_Type_commit(&mut of);
        }
        Self { count: 1, of, is_derived: true }
    }
}

impl Drop for Shape {
    fn drop(&mut self) {
        if self.is_derived {
            // SAFETY: the type is this shape's own.
            unsafe { ffi::MPI_Type_free(&mut self.of) };
        }
    }
}

fn in_bytes<T>(elements: usize) -> ffi::MPI_Aint {
    (elements * size_of::<T>()) as ffi::MPI_Aint
}
