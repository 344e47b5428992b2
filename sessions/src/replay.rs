//! Moving through a session file in both directions.
//!
//! One pass over the file keeps a copy of the state every so often. A seek folds on from the nearest copy.

use std::path::Path;

use crate::state::IncidentKind;
use crate::{Reader, Record, Session, SessionError, Skipped};

/// Folding this many bytes takes about ten milliseconds.
const KEYFRAME_SPACING: u64 = 512 << 10;
/// With more than this, every other one goes, so a huge file costs seek time instead of memory.
const KEYFRAME_LIMIT: usize = 1024;
/// Less than the millisecond that times are counted in.
const INSTANT: f64 = 1e-4;

struct Keyframe {
    offset: u64,
    session: Session,
}

/// A file read up to some point, and the state there.
struct Cursor {
    reader: Reader,
    session: Session,
    /// Read, and not yet due.
    upcoming: Option<Record>,
}

impl Cursor {
    fn open(path: &Path) -> Result<Self, SessionError> {
        Ok(Self { reader: Reader::open(path)?, session: Session::default(), upcoming: None })
    }

    fn next_time(&mut self) -> Result<Option<f64>, SessionError> {
        if self.upcoming.is_none() {
            self.upcoming = self.reader.next_record()?;
        }
        Ok(self.upcoming.as_ref().map(Record::t))
    }

    /// Folds the next record if it is due by `t`.
    fn step(&mut self, t: f64) -> Result<bool, SessionError> {
        self.next_time()?;
        let due = self.upcoming.take_if(|record| record.t() <= t);
        Ok(due.inspect(|record| self.session.apply(record)).is_some())
    }

    fn keyframe(&self) -> Keyframe {
        Keyframe { offset: self.reader.offset(), session: self.session.clone() }
    }
}

pub struct Replay {
    shown: Cursor,
    position: f64,
    /// Runs ahead of what is shown, to the end of the file.
    scout: Cursor,
    keyframes: Vec<Keyframe>,
    spacing: u64,
    markers: Vec<(f64, IncidentKind)>,
    indexed: f64,
}

impl Replay {
    /// Stands at the start, and knows little of the rest before [`Self::index`] has read it.
    pub fn open(path: &Path) -> Result<Self, SessionError> {
        let (shown, scout) = (Cursor::open(path)?, Cursor::open(path)?);
        let keyframes = vec![scout.keyframe()];
        let mut replay = Self {
            shown,
            position: 0.0,
            scout,
            keyframes,
            spacing: KEYFRAME_SPACING,
            markers: Vec::new(),
            indexed: 0.0,
        };
        replay.index(1)?;
        replay.seek(replay.start())?;
        Ok(replay)
    }

    /// Reads on by about `budget` bytes, also into what was appended. Tells whether it reached the end.
    pub fn index(&mut self, budget: u64) -> Result<bool, SessionError> {
        let goal = self.scout.reader.offset().saturating_add(budget);
        while self.scout.reader.offset() < goal {
            let incidents = self.scout.session.journal.total();
            if !self.scout.step(f64::INFINITY)? {
                self.indexed = 1.0;
                return Ok(true);
            }
            let Session { journal, now, .. } = &self.scout.session;
            // What happened before watching began has no place in the replay's time.
            let incident =
                journal.last().filter(|incident| journal.total() > incidents && incident.t >= self.start());
            self.markers.extend(incident.map(|incident| (*now, incident.kind)));
            self.keep_keyframe();
        }
        self.indexed = self.scout.reader.offset() as f64 / self.scout.reader.size()?.max(1) as f64;
        Ok(false)
    }

    fn keep_keyframe(&mut self) {
        if self.keyframes.last().is_some_and(|last| self.scout.reader.offset() - last.offset < self.spacing) {
            return;
        }
        self.keyframes.push(self.scout.keyframe());
        if self.keyframes.len() > KEYFRAME_LIMIT {
            self.keyframes = std::mem::take(&mut self.keyframes).into_iter().step_by(2).collect();
            self.spacing *= 2;
        }
    }

    /// Shows the state at `t`, or at the nearest time that is indexed.
    pub fn seek(&mut self, t: f64) -> Result<(), SessionError> {
        self.position = t.min(self.end()).max(self.start());
        let after = self.keyframes.partition_point(|keyframe| keyframe.session.now <= self.position);
        let keyframe = &self.keyframes[after.saturating_sub(1)];
        if self.shown.session.now > self.position || keyframe.offset > self.shown.reader.offset() {
            self.shown.reader.seek(keyframe.offset)?;
            self.shown.session = keyframe.session.clone();
            self.shown.upcoming = None;
        }
        while self.shown.step(self.position)? {}
        Ok(())
    }

    /// Goes to the next time at which anything was recorded.
    pub fn step_forward(&mut self) -> Result<(), SessionError> {
        let next = self.shown.next_time()?;
        self.seek(next.unwrap_or(self.end()))
    }

    /// Goes to the previous time at which anything was recorded.
    pub fn step_back(&mut self) -> Result<(), SessionError> {
        self.seek(self.position - INSTANT)?;
        self.position = self.shown.session.now;
        Ok(())
    }

    /// The state at [`Self::position`].
    pub fn session(&self) -> &Session {
        &self.shown.session
    }

    pub fn position(&self) -> f64 {
        self.position
    }

    pub fn start(&self) -> f64 {
        self.scout.session.began.unwrap_or_default()
    }

    /// The latest time that is indexed.
    pub fn end(&self) -> f64 {
        self.scout.session.now
    }

    /// The time of every indexed incident, in order.
    pub fn markers(&self) -> &[(f64, IncidentKind)] {
        &self.markers
    }

    /// The indexed part of the file, from 0 to 1.
    pub fn indexed(&self) -> f64 {
        self.indexed
    }

    pub fn skipped(&self) -> &Skipped {
        self.scout.reader.skipped()
    }

    pub fn path(&self) -> &Path {
        self.scout.reader.path()
    }
}
