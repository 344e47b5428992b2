//! `probe` under a launcher. Rank 0 alone speaks and has an exit status, since a launcher kills all ranks, perhaps
//! in the middle of that, once one has failed.

use std::env;

use clferry_cluster::job::{JoinError, Seat};
use clferry_engine::probe::Ranks;
use clferry_engine::runs::Home;

use super::{Args, report};
use crate::commands::Result;
use crate::exit::{self, BadInput, Status};
use crate::output::Output;

/// A rank's answer in the roll call: its options, or what is wrong with them.
type Options = std::result::Result<String, String>;

pub fn probe(seat: Seat, home: &Home, args: &Args, out: &mut Output) -> Result {
    let options = Ok(format!("{args:?}"));
    let mut ranks = match Ranks::join(seat) {
        Ok(ranks) => ranks,
        Err(_) if seat.rank > 0 => return Ok(Status::SUCCESS),
        Err(_) if args.list || args.show.is_some() => return report(home, args, None, out),
        Err(error @ JoinError::NotBuilt) => return Err(BadInput(error.to_string()).into()),
        Err(error) => return Err(error.into()),
    };
    let result = match seat.rank {
        0 => agree(&mut ranks, &options).and_then(|()| report(home, args, Some(&mut ranks), out)),
        _ => {
            // It keeps what a driver prints out of rank 0's JSON. What it objects to, rank 0 will say.
            let _ = args.format.settle(out);
            ranks.serve(&options, &home.gate()).map(|()| Status::SUCCESS).map_err(Into::into)
        }
    };
    ranks.leave();
    result
}

/// Ends the process over a command line that asks for help or makes no sense. The ranks of a probe say so once.
pub fn refuse(error: &clap::Error) -> ! {
    let command = env::args_os().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let Some(seat) = Seat::from_env().filter(|_| command.is_some_and(|it| it == "probe")) else {
        error.exit()
    };
    // The others may have nothing to complain of, and then they wait for this one.
    if let Ok(mut ranks) = Ranks::join(seat) {
        let _ = match seat.rank {
            0 => ranks.roll_call::<Options>().map(drop),
            _ => ranks.decline(&Options::Err(error.to_string())),
        };
        ranks.leave();
    }
    if seat.rank == 0 { error.exit() } else { exit::now(Status::SUCCESS) }
}

fn agree(ranks: &mut Ranks, own: &Options) -> anyhow::Result<()> {
    let complaint = match (1..).zip(ranks.roll_call::<Options>()?).find(|(_, theirs)| theirs != own) {
        None => return Ok(()),
        Some((rank, Ok(_))) => format!("rank {rank} has other options than rank 0; give all ranks the same"),
        Some((rank, Err(error))) => {
            format!("rank {rank}: {}", error.trim_start_matches("error: ").trim_end())
        }
    };
    Err(BadInput(complaint).into())
}
