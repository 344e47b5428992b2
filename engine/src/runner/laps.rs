//! How long something takes that is done again and again.

use std::time::Duration;

/// The last few times.
#[derive(Debug, Default)]
pub struct Laps([Option<Duration>; 3]);

impl Laps {
    pub fn record(&mut self, took: Duration) {
        self.0.rotate_right(1);
        self.0[0] = Some(took);
    }

    /// Cold caches and other processes only ever add time.
    pub fn best(&self) -> Option<Duration> {
        self.0.iter().flatten().copied().min()
    }

    pub fn is_first(&self) -> bool {
        self.0[1].is_none()
    }
}
