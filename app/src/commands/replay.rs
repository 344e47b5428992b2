//! The workbench's screens on a recorded session.

use std::path::PathBuf;

use clferry_engine::runs::Home;
use clferry_sessions::store;

use super::Result;
use crate::exit::Status;
use crate::workbench::{self, Cue, Look, SPEEDS};

#[derive(Debug, clap::Args)]
#[group(id = "replay")]
pub struct Args {
    #[arg(help = crate::cli::SESSION)]
    session: PathBuf,
    /// How many times as fast to play
    #[arg(long, default_value_t = 1.0, value_parser = speed)]
    speed: f64,
    /// Wait at the start
    #[arg(long)]
    paused: bool,
    /// Begin at the end, and show what is added to the file
    #[arg(short, long, conflicts_with = "paused")]
    follow: bool,
    #[command(flatten)]
    look: Look,
}

pub fn show(home: &Home, args: Args) -> Result {
    let cue = match args {
        Args { follow: true, .. } => Cue::Follow,
        Args { paused: true, .. } => Cue::Pause,
        _ => Cue::Play,
    };
    workbench::replay(home, &store::find(home, &args.session)?, args.look, cue, args.speed)?;
    Ok(Status::SUCCESS)
}

fn speed(text: &str) -> std::result::Result<f64, String> {
    let speed = text.trim_end_matches('x').parse().ok().filter(|speed| SPEEDS.contains(speed));
    speed.ok_or_else(|| format!("it is a number from {} to {}", SPEEDS.start(), SPEEDS.end()))
}
