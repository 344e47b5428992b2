//! Appends lines to an event log.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::event::Header;

const HEADER_LIMIT: u64 = 4096;

pub struct Log {
    file: File,
    /// A crash or a full disk cut the last line short.
    torn: bool,
}

impl Log {
    /// Whether `path` holds something other than a session, which logging there would destroy.
    pub fn would_destroy(path: &Path) -> bool {
        let has_header = || {
            let start = BufReader::new(File::open(path).ok()?).take(HEADER_LIMIT);
            serde_json::Deserializer::from_reader(start).into_iter::<Header>().next()?.ok()
        };
        path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && has_header().is_none()
    }

    /// Goes on at the end of the file if `keep`, else empties it.
    pub fn open(path: &Path, keep: bool) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        if !keep && file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        let mut last = *b"\n";
        match file.metadata()?.len().checked_sub(1) {
            Some(end) => file.read_exact_at(&mut last, end)?,
            None => writeln!(&file, "{}", serde_json::to_string(&Header::CURRENT)?)?,
        }
        Ok(Self { file, torn: last != *b"\n" })
    }

    /// A log that cannot be written loses lines, and the job goes on.
    pub fn append(&mut self, line: &str) {
        let whole = format!("{}{line}\n", if self.torn { "\n" } else { "" });
        self.torn = self.file.write_all(whole.as_bytes()).is_err();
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
        Log::open(&path, true).unwrap().append("{}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"clferry_session\":1}\n{\"t\":\n{}\n");
    }
}
