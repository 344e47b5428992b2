//! Divides a rank's time into computing, waiting for other ranks, and the rest.

use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doing {
    /// Also whatever else only this rank's speed decides, such as copying its edges.
    Computing,
    Waiting,
    /// Paused, paced or being moved.
    Nothing,
}

pub struct Clock {
    doing: Doing,
    since: Instant,
    totals: [Duration; 3],
}

impl Clock {
    pub fn start() -> Self {
        Self { doing: Doing::Nothing, since: Instant::now(), totals: Default::default() }
    }

    pub fn turn(&mut self, to: Doing) {
        if self.doing != to {
            let now = Instant::now();
            self.totals[self.doing as usize] += now - self.since;
            (self.doing, self.since) = (to, now);
        }
    }

    pub fn total(&self, of: Doing) -> Duration {
        self.totals[of as usize] + if self.doing == of { self.since.elapsed() } else { Duration::ZERO }
    }
}
