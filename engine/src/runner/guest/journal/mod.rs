//! What a program has asked for and been told, from its start or its last mark. A restart answers it from this.
//!
//! Commands are numbered in the order of asking. What comes of one is noted when it ends, so a checkpoint can be taken
//! with any of them unfinished: the program will ask for those again, and they run then.

mod effect;
mod tape;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use clferry_protocol::wire::Times;
use serde::{Deserialize, Serialize};

pub use self::effect::Effect;
use self::tape::{Excerpt, Tape};
use super::ProgramError;
use crate::launch::Suspended;
use crate::runner::JobError;
use crate::runner::account::Blob;
use crate::runs::SavedJob;
use crate::runs::program::{JOURNAL_BLOBS, ProgramState, Unfinished};

pub const DEFAULT_LIMIT: u64 = 1 << 30;
/// No host has more memory, and a larger reservation may not fit the address space.
const LONGEST_TAPE: u64 = 1 << 42;

pub struct Journal {
    pub limit: u64,
    /// `None` while nothing is kept.
    tapes: Option<Tapes>,
    /// The number of the next command.
    next: u64,
    /// Present until the program has asked again for all that a checkpoint's journal holds.
    replay: Option<Replay>,
    has_overflowed: bool,
}

struct Tapes {
    commands: Tape,
    outcomes: Tape,
    data: Tape,
}

/// Checkpoints store its `postcard` form behind the command's number, so it only ever gains variants, at its end.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The digest of the bytes.
    Written(u128),
    /// Where the bytes begin among the data.
    Read(u64),
    Timed(Times),
}

struct Replay {
    commands: Excerpt,
    /// Where the next command begins.
    at: usize,
    count: u64,
    pasts: HashMap<u64, Past>,
    unfinished: BTreeMap<u64, Option<Suspended>>,
}

/// How a command is to be served.
pub enum Fate {
    Live,
    /// A launch that goes on where a checkpoint has cut it.
    Cut(Box<Suspended>),
    /// The devices have its effect already.
    Replayed(Box<Past>),
}

#[derive(Default)]
pub struct Past {
    pub written: Option<u128>,
    /// All data, and where that of this read begins.
    read: Option<(Excerpt, u64)>,
    pub times: Option<Times>,
}

impl Journal {
    pub fn new(limit: u64) -> Result<Self, ProgramError> {
        let [commands, outcomes, data] = [(); 3].map(|()| blank(limit));
        Ok(Self {
            tapes: Some(Tapes { commands: commands?, outcomes: outcomes?, data: data? }),
            ..Self::closed(limit)
        })
    }

    /// One that keeps nothing.
    pub fn closed(limit: u64) -> Self {
        Self { limit, tapes: None, next: 0, replay: None, has_overflowed: false }
    }

    /// `state` has the records of its cut launches.
    pub fn load(limit: u64, saved: &SavedJob, state: &ProgramState) -> Result<Self, JobError> {
        let [commands, outcomes, data] = JOURNAL_BLOBS.map(|name| -> Result<Tape, JobError> {
            let blob = saved.checkpoint.blob(name)?;
            let mut tape = blank(limit.max(blob.size()))?;
            tape.append(blob.size(), |bytes| blob.read(0, bytes)).ok_or(ProgramError::BadJournal)??;
            Ok(tape)
        });
        let tapes = Tapes { commands: commands?, outcomes: outcomes?, data: data? };
        Ok(Self::replaying(limit, tapes, state.commands, &state.unfinished)?)
    }

    fn replaying(
        limit: u64,
        tapes: Tapes,
        count: u64,
        unfinished: &[Unfinished],
    ) -> Result<Self, ProgramError> {
        let (outcomes, data) = (tapes.outcomes.excerpt(), tapes.data.excerpt());
        let (mut pasts, mut rest) = (HashMap::<u64, Past>::new(), &outcomes[..]);
        while !rest.is_empty() {
            let noted = postcard::take_from_bytes::<(u64, Outcome)>(rest).ok();
            let ((number, outcome), after) =
                noted.filter(|((number, _), _)| *number < count).ok_or(ProgramError::BadJournal)?;
            let past = pasts.entry(number).or_default();
            match outcome {
                Outcome::Written(digest) => past.written = Some(digest),
                Outcome::Read(offset) => past.read = Some((data.clone(), offset)),
                Outcome::Timed(times) => past.times = Some(times),
            }
            rest = after;
        }
        let unfinished = unfinished.iter().map(|it| (it.command, it.suspended.clone())).collect();
        let replay = Replay { commands: tapes.commands.excerpt(), at: 0, count, pasts, unfinished };
        Ok(Self {
            tapes: Some(tapes),
            replay: Some(replay).filter(|replay| replay.count > 0),
            ..Self::closed(limit)
        })
    }

    pub fn is_kept(&self) -> bool {
        self.tapes.is_some()
    }

    pub fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    /// How many commands it holds.
    pub fn len(&self) -> u64 {
        self.replay.as_ref().map_or(self.next, |replay| replay.count)
    }

    /// Whether it has passed its limit since the last call.
    pub fn take_overflow(&mut self) -> bool {
        std::mem::take(&mut self.has_overflowed)
    }

    /// The command that the program has yet to repeat, with its number.
    pub fn expected(&self) -> Result<Option<(u64, Effect<'static>)>, ProgramError> {
        Ok(self.replay.as_ref().map(Replay::peek).transpose()?.map(|(effect, _)| (self.next, effect)))
    }

    /// Records a command, or checks it against the one that is expected. Gives its number.
    pub fn enter(&mut self, effect: &Effect) -> Result<(u64, Fate), ProgramError> {
        let number = self.next;
        let Some(replay) = &mut self.replay else {
            self.next += 1;
            self.write(|tapes| tapes.commands.push(effect));
            return Ok((number, Fate::Live));
        };
        let (recorded, length) = replay.peek()?;
        if let Some(difference) = recorded.difference(effect) {
            return Err(differs(number, &difference));
        }
        // New commands would follow the rest, and spoil every later checkpoint.
        if number + 1 == replay.count && replay.at + length < replay.commands.len() {
            return Err(ProgramError::BadJournal);
        }
        (replay.at, self.next) = (replay.at + length, number + 1);
        let fate = match replay.unfinished.remove(&number) {
            Some(suspended) => suspended.map_or(Fate::Live, |suspended| Fate::Cut(suspended.into())),
            None => Fate::Replayed(replay.pasts.remove(&number).unwrap_or_default().into()),
        };
        self.replay.take_if(|replay| replay.count == self.next);
        Ok((number, fate))
    }

    pub fn note(&mut self, number: u64, outcome: Outcome) {
        self.write(|tapes| tapes.outcomes.push(&(number, outcome)));
    }

    /// Has `read` put its `count` bytes into the journal, or gives it no room if they are not kept.
    pub fn note_read<T, E>(
        &mut self,
        number: u64,
        count: u64,
        mut read: impl FnMut(&mut [u8]) -> Result<T, E>,
    ) -> Result<T, E> {
        self.close_unless(|tapes, limit| tapes.len().saturating_add(count) <= limit);
        let kept =
            self.tapes.as_mut().and_then(|it| Some((it.data.len(), it.data.append(count, &mut read)?)));
        let Some((offset, outcome)) = kept else {
            self.close_unless(|_, _| false);
            return read(&mut []);
        };
        outcome.inspect(|_| self.note(number, Outcome::Read(offset)))
    }

    /// Those of the checkpoint that the program has not asked for again yet.
    pub fn unfinished(&self) -> impl Iterator<Item = Unfinished> {
        let all = self.replay.iter().flat_map(|replay| &replay.unfinished);
        all.map(|(&command, suspended)| Unfinished { command, suspended: suspended.clone() })
    }

    pub fn blobs(&self) -> Result<Vec<Blob>, ProgramError> {
        let Tapes { commands, outcomes, data } =
            self.tapes.as_ref().ok_or(ProgramError::JournalFull(self.limit))?;
        let blob = |(name, tape): (&str, &Tape)| {
            let bytes = tape.excerpt();
            Blob::new(name.into(), tape.len(), move |offset, into| {
                into.copy_from_slice(&bytes[offset as usize..][..into.len()]);
                Ok(())
            })
        };
        Ok(JOURNAL_BLOBS.into_iter().zip([commands, outcomes, data]).map(blob).collect())
    }

    fn write(&mut self, append: impl FnOnce(&mut Tapes) -> Option<()>) {
        self.close_unless(|tapes, limit| append(tapes).is_some() && tapes.len() <= limit);
    }

    fn close_unless(&mut self, fits: impl FnOnce(&mut Tapes, u64) -> bool) {
        self.has_overflowed |= self.tapes.take_if(|tapes| !fits(tapes, self.limit)).is_some();
    }
}

fn blank(limit: u64) -> Result<Tape, ProgramError> {
    Tape::new(limit.min(LONGEST_TAPE))
        .map_err(ProgramError::cannot("reserve memory for a journal of this size"))
}

impl Past {
    /// Of a read of this size. `None` if it never ended.
    pub fn bytes(&self, size: u64) -> Result<Option<&[u8]>, ProgramError> {
        let Some((data, offset)) = &self.read else { return Ok(None) };
        let bytes = data.get(*offset as usize..).and_then(|rest| rest.get(..size as usize));
        bytes.ok_or(ProgramError::BadJournal).map(Some)
    }
}

impl Tapes {
    fn len(&self) -> u64 {
        self.commands.len() + self.outcomes.len() + self.data.len()
    }
}

impl Replay {
    /// With its length.
    fn peek(&self) -> Result<(Effect<'static>, usize), ProgramError> {
        let bytes = &self.commands[self.at..];
        let (effect, rest) = postcard::take_from_bytes(bytes).map_err(|_| ProgramError::BadJournal)?;
        Ok((effect, bytes.len() - rest.len()))
    }
}

/// Users count from 1.
pub fn differs(number: u64, how: &str) -> ProgramError {
    ProgramError::Differs(format!("command {} {how}", number + 1))
}
