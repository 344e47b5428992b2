//! Requests to a live run. Keys, the command line and drills all send these.
//!
//! A connection carries one request and its answers, each a line of JSON.

pub(crate) mod client;
pub(crate) mod server;
mod socket;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use socket::socket_folder;

use crate::checkpoint::Summary;
use crate::event::{Activity, Migration};

/// The refusal that is worth asking again after.
pub(crate) const MIGRATING: &str = "another migration is under way";

/// How the refusal of a migration begins. The device, a colon and the cause follow.
pub(crate) const STAYS_ON: &str = "the migration failed, and the run stays on ";

const LINE_LIMIT: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// Answered once the device is idle.
    Pause,
    Resume,
    /// Answered once the checkpoint is durable.
    Checkpoint,
    /// Checkpoints and ends the run. Answered once it has ended.
    Stop,
    /// Ends the run at once, without a checkpoint.
    Discard,
    /// Answered once the job runs on the target and the source is released.
    Migrate {
        uuid: String,
    },
    /// As `Migrate`, for the virtual devices of a program that are on the device `from`.
    MigrateFrom {
        from: String,
        uuid: String,
    },
    /// As `Migrate`, for one rank. The device is an id, a kind or a uuid on that rank's node.
    MigrateRank {
        rank: usize,
        device: String,
    },
    /// Has the run sample memory latency for the next five seconds. Answered at once.
    Watch,
    /// As `Stop` if the run still holds this device once it is idle, and otherwise nothing.
    Vacate {
        uuid: String,
    },
    /// Gives out no work from progress `at` on. When a requested checkpoint or migration has taken the
    /// job's state, `then` becomes the mark, so the job runs on with no delay. Answered at once.
    Hold {
        at: Option<f64>,
        then: Option<f64>,
    },
    /// Answered once the launch that crosses the mark of `Hold` is the only one left before it.
    AwaitHold,
    /// Logs where the job stands now.
    Report,
    /// Ends the run as a fault of this device does: failed, with its memory given up unsaved.
    Revoke {
        uuid: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    Done,
    Checkpointed(Summary),
    Migrated(Box<Migration>),
}

/// Any number of `Busy` lines come before the one that ends a connection.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Busy(Activity),
    Ok(Reply),
    Refused(String),
}

fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    if stream.take(LINE_LIMIT + 1).read_until(b'\n', &mut line)? as u64 > LINE_LIMIT {
        let problem = format!("the message is longer than {} MiB", LINE_LIMIT >> 20);
        return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
    }
    if line.is_empty() {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed"));
    }
    Ok(serde_json::from_slice(&line)?)
}
