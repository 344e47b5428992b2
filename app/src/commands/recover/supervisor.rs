//! Watches one attempt after another.

use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use clferry_engine::control::Request;
use clferry_engine::event::{Outcome, State};
use clferry_engine::runner::Attempt;
use clferry_engine::runs::{Home, Supervision};
use nix::sys::signal::Signal;

use super::link::{self, Brief, Order, Word};
use super::policy::Policy;
use crate::commands::{Result, detach, outcome, signals};
use crate::exit::Status;
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::text;

const POLL: Duration = Duration::from_millis(20);
/// A child that has had its last word may still hang in a broken driver.
const LINGERING: Duration = Duration::from_secs(10);

enum News {
    Signal(Signal),
    Word(Word),
    /// The child's end of the link is closed.
    Gone,
}

/// How one attempt ended.
enum End {
    Told(Box<Outcome>),
    Unstarted { message: String, status: Status, may_pass: bool },
    Died(String, Option<Signal>),
}

/// Why no further attempt is wanted.
enum Dismissal {
    Stop(String),
    Discard,
}

struct Supervisor<'a> {
    home: Home,
    out: &'a mut Output,
    will_detach: bool,
    is_program: bool,
    inbox: Receiver<News>,
    outbox: Sender<News>,
    brief: Brief,
    policy: Policy,
    began: Instant,
    /// Both are known once the first child has loaded its job.
    name: String,
    post: Option<Supervision>,
    dismissal: Option<Dismissal>,
    /// When the present attempt was ready, and the checkpoint that it began from.
    ready: Option<(Instant, Option<u64>)>,
    /// What a device last said of its failure, which tells more than a signal does.
    last_fault: Option<String>,
}

/// `backing` is what the first child reads its job from.
pub fn supervise(
    home: Home,
    signals: signals::Held,
    allowed: u32,
    args: &crate::cli::RunArgs,
    backing: impl Sized,
    out: &mut Output,
) -> Result {
    let (outbox, inbox) = mpsc::channel();
    let relay = outbox.clone();
    let is_program = signals.is_program;
    signals.each(move |signal, sender| {
        // From the terminal, the program has it already.
        if sender != signals::Sender::Terminal || !signals::passes_through(signal, is_program) {
            let _ = relay.send(News::Signal(signal));
        }
    });
    let mut supervisor = Supervisor {
        home,
        out,
        will_detach: args.detach,
        is_program,
        inbox,
        outbox,
        brief: Brief { allowed, paused: args.paused, ..Brief::default() },
        policy: Policy::new(allowed),
        began: Instant::now(),
        name: String::new(),
        post: None,
        dismissal: None,
        ready: None,
        last_fault: None,
    };
    let mut backing = Some(backing);
    loop {
        let (child, stream) = link::spawn(&supervisor.brief).context("cannot start the run's process")?;
        drop(backing.take());
        let pid = child.id();
        let end = supervisor.attend(child, &stream)?;
        if let Some(status) = supervisor.judge(end, pid)? {
            return Ok(status);
        }
    }
}

impl Supervisor<'_> {
    /// Until the child is gone.
    fn attend(&mut self, child: Child, stream: &UnixStream) -> anyhow::Result<End> {
        let (outbox, words) = (self.outbox.clone(), link::messages(stream.try_clone()?));
        thread::spawn(move || {
            words.map(News::Word).chain([News::Gone]).try_for_each(|it| outbox.send(it)).is_ok()
        });
        let order = |order| _ = link::send(stream, &order);
        let end = loop {
            match self.inbox.recv()? {
                News::Signal(signal) => {
                    if !signals::passes_through(signal, self.is_program) {
                        self.dismiss(signals::cause(signal));
                    }
                    order(Order::Signal(signal as i32));
                }
                News::Word(Word::Named(name)) => {
                    self.take_post(&name);
                    order(Order::Heard);
                }
                News::Word(Word::Ready) => {
                    self.note_readiness();
                    order(Order::Heard);
                    // Whoever asked for this while the job was loading may not have stayed to ask again.
                    match self.post.as_ref().and_then(Supervision::dismissal) {
                        Some(Request::Discard) => order(Order::Discard),
                        Some(_) => order(Order::Stop),
                        None => {}
                    }
                }
                News::Word(Word::Paused(paused)) => self.brief.paused = paused,
                News::Word(Word::Stopping(cause)) => self.dismiss(&cause),
                News::Word(Word::Aborting) => self.dismissal = Some(Dismissal::Discard),
                News::Word(Word::Unstarted { message, status, may_pass }) => {
                    break End::Unstarted { message, status: Status(status), may_pass };
                }
                News::Word(Word::Ended(outcome)) => break End::Told(outcome),
                News::Gone => return Ok(death(reap(child))),
            }
        };
        if matches!(&end, End::Told(outcome) if outcome.lost_device.is_none()) {
            // Whoever has heard of the end may restart the run at once.
            self.post = None;
        }
        order(Order::Heard);
        reap(child);
        // So that this child's last news is not taken for the next one's.
        stream.shutdown(std::net::Shutdown::Both)?;
        loop {
            match self.inbox.recv()? {
                News::Signal(signal) => self.dismiss(signals::cause(signal)),
                News::Word(_) => {}
                News::Gone => return Ok(end),
            }
        }
    }

    fn dismiss(&mut self, cause: &str) {
        self.dismissal.get_or_insert_with(|| Dismissal::Stop(cause.into()));
    }

    fn take_post(&mut self, name: &str) {
        if self.post.is_none() {
            let warn = |error: &_| note(&format!("warning: {name} will not be recovered: {error}"));
            self.post = self.home.supervise(name).inspect_err(warn).ok();
            self.name = name.to_owned();
        }
    }

    /// Nothing that fails here is worth the job.
    fn note_readiness(&mut self) {
        let Ok(run) = self.home.run(&self.name) else { return };
        self.ready = Some((Instant::now(), run.status().ok().and_then(|status| status.checkpoint)));
        if self.will_detach && !self.brief.is_detached {
            self.brief.is_detached = true;
            let _ = detach::announce(&run, self.out);
        }
    }

    /// Gives the exit status, or prepares another attempt.
    fn judge(&mut self, end: End, pid: u32) -> anyhow::Result<Option<Status>> {
        let is_first = self.brief.again.is_none();
        let status = self.post.as_ref().and_then(|post| post.run().status().ok());
        // A first child that never had the run leaves nothing to recover.
        let status = status.filter(|status| !is_first || status.pid == pid);
        let (Some(post), Some(status)) = (self.post.take(), status) else {
            return match end {
                End::Told(outcome) => self.conclude(&outcome),
                End::Unstarted { message, status, .. } => Ok(Some(self.refuse(message, status))),
                End::Died(how, _) => Err(anyhow!("the run did not get under way: its process {how}")),
            };
        };
        let had_run = status.pid == pid;
        let end = match end {
            End::Died(..) if had_run && status.state != State::Lost => {
                End::Told(post.run().outcome()?.into())
            }
            end => end,
        };
        let was_lost = had_run && matches!(end, End::Died(..));
        let (cause, suspect) = match end {
            End::Told(outcome) if outcome.lost_device.is_none() => return self.conclude(&outcome),
            End::Told(outcome) => {
                self.last_fault.clone_from(&outcome.cause);
                (outcome.cause.unwrap_or_default(), outcome.lost_device)
            }
            End::Unstarted { message, may_pass: true, .. } => (message, None),
            End::Unstarted { message, .. } => {
                return self.conclude(&post.give_up(format!("it could not be recovered: {message}"))?);
            }
            End::Died(how, signal) => (
                format!("its process on {} {how}", status.device),
                // A person or the OOM killer sends that one, and no device does.
                status.device_uuids.first().filter(|_| signal != Some(Signal::SIGKILL)).cloned(),
            ),
        };
        if let Some((since, _)) = self.ready.take().filter(|&(_, from)| status.checkpoint != from) {
            self.policy.progressed(since.elapsed());
        }
        self.recover(post, cause, suspect, was_lost)
    }

    fn recover(
        &mut self,
        post: Supervision,
        cause: String,
        suspect: Option<String>,
        was_lost: bool,
    ) -> anyhow::Result<Option<Status>> {
        let limit = post.run().options()?.limit;
        self.look_for_dismissal(&post, limit);
        let back_off = self.policy.failed(suspect).filter(|_| self.dismissal.is_none());
        let Policy { used, allowed, .. } = self.policy;
        let next = back_off.map(|wait| {
            format!("; recovery {used} of {allowed} begins in {}", text::seconds(wait.as_secs_f64()))
        });
        let news = format!("{cause}{}", next.unwrap_or_default());
        // If another process has the run by now, the next step finds that out too.
        let _ = post.announce(was_lost, &news);
        if !self.brief.is_detached {
            note(&format!("{}: {news}", self.name));
        }
        if let Some(wait) = back_off {
            Progress::during("waiting to recover", |_| self.back_off(&post, wait, limit));
        }
        let ended = match self.dismissal.take() {
            Some(Dismissal::Stop(cause)) => post.stop(cause),
            Some(Dismissal::Discard) => post.discard(),
            None if back_off.is_none() => post.give_up(self.last_words(&cause)),
            None => {
                let mut attempt = Attempt::default();
                (attempt.recovery.number, attempt.recovery.allowed, attempt.recovery.cause) =
                    (used, allowed, cause);
                (attempt.elapsed, attempt.shunned) = (self.began.elapsed(), self.policy.shunned());
                (self.brief.again, self.post) = (Some((self.name.clone(), attempt)), Some(post));
                return Ok(None);
            }
        };
        self.conclude(&ended?)
    }

    fn back_off(&mut self, post: &Supervision, wait: Duration, limit: Option<Duration>) {
        let began = Instant::now();
        while self.dismissal.is_none() && began.elapsed() < wait {
            if let Ok(News::Signal(signal)) = self.inbox.recv_timeout(POLL) {
                self.dismiss(signals::cause(signal));
            }
            self.look_for_dismissal(post, limit);
        }
    }

    fn look_for_dismissal(&mut self, post: &Supervision, limit: Option<Duration>) {
        match post.dismissal() {
            Some(Request::Discard) => self.dismissal = Some(Dismissal::Discard),
            Some(_) => self.dismiss("request"),
            None if limit.is_some_and(|limit| self.began.elapsed() >= limit) => self.dismiss("time limit"),
            None => {}
        }
    }

    fn last_words(&self, cause: &str) -> String {
        let earlier = self.last_fault.as_ref().filter(|fault| *fault != cause);
        let earlier = earlier.map(|fault| format!("; before that, {fault}")).unwrap_or_default();
        let count = self.policy.allowed;
        format!(
            "{cause}{earlier}; gave up after {count} {}",
            if count == 1 { "recovery" } else { "recoveries" }
        )
    }

    fn conclude(&mut self, ended: &Outcome) -> anyhow::Result<Option<Status>> {
        if !self.brief.is_detached {
            outcome::conclude(ended, self.is_program, self.out)?;
        }
        Ok(Some(Status::of_outcome(ended)))
    }

    fn refuse(&mut self, message: String, status: Status) -> Status {
        self.out.error(&anyhow!(message));
        status
    }
}

/// Gives nothing for a child that had to be left behind.
fn reap(mut child: Child) -> Option<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < LINGERING {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        thread::sleep(POLL / 4);
    }
    let _ = child.kill();
    None
}

fn death(status: Option<ExitStatus>) -> End {
    let signal = status.and_then(|status| Signal::try_from(status.signal()?).ok());
    let how = match (signal, status.and_then(|status| status.code())) {
        (Some(signal), _) => format!("was killed by {signal}"),
        (None, Some(code)) => format!("exited with status {code}"),
        (None, None) => "ended without a word".into(),
    };
    End::Died(how, signal)
}
