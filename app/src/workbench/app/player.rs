//! The controls of a replay.

use std::path::Path;

use clferry_sessions::state::IncidentKind;
use clferry_sessions::{Replay, SessionError};

use crate::workbench::actions::{Playback, Way};

/// How much of the file is indexed between two looks at the keyboard.
const INDEX_SLICE: u64 = 128 << 10;
const SCRUB_S: f64 = 5.0;
pub const SPEEDS: std::ops::RangeInclusive<f64> = 0.125..=4096.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Paused,
    Playing,
    /// At the end, wherever that moves.
    Following,
    /// Goes to the end once it is known, and pauses there.
    Arriving,
}

pub struct Player {
    pub replay: Replay,
    pub mode: Mode,
    pub speed: f64,
    /// The end of the file has not been reached yet, so there is work to do without waiting.
    pub is_indexing: bool,
}

impl Player {
    pub fn open(file: &Path, mode: Mode, speed: f64) -> Result<Self, SessionError> {
        let mut player = Self { replay: Replay::open(file)?, mode, speed, is_indexing: true };
        player.advance(0.0)?;
        Ok(player)
    }

    pub fn rewinding(file: &Path) -> Result<Self, SessionError> {
        Self::open(file, Mode::Arriving, 1.0)
    }

    pub fn advance(&mut self, elapsed_s: f64) -> Result<(), SessionError> {
        // A file that cannot be read must not keep the workbench busy.
        self.is_indexing = false;
        self.is_indexing = !self.replay.index(INDEX_SLICE)?;
        match self.mode {
            Mode::Playing => self.replay.seek(self.replay.position() + elapsed_s * self.speed)?,
            // Folding what is being indexed a second time would only halve the pace.
            Mode::Following | Mode::Arriving if !self.is_indexing => self.replay.seek(self.replay.end())?,
            _ => {}
        }
        if !self.is_indexing && self.is_at_end() {
            self.mode = if matches!(self.mode, Mode::Paused | Mode::Arriving) {
                Mode::Paused
            } else {
                Mode::Following
            };
        }
        Ok(())
    }

    pub fn is_at_end(&self) -> bool {
        self.replay.position() >= self.replay.end()
    }

    pub fn control(&mut self, playback: Playback) -> Result<(), SessionError> {
        let (position, length) = (self.replay.position(), self.replay.end() - self.replay.start());
        let towards =
            |way, seconds: f64| if way == Way::Back { position - seconds } else { position + seconds };
        match playback {
            Playback::Toggle if self.mode == Mode::Paused => self.mode = Mode::Playing,
            Playback::Toggle => self.mode = Mode::Paused,
            Playback::Faster => self.speed = (self.speed * 2.0).min(*SPEEDS.end()),
            Playback::Slower => self.speed = (self.speed / 2.0).max(*SPEEDS.start()),
            Playback::Scrub(way) => self.seek(towards(way, SCRUB_S * self.speed))?,
            Playback::Leap(way) => self.seek(towards(way, length / 10.0))?,
            Playback::Start => self.seek(self.replay.start())?,
            Playback::Follow => {
                self.mode = Mode::Following;
                self.replay.seek(self.replay.end())?;
            }
            Playback::Step(way) => {
                self.mode = Mode::Paused;
                if way == Way::Back { self.replay.step_back()? } else { self.replay.step_forward()? }
            }
            Playback::Incident(way) => {
                self.mode = Mode::Paused;
                let incidents =
                    self.replay.markers().iter().filter(|(_, kind)| *kind != IncidentKind::Action);
                let mut times = incidents.map(|(t, _)| *t);
                self.replay.seek(match way {
                    Way::Back => times.rfind(|t| *t < position).unwrap_or(self.replay.start()),
                    Way::Forward => times.find(|t| *t > position).unwrap_or(self.replay.end()),
                })?;
            }
        }
        Ok(())
    }

    /// Goes to a place between the start, 0, and the end, 1.
    pub fn seek_part(&mut self, fraction: f64) -> Result<(), SessionError> {
        self.seek(self.replay.start() + fraction * (self.replay.end() - self.replay.start()))
    }

    fn seek(&mut self, t: f64) -> Result<(), SessionError> {
        if self.mode != Mode::Playing {
            self.mode = Mode::Paused;
        }
        self.replay.seek(t)
    }
}
