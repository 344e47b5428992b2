//! Facts about a function. An analysis changes nothing, and is void once its function changes.

mod bounds;
mod cfg;
mod divergence;
mod flow;
mod liveness;
mod loops;
mod post_dominators;
mod shapes;
mod uses;
mod walk;

pub use bounds::{LARGEST_GROUP, upper_bounds};
pub use cfg::Cfg;
pub use flow::spread;
pub use liveness::Liveness;
pub use loops::{Loop, LoopData, Loops};
pub use post_dominators::PostDominators;
pub use shapes::{Shape, Shapes};
pub use uses::{homes, incoming, instructions, trace};
pub use walk::{postorder, reached};

#[cfg(test)]
mod tests;
