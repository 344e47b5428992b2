//! The ranks of one run: how they find each other, talk, and share the work.

mod balance;
#[cfg(feature = "mpi")]
mod mpi_link;
mod partition;
mod seat;
mod team;

pub use self::balance::Balancer;
pub use self::partition::Partition;
pub use self::seat::Seat;
pub use self::team::{Channel, Disbanded, Patience, Team};

/// Carries messages between ranks. No call waits for another rank, and any thread may make one.
pub trait Link: Send + Sync {
    fn rank(&self) -> usize;

    fn ranks(&self) -> usize;

    fn send(&self, to: usize, tag: u8, bytes: Vec<u8>);

    /// Moves all transfers on, and hands over each message that has arrived, with its sender and its tag. Those of
    /// one sender keep their order.
    fn poll(&self, deliver: &mut dyn FnMut(usize, u8, Vec<u8>));

    /// The bytes of the messages with this tag that have yet to leave, as of the last poll.
    fn unsent(&self, _tag: u8) -> usize {
        0
    }

    /// Whether any message is part of the way, in or out. It may get on only while both ends poll.
    fn is_busy(&self) -> bool {
        false
    }

    /// Tells whether all ranks have come this far, and closes the link if so. Nothing may be sent after the first call.
    fn try_close(&self) -> bool;
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    #[error(
        "this clferry was built without MPI; install it with `--features mpi`, or start it without a launcher"
    )]
    NotBuilt,
    #[error("MPI cannot be used from several threads here")]
    NoThreads,
    #[error(
        "the launcher started {launched} ranks, and MPI has joined {joined}; use the launcher of the MPI that clferry \
         was built with, or srun's --mpi option. CLFERRY_MPI=off has a process work by itself"
    )]
    OtherMpi { launched: usize, joined: usize },
    #[error(transparent)]
    Disbanded(#[from] Disbanded),
}

/// Whether this build can [`join`].
pub const HAS_MPI: bool = cfg!(feature = "mpi");

/// Joins the other ranks that the launcher has started. It works once in a process.
pub fn join(seat: Seat) -> Result<Team, JoinError> {
    let link = open_link()?;
    if link.ranks() != seat.ranks {
        return Err(JoinError::OtherMpi { launched: seat.ranks, joined: link.ranks() });
    }
    Ok(Team::form(link, crate::Place::here())?)
}

#[cfg(feature = "mpi")]
fn open_link() -> Result<Box<dyn Link>, JoinError> {
    Ok(Box::new(mpi_link::MpiLink::open()?))
}

#[cfg(not(feature = "mpi"))]
fn open_link() -> Result<Box<dyn Link>, JoinError> {
    Err(JoinError::NotBuilt)
}
