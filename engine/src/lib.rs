//! Runs, devices, checkpoints and migration. The engine prints nothing and knows no terminal.
//!
//! [`runner`] is the process that executes a job. Every other process sees it through [`runs`]: by its
//! files, its [`event`]s and its [`control`] socket.

pub mod block;
mod building;
pub mod checkpoint;
pub mod control;
pub mod device;
pub mod document;
pub mod event;
mod launch;
mod npy;
mod ownership;
pub mod probe;
pub mod runner;
pub mod runs;
pub mod workload;

pub use clferry_compiler::{Clang, Scalar};
