//! Drills and evacuation, tested through the real binary.
#![cfg(test)]

#[path = "../workbench/console.rs"]
pub mod console;
#[path = "../support/mod.rs"]
pub mod support;

mod bundled;
mod cleanup;
mod evacuation;
mod fixtures;
mod input;
mod practice;
mod steps;
mod verdicts;
