//! `drill`: plays a drill, headless or in the workbench, and prints its verdict.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use anyhow::Context;
use clferry_engine::runs::Home;
use clferry_sessions::drill::{
    self, DrillError, Mode, Rehearsal, Script, Setup, Standing, StepVerdict, Verdict,
};
use clferry_sessions::{DrillKind, Event, Record, Recorder};

use super::{Result, signals};
use crate::cli::DrillArgs;
use crate::exit::{BadInput, Status};
use crate::output::{Output, table};
use crate::progress::Progress;
use crate::{text, workbench};

pub fn drill(home: Home, args: &DrillArgs, out: &mut Output) -> Result {
    let Some(file) = &args.drill else { return list(args.schema, out) };
    let script = Script::load(file)?;
    for (option, path) in [("--record", &args.record), ("--junit", &args.junit)] {
        path.as_deref().map_or(Ok(()), |path| check_destination(option, path, file))?;
    }
    let mut setup = Setup::new(std::env::current_exe()?, home);
    setup.device.clone_from(&args.device);
    setup.mode = match (args.practice, args.watch) {
        (true, _) => Mode::Practice { notice: args.notice },
        (false, true) => Mode::Watched,
        (false, false) => Mode::Headless,
    };
    if setup.mode != Mode::Headless {
        workbench::require_terminal()?;
    }
    signals::raise_on_interruption(&setup.interrupt)?;

    let prepared =
        Progress::during("running the jobs undisturbed", |_| Rehearsal::prepare(script, setup.clone()));
    let mut rehearsal = prepared.map_err(|error| match error {
        DrillError::BadInput(error) => anyhow::Error::from(error),
        error => error.into(),
    })?;
    let (verdict, recorded) = match setup.mode {
        Mode::Headless => headless(&mut rehearsal, args.record.as_deref())?,
        _ => (in_workbench(&mut rehearsal, &setup, args)?, Ok(())),
    };
    drop(rehearsal);
    out.result(&verdict, || describe(&verdict))?;
    if let Some(path) = &args.junit {
        let written = File::create(path).and_then(|file| verdict.write_junit(file));
        written.with_context(|| format!("--junit {}", path.display()))?;
    }
    recorded.map(|()| Status::passed(verdict.passed))
}

fn list(schema: bool, out: &mut Output) -> Result {
    if schema {
        out.line(drill::schema().trim_end())?;
    } else {
        let bundled = drill::bundled();
        let rows = bundled.iter().map(|drill| [drill.name.clone(), drill.description.clone()]);
        out.result(&bundled, || table(["NAME", "DESCRIPTION"], rows))?;
    }
    Ok(Status::SUCCESS)
}

/// Finds out before the drill, and not after it, that a file cannot be written.
fn check_destination(option: &str, path: &Path, drill: &Path) -> std::result::Result<(), BadInput> {
    let probe = || match fs::canonicalize(path) {
        Ok(found) if fs::canonicalize(drill).is_ok_and(|drill| drill == found) => {
            Err(io::Error::other("that is the drill's own file"))
        }
        Ok(_) => File::options().append(true).open(path),
        Err(_) => tempfile::tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))
            .map_err(|error| error.kind().into()),
    };
    probe().map(drop).map_err(|error| BadInput(format!("{option} {}: {error}", path.display())))
}

/// A recording that breaks off does not end the drill, and is reported after its verdict.
fn headless(
    rehearsal: &mut Rehearsal,
    record: Option<&Path>,
) -> anyhow::Result<(Verdict, anyhow::Result<()>)> {
    let mut recorder =
        Ok(record.map(Recorder::create).transpose().map_err(|error| BadInput(error.to_string()))?);
    let mut keep = |record: &Record| {
        if let Ok(Some(file)) = &mut recorder
            && let Err(error) = file.append(std::slice::from_ref(record))
        {
            recorder = Err(error);
        }
    };
    keep(&Record::now(Event::Opened { host: nix::unistd::gethostname()?.to_string_lossy().into_owned() }));
    let verdict = Progress::during("drilling", |progress| {
        rehearsal.perform(|record| {
            keep(record);
            if let Record::Watcher { event: Event::Drill(word), .. } = record
                && word.kind == DrillKind::Step
            {
                progress.show("drilling", None, &word.text);
            }
        })
    });
    keep(&Record::now(Event::Closed));
    Ok((verdict, recorder.map(drop).context("the recording broke off")))
}

/// The verdict stays on the screen until the operator quits. Quitting earlier interrupts the drill.
fn in_workbench(rehearsal: &mut Rehearsal, setup: &Setup, args: &DrillArgs) -> anyhow::Result<Verdict> {
    let options =
        workbench::Args { read_only: !args.practice, record: args.record.clone(), look: args.look.clone() };
    let (home, (words, heard)) = (rehearsal.home().clone(), mpsc::channel());
    thread::scope(|scope| {
        // The workbench follows the runs by itself.
        let pass_on = move |record: &Record| {
            if let Record::Watcher {
                event: Event::Drill(_) | Event::Devices { .. } | Event::Verified { .. },
                ..
            } = record
            {
                let _ = words.send(record.clone());
            }
        };
        let drill = scope.spawn(|| rehearsal.perform(pass_on));
        let shown = workbench::run_with(home, options, Some(heard));
        setup.interrupt.store(true, Ordering::Relaxed);
        let verdict = drill.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        shown.map(|()| verdict)
    })
}

fn describe(verdict: &Verdict) -> String {
    let devices = verdict.devices.iter().map(|device| {
        let role = device.role.map(|role| format!("the {role} device")).unwrap_or_default();
        [device.id.clone(), device.name.clone(), role]
    });
    let header = ["", "STEP", "AT", "PAUSE", "WORK LOST", "RECOVERY", "RESULT"];
    let runs = verdict.runs.iter().map(|run| {
        [
            if run.passed { "ok" } else { "FAILED" }.into(),
            run.name.clone(),
            run.devices.join(" > "),
            run.detail.clone(),
        ]
    });
    let word = if verdict.passed { "passed" } else { "FAILED" };
    [
        table(["DEVICE", "NAME", ""], devices),
        table(header, verdict.steps.iter().flat_map(rows)),
        table(["", "RUN", "DEVICES", "OUTPUT"], runs),
        format!("drill {} {word}: {}", text::plain(&verdict.name), text::plain(&verdict.summary())),
    ]
    .join("\n\n")
}

/// A step's row, and one more for each further clause of its result.
fn rows(step: &StepVerdict) -> Vec<[String; 7]> {
    let measures = step.measures;
    let time = |seconds: Option<f64>| seconds.map_or("-".into(), text::seconds);
    let part = |part: Option<f64>| part.map_or("-".into(), |part| format!("{:.1}%", part * 100.0));
    let word = match step.standing {
        Standing::Passed => "ok",
        Standing::Failed => "FAILED",
        _ => "-",
    };
    let answer = measures.response_s.map(|time| format!("answered in {}", text::seconds(time)));
    let score = measures.score.map(|score| format!("score {score}"));
    let mut cells = [
        word.into(),
        step.step.clone(),
        part(measures.progress),
        time(measures.pause_s),
        part(measures.work_lost),
        time(measures.recovery_s),
        String::new(),
    ];
    let clauses = step.detail.lines().flat_map(|line| line.split("; ")).map(str::to_owned);
    let row = |clause| {
        cells[6] = clause;
        std::mem::take(&mut cells)
    };
    clauses.chain(answer).chain(score).map(row).collect()
}
