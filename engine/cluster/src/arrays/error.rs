//! What can go wrong. A call that refuses its arguments has changed nothing.

use std::ops::Range;

use crate::MemoryError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("MPI has not been initialized, or has been finalized and cannot start again in this process")]
    NoMpi,
    #[error("global arrays serve only the thread that has first used them")]
    OtherThread,
    #[error(
        "MPI cannot make a window for one-sided communication ({cause}); a node needs room for its blocks in \
         /dev/shm, and between nodes without RDMA, Open MPI 4 needs `mpirun --mca osc sm,pt2pt`"
    )]
    NoWindow { cause: String },
    #[error("there is no room for a block of {bytes} bytes")]
    NoRoom { bytes: usize },
    #[error("the layout is invalid: {reason}")]
    Layout { reason: String },
    #[error("the patch {patch:?} does not lie in an array of {extents:?}")]
    Outside { patch: Vec<Range<usize>>, extents: Vec<usize> },
    #[error("the buffer holds {given} elements, and {needed} are needed")]
    Length { needed: usize, given: usize },
    #[error("an array has the extents {given:?}, and {needed:?} are needed")]
    Shape { needed: Vec<usize>, given: Vec<usize> },
    #[error("the arrays belong to different groups")]
    OtherGroup,
    /// The group takes no more collective calls.
    #[error("the ranks have made different collective calls, or given them different arguments")]
    OutOfStep,
    /// That rank has got the reason.
    #[error("the collective call failed on rank {rank}")]
    Elsewhere { rank: usize },
    #[error("an array cannot be synced from within its own `with_block`")]
    Lent,
    #[error("the device memory holds {given} bytes, and the block needs {needed}")]
    MemorySize { needed: usize, given: usize },
    #[error("a block was written both by a kernel and from a host, with no sync in between")]
    Conflict,
    #[error("a block's device failed: {0}")]
    Device(#[source] MemoryError),
}
