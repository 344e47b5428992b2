//! The workbench: a client of the runs that never loads a driver.
//!
//! [`app`] holds the state and turns input into [`task`]s, [`services`] carries those out away from the
//! keyboard, [`view`] draws, and [`event_loop`] joins them. Live and replayed screens are the same code.

mod actions;
mod app;
mod event_loop;
mod keymap;
mod services;
mod settings;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod view;

use std::path::Path;
use std::sync::mpsc::Receiver;

use clferry_engine::event;
use clferry_engine::runs::Home;
use clferry_sessions::Record;
use jiff::tz::TimeZone;

use self::app::App;
pub use self::app::player::SPEEDS;
use self::app::player::{Mode, Player};
use self::settings::Settings;
pub use self::settings::{Args, Look};
pub use self::terminal::require as require_terminal;

/// Shows the runs of `home` until the operator quits.
pub fn run(home: Home, args: Args) -> anyhow::Result<()> {
    run_with(home, args, None)
}

/// Like [`run`], and also shows and records whatever comes through `extra`, such as the words of a drill.
pub fn run_with(home: Home, args: Args, extra: Option<Receiver<Record>>) -> anyhow::Result<()> {
    let app = App::new(Settings::load(&home, &args)?, TimeZone::system(), event::now());
    terminal::require()?;
    event_loop::run(app, Some(services::Setup::new(home, args.record.as_deref(), extra)?))
}

/// Where a replay begins.
#[derive(Debug, Clone, Copy)]
pub enum Cue {
    Play,
    Pause,
    /// At the end of the file, and on with whatever is added.
    Follow,
}

/// Shows a session file until the operator quits. `home` only gives the config file.
pub fn replay(home: &Home, file: &Path, look: Look, cue: Cue, speed: f64) -> anyhow::Result<()> {
    let settings = Settings::load(home, &Args { look, ..Args::default() })?;
    let mode = match cue {
        Cue::Play => Mode::Playing,
        Cue::Pause => Mode::Paused,
        Cue::Follow => Mode::Following,
    };
    let mut app = App::new(settings, TimeZone::system(), event::now());
    app.player = Some(Player::open(file, mode, speed)?);
    terminal::require()?;
    event_loop::run(app, None)
}
