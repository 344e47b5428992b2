//! The command line and the engine, tested through the real binary.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod machine;
