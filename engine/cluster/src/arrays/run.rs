//! The beginning and the end of a program's work with global arrays.

use std::fmt::Display;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mpi::{Threading, environment};

use super::members::Members;
use super::{Error, Group, Result};
use crate::Place;

/// Collective. Gives `work` the group of all ranks, and returns what it has made.
///
/// It initializes and finalizes MPI, unless the program has initialized it. Without a launcher there is one rank.
///
/// If `work` fails or panics on any rank, the others might wait for it for ever. So the reason goes to standard error,
/// and the whole job ends with status 1. An error that `work` handles ends nothing.
pub fn run<R, E: Display>(work: impl FnOnce(&Group) -> Result<R, E>) -> Result<R> {
    check_thread()?;
    // It does nothing if MPI has ever been initialized.
    let _universe = mpi::initialize_with_threading(Threading::Funneled);
    run_on(&SimpleCommunicator::world(), work)
}

/// As [`run`], for the ranks of a communicator. The library talks on a duplicate of it.
pub fn run_on<R, E: Display>(
    comm: &SimpleCommunicator,
    work: impl FnOnce(&Group) -> Result<R, E>,
) -> Result<R> {
    check_thread()?;
    if !environment::is_initialized() || environment::is_finalized() {
        return Err(Error::NoMpi);
    }
    let group = Group::new(Rc::new(Members::new(comm.duplicate(), &Place::here())));
    match panic::catch_unwind(AssertUnwindSafe(|| work(&group))) {
        Ok(Ok(made)) => group.members.part().map_or_else(|error| end_job(error), |()| Ok(made)),
        Ok(Err(error)) => end_job(error),
        Err(_) => end_job("it has panicked"),
    }
}

fn check_thread() -> Result<()> {
    static FIRST: OnceLock<ThreadId> = OnceLock::new();
    let own = thread::current().id();
    if *FIRST.get_or_init(|| own) == own { Ok(()) } else { Err(Error::OtherThread) }
}

pub(super) fn end_job(reason: impl Display) -> ! {
    let world = SimpleCommunicator::world();
    // In one write, so that the lines of several ranks do not mix.
    let line = format!("rank {} ends the job: {reason}\n", world.rank());
    let _ = (io::stdout().flush(), io::stderr().write_all(line.as_bytes()));
    world.abort(1)
}
