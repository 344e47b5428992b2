//! Dense arrays whose blocks lie on the ranks of an MPI job, and which any rank reads and writes without the
//! owner's help. `docs/global-arrays.md` is the manual.
//!
//! ```no_run
//! use clferry_cluster::arrays::{self, Error, GlobalArray, Layout};
//!
//! let sum = arrays::run(|world| {
//!     let array = GlobalArray::<f64, 2>::new(world, &Layout::regular([100, 100]))?;
//!     for row in world.share(100)? {
//!         array.accumulate([row..row + 1, 0..100], 0.5, &[2.0; 100])?;
//!     }
//!     array.dot(&array)
//! })?;
//! assert_eq!(sum, 10_000.0);
//! # Ok::<(), Error>(())
//! ```
//!
//! A *collective* call must be made by all ranks of the group, in the same order. Dropping is never collective.

mod algebra;
mod array;
mod block;
mod distribution;
mod element;
mod error;
mod ghosts;
mod group;
mod layout;
mod levels;
mod members;
mod mirror;
mod one_sided;
mod patch;
mod placement;
mod run;
mod store;
mod tasks;
mod transfer;
mod window;

pub use mpi;
pub use num_complex::Complex;

pub use self::array::GlobalArray;
pub use self::block::Block;
pub use self::element::{Element, Integer};
pub use self::error::Error;
pub use self::group::Group;
pub use self::layout::Layout;
pub use self::patch::Patch;
pub use self::run::{run, run_on};
pub use self::tasks::Tasks;

type Result<T, E = Error> = std::result::Result<T, E>;
