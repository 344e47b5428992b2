//! Drills: scripted faults and moves, played on real runs in a home of their own.
//!
//! A [`Script`] is a drill file. [`Rehearsal::prepare`] casts this machine's devices in it and runs its
//! jobs undisturbed. [`Rehearsal::perform`] then takes the steps, and reads its [`Verdict`] off the session
//! that the runs' events fold into. Drivers load only in child processes.

mod acts;
mod cast;
mod director;
mod faults;
mod junit;
mod marks;
mod observer;
mod outputs;
mod parse;
mod practice;
mod reach;
mod rehearsal;
mod script;
mod stage;
mod verdict;

use std::io;

use clferry_engine::document::DocumentError;
use clferry_engine::runs::RunError;

pub use self::rehearsal::{Mode, Rehearsal, Setup};
pub use self::script::{Bundled, Script, bundled, schema};
pub use self::verdict::{Measures, RunVerdict, Standing, StepVerdict, UsedDevice, Verdict};

/// Why a drill did not begin. Whatever goes wrong later is part of its verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DrillError {
    /// The drill file, its workloads or the devices that it names are the user's to mend.
    #[error(transparent)]
    BadInput(#[from] DocumentError),
    #[error("{name} does not finish even when it is left alone: {cause}")]
    Undisturbed { name: String, cause: String },
    #[error("cannot list the devices: {0}")]
    Devices(String),
    #[error("cannot set up the drill's folder and processes: {0}")]
    Stage(#[from] io::Error),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("the drill was interrupted before its first step")]
    Interrupted,
}

/// Why a step failed, in words.
#[derive(Debug)]
struct Mishap(String);

impl<E: std::error::Error> From<E> for Mishap {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
