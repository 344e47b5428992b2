//! Commands that look at runs, or ask something of one.

use clferry_engine::control::{Reply, Request};
use clferry_engine::device;
use clferry_engine::event::Event;
use clferry_engine::runs::{self, Home, Run, RunError};

use super::{Result, outcome};
use crate::exit::Status;
use crate::output::{Output, note, table};
use crate::progress::Progress;
use crate::text;

pub fn ps(home: &Home, out: &mut Output) -> Result {
    let readable = |run: &Run| run.status().inspect_err(|error| note(&format!("warning: {error}"))).ok();
    let runs: Vec<_> = home.runs()?.iter().filter_map(readable).collect();
    out.result(&runs, || {
        if runs.is_empty() {
            return "no runs; `clferry run demo` starts one".into();
        }
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".into());
        let rows = runs.iter().map(|run| {
            [
                run.name.clone(),
                standing(run),
                run.ranks
                    .filter(|_| run.program.is_empty())
                    .map_or(run.device.clone(), |it| format!("{it} ranks")),
                text::percent(run.progress),
                or_dash(run.kernel.clone()),
                or_dash(run.checkpoint.map(|id| id.to_string())),
                text::age(run.started),
                run.host.clone(),
                or_dash(run.state.is_live().then(|| run.pid.to_string())),
            ]
        });
        table(["NAME", "STATE", "DEVICE", "PROGRESS", "KERNEL", "CHECKPOINT", "STARTED", "HOST", "PID"], rows)
    })?;
    Ok(Status::SUCCESS)
}

fn standing(status: &runs::Status) -> String {
    if status.recovering { "recovering".into() } else { status.state.to_string() }
}

/// Sends a request, with a bar for what the run is busy with meanwhile.
pub fn request(run: &Run, request: &Request) -> std::result::Result<Reply, RunError> {
    Progress::during("waiting for the launches under way", |progress| {
        run.request(request, &mut |activity| progress.activity(activity))
    })
}

/// A request whose result is the run's state afterwards.
pub fn ask(run: &Run, what: &Request, out: &mut Output) -> Result {
    let reply = request(run, what)?;
    let status = run.status()?;
    out.result(&status, || match reply {
        Reply::Checkpointed(summary) => {
            format!("{} is {} at checkpoint {}", status.name, status.state, summary.id)
        }
        _ => format!("{} is {}", status.name, status.state),
    })?;
    Ok(Status::SUCCESS)
}

pub fn migrate(
    home: &Home,
    run: &str,
    (from, rank): (Option<&str>, Option<usize>),
    device: &str,
    out: &mut Output,
) -> Result {
    let run = &home.run(run)?;
    out.guard_stdout()?;
    let present = || &device::discover().devices;
    let uuid = || home.gate().select(present(), Some(device)).map(|target| target.uuid);
    let wish = match (from, rank) {
        // The rank's node may have other devices than this one.
        (_, Some(rank)) => Request::MigrateRank { rank, device: device.into() },
        (Some(from), _) => {
            Request::MigrateFrom { uuid: uuid()?, from: device::select(present(), Some(from))?.uuid.clone() }
        }
        (None, None) => Request::Migrate { uuid: uuid()? },
    };
    let Reply::Migrated(migration) = request(run, &wish)? else {
        anyhow::bail!("{} answered with something other than a migration", run.name());
    };
    let sentence = text::event(&Event::Migrated(migration.clone())).unwrap_or_default();
    out.result(&migration, || format!("{} {sentence}", run.name()))?;
    Ok(Status::SUCCESS)
}

pub fn wait(run: &Run, out: &mut Output) -> Result {
    let ended = Progress::during(run.name(), |progress| {
        run.wait(&mut |status| {
            progress.show(run.name(), status.progress, &format!("{} on {}", standing(status), status.device))
        })
    })?;
    outcome::print(&ended, out)?;
    Ok(Status::of_outcome(&ended))
}

pub fn remove(home: &Home, names: &[String], out: &mut Output) -> Result {
    let mut runs = names.iter().map(|name| home.run(name)).collect::<std::result::Result<Vec<_>, _>>()?;
    runs.sort_by(|a, b| a.name().cmp(b.name()));
    runs.dedup();
    for (index, run) in runs.iter().enumerate() {
        let removed = Vec::from_iter(runs[..index].iter().map(Run::name)).join(", ");
        run.clone().remove().inspect_err(|_| {
            if index > 0 {
                note(&format!("removed {removed}"))
            }
        })?;
    }
    out.result(&serde_json::json!({ "removed": names }), || format!("removed {}", names.join(", ")))?;
    Ok(Status::SUCCESS)
}
