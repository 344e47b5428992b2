//! The functions of OpenCL, by the object that they concern.
//!
//! Each checks all that it is given, because a command which the run cannot execute ends the run.

// The specification sets the parameters.
#![allow(clippy::too_many_arguments)]

pub mod buffer;
pub mod building;
pub mod contents;
pub mod context;
pub mod device;
pub mod event;
mod grid;
pub mod kernel;
pub mod launch;
pub mod mapping;
pub mod platform;
pub mod program;
pub mod queue;
pub mod rectangle;
pub mod transfer;
