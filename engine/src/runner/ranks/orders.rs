//! What rank 0 and the others say to each other. Both ends are of one build.

use std::ops::Range;
use std::time::Duration;

use clferry_cluster::job::{Channel, Partition, Team};
use clferry_protocol::AllocationId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Migration, Sent};
use crate::runner::JobError;
use crate::workload::{BlockCode, Position, StoredPlan};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Order(Order),
    Report(Report),
}

/// Those that say "answers" do so on [`Channel::Cargo`], and rank 0 waits for it.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Answers with the devices that the rank could take. `kind` is what rank 0 last ran on, if that should count.
    Offer {
        kind: Option<String>,
    },
    /// Answers once the block is on the device.
    Begin {
        brief: Box<Brief>,
        uuid: String,
    },
    /// These bytes of the whole buffer follow as cargo. Answers once they are on the device.
    Load {
        allocation: AllocationId,
        bytes: Range<u64>,
    },

    /// Begin no further step, and tell how many have been begun.
    Halt,
    /// Go on until so many steps have ended, and tell.
    Advance(u64),
    Resize(Partition),
    /// Ends a `Halt`.
    Go,

    /// Keep the buffers as they are now until `Release`: by a copy, or else by standing still.
    Keep {
        may_copy: bool,
    },
    /// Answers with these bytes of what is kept.
    Fetch {
        allocation: AllocationId,
        bytes: Range<u64>,
    },
    Release,

    Pause(bool),
    /// As `--device` takes it, on the rank's own node.
    Migrate(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Brief {
    pub plan: StoredPlan,
    pub code: BlockCode,
    pub position: Position,
    pub partition: Partition,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Begun(u64),
    There(Figures),
    Figures(Figures),
    /// Asks for the next slab of a shared launch, which is the step of this number.
    Draw {
        step: u64,
        slabs: u64,
    },
    Moved(Result<Box<Migration>, String>),
    Notice(String),
    /// The rank has been told to stop, for this cause.
    Signalled(String),
}

/// Since the rank's start.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Figures {
    pub computing: Duration,
    pub waiting: Duration,
    pub sent: Sent,
}

impl Order {
    pub fn send(self, team: &Team, to: usize) {
        team.say(to, Channel::Control, &Message::Order(self));
    }

    pub fn send_to(self, team: &Team, ranks: Range<usize>) {
        let message = Message::Order(self);
        ranks.for_each(|to| team.say(to, Channel::Control, &message));
    }
}

impl Report {
    pub fn send(self, team: &Team) {
        team.say(0, Channel::Control, &Message::Report(self));
    }
}

impl Message {
    pub fn take(team: &Team, from: usize) -> Result<Option<Self>, JobError> {
        Ok(team.take(from, Channel::Control).map(|bytes| team.understand(from, &bytes)).transpose()?)
    }
}

pub fn await_cargo(team: &Team, from: usize) -> Result<Vec<u8>, JobError> {
    Ok(team.wait(team.receive(from, Channel::Cargo))?)
}

pub fn await_answer<T: DeserializeOwned>(team: &Team, from: usize) -> Result<T, JobError> {
    Ok(team.understand(from, &await_cargo(team, from)?)?)
}
