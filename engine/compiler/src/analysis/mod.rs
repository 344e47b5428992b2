//! Facts about a function. An analysis changes nothing, and is void once its function changes.

mod cfg;

pub use cfg::Cfg;
