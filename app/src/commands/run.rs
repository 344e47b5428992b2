//! `run` and `restart`: this process becomes the run, or with `--recover` its supervisor.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{io, thread};

use anyhow::Context;
use clferry_engine::event::Event;
use clferry_engine::runner::{
    Crew, JobError, Origin, Outfit, ProgramError, Remote, Settings, StartError, Started, Starter,
};
use clferry_engine::runs::{Home, Invocation};

use super::ranks::{self, Rank};
use super::recover::{self, Link, Word};
use super::source::Source;
use super::{Result, detach, outcome, signals};
use crate::cli::{JobArgs, RestartArgs, RunArgs};
use crate::exit::{BadInput, Status};
use crate::output::Output;
use crate::progress::{Progress, REDRAW};
use crate::text;

const OPENCL_LIBRARY: &[u8] = include_bytes!(env!("CLFERRY_ICD_PATH"));

/// A launcher would take the end of the first process for that of its rank.
pub fn may_detach() -> bool {
    Crew::from_env().is_none() || !Crew::CAN_JOIN
}

pub fn run(home: Home, job: JobArgs, args: RunArgs, link: Option<Arc<Link>>, out: &mut Output) -> Result {
    let mut words = job.program.into_iter();
    let origin = match words.next() {
        Some(program) => {
            let folder = std::env::current_dir().context("cannot tell the working folder")?;
            Origin::Program(Invocation::new(program, words.collect(), folder))
        }
        None => Origin::Workload { path: job.workload.unwrap_or_default(), set: job.set },
    };
    let is_program = origin.is_program();
    let start = |args, rank| {
        let mut settings = settings(&args, link.as_deref())?;
        settings.targets = job.targets;
        execute(home.clone(), (origin, ()), settings, args, (link, rank), out)
    };
    if is_program { ranks::as_many_runs(args, start) } else { ranks::as_one_run(&home, args, start) }
}

pub fn restart(home: Home, args: RestartArgs, link: Option<Arc<Link>>, out: &mut Output) -> Result {
    ranks::as_one_run(&home, args.options, |options, rank| {
        if !args.set.is_empty() {
            let reason = "a restart refuses --set: its buffers were computed with the params that it has";
            return Err(BadInput(reason.into()).into());
        }
        let name = args.source.source.to_string_lossy();
        let is_program =
            |rank: &Rank| home.run(&name).is_err() && home.run(&rank.crew.own_name(&name)).is_ok();
        if rank.as_ref().is_some_and(is_program) {
            return Err(BadInput(ProgramError::AmongRanks.to_string()).into());
        }
        let source = match link.as_ref().map(|link| &link.brief.again) {
            None => args.source.find(&home)?,
            Some(None) => args.source.find_again(&home)?,
            Some(Some((name, _))) => Source::Run { run: home.run(name)?, checkpoint: None },
        };
        let settings = settings(&options, link.as_deref())?;
        execute(home.clone(), (source.origin(), source), settings, options, (link, rank), out)
    })
}

/// `backing` keeps the origin readable until the job is loaded. `link` leads to this process's supervisor.
fn execute(
    home: Home,
    (origin, backing): (Origin, impl Sized),
    mut settings: Settings,
    args: RunArgs,
    (link, rank): (Option<Arc<Link>>, Option<Rank>),
    out: &mut Output,
) -> Result {
    let is_program = origin.is_program();
    let (crew, signals) = rank.map(|Rank { crew, signals }| (crew, signals)).unzip();
    let signals = signals.map_or_else(|| signals::hold(is_program), Ok)?;
    if link.is_none() && crew.is_none() {
        if args.detach {
            nix::unistd::setsid()?;
        }
        let allowed = recover::allowance(&args, settings.remembered(&home, &origin).recoveries);
        if allowed > 0 {
            return recover::supervise(home, signals, allowed, &args, backing, out);
        }
    }
    settings.crew = crew;
    out.guard_stdout()?;
    let is_quiet = Arc::new(AtomicBool::new(link.as_ref().is_some_and(|link| link.brief.is_detached)));
    // The terminal is the program's.
    let progress = if is_program { Progress::hidden() } else { Progress::new("starting") };
    let mut starter =
        Starter::new(home.clone(), settings, narrator(progress.clone(), is_quiet.clone(), link.clone()));
    signals.forward(starter.remote(), progress.clone(), link.clone())?;
    keep_drawing(progress.clone(), starter.remote());
    if let Some(link) = link.clone() {
        starter.on_naming(move |name| _ = link.hand_over(&Word::Named(name.into())));
    }

    let hand_over = |word| link.as_ref().is_some_and(|link| link.hand_over(&word));
    let started = match starter.start(&origin) {
        Ok(started) => started,
        Err(error) => {
            progress.finish();
            let may_pass = matches!(
                error,
                StartError::NoDevice | StartError::KindAbsent { .. } | StartError::Job(JobError::Device(_))
            );
            let error = error.into();
            let status = Status::of_error(&error);
            let word = Word::Unstarted { message: format!("{error:#}"), status: status.0, may_pass };
            return if hand_over(word) { Ok(status) } else { Err(error) };
        }
    };
    drop(backing);
    let ended = match started {
        Started::Finished(outcome) => *outcome,
        Started::Ready(runner) if args.detach => {
            progress.finish();
            let run = home.run(runner.name())?;
            let was_detached = is_quiet.swap(true, Ordering::Relaxed);
            if hand_over(Word::Ready) || was_detached {
                detach::leave(&run, &[], out)?;
            } else {
                detach::announce(&run, out)?;
            }
            runner.run()
        }
        Started::Ready(runner) => {
            hand_over(Word::Ready);
            runner.run()
        }
    };
    progress.finish();
    if !hand_over(Word::Ended(Box::new(ended.clone()))) && !is_quiet.load(Ordering::Relaxed) {
        outcome::conclude(&ended, is_program, out)?;
    }
    Ok(Status::of_outcome(&ended))
}

fn settings(args: &RunArgs, link: Option<&Link>) -> io::Result<Settings> {
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
    let mut settings = Settings::default();
    let brief = link.map(|link| &link.brief);
    settings.paused = brief.map_or(args.paused, |brief| brief.paused);
    settings.options.recoveries = brief.map(|brief| brief.allowed).or(args.recoveries);
    settings.outfit = Some(Outfit::new(OPENCL_LIBRARY, clferry_marks::PYTHON_MODULE));
    settings.more_devices = args.device.iter().skip(1).cloned().collect();
    if let Some((name, attempt)) = brief.and_then(|brief| brief.again.clone()) {
        // The run's record has the options.
        (settings.name, settings.resume, settings.attempt) = (Some(name), true, Some(attempt));
        return Ok(settings);
    }
    settings.name = args.name.clone();
    settings.device = args.device.first().cloned();
    settings.resume = args.resume;
    settings.options.every = args.every;
    settings.options.journal = args.journal.map(|size| size.0);
    settings.options.keep = args.keep;
    settings.options.limit = args.limit;
    settings.options.out = absolute(&args.out)?;
    settings.options.store = absolute(&args.store)?;
    settings.options.final_copy = absolute(&args.final_copy)?;
    settings.options.record = absolute(&args.record)?;
    Ok(settings)
}

fn narrator(
    progress: Progress,
    is_quiet: Arc<AtomicBool>,
    link: Option<Arc<Link>>,
) -> impl Fn(&str, &Event) + Send + Sync {
    move |run, event| {
        if let (Some(link), Event::Paused | Event::Resumed) = (&link, event) {
            link.tell(&Word::Paused(*event == Event::Paused));
        }
        // The end has a summary of its own, and a loss is old news to one who restarts.
        let is_news = !matches!(event, Event::Ended(_) | Event::Lost) && !is_quiet.load(Ordering::Relaxed);
        if let Some(sentence) = text::event(event).filter(|_| is_news) {
            progress.note(&format!("{run}: {sentence}"));
        }
    }
}

fn keep_drawing(progress: Progress, remote: Remote) {
    thread::spawn(move || {
        let mut first_seen = None;
        while progress.is_wanted() {
            let now = remote.glance();
            if let Some(activity) = &now.activity {
                progress.activity(activity);
            } else if now.launches > 0 || now.queue_depth > 0 {
                let left = now.progress.and_then(|done| {
                    let &mut (since, then) = first_seen.get_or_insert((Instant::now(), done));
                    (done > then).then(|| since.elapsed().as_secs_f64() * (1.0 - done) / (done - then))
                });
                let left =
                    left.map(|left| format!(", {} left", text::seconds(left.ceil()))).unwrap_or_default();
                progress.show("running", now.progress, &format!("{} launches{left}", now.launches));
            } else {
                progress.show("waiting", None, "");
            }
            thread::sleep(REDRAW);
        }
    });
}
