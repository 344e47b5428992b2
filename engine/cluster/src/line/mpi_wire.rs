//! A [`Wire`] of the calls that the OSU micro-benchmarks make.

// A window's receives share one buffer, which the `mpi` crate's borrowing requests cannot express.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use mpi::environment::Universe;
use mpi::ffi;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Source};

use super::{Round, Wire};
use crate::job::{JoinError, Seat};

pub struct MpiWire {
    world: SimpleCommunicator,
    /// Dropping it would wait for all ranks, so only [`Wire::close`] does.
    universe: ManuallyDrop<Universe>,
    /// MPI is called without locks, so from one thread only.
    _unshared: PhantomData<*const ()>,
}

impl MpiWire {
    pub fn open(seat: Seat) -> Result<Self, JoinError> {
        let universe = mpi::initialize().ok_or(JoinError::NoThreads)?;
        let world = universe.world();
        match world.size() as usize {
            joined if joined != seat.ranks => Err(JoinError::OtherMpi { launched: seat.ranks, joined }),
            _ => Ok(Self { world, universe: ManuallyDrop::new(universe), _unshared: PhantomData }),
        }
    }

    fn rank(&self, rank: usize) -> Process<'_> {
        self.world.process_at_rank(rank as c_int)
    }

    /// Starts all receives, then all sends, and waits for both. It tells the round of what it has received.
    // No call's result is looked at, since MPI's default handler ends the job on an error.
    fn window(&self, peer: usize, out: Option<(&[u8], Round)>, into: Option<&mut [u8]>, count: u32) -> Round {
        let (peer, count) = (peer as c_int, count as usize);
        let (mut requests, mut status) = (Vec::with_capacity(2 * count), MaybeUninit::uninit());
        let mut start = |call: &dyn Fn(*mut ffi::MPI_Request) -> c_int| {
            let mut request = MaybeUninit::uninit();
            call(request.as_mut_ptr());
            // SAFETY: both calls below write their request.
            requests.push(unsafe { request.assume_init() });
        };
        let into = into.map(|into| (into.as_mut_ptr().cast(), into.len() as c_int));
        // SAFETY: both buffers stay borrowed, and untouched by Rust, until every request has ended. The receives
        // overlap, as OSU's do, which leaves some message's bytes. The first request's end writes the status.
        unsafe {
            let (byte, world, any_tag) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_COMM_WORLD, ffi::RSMPI_ANY_TAG);
            if let Some((into, size)) = into {
                (0..count)
                    .for_each(|_| start(&|it| ffi::MPI_Irecv(into, size, byte, peer, any_tag, world, it)));
            }
            if let Some((bytes, round)) = out {
                let (from, size, tag) = (bytes.as_ptr().cast(), bytes.len() as c_int, round as c_int);
                (0..count).for_each(|_| start(&|it| ffi::MPI_Isend(from, size, byte, peer, tag, world, it)));
            }
            let Some((first, rest)) = requests.split_first_mut() else { return Round::Last };
            ffi::MPI_Wait(first, status.as_mut_ptr());
            ffi::MPI_Waitall(rest.len() as c_int, rest.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE);
            into.map_or(Round::Last, |_| round_of((*status.as_ptr()).MPI_TAG))
        }
    }
}

impl Wire for MpiWire {
    fn send(&self, to: usize, bytes: &[u8], count: u32, round: Round) {
        match count {
            1 => self.rank(to).send_with_tag(bytes, round as c_int),
            _ => _ = self.window(to, Some((bytes, round)), None, count),
        }
    }

    fn receive(&self, from: usize, into: &mut [u8], count: u32) -> Round {
        match count {
            1 => round_of(self.rank(from).receive_into(into).tag()),
            _ => self.window(from, None, Some(into), count),
        }
    }

    fn swap(&self, with: usize, bytes: &[u8], into: &mut [u8], count: u32, round: Round) -> Round {
        self.window(with, Some((bytes, round)), Some(into), count)
    }

    fn try_receive(&self, from: usize) -> Option<Vec<u8>> {
        let sender = self.rank(from);
        sender.immediate_probe().map(|_| sender.receive_vec().0)
    }

    fn close(self: Box<Self>) {
        drop(ManuallyDrop::into_inner(self.universe));
    }
}

fn round_of(tag: c_int) -> Round {
    if tag == Round::More as c_int { Round::More } else { Round::Last }
}
