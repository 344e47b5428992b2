//! A command's result: text for people, or one JSON value. Everything else goes to stderr.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::Context;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::dup2_stdout;
use serde::Serialize;

use crate::text;

pub struct Output {
    pub json: bool,
    /// The real stdout, once [`Output::guard_stdout`] has taken it from everybody else.
    guarded: Option<File>,
    has_result: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, guarded: None, has_result: false }
    }

    /// Kernels and drivers print to stdout. With `--json`, this sends that to stderr.
    pub fn guard_stdout(&mut self) -> io::Result<()> {
        if self.json && self.guarded.is_none() {
            self.guarded = Some(io::stdout().as_fd().try_clone_to_owned()?.into());
            dup2_stdout(io::stderr())?;
        }
        Ok(())
    }

    /// Prints the command's one result.
    pub fn result(
        &mut self,
        value: &impl Serialize,
        for_people: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        self.has_result = true;
        let text = if self.json { text::json(value)? } else { text::plain_lines(&for_people()) };
        self.line(&text)
    }

    /// Prints text as it is.
    pub fn line(&mut self, text: &str) -> anyhow::Result<()> {
        self.bytes(format!("{text}\n").as_bytes())
    }

    /// A reader that has left, as `head` does, is no error.
    pub fn bytes(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        match self.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to stdout"),
        }
    }

    /// Whether stdout is a pipe that nobody reads any more.
    pub fn is_abandoned(&self) -> bool {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
        poll(&mut watched, PollTimeout::ZERO).is_ok_and(|broken| broken > 0)
    }

    pub fn error(&mut self, error: &anyhow::Error) {
        let message = format!("{error:#}");
        note(&format!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
        if self.json && !self.has_result {
            let _ = self.result(&serde_json::json!({ "error": message }), String::new);
        }
    }

    /// Writes these last bytes, and lets go of the real stdout.
    pub fn close_with(&mut self, bytes: &[u8]) {
        let _ = self.write(bytes);
        self.guarded = None;
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.guarded {
            Some(stdout) => stdout.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        }
    }
}

/// A line on stderr. Unlike `eprintln!`, it survives a terminal that has hung up.
pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{}", text::plain_lines(message));
}

/// A table whose rows are as long as its header. It has none if every title is empty.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    text::table(if header.iter().all(|title| title.is_empty()) { &[] } else { &header }, rows)
}
