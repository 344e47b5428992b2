//! Turns what the runs of a home do into records, from their logs and their status.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use clferry_engine::event::{self, Entry, State};
use clferry_engine::runs::{Home, Run};
use memchr::memmem;

use crate::{Event, Reader, Record, SessionError, Stored};

/// Of what a run logged before it was found, this much is taken whole: enough to fill the charts.
const RECENT_BYTES: u64 = 192 << 10;
/// Of the rest, telemetry is left out, and only this many of the other events are kept.
const EARLY_EVENTS: usize = 512;
/// How much of one log a call skims, or reads whole. A backlog so costs no memory and holds no other run up.
const SKIM_BYTES: u64 = 16 << 20;
const READ_BYTES: u64 = 512 << 10;

/// Follows every run of a home. It never waits: call it again when something may have changed.
pub struct Follower {
    home: Home,
    runs: BTreeMap<String, Followed>,
}

impl Follower {
    pub fn new(home: Home) -> Self {
        Self { home, runs: BTreeMap::new() }
    }

    /// Everything new, with runs that appeared, were lost or were removed.
    pub fn scan(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        // A folder that cannot be read just now has not lost its runs.
        let Ok(present) = self.home.runs() else { return self.poll() };
        self.runs.retain(|name, followed| {
            let stays =
                present.binary_search_by(|run| run.name().cmp(name)).is_ok() && !followed.is_replaced();
            records.extend((!stays).then(|| Record::now(Event::Removed { run: name.clone() })));
            stays
        });
        for run in present {
            let followed = self.runs.entry(run.name().to_owned()).or_insert_with(|| Followed::new(run));
            followed.read(&mut records);
            followed.notice_end(&mut records);
            followed.list_checkpoints(&mut records);
        }
        records
    }

    /// What the live runs have logged. Much cheaper than [`Self::scan`].
    pub fn poll(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        for followed in self.runs.values_mut().filter(|followed| !followed.has_ended || followed.is_behind) {
            followed.read(&mut records);
            followed.list_checkpoints(&mut records);
        }
        records
    }

    /// Whether a long log is only partly read, so that the next call should come at once.
    pub fn is_behind(&self) -> bool {
        self.runs.values().any(|followed| followed.is_behind)
    }

    /// Has the next scan list a run's checkpoints again, because they were changed from outside.
    pub fn relist(&mut self, run: &str) {
        self.runs.get_mut(run).into_iter().for_each(|followed| followed.list_is_stale = true);
    }

    /// The runs that have a process, as far as the records so far tell.
    pub fn live_runs(&self) -> impl Iterator<Item = &Run> {
        let is_live = |followed: &&Followed| followed.last_heard.is_some() && !followed.has_ended;
        self.runs.values().filter(is_live).map(|followed| &followed.run)
    }
}

/// Tells a file from a later one of the same name. Inode numbers alone are reused.
type Identity = (u64, Option<SystemTime>);

struct Followed {
    run: Run,
    /// The log is opened anew for each read, since there may be more runs than file descriptors.
    log: Option<(Identity, u64)>,
    /// Present while the early part of a long log is being skimmed.
    early: Option<Early>,
    is_behind: bool,
    /// As far as the records so far tell.
    has_ended: bool,
    last_heard: Option<f64>,
    /// Whether a scan has found it with a process.
    seen_live: bool,
    list_is_stale: bool,
}

impl Followed {
    fn new(run: Run) -> Self {
        Self {
            run,
            log: None,
            early: None,
            is_behind: false,
            has_ended: false,
            last_heard: None,
            seen_live: false,
            list_is_stale: true,
        }
    }

    fn look(&self) -> Option<(Identity, u64)> {
        let log = fs::metadata(self.run.log_path()).ok()?;
        Some(((log.ino(), log.created().ok()), log.len()))
    }

    fn is_replaced(&self) -> bool {
        self.log
            .zip(self.look())
            .is_some_and(|((known, offset), (found, size))| known != found || size < offset)
    }

    fn read(&mut self, records: &mut Vec<Record>) {
        self.is_behind = false;
        let Some((identity, size)) = self.look() else { return };
        if self.log.is_some_and(|(known, offset)| known != identity || size <= offset) {
            return;
        }
        // A log without its header yet, or one that cannot be read just now, is tried again later.
        self.is_behind = self.read_on(identity, size, records).is_ok_and(|is_done| !is_done);
    }

    /// Tells whether it got to the end.
    fn read_on(
        &mut self,
        identity: Identity,
        size: u64,
        records: &mut Vec<Record>,
    ) -> Result<bool, SessionError> {
        let mut reader = Reader::open(&self.run.log_path())?;
        match self.log {
            Some((_, offset)) => reader.seek(offset)?,
            None => self.early = Some(Early::default()),
        }
        if let Some(mut early) = self.early.take() {
            let reached = early.skim(&mut reader, size.saturating_sub(RECENT_BYTES))?;
            self.log = Some((identity, reader.offset()));
            if !reached {
                self.early = Some(early);
                return Ok(false);
            }
            early.into_entries().for_each(|entry| self.pass_on(entry, records));
        }
        let pause = reader.offset() + READ_BYTES;
        while reader.offset() < pause
            && let Some(record) = reader.next_record()?
        {
            self.log = Some((identity, reader.offset()));
            if let Record::Run(entry) = record {
                self.pass_on(entry, records);
            }
        }
        self.log = Some((identity, reader.offset()));
        Ok(reader.offset() < pause)
    }

    fn pass_on(&mut self, entry: Entry, records: &mut Vec<Record>) {
        match &entry.event {
            event::Event::Started(_) => self.has_ended = false,
            event::Event::Ended(_) | event::Event::Lost => self.has_ended = true,
            _ => {}
        }
        self.list_is_stale |= matches!(
            entry.event,
            event::Event::Started(_) | event::Event::Checkpointed(_) | event::Event::Ended(_)
        );
        self.last_heard = Some(entry.t);
        // The folder's name is the one that requests need, even if the folder was renamed.
        records.push(Record::Run(Entry::new(entry.t, self.run.name(), entry.event)));
    }

    /// Records an end that the log does not tell of.
    fn notice_end(&mut self, records: &mut Vec<Record>) {
        if self.has_ended || self.is_behind {
            return;
        }
        let Ok(status) = self.run.status() else { return };
        self.seen_live |= status.state.is_live();
        if status.state.is_live() {
            return;
        }
        // It may have logged its end, or been restarted, since the log was read.
        let known = records.len();
        self.read(records);
        if records.len() > known {
            return;
        }
        let event = match self.run.outcome() {
            Ok(outcome) if outcome.state == State::Lost => event::Event::Lost,
            Ok(outcome) if !outcome.state.is_live() => event::Event::Ended(Box::new(outcome)),
            _ => return,
        };
        let t = if self.seen_live { event::now() } else { self.last_heard.unwrap_or(status.started) };
        self.pass_on(Entry::new(t, self.run.name(), event), records);
    }

    fn list_checkpoints(&mut self, records: &mut Vec<Record>) {
        if !self.list_is_stale || self.last_heard.is_none() {
            return;
        }
        self.list_is_stale = false;
        let Ok(listed) = self.run.checkpoints() else { return };
        let checkpoints =
            listed.into_iter().map(|found| Stored { summary: found.summary, problem: found.problem });
        let run = self.run.name().to_owned();
        records.push(Record::now(Event::Checkpoints { run, checkpoints: checkpoints.collect() }));
    }
}

/// What is worth keeping of the early part of a long log.
#[derive(Default)]
struct Early {
    entries: VecDeque<Entry>,
    /// The last start, migration and pause among the entries that had to go, which say where the run was.
    setting: Vec<Entry>,
}

impl Early {
    /// Tells whether it got to `until`.
    fn skim(&mut self, reader: &mut Reader, until: u64) -> Result<bool, SessionError> {
        // A quote inside a string is escaped, so these match nothing but what they are meant to.
        let telemetry = [r#""event":"tick""#, r#""event":"latency""#].map(memmem::Finder::new);
        let pause = reader.offset() + SKIM_BYTES;
        while reader.offset() < until.min(pause) {
            let Some(line) = reader.next_line()? else { return Ok(true) };
            if telemetry.iter().all(|kind| kind.find(line).is_none())
                && let Ok(entry) = serde_json::from_slice(line)
            {
                self.keep(entry);
            }
        }
        Ok(reader.offset() >= until)
    }

    fn keep(&mut self, entry: Entry) {
        self.entries.push_back(entry);
        if self.entries.len() > EARLY_EVENTS
            && let Some(oldest) = self.entries.pop_front()
        {
            match oldest.event {
                event::Event::Started(_) => self.setting.clear(),
                event::Event::Migrated(_) | event::Event::Paused | event::Event::Resumed => {
                    let kind = std::mem::discriminant(&oldest.event);
                    self.setting.retain(|kept| std::mem::discriminant(&kept.event) != kind);
                }
                _ => return,
            }
            self.setting.push(oldest);
        }
    }

    fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.setting.into_iter().chain(self.entries)
    }
}
