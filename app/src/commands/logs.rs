//! `logs`: a run's events as sentences, and what it printed while detached.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clferry_engine::event::Entry;
use clferry_engine::runs::Run;

use super::Result;
use crate::exit::Status;
use crate::output::Output;
use crate::text;

const POLL: Duration = Duration::from_millis(100);

/// The lines of a file that may still grow, or not be there yet.
struct Tail {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl Tail {
    fn new(path: PathBuf) -> Self {
        Self { path, reader: None, line: Vec::new() }
    }

    /// A line without its end counts only when nothing more will come.
    fn next(&mut self, is_final: bool) -> io::Result<Option<String>> {
        if self.reader.is_none() && self.path.exists() {
            self.reader = Some(BufReader::new(File::open(&self.path)?));
        }
        let Some(reader) = &mut self.reader else { return Ok(None) };
        reader.read_until(b'\n', &mut self.line)?;
        let is_whole = self.line.ends_with(b"\n") || (is_final && !self.line.is_empty());
        Ok(is_whole.then(|| String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned()))
    }
}

pub fn show(run: &Run, follow: bool, out: &mut Output) -> Result {
    let (mut events, mut printed) = (Tail::new(run.log_path()), Tail::new(run.output_path()));
    let mut entries = Vec::new();
    loop {
        let is_final = !follow || out.is_abandoned() || !run.status()?.state.is_live();
        while let Some(line) = events.next(is_final)? {
            // The header, a torn line and a newer version's events have nothing to say here.
            let Ok(entry) = serde_json::from_str::<Entry>(&line) else { continue };
            match text::event(&entry.event) {
                Some(_) if out.json => entries.push(serde_json::to_value(entry)?),
                Some(sentence) => {
                    out.line(&text::plain_lines(&format!("{}  {sentence}", text::timestamp(entry.t))))?
                }
                None => {}
            }
        }
        while let Some(line) = printed.next(is_final)? {
            if out.json {
                entries.push(serde_json::json!({ "run": run.name(), "event": "output", "text": line }));
            } else {
                out.line(&text::plain_lines(&line))?;
            }
        }
        if is_final {
            break;
        }
        thread::sleep(POLL);
    }
    if out.json {
        out.result(&entries, String::new)?;
    }
    Ok(Status::SUCCESS)
}
