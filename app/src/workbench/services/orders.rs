//! Carrying out what the operator asked for.

use std::path::Path;

use anyhow::{Context, ensure};
use clferry_engine::control::Request;
use clferry_engine::runs::{Home, Run};
use clferry_sessions::Event;
use nix::sys::signal::{self, Signal};
use nix::unistd::{self, Pid};
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::Post;
use super::child::{self, Call};
use crate::text;
use crate::workbench::task::{Command, Message, Order};

pub fn host() -> String {
    unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Gives what there is to say of the result beyond what the run's own events will say.
pub async fn carry_out(home: &Home, order: &Order, post: &Post) -> Result<Option<String>, String> {
    match order {
        Order::Launch(job, launch) => {
            let call = Call::new("run").flag("--detach", true).flag("--paused", launch.paused);
            let call = call
                .flag("--recover", launch.recover)
                .option("--name", &launch.name)
                .option("--out", &launch.out)
                .option("--every", &launch.every);
            let call = match &launch.program {
                Some((folder, command)) => call.device(job).program(folder, command),
                None => call.job(job),
            };
            let outcome = call.complete(home).await;
            let name = outcome.map(|outcome| outcome["name"].as_str().unwrap_or_default().to_owned());
            post.send(Message::Launched(name.clone()));
            name.map(|_| None)
        }
        Order::Evacuate { device, undo } => {
            let result =
                Call::new("evacuate").flag("--undo", *undo).operand(&device.uuid).complete(home).await;
            child::list_devices(home, post).await;
            let report = result?;
            Ok(Some(format!(
                "{} {}",
                device.id,
                if *undo { "takes runs again".into() } else { evacuated(&report) }
            )))
        }
        Order::Run { run, command: Command::Restart { device, from } } => {
            let from = from.map(|id| id.to_string()).unwrap_or_default();
            let call = Call::new("restart").flag("--detach", true).option("--device", &device.uuid);
            call.option("--from", &from).operand(run).complete(home).await.map(|_| None)
        }
        Order::Run { run, command } => {
            let (home, run, command, post) = (home.clone(), run.clone(), command.clone(), post.clone());
            let done = spawn_blocking(move || on_run(home.run(&run)?, command, &post)).await;
            done.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
        }
    }
}

fn evacuated(report: &Value) -> String {
    let describe =
        |other: &Value| format!("{} ({})", other["pid"], other["name"].as_str().unwrap_or("unnamed"));
    let others: Vec<_> = report["other_processes"].as_array().into_iter().flatten().map(describe).collect();
    match others.is_empty() {
        true => "is evacuated".into(),
        false => format!("is evacuated, but these other processes are on it: {}", others.join(", ")),
    }
}

/// The commands that need no driver.
fn on_run(run: Run, command: Command, post: &Post) -> anyhow::Result<Option<String>> {
    // A run's ticks tell of its progress already.
    let ask = |request| run.request(&request, &mut |_| {}).map(drop);
    match command {
        Command::Checkpoint => ask(Request::Checkpoint)?,
        Command::Pause => ask(Request::Pause)?,
        Command::Resume => ask(Request::Resume)?,
        Command::Stop => ask(Request::Stop)?,
        Command::Migrate(device) => ask(Request::Migrate { uuid: device.uuid })?,
        Command::Kill { pid } => kill(&run, pid)?,
        Command::Restart { .. } => unreachable!("a restart is a child process"),
        Command::Remove => run.remove()?,
        Command::Verify(id) => {
            let problem =
                run.checkpoint(Some(id)).and_then(|job| job.verify()).err().map(|error| error.to_string());
            post.record(Event::Verified { run: run.name().to_owned(), id, problem });
        }
        Command::Export(id, file) => return export(&run, id, &file).map(Some),
        Command::Delete(id) => {
            run.remove_checkpoint(id)?;
            return Ok(Some(format!("checkpoint {id} deleted")));
        }
    }
    Ok(None)
}

fn kill(run: &Run, pid: u32) -> anyhow::Result<()> {
    let status = run.status()?;
    ensure!(status.state.is_live() && status.pid == pid, "process {pid} no longer has the run");
    ensure!(status.host == host(), "it lives on {}; kill it from there", status.host);
    // Zero and negative numbers would name whole groups of processes.
    let pid = i32::try_from(pid).ok().filter(|pid| *pid > 0).context("the run's record names no process")?;
    Ok(signal::kill(Pid::from_raw(pid), Signal::SIGKILL)?)
}

fn export(run: &Run, id: u64, file: &Path) -> anyhow::Result<String> {
    let in_home = file.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let file = std::path::absolute(in_home.as_deref().unwrap_or(file))?;
    ensure!(!file.exists(), "{} exists; choose another name", file.display());
    let bytes = run.checkpoint(Some(id))?.export_to(&file)?;
    Ok(format!("checkpoint {id} exported: {} in {}", text::bytes(bytes), file.display()))
}
