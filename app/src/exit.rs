//! How the process ends.

use clferry_compiler::CompileError;
use clferry_engine::checkpoint::CheckpointError;
use clferry_engine::device::{AbsentDevice, DeviceError};
use clferry_engine::event::{Outcome, State};
use clferry_engine::probe::store::StoreError;
use clferry_engine::runner::{JobError, ProgramError, StartError};
use clferry_engine::runs::RunError;
use clferry_engine::workload::{ScaffoldError, WorkloadError};
use clferry_sessions::SessionError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i32);

/// An error that is the user's to mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    /// `EX_TEMPFAIL`: the run stopped, and its checkpoint is durable.
    pub const STOPPED: Self = Self(75);

    pub fn passed(passed: bool) -> Self {
        if passed { Self::SUCCESS } else { Self::FAILED }
    }

    pub fn of_outcome(outcome: &Outcome) -> Self {
        match outcome.state {
            State::Failed => Self(outcome.exit_status.unwrap_or(Self::FAILED.0)),
            State::Stopped if outcome.checkpoint.is_some() => Self::STOPPED,
            state => Self::passed(state == State::Finished),
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        let is_bad_input = error.is::<BadInput>()
            || error.is::<WorkloadError>()
            || error.is::<ScaffoldError>()
            || error.is::<AbsentDevice>()
            || error.is::<SessionError>()
            || error.is::<StoreError>()
            || error.downcast_ref().is_some_and(is_bad_source)
            || error.downcast_ref().is_some_and(is_bad_device)
            || error.downcast_ref().is_some_and(is_bad_start)
            || error.downcast_ref().is_some_and(is_bad_job)
            || error.downcast_ref().is_some_and(is_bad_run);
        if is_bad_input { Self::BAD_INPUT } else { Self::FAILED }
    }
}

fn is_bad_start(error: &StartError) -> bool {
    match error {
        StartError::Job(error) => is_bad_job(error),
        StartError::Finished(_) | StartError::Damaged { .. } => false,
        _ => true,
    }
}

fn is_bad_job(error: &JobError) -> bool {
    match error {
        JobError::Workload(_)
        | JobError::Program(
            ProgramError::NotFound(_) | ProgramError::NoFolder(_) | ProgramError::AmongRanks,
        ) => true,
        JobError::Device(error) => is_bad_device(error),
        JobError::Run(error) => is_bad_run(error),
        _ => false,
    }
}

fn is_bad_source(error: &CompileError) -> bool {
    !matches!(error, CompileError::Failed { .. } | CompileError::Internal(_))
}

fn is_bad_device(error: &DeviceError) -> bool {
    matches!(
        error,
        DeviceError::Absent(_)
            | DeviceError::Closed { .. }
            | DeviceError::Unusable { .. }
            | DeviceError::Unfit(_)
            | DeviceError::Build { .. }
    )
}

fn is_bad_run(error: &RunError) -> bool {
    matches!(
        error,
        RunError::BadName { .. }
            | RunError::Unknown { .. }
            | RunError::UnknownCheckpoint { .. }
            | RunError::UnknownBuffer { .. }
            | RunError::Checkpoint(CheckpointError::NotACheckpoint { .. })
    )
}

/// Ends the process without the drivers' exit handlers, which crash or hang while a thread of theirs
/// is compiling or running a kernel, and would so change the status.
#[allow(unsafe_code)]
pub fn now(status: Status) -> ! {
    // SAFETY: a null stream means all of C's streams, where a driver may hold a kernel's printf.
    unsafe { nix::libc::fflush(std::ptr::null_mut()) };
    signal_hook::low_level::exit(status.0)
}
