//! The workbench and replay, driven through a pseudo-terminal.
#![cfg(test)]

pub mod console;
#[path = "../support/mod.rs"]
pub mod support;
pub mod synthetic;

mod following;
mod gpu;
mod operating;
mod replaying;
mod sensors;
mod terminal;

/// A run that lasts until it is ended, and takes next to nothing of the processor.
const ENDLESS: &str = "run demo --detach --set n=32 --set turns=1000000 --set pace=0.05";
