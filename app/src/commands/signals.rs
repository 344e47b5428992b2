//! Turns preemption and Ctrl-C into a checkpoint.
//!
//! The signals are blocked in every thread and fetched by one. A handler would not do: the LLVM inside
//! a driver installs its own when it first compiles.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{io, thread};

use clferry_engine::runner::Remote;
use nix::sys::signal::{SigSet, Signal};

use crate::exit::{self, Status};
use crate::progress::Progress;

/// How long an abort waits for the run to say so in its record.
const ABORT_GRACE: Duration = Duration::from_millis(300);

/// Wrappers such as `timeout` and `sudo` can deliver one Ctrl-C twice. No finger is this quick.
const ECHO: Duration = Duration::from_millis(40);

/// Signals that wait to be fetched.
pub struct Held(SigSet);

/// Threads inherit the mask, so this comes before the first of them.
pub fn hold() -> nix::Result<Held> {
    let mut signals = Signal::SIGTERM | Signal::SIGUSR1 | Signal::SIGINT;
    if !is_ignored(Signal::SIGHUP) {
        signals.add(Signal::SIGHUP);
    }
    signals.thread_block().map(|()| Held(signals))
}

impl Held {
    pub fn forward(self, remote: Remote, progress: Progress) {
        thread::spawn(move || {
            let mut interrupted: Option<Instant> = None;
            while let Ok(signal) = self.0.wait() {
                if signal != Signal::SIGINT {
                    remote.stop(signal.as_str());
                } else if interrupted.is_none() {
                    remote.stop("Ctrl-C");
                    progress.note("stopping with a checkpoint; press Ctrl-C again to abort");
                    interrupted = Some(Instant::now());
                } else if interrupted.is_some_and(|first| first.elapsed() > ECHO) {
                    remote.abort();
                    thread::sleep(ABORT_GRACE);
                    progress.finish();
                    progress.note("aborted");
                    exit::now(Status::FAILED);
                }
            }
        });
    }
}

/// For a command that loads no driver, and must clean up before it ends.
pub fn raise_on_interruption(flag: &Arc<AtomicBool>) -> io::Result<()> {
    let hangup = (!is_ignored(Signal::SIGHUP)).then_some(Signal::SIGHUP);
    let mut signals = [Signal::SIGINT, Signal::SIGTERM].into_iter().chain(hangup);
    signals.try_for_each(|signal| signal_hook::flag::register(signal as i32, flag.clone()).map(drop))
}

/// As `nohup` leaves it. A blocked signal would arrive all the same.
fn is_ignored(signal: Signal) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & (1 << (signal as i32 - 1)) != 0)
}
