//! `logs`: a run's events as sentences, and what it printed while detached.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clferry_engine::runs::Run;
use clferry_sessions::{Reader, Record};

use super::Result;
use crate::exit::Status;
use crate::output::Output;
use crate::text;

const POLL: Duration = Duration::from_millis(100);

/// What kernels printed, in a file that may still grow or not be there yet.
struct Printed {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl Printed {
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
    // A finished run's log may have been pruned, and a full disk may have left one without its header.
    let has_log = run.log_path().metadata().is_ok_and(|log| log.len() > 0);
    let mut events = has_log.then(|| Reader::open(&run.log_path())).transpose()?;
    let mut printed = Printed::new(run.output_path());
    let mut entries = Vec::new();
    loop {
        let is_final = !follow || out.is_abandoned() || run.status()?.has_ended();
        for record in events.iter_mut().flatten() {
            let Record::Run(entry) = record? else { continue };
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
