//! Reading a session file, which may be damaged, from a newer version, or still growing.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use clferry_engine::event::Header;
use serde::Deserialize;

use crate::{Record, SessionError};

const LINE_LIMIT: u64 = 16 << 20;
const HEADER_LIMIT: u64 = 4096;
const BOM: &[u8] = "\u{feff}".as_bytes();
/// The year 5000 or so. A later time is damage, and would overflow clocks.
const LATEST_TIME: f64 = 1e11;
/// How many kinds of unreadable event are told apart.
const NAMED_KINDS: usize = 8;

/// What a [`Reader`] passed over.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Events that this version does not understand, counted by kind.
    pub unknown: BTreeMap<String, u64>,
    /// Lines that are no events.
    pub damaged: u64,
    /// The file ends in the middle of a line.
    pub cut_off: bool,
}

impl Skipped {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn count(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        struct Any {
            event: String,
        }
        match serde_json::from_slice(line) {
            Ok(Any { event }) => {
                let named = self.unknown.len() < NAMED_KINDS || self.unknown.contains_key(&event);
                *self.unknown.entry(if named { event } else { "other".into() }).or_default() += 1;
            }
            // Joining files leaves headers in the middle.
            Err(_) if line.trim_ascii().is_empty() || is_header(line) => {}
            Err(_) => self.damaged += 1,
        }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        let mut parts = Vec::new();
        if !self.unknown.is_empty() {
            let kinds: Vec<_> = self.unknown.keys().map(|kind| format!("{kind:?}")).collect();
            parts.push(format!(
                "{} ({})",
                counted(self.unknown.values().sum(), "unknown event"),
                kinds.join(", ")
            ));
        }
        if self.damaged > 0 {
            parts.push(counted(self.damaged, "damaged line"));
        }
        if self.cut_off {
            parts.push("a cut-off last line".into());
        }
        write!(f, "skipped {}", if parts.is_empty() { "nothing".into() } else { parts.join(", ") })
    }
}

/// Yields a file's records in order. After the end it yields whatever is appended later.
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    /// Where the next line starts.
    offset: u64,
    line: Vec<u8>,
    skipped: Skipped,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, SessionError> {
        let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(SessionError::at(path))?);
        let mut line = Vec::new();
        (&mut file).take(HEADER_LIMIT).read_until(b'\n', &mut line).map_err(SessionError::at(path))?;
        if !is_header(&line) {
            return Err(SessionError::NotASession { path: path.to_owned() });
        }
        Ok(Self { path: path.to_owned(), file, offset: line.len() as u64, line, skipped: Skipped::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// The size of the file now.
    pub(crate) fn size(&self) -> Result<u64, SessionError> {
        Ok(self.file.get_ref().metadata().map_err(SessionError::at(&self.path))?.len())
    }

    /// `offset` must be one that [`Self::offset`] gave.
    pub(crate) fn seek(&mut self, offset: u64) -> Result<(), SessionError> {
        self.file.seek(SeekFrom::Start(offset)).map_err(SessionError::at(&self.path))?;
        self.offset = offset;
        Ok(())
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<Record>, SessionError> {
        while self.next_line()?.is_some() {
            if self.is_too_long() {
                self.skipped.damaged += 1;
                continue;
            }
            match Record::parse(&self.line) {
                Ok(record) if (0.0..LATEST_TIME).contains(&record.t()) => return Ok(Some(record)),
                Ok(_) => self.skipped.damaged += 1,
                Err(_) => self.skipped.count(&self.line),
            }
        }
        Ok(None)
    }

    /// The next complete line. One that is still being written is left for a later call.
    pub(crate) fn next_line(&mut self) -> Result<Option<&[u8]>, SessionError> {
        let length = self.read_line().map_err(SessionError::at(&self.path))?;
        let complete = self.line.ends_with(b"\n")
            || length > LINE_LIMIT
            || serde_json::from_slice::<serde::de::IgnoredAny>(&self.line).is_ok();
        self.skipped.cut_off = !complete && length > 0;
        if self.skipped.cut_off {
            self.seek(self.offset)?;
        } else {
            self.offset += length;
        }
        Ok(complete.then_some(&self.line))
    }

    /// Keeps no more than the limit of a line, and gives its whole length.
    fn read_line(&mut self) -> io::Result<u64> {
        self.line.clear();
        let kept = (&mut self.file).take(LINE_LIMIT).read_until(b'\n', &mut self.line)? as u64;
        Ok(kept + if self.is_too_long() { self.file.skip_until(b'\n')? as u64 } else { 0 })
    }

    fn is_too_long(&self) -> bool {
        self.line.len() as u64 == LINE_LIMIT && !self.line.ends_with(b"\n")
    }
}

impl Iterator for Reader {
    type Item = Result<Record, SessionError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}

fn is_header(line: &[u8]) -> bool {
    serde_json::from_slice::<Header>(line.strip_prefix(BOM).unwrap_or(line)).is_ok()
}
