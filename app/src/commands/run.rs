//! `run` and `restart`: this process becomes the run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{io, thread};

use clferry_engine::event::Event;
use clferry_engine::runner::{Origin, Remote, Settings, Started, Starter};
use clferry_engine::runs::Home;

use super::{Result, detach, outcome, signals};
use crate::cli::{RestartArgs, RunArgs, WorkloadArgs};
use crate::exit::{BadInput, Status};
use crate::output::Output;
use crate::progress::{Progress, REDRAW};
use crate::text;

pub fn run(home: Home, workload: WorkloadArgs, args: RunArgs, out: &mut Output) -> Result {
    execute(home, Origin::Workload { path: workload.workload, set: workload.set }, (), args, out)
}

pub fn restart(home: Home, args: RestartArgs, out: &mut Output) -> Result {
    if !args.set.is_empty() {
        return Err(BadInput(
            "a restart refuses --set: its buffers were computed with the params that it has".into(),
        )
        .into());
    }
    let source = args.source.find(&home)?;
    execute(home, source.origin(), source, args.options, out)
}

/// `backing` keeps the origin readable until the job is loaded.
fn execute(home: Home, origin: Origin, backing: impl Sized, args: RunArgs, out: &mut Output) -> Result {
    let signals = signals::hold()?;
    if args.detach {
        nix::unistd::setsid()?;
    }
    out.guard_stdout()?;
    let (progress, is_quiet) = (Progress::new("starting"), Arc::new(AtomicBool::new(false)));
    let starter = Starter::new(home.clone(), settings(&args)?, narrator(progress.clone(), is_quiet.clone()));
    signals.forward(starter.remote(), progress.clone());
    keep_drawing(progress.clone(), starter.remote());

    let started = starter.start(&origin).inspect_err(|_| progress.finish())?;
    drop(backing);
    let ended = match started {
        Started::Finished(outcome) => *outcome,
        Started::Ready(runner) if args.detach => {
            progress.finish();
            let run = home.run(runner.name())?;
            outcome::print(&run.outcome()?, out)?;
            is_quiet.store(true, Ordering::Relaxed);
            detach::leave_parent(&run.output_path(), out)?;
            return Ok(Status::of_outcome(&runner.run()));
        }
        Started::Ready(runner) => runner.run(),
    };
    progress.finish();
    outcome::print(&ended, out)?;
    Ok(Status::of_outcome(&ended))
}

fn settings(args: &RunArgs) -> io::Result<Settings> {
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
    let mut settings = Settings::default();
    settings.name = args.name.clone();
    settings.device = args.device.clone();
    settings.paused = args.paused;
    settings.resume = args.resume;
    settings.options.every = args.every;
    settings.options.keep = args.keep;
    settings.options.limit = args.limit;
    settings.options.out = absolute(&args.out)?;
    settings.options.store = absolute(&args.store)?;
    settings.options.final_copy = absolute(&args.final_copy)?;
    settings.options.record = absolute(&args.record)?;
    Ok(settings)
}

fn narrator(progress: Progress, is_quiet: Arc<AtomicBool>) -> impl Fn(&str, &Event) + Send + Sync {
    move |run, event| {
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
