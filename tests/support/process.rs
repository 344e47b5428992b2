//! A child process, and what it said.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{wait_for, wait_until};

pub fn send(signal: Signal, pid: u32) {
    kill(Pid::from_raw(pid as i32), signal).expect("the process is there");
}

/// Killed when dropped. It writes to files, so that neither side ever blocks on a pipe.
pub struct Running {
    child: Child,
    line: String,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let share = |file: &File| file.try_clone().expect("a free descriptor");
        let child =
            command.stdout(share(&stdout)).stderr(share(&stderr)).spawn().expect("the program starts");
        Self { child, line: format!("{:?}", command.get_args().collect::<Vec<_>>()), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        send(signal, self.pid());
    }

    pub fn has_ended(&mut self) -> bool {
        self.status().is_some()
    }

    /// So far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Waits until stderr holds `words`.
    #[track_caller]
    pub fn wait_to_say(&mut self, words: &str) {
        wait_until(words, || {
            let (has_ended, said) = (self.has_ended(), text(&self.stderr));
            assert!(said.contains(words) || !has_ended, "{} ended without {words:?}:\n{said}", self.line);
            said.contains(words)
        });
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        let line = self.line.clone();
        let status = wait_for(&format!("the end of {line}"), || self.status());
        Ended { line, code: status.code(), stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process is our child")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().expect("an open file").len() as usize];
    file.read_exact_at(&mut bytes, 0).expect("a file that only grows");
    String::from_utf8_lossy(&bytes).into_owned()
}

pub struct Ended {
    line: String,
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words) || self.stderr.contains(words), "no {words:?} from {self}");
        self
    }

    /// The one value on stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in the JSON of {self}"),
        }
    }
}

impl std::fmt::Display for Ended {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.line, self.stdout, self.stderr)
    }
}
