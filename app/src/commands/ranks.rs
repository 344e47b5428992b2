//! `run` and `restart` under a launcher such as `mpirun`.

use std::sync::mpsc;

use clferry_engine::runner::{Crew, ProgramError};
use clferry_engine::runs::Home;

use super::Result;
use super::signals::{self, Held};
use crate::cli::RunArgs;
use crate::exit::{BadInput, Status};
use crate::output::note;

/// What a command gets to go on with, if it is one rank of several.
pub struct Rank {
    pub crew: Crew,
    pub signals: Held,
}

/// Has `lead` run on rank 0, while the other ranks work for it. They end well whatever happens, so that the launcher
/// passes rank 0's status on.
pub fn as_one_run(
    home: &Home,
    mut args: RunArgs,
    lead: impl FnOnce(RunArgs, Option<Rank>) -> Result,
) -> Result {
    let Some(mut crew) = Crew::from_env() else { return lead(args, None) };
    if !Crew::CAN_JOIN {
        if crew.rank() == 0 {
            note(
                "warning: this clferry was built without `--features mpi`, so each rank is a run of its own",
            );
        }
        return lead(args, None);
    }
    let signals = signals::hold(false)?;
    crew.join()?;
    let own = crew.local_rank().checked_rem(args.device.len());
    args.device = Vec::from_iter(own.map(|own| args.device[own].clone()));
    let status = if crew.rank() == 0 {
        refuse_own_processes(&args).and_then(|()| lead(args, Some(Rank { crew: crew.clone(), signals })))
    } else {
        let (sender, stops) = mpsc::channel();
        signals.each(move |signal, _| _ = sender.send(signals::cause(signal).to_owned()));
        crew.follow(home, args.device.first().map(String::as_str), &stops);
        Ok(Status::SUCCESS)
    };
    crew.leave();
    status
}

/// Makes each rank of a program a run of its own.
pub fn as_many_runs(mut args: RunArgs, run: impl FnOnce(RunArgs, Option<Rank>) -> Result) -> Result {
    let Some(crew) = Crew::from_env() else { return run(args, None) };
    refuse_own_processes(&args)?;
    if args.resume || args.every.is_some() || args.limit.is_some() || args.final_copy.is_some() {
        return Err(BadInput(ProgramError::AmongRanks.to_string()).into());
    }
    args.name = args.name.map(|name| crew.own_name(&name));
    args.record = args.record.map(|file| {
        let stem = crew.own_name(&file.file_stem().unwrap_or_default().to_string_lossy());
        file.with_file_name(stem).with_added_extension(file.extension().unwrap_or_default())
    });
    run(args, Some(Rank { crew, signals: signals::hold(true)? }))
}

fn refuse_own_processes(args: &RunArgs) -> anyhow::Result<()> {
    if args.detach || args.recover || args.recoveries > Some(0) {
        let advice = format!("{}=off makes each rank a run of its own", Crew::SWITCH);
        let reason = "under MPI the launcher owns the processes, so there is no --detach and no --recover";
        return Err(BadInput(format!("{reason}; {advice}")).into());
    }
    Ok(())
}
