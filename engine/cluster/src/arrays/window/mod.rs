//! The memory of all blocks of one array, as an MPI window.
//!
//! If all ranks share memory, they reach each other's blocks [directly](shared). Otherwise every access goes
//! [through MPI](remote), even within a node. The two ways never meet in one window, because a lock in shared memory
//! would not keep out MPI's accumulates, nor the other way round.

// The `mpi` crate has no windows, and other processes write this memory.
#![allow(unsafe_code)]

mod calls;
mod handle;
mod remote;
mod shared;

use std::cell::{RefCell, RefMut};
use std::ptr::NonNull;
use std::{hint, slice};

use self::handle::{Handle, Kind};
use self::remote::Remote;
use self::shared::Shared;
use super::members::Members;
use super::transfer::Transfer;
use super::{Element, Error, Result};

pub struct Window<T> {
    access: Access<T>,
    own: RefCell<NonNull<[T]>>,
    /// Of each rank's block.
    lengths: Vec<usize>,
    handle: Handle,
}

enum Access<T> {
    Shared(Shared<T>),
    Remote(Remote),
}

impl<T: Element> Window<T> {
    /// Collective. Its elements are zeros once all ranks have met again.
    pub fn new(members: &Members, lengths: Vec<usize>) -> Result<Self> {
        let length = lengths[members.rank];
        let bytes = length * size_of::<T>();
        // MPI reports a lack of memory as any other failure.
        let has_room = hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes);
        members.agree("room", has_room.map_err(|_| Error::NoRoom { bytes }))?;

        let in_common =
            members.share_memory.then(|| Handle::new(members, Kind::Shared, bytes + shared::HEADER));
        let (handle, access, own) = match in_common {
            Some(Ok(handle)) => {
                let shared = Shared::<T>::new(&handle, members.rank, lengths.len());
                let own = shared.cells(members.rank);
                (handle, Access::Shared(shared), own)
            }
            _ => {
                let handle = Handle::new(members, Kind::Distributed, bytes)?;
                let own = handle.base().cast();
                (handle, Access::Remote(Remote::default()), own)
            }
        };
        // SAFETY: the window has room for the block, and no other rank uses it yet.
        unsafe { own.write_bytes(0, length) };
        Ok(Self { access, own: RefCell::new(NonNull::slice_from_raw_parts(own, length)), lengths, handle })
    }

    #[inline]
    pub fn get<const N: usize>(&self, transfers: impl Iterator<Item = Transfer<N>>, into: &mut [T]) {
        let transfers = self.checked(transfers, into.len());
        // SAFETY: the transfers are checked.
        unsafe {
            match &self.access {
                Access::Shared(shared) => transfers.for_each(|it| shared.get(&it, into)),
                Access::Remote(remote) => remote.get(&self.handle, transfers.collect(), into),
            }
        }
    }

    #[inline]
    pub fn put<const N: usize>(&self, transfers: impl Iterator<Item = Transfer<N>>, from: &[T]) {
        let transfers = self.checked(transfers, from.len());
        // SAFETY: the transfers are checked.
        unsafe {
            match &self.access {
                Access::Shared(shared) => transfers.for_each(|it| shared.put(&it, from)),
                Access::Remote(remote) => remote.put(&self.handle, transfers.collect(), from),
            }
        }
    }

    #[inline]
    pub fn accumulate<const N: usize>(
        &self,
        transfers: impl Iterator<Item = Transfer<N>>,
        scale: T,
        from: &[T],
    ) {
        let transfers = self.checked(transfers, from.len());
        // SAFETY: the transfers are checked.
        unsafe {
            match &self.access {
                Access::Shared(shared) => transfers.for_each(|it| shared.accumulate(&it, scale, from)),
                Access::Remote(remote) => remote.accumulate(&self.handle, transfers.collect(), scale, from),
            }
        }
    }

    pub fn fetch_add(&self, rank: usize, offset: usize, increment: T) -> T {
        assert!(offset < self.lengths[rank], "an element lies outside its block");
        // SAFETY: the element is within the block.
        unsafe {
            match &self.access {
                Access::Shared(shared) => shared.fetch_add(rank, offset, increment),
                Access::Remote(remote) => remote.fetch_add(&self.handle, rank, offset, increment),
            }
        }
    }

    /// Waits until this rank's operations have reached their blocks, and orders its direct accesses.
    pub fn complete(&self) {
        if let Access::Remote(remote) = &self.access {
            remote.complete(&self.handle);
        }
        self.handle.sync();
    }

    /// This rank's block. It is borrowed only between two meetings of one collective call, in which no rank does
    /// one-sided operations on this window.
    pub fn own(&self) -> Result<RefMut<'_, [T]>> {
        let own = self.own.try_borrow_mut().map_err(|_| Error::Lent)?;
        // SAFETY: the cell keeps out this rank, and the meetings keep out the others.
        Ok(RefMut::map(own, |own| unsafe { own.as_mut() }))
    }

    /// Whatever the arithmetic above this module does, no access leaves the block or the buffer.
    #[inline]
    fn checked<const N: usize>(
        &self,
        transfers: impl Iterator<Item = Transfer<N>>,
        buffer: usize,
    ) -> impl Iterator<Item = Transfer<N>> {
        transfers.inspect(move |it| {
            let fits =
                it.block_span().end <= self.lengths[it.rank] && it.buffer.span(it.extents).end <= buffer;
            assert!(fits, "a transfer leaves its block or its buffer");
        })
    }
}

pub fn bytes_of<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: elements have no padding.
    unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

pub fn bytes_of_mut<T: Element>(elements: &mut [T]) -> &mut [u8] {
    // SAFETY: elements have no padding, and any bits are a value.
    unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}
