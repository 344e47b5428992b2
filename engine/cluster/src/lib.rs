//! Work that spans the ranks of an MPI job. Without the feature `mpi`, this crate links no MPI and joins no job.

#[cfg(feature = "mpi")]
pub mod arrays;
mod block_memory;
// What the engine builds a run of several ranks from. Not an interface.
#[doc(hidden)]
pub mod job;
// What a probe times links with. Not an interface either.
#[doc(hidden)]
pub mod line;
mod topology;

pub use block_memory::{BlockMemory, MemoryError};
pub use topology::{Distance, Place, Topology};
