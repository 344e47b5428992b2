//! MPI's one-sided calls. Each only starts its work, and uses its buffers until the next flush for that rank.
//!
//! For each unsafe function, the elements that it is given must lie within the block and the buffer.

use std::ffi::c_int;

use mpi::ffi;
use mpi::traits::AsRaw;

use super::handle::Handle;
use crate::arrays::Element;
use crate::arrays::transfer::{Strided, Transfer};

/// The Fortran handles of `MPI_SUM` and `MPI_REPLACE`, in Open MPI and in MPICH.
const SUM_AND_REPLACE: [(ffi::RSMPI_Fint, ffi::RSMPI_Fint); 2] = [(3, 13), (0x5800_0003, 0x5800_000d)];

/// Open MPI sends this much over TCP, with its headers, before it waits for a handshake.
const EAGER_BYTES: usize = 63 << 10;
/// A get in up to this many such pieces is faster than the handshake. Writes gain nothing.
const MOST_PIECES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Get,
    Put,
    /// MPI keeps those of one rank in order.
    Accumulate(ffi::MPI_Op),
}

impl Operation {
    pub fn sum() -> Self {
        // SAFETY: it is a constant.
        Self::Accumulate(unsafe { ffi::RSMPI_SUM })
    }

    /// `MPI_REPLACE` is a macro that the `mpi` crate lacks, so it is there only for an MPI whose numbering is known.
    pub fn replace() -> Option<Self> {
        // SAFETY: both handles are predefined.
        unsafe {
            let sum = ffi::RSMPI_Op_c2f(ffi::RSMPI_SUM);
            let known = SUM_AND_REPLACE.into_iter().find(|known| known.0 == sum);
            known.map(|(_, replace)| Self::Accumulate(ffi::RSMPI_Op_f2c(replace)))
        }
    }
}

/// Only a get writes the buffer.
pub unsafe fn start<T: Element, const N: usize>(
    window: &Handle,
    operation: Operation,
    transfer: &Transfer<N>,
    buffer: *mut T,
) {
    let (here, there) =
        (Shape::new::<T, N>(transfer, &transfer.buffer), Shape::new::<T, N>(transfer, &transfer.block));
    let (rank, offset, length) = (transfer.rank, transfer.block.offset, here.count as usize);
    let pieces = (length * size_of::<T>()).div_ceil(EAGER_BYTES);
    // SAFETY: by the caller's promise, and the pieces lie within the whole.
    unsafe {
        let buffer = buffer.add(transfer.buffer.offset);
        if operation != Operation::Get || here.is_derived || there.is_derived || pieces > MOST_PIECES {
            return call(window, operation, (buffer, &here), (rank, offset, &there));
        }
        for piece in 0..pieces {
            let [start, end] = [piece, piece + 1].map(|it| length * it / pieces);
            let shape = Shape { count: (end - start) as c_int, of: here.of, is_derived: false };
            call(window, operation, (buffer.add(start), &shape), (rank, offset + start, &shape));
        }
    }
}

unsafe fn call<T: Element>(
    window: &Handle,
    operation: Operation,
    (buffer, here): (*mut T, &Shape),
    (rank, offset, there): (usize, usize, &Shape),
) {
    let (buffer, rank, at, window) = (buffer.cast(), rank as c_int, in_bytes::<T>(offset), window.raw);
    // SAFETY: by the caller's promise. MPI keeps the datatypes for as long as it needs them.
    unsafe {
        match operation {
            Operation::Get => {
                ffi::MPI_Get(buffer, here.count, here.of, rank, at, there.count, there.of, window)
            }
            Operation::Put => {
                ffi::MPI_Put(buffer, here.count, here.of, rank, at, there.count, there.of, window)
            }
            Operation::Accumulate(by) => {
                ffi::MPI_Accumulate(buffer, here.count, here.of, rank, at, there.count, there.of, by, window)
            }
        };
    }
}

/// Unlike the others, it has ended when it returns.
pub unsafe fn fetch_add<T: Element>(window: &Handle, rank: usize, offset: usize, increment: T) -> T {
    let (mut old, element) = (T::default(), T::equivalent_datatype().as_raw());
    let (from, into, at) = ((&raw const increment).cast(), (&raw mut old).cast(), in_bytes::<T>(offset));
    // SAFETY: by the caller's promise. The flush ends the use of both values.
    unsafe { ffi::MPI_Fetch_and_op(from, into, element, rank as c_int, at, ffi::RSMPI_SUM, window.raw) };
    window.flush_local(rank);
    old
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
