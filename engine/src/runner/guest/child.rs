//! The program as a child process. It stays in the run's process group, so the terminal treats both as one job.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::ProgramError;
use super::door::{Herald, News};
use crate::ownership::Process;
use crate::runs::Invocation;

/// How long a program has between the signal that tells of a stop and SIGKILL.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Tells a program's processes from all others, even after the run's is gone.
const PARENT_VARIABLE: &str = "CLFERRY_RUN_PROCESS";

pub struct Child {
    command: Command,
    /// It is not reaped before this is dropped, so its pid stays its own.
    process: Option<std::process::Child>,
}

impl Child {
    /// Finds the program, and does not start it.
    pub fn prepare(invocation: &Invocation, variables: Vec<(&str, OsString)>) -> Result<Self, ProgramError> {
        let (program, folder) = (invocation.program(), invocation.folder());
        if !folder.is_dir() {
            return Err(ProgramError::NoFolder(folder.into()));
        }
        let path = which::which_in(program, env::var_os("PATH"), folder)
            .map_err(|_| ProgramError::NotFound(program.to_string_lossy().into()))?;
        let mut command = Command::new(path);
        command.arg0(program).args(invocation.arguments()).current_dir(folder).envs(variables);
        command.envs(Process::current().map(|run| (PARENT_VARIABLE, run.token())));
        if env::current_dir().ok().as_deref() != Some(folder) {
            command.env("PWD", folder);
        }
        unblock_signals(&mut command);
        Ok(Self { command, process: None })
    }

    pub fn has_started(&self) -> bool {
        self.process.is_some()
    }

    pub fn start(&mut self, herald: Herald) -> io::Result<()> {
        let pid = pid_of(self.process.insert(self.command.spawn()?));
        let watch = move || {
            let status = loop {
                match waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) {
                    Err(nix::Error::EINTR) => {}
                    Ok(WaitStatus::Exited(_, status)) => break status,
                    Ok(WaitStatus::Signaled(_, signal, _)) => break -(signal as i32),
                    // A real-time signal has no name.
                    _ => break 1,
                }
            };
            herald.tell(News::Exited(status));
        };
        thread::Builder::new().name("program".into()).spawn(watch).map(drop)
    }

    pub fn signal(&self, signal: Signal) {
        self.process.iter().for_each(|process| _ = kill(pid_of(process), signal));
    }

    /// Ends the program, all that it has started, and `others`. A `warning` lets them clean up first.
    pub fn dismiss(&self, others: impl Iterator<Item = Pid>, warning: Option<Signal>) {
        let mut family = Vec::from_iter(self.process.iter().map(pid_of).chain(others));
        let began = Instant::now();
        if let Some(warning) = warning {
            family = living_with_descendants(family);
            family.iter().for_each(|&pid| _ = kill(pid, warning));
        }
        loop {
            family = living_with_descendants(family);
            if family.is_empty() || warning.is_none() || began.elapsed() > LAST_WORDS {
                return family.iter().for_each(|&pid| _ = kill(pid, Signal::SIGKILL));
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// Whether the process has a handler for the signal.
pub fn catches(pid: Pid, signal: Signal) -> bool {
    let status = procfs::process::Process::new(pid.as_raw()).and_then(|process| process.status());
    status.is_ok_and(|status| status.sigcgt & 1 << (signal as i32 - 1) != 0)
}

/// Kills what is left of the program that a lost run's process had started. It would overwrite the restart's results.
pub fn kill_orphans(lost: &Process) {
    let (name, value) = (OsString::from(PARENT_VARIABLE), lost.token().into());
    // Then this restart is that program's own doing.
    if env::var_os(&name).as_ref() == Some(&value) {
        return;
    }
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let orphans = all.filter(|process| process.environ().is_ok_and(|all| all.get(&name) == Some(&value)));
    let family = living_with_descendants(orphans.map(|process| Pid::from_raw(process.pid)).collect());
    family.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
}

fn pid_of(process: &std::process::Child) -> Pid {
    Pid::from_raw(process.id() as i32)
}

/// Parents come first.
fn living_with_descendants(roots: Vec<Pid>) -> Vec<Pid> {
    let all = procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok());
    // The state is that of the first thread, which others may outlive.
    let mut rest = Vec::from_iter(all.filter(|stat| stat.state != 'Z' || stat.num_threads > 1));
    let mut family = Vec::from_iter(rest.extract_if(.., |stat| roots.contains(&Pid::from_raw(stat.pid))));
    let mut parent = 0;
    while let Some(pid) = family.get(parent).map(|stat| stat.pid) {
        family.extend(rest.extract_if(.., |stat| stat.ppid == pid));
        parent += 1;
    }
    family.into_iter().map(|stat| Pid::from_raw(stat.pid)).collect()
}

/// The run blocks the signals that it fetches, and a child would inherit that.
#[allow(unsafe_code)]
fn unblock_signals(command: &mut Command) {
    // SAFETY: setting the mask is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
}
