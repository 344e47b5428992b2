//! MPI with nothing in between, for timing it: blocking transfers between two ranks, and notes that are awaited asleep.
//!
//! A [`Team`](crate::job::Team) cannot serve for that. It copies and polls, and it asks MPI for threads, whose locks
//! add a fifth to the latency within a node.

#[cfg(feature = "mpi")]
mod mpi_wire;

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::job::{JoinError, Seat};

const SHORTEST_NAP: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// Travels with a message at no cost, so that only one side has to know how many rounds there are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Round {
    More,
    Last,
}

/// Transfers of `count` messages at once, each of the same bytes and below 2 GiB. They spin until all have ended.
pub trait Wire {
    fn send(&self, to: usize, bytes: &[u8], count: u32, round: Round);

    fn receive(&self, from: usize, into: &mut [u8], count: u32) -> Round;

    /// Both at once.
    fn swap(&self, with: usize, bytes: &[u8], into: &mut [u8], count: u32, round: Round) -> Round;

    /// A message of any length, if one has arrived.
    fn try_receive(&self, from: usize) -> Option<Vec<u8>>;

    /// Waits for all ranks to do the same.
    fn close(self: Box<Self>);
}

/// A note that makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("rank {rank} runs another clferry: {cause}")]
pub struct Garbled {
    rank: usize,
    cause: serde_json::Error,
}

/// One rank's connection to all others. It stays on the thread that opened it.
pub struct Line {
    seat: Seat,
    wire: Box<dyn Wire>,
    is_garbled: Cell<bool>,
}

impl Line {
    /// Joins the other ranks that the launcher has started. It works once in a process, and not beside a team.
    pub fn open(seat: Seat) -> Result<Self, JoinError> {
        Ok(Self { seat, wire: open_wire(seat)?, is_garbled: Cell::new(false) })
    }

    pub fn seat(&self) -> Seat {
        self.seat
    }

    pub fn wire(&self) -> &dyn Wire {
        &*self.wire
    }

    /// A long note waits until it is heard.
    pub fn say(&self, to: usize, note: &impl Serialize) {
        self.wire.send(to, &serde_json::to_vec(note).unwrap_or_default(), 1, Round::Last);
    }

    /// Sleeps until the next note of that rank is there, and so leaves the core to those that are timed.
    pub fn hear<T: DeserializeOwned>(&self, from: usize) -> Result<T, Garbled> {
        let began = Instant::now();
        loop {
            // A look that finds nothing may still fetch a message, which the next one finds.
            if let Some(note) = self.wire.try_receive(from).or_else(|| self.wire.try_receive(from)) {
                let note = serde_json::from_slice(&note).inspect_err(|_| self.is_garbled.set(true));
                return note.map_err(|cause| Garbled { rank: from, cause });
            }
            thread::sleep((began.elapsed() / 16).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    /// Waits for all ranks to do the same. After a garbled note they may never come, and the launcher ends them.
    pub fn close(self) {
        if !self.is_garbled.get() {
            self.wire.close();
        }
    }
}

#[cfg(feature = "mpi")]
fn open_wire(seat: Seat) -> Result<Box<dyn Wire>, JoinError> {
    Ok(Box::new(mpi_wire::MpiWire::open(seat)?))
}

#[cfg(not(feature = "mpi"))]
fn open_wire(_: Seat) -> Result<Box<dyn Wire>, JoinError> {
    Err(JoinError::NotBuilt)
}
