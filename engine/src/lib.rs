//! Runs, devices, checkpoints and migration. The engine prints nothing and knows no terminal.

pub mod checkpoint;
pub mod device;
mod npy;
pub mod ownership;
pub mod workload;
