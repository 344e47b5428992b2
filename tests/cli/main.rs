//! The command line and the engine, tested through the real binary.
#![cfg(test)]

#[path = "../workbench/console.rs"]
pub mod console;
#[path = "../support/mod.rs"]
pub mod support;

mod bad_input;
mod churn;
mod control;
mod cpu;
mod damage;
mod failures;
mod gpu;
mod machine;
mod marks;
mod migration;
mod npb;
mod npy;
mod placement;
mod portable;
mod preemption;
mod probes;
mod programs;
mod ptx;
#[cfg(feature = "mpi")]
mod ranks;
mod recovery;
mod restart;
mod shell;
mod snapshots;
mod stops;
mod stores;
mod terminal;
mod ve;
mod workloads;
