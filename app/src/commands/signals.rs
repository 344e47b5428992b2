//! Turns preemption into a checkpoint. So it does Ctrl-C, unless that is a program's to handle.
//!
//! The signals are blocked in every thread and fetched by one. A handler would not do: the LLVM inside
//! a driver installs its own when it first compiles.

use std::os::fd::AsFd;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use clferry_engine::runner::Remote;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::recover::{Link, Order, Word};
use crate::exit::{self, Status};
use crate::progress::Progress;

/// How long an abort waits for the run to say so in its record.
const ABORT_GRACE: Duration = Duration::from_millis(300);

/// Wrappers such as `timeout` and `sudo` can deliver one Ctrl-C twice. No finger is this quick.
const ECHO: Duration = Duration::from_millis(40);

/// How far apart a signal and its relayed twin may arrive.
const TWIN: Duration = Duration::from_secs(5);

/// How long a signal may take from its fetching to the run's loop.
const DELIVERY: Duration = Duration::from_millis(200);

/// Signals that wait to be fetched.
pub struct Held {
    fetcher: SignalFd,
    warnings: Arc<Warnings>,
    pub is_program: bool,
}

/// Shows a signal of preemption from the moment that it is sent until the run has heard of it.
struct Warnings {
    /// Only ever looked at.
    pending: SignalFd,
    fetched: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Process,
    /// Which signals the whole process group.
    Terminal,
}

/// Whether the signal is a program's business and not its run's.
pub fn passes_through(signal: Signal, is_program: bool) -> bool {
    is_program && !matches!(signal, Signal::SIGTERM | Signal::SIGUSR1)
}

/// Threads inherit the mask, so this comes before the first of them.
pub fn hold(is_program: bool) -> nix::Result<Held> {
    // SIGUSR2 stops a workload too, since `mpirun` can lose SIGUSR1.
    let mut signals = Signal::SIGTERM | Signal::SIGUSR1 | Signal::SIGUSR2 | Signal::SIGINT;
    if !is_ignored(Signal::SIGHUP) {
        signals.add(Signal::SIGHUP);
    }
    if is_program {
        signals.extend([Signal::SIGQUIT, Signal::SIGALRM]);
    }
    signals.thread_block()?;
    let fetcher = |signals| SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC);
    let warnings =
        Warnings { pending: fetcher(Signal::SIGTERM | Signal::SIGUSR1)?, fetched: Mutex::default() };
    Ok(Held { fetcher: fetcher(signals)?, warnings: warnings.into(), is_program })
}

impl Warnings {
    fn are_out(&self) -> bool {
        // In this order, since a signal is noted before it is fetched.
        has_signal(&self.pending, PollTimeout::ZERO)
            || self.fetched.lock().is_ok_and(|fetched| fetched.is_some_and(|at| at.elapsed() < DELIVERY))
    }

    fn note_before_fetching(&self) {
        if has_signal(&self.pending, PollTimeout::ZERO)
            && let Ok(mut fetched) = self.fetched.lock()
        {
            *fetched = Some(Instant::now());
        }
    }
}

fn has_signal(fetcher: &SignalFd, patience: PollTimeout) -> bool {
    poll(&mut [PollFd::new(fetcher.as_fd(), PollFlags::POLLIN)], patience).is_ok_and(|ready| ready > 0)
}

impl Held {
    /// Hands each signal to `act` on a thread of its own.
    pub fn each(self, act: impl Fn(Signal, Sender) + Send + 'static) {
        thread::spawn(move || {
            let mut interrupted: Option<Instant> = None;
            loop {
                if !has_signal(&self.fetcher, PollTimeout::NONE) {
                    continue;
                }
                self.warnings.note_before_fetching();
                let info = match self.fetcher.read_signal() {
                    Ok(Some(info)) => info,
                    Ok(None) | Err(nix::Error::EINTR) => continue,
                    Err(_) => return,
                };
                let Ok(signal) = Signal::try_from(info.ssi_signo as i32) else { continue };
                let is_interrupt = signal == Signal::SIGINT;
                if !(is_interrupt && interrupted.is_some_and(|first| first.elapsed() <= ECHO)) {
                    act(
                        signal,
                        if info.ssi_code == nix::libc::SI_KERNEL {
                            Sender::Terminal
                        } else {
                            Sender::Process
                        },
                    );
                }
                interrupted = interrupted.or(is_interrupt.then(Instant::now));
            }
        });
    }

    /// Has the run obey this process's signals, and its supervisor's orders.
    pub fn forward(self, remote: Remote, progress: Progress, link: Option<Arc<Link>>) -> io::Result<()> {
        let (outbox, inbox) = mpsc::channel();
        if let Some(link) = &link {
            let (outbox, remote) = (outbox.clone(), remote.clone());
            link.listen(move |order| match order {
                Order::Signal(number) => {
                    _ = Signal::try_from(number).map(|it| outbox.send((it, Way::Relayed)))
                }
                Order::Stop => remote.stop("request"),
                Order::Discard => remote.abort(),
                Order::Heard => {}
            })?;
        }
        let (is_program, run, warnings) = (self.is_program, remote.clone(), self.warnings.clone());
        remote.heed_warnings(move || warnings.are_out());
        self.each(move |signal, sender| match sender {
            Sender::Terminal if passes_through(signal, is_program) => run.pass_on(signal as i32, true),
            _ => _ = outbox.send((signal, Way::Direct)),
        });
        thread::spawn(move || {
            let tell = |word| link.iter().for_each(|link| link.tell(&word));
            let (mut twins, mut was_interrupted) = (Twins::default(), false);
            for (signal, _) in inbox.iter().filter(|&(signal, way)| twins.is_new(signal, way, Instant::now()))
            {
                if passes_through(signal, is_program) {
                    remote.pass_on(signal as i32, false);
                    continue;
                }
                if signal == Signal::SIGINT && std::mem::replace(&mut was_interrupted, true) {
                    tell(Word::Aborting);
                    remote.abort();
                    thread::sleep(ABORT_GRACE);
                    progress.finish();
                    progress.note("aborted");
                    exit::now(Status::FAILED);
                }
                tell(Word::Stopping(cause(signal).into()));
                remote.stop(cause(signal));
                if signal == Signal::SIGINT {
                    progress.note("stopping with a checkpoint; press Ctrl-C again to abort");
                }
            }
        });
        Ok(())
    }
}

/// As the cause of a stop.
pub fn cause(signal: Signal) -> &'static str {
    if signal == Signal::SIGINT { "Ctrl-C" } else { signal.as_str() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Direct,
    Relayed,
}

/// A terminal or a batch system signals the run and its supervisor alike, and `kill` only one of them. These
/// are the signals that have come one way, and may still come the other.
#[derive(Default)]
struct Twins(Vec<(Signal, Way, Instant)>);

impl Twins {
    fn is_new(&mut self, signal: Signal, way: Way, now: Instant) -> bool {
        self.0.retain(|&(.., then)| now - then < TWIN);
        let twin = self.0.iter().position(|&(earlier, came, _)| earlier == signal && came != way);
        match twin {
            Some(index) => _ = self.0.remove(index),
            None => self.0.push((signal, way, now)),
        }
        twin.is_none()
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

#[cfg(test)]
mod tests {
    use super::Way::{Direct, Relayed};
    use super::*;

    #[test]
    fn a_signal_counts_once_whichever_ways_it_comes() {
        let count = |arrivals: &[(Way, u32)]| {
            let (mut twins, began) = (Twins::default(), Instant::now());
            arrivals.iter().filter(|&&(way, at)| twins.is_new(Signal::SIGINT, way, began + TWIN * at)).count()
        };
        assert_eq!(count(&[(Direct, 0), (Relayed, 0)]), 1);
        assert_eq!(count(&[(Relayed, 0), (Relayed, 0)]), 2);
        assert_eq!(count(&[(Direct, 0), (Direct, 0), (Relayed, 0), (Relayed, 0)]), 2);
        assert_eq!(count(&[(Direct, 0), (Relayed, 2)]), 2);
    }
}
