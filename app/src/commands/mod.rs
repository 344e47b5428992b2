//! One function for each command.

mod advise;
pub mod cc;
mod checkpoints;
pub mod compile;
mod control;
mod detach;
mod devices;
mod doctor;
mod drill;
mod evacuate;
mod logs;
mod outcome;
pub mod probe;
mod ranks;
mod readings;
mod recover;
pub mod replay;
mod report;
mod run;
mod self_test;
mod sessions;
mod shell;
mod signals;
mod source;
pub mod sweep;
mod workloads;

use clferry_engine::control::Request;
use clferry_engine::runs::Home;

use crate::cli::{Cli, Command};
use crate::exit::{BadInput, Status};
use crate::output::Output;
use crate::workbench;

pub type Result = anyhow::Result<Status>;

pub fn dispatch(cli: Cli, out: &mut Output) -> Result {
    let link = cli.supervisor.map(recover::Link::inherit).transpose()?;
    let home = Home::from_env()?;
    let Some(command) = cli.command else {
        if cli.json {
            return Err(BadInput("--json needs a command; `clferry --help` lists them".into()).into());
        }
        return workbench::run(home, cli.workbench).map(|()| Status::SUCCESS);
    };
    if cli.workbench != workbench::Args::default() {
        return Err(BadInput("the workbench's options cannot come before a command".into()).into());
    }
    match command {
        Command::Devices => devices::list(&home, out),
        Command::Latency { device } => devices::latency(&device),
        Command::Readings { uuids } => readings::stream(&uuids),
        Command::Completions { shell } => shell::completions(shell, out),
        Command::Manual { into } => shell::manual(into.as_deref(), out),
        Command::Sessions => sessions::list(&home, out),
        Command::Replay(args) => replay::show(&home, args),
        Command::Doctor { self_test: None } => doctor::examine(&home, out),
        Command::Doctor { self_test: Some(device) } => self_test::run(&device, out),
        Command::Workloads { schema } => workloads::list(schema, out),
        Command::New { kernel, output } => workloads::new(&kernel, output, out),
        Command::Check { workload, device } => workloads::check(&home, &workload, device.as_deref(), out),
        Command::Compile(args) => compile::compile(&args, out),
        Command::Cc(args) => cc::compile(&args),
        Command::Run { options, .. } | Command::Restart(crate::cli::RestartArgs { options, .. })
            if options.detach && !cli.detached && run::may_detach() =>
        {
            detach::start_child(out)
        }
        Command::Run { job, options } => run::run(home, job, options, link, out),
        Command::Restart(args) => run::restart(home, args, link, out),
        Command::Ps => control::ps(&home, out),
        Command::Pause { run } => control::ask(&home.run(&run)?, &Request::Pause, out),
        Command::Resume { run } => control::ask(&home.run(&run)?, &Request::Resume, out),
        Command::Stop { run, discard: true } => control::ask(&home.run(&run)?, &Request::Discard, out),
        Command::Stop { run, discard: false } => control::ask(&home.run(&run)?, &Request::Stop, out),
        Command::Probe(args) => probe::probe(&home, &args, out),
        Command::Sweep(args) => sweep::sweep(&home, &args, out),
        Command::Migrate { run, device, dry_run: true, .. } => advise::migration(&home, &run, &device, out),
        Command::Migrate { run, device, from, rank, .. } => {
            control::migrate(&home, &run, (from.as_deref(), rank), &device, out)
        }
        Command::Drill(args) => drill::drill(home, &args, out),
        Command::Evacuate(args) => evacuate::evacuate(&home, &args, out),
        Command::Wait { run } => control::wait(&home.run(&run)?, out),
        Command::Rm { runs } => control::remove(&home, &runs, out),
        Command::Logs { run, follow } => logs::show(&home.run(&run)?, follow, out),
        Command::Checkpoint { run, stop, output } => {
            checkpoints::take(&home.run(&run)?, stop, output.as_deref(), out)
        }
        Command::Report { session, format, output } => {
            report::write(&home, &session, format, output.as_deref(), out)
        }
        Command::Checkpoints { run } => checkpoints::list(&home.run(&run)?, out),
        Command::Export { source, output } => checkpoints::export(&source.find(&home)?, &output, out),
        Command::Verify(source) => checkpoints::verify(&source.find(&home)?, out),
        Command::Inspect { source, buffer, output } => {
            checkpoints::inspect(&source.find(&home)?, buffer.as_deref(), output.as_deref(), out)
        }
    }
}
