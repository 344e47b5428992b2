//! The one writer of session files.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;

use super::Header;

const HEADER_LIMIT: u64 = 4096;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// A [`Header`], and then a line of JSON for each entry.
#[derive(Debug)]
pub struct Log {
    file: File,
    size: u64,
    /// A crash or a full disk cut the last line short.
    torn: bool,
}

impl Log {
    /// Whether `path` holds something other than a session, which logging there would destroy.
    pub fn would_destroy(path: &Path) -> bool {
        let header = || {
            let mut start = Vec::new();
            File::open(path).ok()?.take(HEADER_LIMIT).read_to_end(&mut start).ok()?;
            let start = start.strip_prefix(BOM).unwrap_or(&start);
            serde_json::Deserializer::from_slice(start).into_iter::<Header>().next()?.ok()
        };
        path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && header().is_none()
    }

    /// Goes on at the end of the file if `keep`, else empties it.
    pub fn open(path: &Path, keep: bool) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        if !keep && file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        let mut log = Self { size: file.metadata()?.len(), file, torn: false };
        let mut last = *b"\n";
        match log.size.checked_sub(1) {
            Some(end) => log.file.read_exact_at(&mut last, end)?,
            None => _ = log.append(&[Header::CURRENT])?,
        }
        Ok(Self { torn: last != *b"\n", ..log })
    }

    /// Gives the number of bytes written. After an error, later entries are still readable.
    pub fn append(&mut self, entries: &[impl Serialize]) -> io::Result<usize> {
        let mut lines = Vec::from_iter(self.torn.then_some(b'\n'));
        for entry in entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        let written = self.file.write_all(&lines);
        self.torn = written.is_err();
        written?;
        self.size += lines.len() as u64;
        Ok(lines.len())
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_does_not_swallow_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        Log::open(&path, true).unwrap().file.write_all(b"{\"t\":").unwrap();
        Log::open(&path, true).unwrap().append(&[serde_json::json!({})]).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"clferry_session\":1}\n{\"t\":\n{}\n");
    }
}
