//! `--detach`: the same command line in a child, which speaks for both until the run is ready.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Read};
use std::process::{Command, Stdio};

use anyhow::Context;
use clferry_engine::runs::Run;
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::{Result, outcome};
use crate::exit::Status;
use crate::output::Output;

/// Ends the stdout of a child that goes on. Any other end means that it is exiting.
const READY: &[u8] = b"\0";

pub fn start_child(out: &mut Output) -> Result {
    let mut child = Command::new(std::env::current_exe()?)
        .arg("--detached")
        .args(std::env::args_os().skip(1))
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start the run's process")?;
    let mut said = Vec::new();
    child.stdout.take().context("the run's process has no stdout")?.read_to_end(&mut said)?;
    out.bytes(said.strip_suffix(READY).unwrap_or(&said))?;
    if said.ends_with(READY) {
        return Ok(Status::SUCCESS);
    }
    let ended = child.wait()?;
    ended.code().map(Status).with_context(|| format!("the run's process ended before it was ready: {ended}"))
}

/// Tells the parent of a run that is ready, and lets it return.
pub fn announce(run: &Run, out: &mut Output) -> anyhow::Result<()> {
    let told = run.outcome().map_err(Into::into).and_then(|standing| outcome::print(&standing, out));
    let left = leave(run, READY, out);
    told.and(left.map_err(Into::into))
}

/// Lets go of the parent's streams, after `last` on stdout. What kernels and drivers print goes to the run's file.
pub fn leave(run: &Run, last: &[u8], out: &mut Output) -> io::Result<()> {
    let nothing = OpenOptions::new().read(true).write(true).open("/dev/null")?;
    // Without room for the file, the job is worth more than what it prints.
    let file = File::options().append(true).create(true).open(run.output_path());
    let file = file.or_else(|_| nothing.try_clone())?;
    // A program keeps the file or the pipe that it was given to read.
    if io::stdin().is_terminal() || run.status().is_ok_and(|status| status.program.is_empty()) {
        dup2_stdin(&nothing)?;
    }
    dup2_stderr(&file)?;
    out.close_with(last);
    Ok(dup2_stdout(&file)?)
}
