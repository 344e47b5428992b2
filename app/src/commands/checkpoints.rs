//! Commands that take, list, copy and look into checkpoints.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::Context;
use clferry_engine::checkpoint::{CheckpointError, Summary};
use clferry_engine::control::{Reply, Request};
use clferry_engine::event::Event;
use clferry_engine::runs::{Run, RunError, SavedJob, SavedProgram, StoppedKernel};
use clferry_engine::workload::{BufferInfo, Params, Statistics};
use serde::Serialize;

use super::source::{Source, is_stdio};
use super::{Result, control};
use crate::exit::{BadInput, Status};
use crate::output::{Output, note, table};
use crate::progress::Progress;
use crate::text;

pub fn take(run: &Run, stop: bool, copy: Option<&Path>, out: &mut Output) -> Result {
    copy.map(|copy| check_destination(copy, out)).transpose()?;
    let Reply::Checkpointed(summary) =
        control::request(run, if stop { &Request::Stop } else { &Request::Checkpoint })?
    else {
        anyhow::bail!("{} answered with something other than a checkpoint", run.name());
    };
    let sentence =
        format!("{}: {}", run.name(), text::event(&Event::Checkpointed(summary.clone())).unwrap_or_default());
    if let Some(copy) = copy {
        let copied =
            run.checkpoint(Some(summary.id)).map_err(Into::into).and_then(|saved| write_copy(&saved, copy));
        copied.with_context(|| {
            format!("checkpoint {} is durable in the run's store, but was not copied", summary.id)
        })?;
    }
    conclude(&summary, &sentence, copy, out)
}

pub fn export(source: &Source, copy: &Path, out: &mut Output) -> Result {
    check_destination(copy, out)?;
    let saved = source.open()?;
    let size = write_copy(&saved, copy)?;
    let sentence =
        format!("wrote checkpoint {} to {} ({})", saved.summary().id, copy.display(), text::bytes(size));
    conclude(saved.summary(), &sentence, Some(copy), out)
}

/// Before the run is asked for anything, since `--stop` cannot be taken back.
fn check_destination(copy: &Path, out: &Output) -> std::result::Result<(), BadInput> {
    let has_folder = copy.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
    Err(BadInput(match is_stdio(copy) {
        true if out.json => "-o - and --json both need stdout".into(),
        true if io::stdout().is_terminal() => "a checkpoint is not text: pipe stdout, or name a file".into(),
        false if copy.is_dir() => format!("{} is a folder", copy.display()),
        false if !has_folder => format!("the folder of {} does not exist", copy.display()),
        _ => return Ok(()),
    }))
}

fn write_copy(saved: &SavedJob, copy: &Path) -> anyhow::Result<u64> {
    Progress::during("copying the checkpoint", |_| {
        if !is_stdio(copy) {
            return Ok(saved.export_to(copy)?);
        }
        let size = saved.export(&mut io::stdout().lock())?;
        Ok(io::stdout().flush().map(|()| size)?)
    })
}

fn conclude(summary: &Summary, sentence: &str, copy: Option<&Path>, out: &mut Output) -> Result {
    if copy.is_some_and(is_stdio) {
        note(sentence);
    } else {
        out.result(summary, || sentence.to_owned())?;
    }
    Ok(Status::SUCCESS)
}

pub fn list(run: &Run, out: &mut Output) -> Result {
    let listed = run.checkpoints()?;
    out.result(&listed, || {
        if listed.is_empty() {
            return format!("{} has no checkpoint", run.name());
        }
        let rows = listed.iter().map(|listed| {
            let summary = &listed.summary;
            let copy = listed.files.first().filter(|_| listed.final_only);
            let place = copy.map(|file| format!("; only in {}", file.display())).unwrap_or_default();
            let known = |cell: String| if listed.problem.is_some() { "-".into() } else { cell };
            [
                summary.id.to_string(),
                known(text::age(summary.created)),
                known(summary.device.clone()),
                text::percent(summary.progress),
                known(text::bytes(summary.bytes)),
                known(text::bytes(summary.stored_bytes)),
                known(text::seconds(summary.pause_s)),
                listed.problem.clone().unwrap_or(format!("{}{place}", summary.reason)),
            ]
        });
        table(["ID", "TAKEN", "DEVICE", "PROGRESS", "SIZE", "STORED", "PAUSE", "REASON"], rows)
    })?;
    Ok(Status::SUCCESS)
}

#[derive(Serialize)]
struct Verdict {
    /// Unknown for a file that does not open.
    id: Option<u64>,
    intact: bool,
    problem: Option<String>,
}

pub fn verify(source: &Source, out: &mut Output) -> Result {
    let judge = |id: Option<u64>, opened: std::result::Result<SavedJob, RunError>| {
        let id = id.or(opened.as_ref().ok().map(|saved| saved.summary().id));
        match Progress::during("verifying", |_| opened?.verify()) {
            Ok(()) => Ok(Some(Verdict { id, intact: true, problem: None })),
            Err(RunError::Checkpoint(error)) if error.is_damage() => {
                Ok(Some(Verdict { id, intact: false, problem: Some(error.to_string()) }))
            }
            // A live run has let it go meanwhile.
            Err(
                RunError::UnknownCheckpoint { .. } | RunError::Checkpoint(CheckpointError::NotFound { .. }),
            ) if matches!(source, Source::Run { checkpoint: None, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    };
    let mut verdicts = Vec::new();
    if let Source::Run { run, checkpoint: None } = source {
        for id in run.checkpoints()?.iter().map(|listed| Some(listed.summary.id)) {
            verdicts.extend(judge(id, run.checkpoint(id))?);
        }
    }
    if verdicts.is_empty() {
        verdicts.extend(judge(None, source.open())?);
    }
    let intact = verdicts.iter().all(|verdict| verdict.intact);
    out.result(&serde_json::json!({ "intact": intact, "checkpoints": verdicts }), || {
        let line = |verdict: &Verdict| {
            let name = verdict.id.map_or("the checkpoint".into(), |id| format!("checkpoint {id}"));
            verdict
                .problem
                .as_ref()
                .map_or(format!("{name} is intact"), |problem| format!("{name}: {problem}"))
        };
        verdicts.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    Ok(Status::passed(intact))
}

#[derive(Serialize)]
struct Contents<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    format_version: u32,
    params: &'a Params,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<SavedProgram>,
    launches: u64,
    /// The first of `kernels`.
    kernel: Option<StoppedKernel>,
    /// The launches that were cut.
    kernels: Vec<StoppedKernel>,
    buffers: Vec<BufferInfo>,
}

#[derive(Serialize)]
struct BufferContents<'a> {
    #[serde(flatten)]
    buffer: BufferInfo,
    min: Option<f64>,
    max: Option<f64>,
    mean: Option<f64>,
    nan_count: u64,
    path: Option<&'a Path>,
}

pub fn inspect(source: &Source, buffer: Option<&str>, save: Option<&Path>, out: &mut Output) -> Result {
    let saved = source.open()?;
    if let Some(name) = buffer {
        return inspect_buffer(&saved, name, save, out);
    }
    let (summary, kernels) = (saved.summary(), saved.stopped_kernels()?);
    let contents = Contents {
        summary,
        format_version: saved.format_version(),
        params: saved.params(),
        program: saved.program(),
        launches: saved.launches(),
        kernel: kernels.first().cloned(),
        kernels,
        buffers: saved.buffers(),
    };
    out.result(&contents, || {
        let part = summary.progress.map(|part| format!("{} after ", text::percent(Some(part))));
        let facts = [
            ("checkpoint", format!("{} of {} ({})", summary.id, summary.run, summary.reason)),
            ("workload", format!("{} {}", summary.workload, text::params(contents.params))),
            ("taken", format!("{} on {}", text::timestamp(summary.created), summary.device)),
            ("progress", format!("{}{} launches", part.unwrap_or_default(), contents.launches)),
            (
                "size",
                format!("{}, stored in {}", text::bytes(summary.bytes), text::bytes(summary.stored_bytes)),
            ),
            ("format", format!("version {}", contents.format_version)),
        ];
        let buffers = contents.buffers.iter();
        let buffers = buffers.map(|buffer| {
            [buffer.name.clone(), text::array(buffer.scalar, &buffer.shape), text::bytes(buffer.bytes)]
        });
        let facts = table(["", ""], facts.map(|(name, value)| [name.to_owned(), value]));
        let kernel = contents.kernels.iter().map(describe_cut);
        let program = contents.program.iter().map(describe_program);
        let parts = [facts]
            .into_iter()
            .chain(program)
            .chain(kernel)
            .chain([table(["BUFFER", "TYPE", "SIZE"], buffers)]);
        parts.collect::<Vec<_>>().join("\n\n")
    })?;
    Ok(Status::SUCCESS)
}

fn describe_program(program: &SavedProgram) -> String {
    let (from, size) =
        (if program.from_mark { "a mark" } else { "its start" }, text::bytes(program.journal_bytes));
    let facts = [
        ("program", text::command(&program.command)),
        ("in", program.folder.clone()),
        ("restarts", format!("from {from}, then replays {} commands ({size})", program.journal_commands)),
    ];
    table(["", ""], facts.map(|(name, value)| [name.to_owned(), value]))
}

fn describe_cut(kernel: &StoppedKernel) -> String {
    let StoppedKernel { name, groups_finished, groups_suspended, groups_unstarted, .. } = kernel;
    let groups =
        format!("{groups_finished} finished, {groups_suspended} suspended, {groups_unstarted} not started");
    let launch = [
        ("stopped in", format!("{name}, at {}", text::percent(Some(kernel.progress)))),
        ("work-groups", groups),
    ];
    let places = kernel.places.iter().map(|at| {
        let doing = if at.waiting { "waiting for their group after" } else { "at" };
        ("work-items", format!("{} {doing} {}", at.work_items, at.place))
    });
    table(["", ""], launch.into_iter().chain(places).map(|(name, value)| [name.to_owned(), value]))
}

fn inspect_buffer(saved: &SavedJob, name: &str, save: Option<&Path>, out: &mut Output) -> Result {
    if save.is_some_and(is_stdio) {
        return Err(BadInput("a buffer is saved to a file, not to stdout".into()).into());
    }
    let buffer = saved.buffer(name)?;
    let mut statistics = Statistics::new(buffer.scalar);
    Progress::during("reading the buffer", |_| {
        saved.read_buffer(name, &mut |bytes| statistics.update(bytes))?;
        save.map_or(Ok(()), |file| saved.save_buffer(name, file))
    })?;
    let [min, max, mean] = [statistics.min(), statistics.max(), statistics.mean()];
    let contents = BufferContents { buffer, min, max, mean, nan_count: statistics.nan_count(), path: save };
    out.result(&contents, || {
        let row = [
            name.to_owned(),
            text::array(contents.buffer.scalar, &contents.buffer.shape),
            text::number(min),
            text::number(max),
            text::number(mean),
            contents.nan_count.to_string(),
            save.map_or("-".into(), |file| file.display().to_string()),
        ];
        table(["BUFFER", "TYPE", "MIN", "MAX", "MEAN", "NAN", "SAVED"], [row])
    })?;
    Ok(Status::SUCCESS)
}
