//! One run on several ranks. `docs/cluster.md` describes it.
//!
//! Every rank walks through the same plan, and runs its [`Part`] of each step. Rank 0 is the run as others see it: it
//! has the files and the control socket, and its [`Lead`] gives the orders. The others only [follow](Crew::follow).

mod acts;
mod clock;
mod duty;
mod enlist;
mod follower;
mod holdings;
mod lead;
mod moves;
mod orders;
mod part;
mod scales;
mod seating;
mod transposition;

use std::fmt;
use std::sync::Arc;

use clferry_cluster::job::{self, JoinError, Seat, Team};

pub use self::enlist::{Enlistment, block_code};
pub use self::holdings::{Gathered, pour};
pub use self::lead::{Lead, News, Wishes};
pub use self::part::{Acted, Part};
pub use self::seating::device_for_program;
pub use self::transposition::transpose_alone;

/// The processes that a launcher such as `mpirun` has started together.
#[derive(Clone)]
pub struct Crew {
    seat: Seat,
    /// Programs use MPI themselves, so their runs stay out of it.
    team: Option<Arc<Team>>,
}

/// Why the ranks could not become one run.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CrewError(#[from] JoinError);

impl Crew {
    /// Set to `off`, this variable keeps a process out of any crew.
    pub const SWITCH: &str = Seat::SWITCH;

    /// Whether this build has MPI.
    pub const CAN_JOIN: bool = job::HAS_MPI;

    /// Present if this process is one of several ranks.
    pub fn from_env() -> Option<Self> {
        Seat::from_env().map(|seat| Self { seat, team: None })
    }

    /// Makes the ranks one run. All must call it, and then [`Self::leave`].
    pub fn join(&mut self) -> Result<(), CrewError> {
        self.team = Some(job::join(self.seat)?.into());
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.seat.rank
    }

    /// Among the ranks of its node.
    pub fn local_rank(&self) -> usize {
        self.seat.local_rank
    }

    /// What this rank calls its own run of a program.
    pub fn own_name(&self, name: &str) -> String {
        format!("{name}-rank{}", self.rank())
    }

    pub(super) fn ranks(&self) -> usize {
        self.seat.ranks
    }

    /// Ends the run on every rank, and waits for them.
    pub fn leave(&self) {
        self.team.iter().for_each(|team| team.leave());
    }

    pub(super) fn team(&self) -> Option<&Arc<Team>> {
        self.team.as_ref()
    }
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.seat.fmt(f)
    }
}
